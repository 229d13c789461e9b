"""Putting a model to work elsewhere."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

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
def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new folder.")],
    model: ModelFolder = Path("model"),
) -> None:
    """Copy the model with its encoders inside, for a machine without a network."""
    from tailfold.model.exporting import export_model

    export_model(model, folder)
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    print(f"{folder}: {size / 1e6:,.0f} MB; use it with --model {folder}")
