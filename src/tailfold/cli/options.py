"""The options that say how a user's table is saved."""

import csv
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tailfold.errors import UserError

if TYPE_CHECKING:
    from tailfold.data.settings import Files


def optional(help_text: str, metavar: str) -> Any:
    return Option(help=help_text, metavar=metavar, show_default=False)


Language = Annotated[str | None, optional("The column of ISO codes or names.", "COL")]
Default = Annotated[str | None, optional("The language of posts that name none.", "CODE")]
Sheet = Annotated[list[str] | None, optional("The sheets to read, if not all.", "NAME,…")]
Encoding = Annotated[str | None, optional("If not UTF-8, such as cp1252.", "NAME")]
Header = Annotated[str | None, optional("The columns of files without a header.", "COL,…")]


def files_from(usual: "Files", header: str | None, **flags: str | list[str] | None) -> "Files":
    from pydantic import ValidationError

    given = {
        name: (",".join(value) if isinstance(value, list) else value) or None
        for name, value in flags.items()
        if value is not None
    }
    # A column that train's files lack shows a file with a header of its own.
    if usual.header and (text := given.get("text")) and text not in usual.header:
        given["header"] = None
    try:
        return usual.model_validate(
            usual.model_dump() | given | ({"header": column_names(header)} if header else {})
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(
            f"--{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}"
        ) from None


def column_names(columns: str) -> list[str]:
    if names := [
        name.strip() for name in next(csv.reader([columns], skipinitialspace=True)) if name.strip()
    ]:
        return names
    raise UserError("--labels and --header take one or more column names")
