"""From a model and a file to labels."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from tailfold.cli.options import (
    Default,
    Encoding,
    Header,
    Language,
    Sheet,
    files_from,
    optional,
)

app = Typer()


@app.command()
def predict(
    file: Path,
    output: Annotated[Path, Option("--output", "-o", help="A .csv, .tsv, .parquet or .xlsx file.")],
    model: Annotated[Path, Option(metavar="DIR", help="The exported model.")] = Path("model"),
    text: Annotated[str | None, optional("The column of posts, if not train's.", "COL")] = None,
    language: Language = None,
    default_language: Default = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    header: Header = None,
    explain: Annotated[
        bool, Option("--explain", help="Add why_LABEL: the words and the sentence behind a flag.")
    ] = False,
) -> None:
    """Label new posts: every row and column of FILE, plus pred_LABEL and prob_LABEL."""
    from tailfold.model.classifier import Model
    from tailfold.model.labelling import label_file
    from tailfold.project.git import keep_out_of_git

    keep_out_of_git([file] if file.is_file() else [])
    loaded = Model(model)
    columns = {"text": text, "language": language, "default_language": default_language}
    files = files_from(loaded.card.files, header, **columns, sheet=sheet, encoding=encoding)
    if loaded.card.left_out:
        print(f"without {', '.join(loaded.card.left_out)}: imported members cannot score new text")
    counts = label_file(loaded, file, output, files, language, explain)
    keep_out_of_git([output])
    shown = [f"{n:,} {what}" for what, n in counts.items() if n or what == "labelled"]
    print(f"{output}: {'; '.join(shown)}")
