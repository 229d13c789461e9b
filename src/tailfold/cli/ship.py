"""Putting a model to work elsewhere."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from tailfold.cli.options import optional
from tailfold.errors import UserError

app = Typer()

ModelFolder = Annotated[Path, Option(metavar="DIR", help="The trained or exported model.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"tailfold {version('tailfold')}")
        raise Exit


def version_option(
    _: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def serve(
    model: ModelFolder = Path("model"),
    host: Annotated[
        str, Option(metavar="H", help="Any address but loopback needs TAILFOLD_API_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8000,
    attribute: Annotated[
        list[str] | None,
        optional(
            "Answer a Perspective attribute, as in TOXICITY=hateful. Repeatable.", "NAME=LABEL"
        ),
    ] = None,
    flag: Annotated[
        list[str] | None, optional("A label that sets OpenAI's `flagged`. Repeatable.", "LABEL")
    ] = None,
) -> None:
    """Answer HTTP requests: /predict, OpenAI's moderation API and the Perspective API."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise UserError("serve needs the serve extra: pip install fastapi uvicorn")
    from tailfold.serving.app import serve

    serve(model, host, port, attribute or [], flag or [])


@app.command()
def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new folder.")],
    model: ModelFolder = Path("model"),
) -> None:
    """Copy the model with its encoders inside, for a machine without a network."""
    from tailfold.model.exporting import export_model

    export_model(model, folder)
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    print(f"{folder}: {size / 1e6:,.1f} MB; use it with --model {folder}")
