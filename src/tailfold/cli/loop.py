"""The labelling loop."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from typer import Option, Typer

from tailfold.cli.options import Default, Encoding, Header, Language, Sheet, files_from, optional
from tailfold.cli.repo import PARAMS, require_repo

app = Typer()
Text = Annotated[str | None, optional("The column of posts, if not train's.", "COL")]
_SHOWN = 10  # corrections


@app.command()
def suggest(
    file: Path,
    output: Annotated[Path, Option("--output", "-o", help="A .csv, .tsv, .parquet or .xlsx file.")],
    count: Annotated[int, Option("--count", "-n", min=1, metavar="N", help="Posts to pick.")] = 300,
    model: Annotated[Path, Option(metavar="DIR", help="The exported model.")] = Path("model"),
    text: Text = None,
    language: Language = None,
    default_language: Default = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    header: Header = None,
) -> None:
    """Pick the posts of FILE that are most worth labelling, and give them empty label columns."""
    import pandas as pd

    from tailfold.data.settings import Data
    from tailfold.loop.additions import read_data
    from tailfold.loop.suggesting import suggest
    from tailfold.model.classifier import Model
    from tailfold.params import Params
    from tailfold.project.git import keep_out_of_git
    from tailfold.project.storing import refuse_missing_files
    from tailfold.tasks import Tasks

    require_repo()
    keep_out_of_git([file] if file.is_file() else [])
    params, loaded = Params(PARAMS), Model(model)
    columns = {"text": text, "language": language, "default_language": default_language}
    files = files_from(loaded.card.files, header, **columns, sheet=sheet, encoding=encoding)
    data, tasks = params.get("data", Data), Tasks.of(params)
    refuse_missing_files(Path(data.path))
    splits = read_data(data, tasks)[0]
    # Dev and test posts stay out of train even if they have no labels.
    train = splits["train"].dropna(subset=tasks.columns, how="all")
    known = pd.concat([train, splits["dev"], splits["test"]], ignore_index=True)
    known = known.reindex(columns=["text", "language", *loaded.tasks.columns])
    picked, counts = suggest(loaded, file, output, count, known, files, language)
    keep_out_of_git([output])
    fewer = f", as no more are left of the {count:,} asked for" * (picked < count)
    print(f"{file}: {_listed(counts)}\n{output}: {picked:,} posts to label{fewer}")
    print(f"Next: fill in its labels, then tailfold add {output}")


@app.command()
def add(
    file: Path,
    split: Annotated[
        Literal["train", "dev", "test"] | None,
        Option(help="By default new posts go to train, and a correction to its post's split."),
    ] = None,
    text: Text = None,
    id: Annotated[str | None, optional("The column of ids; '' ignores it.", "COL")] = None,
    language: Language = None,
    default_language: Default = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    header: Header = None,
) -> None:
    """Check a labelled file and store it under DVC. Rows with a known id are corrections."""
    from tailfold.data.settings import PLAIN, Cleaning, Data
    from tailfold.errors import UserError
    from tailfold.loop.adding import addition, read_source
    from tailfold.model.writing import write_csv
    from tailfold.params import Params
    from tailfold.project.git import keep_out_of_git
    from tailfold.project.storing import refuse_missing_files, store_file
    from tailfold.tasks import Tasks

    require_repo()
    keep_out_of_git([file] if file.is_file() else [])
    params = Params(PARAMS)
    data, tasks = params.get("data", Data), Tasks.of(params)
    refuse_missing_files(Path(data.path))
    # What comes back from a spreadsheet or a tool is seldom saved as the first files were.
    usual = data.model_copy(update={"id": data.id or "id", "default_language": None})
    plain = usual.model_copy(update={"encoding": PLAIN.encoding, "header": None})
    flags = {"text": text, "id": id, "language": language, "default_language": default_language}
    ways = [
        files_from(files, header, **flags, sheet=sheet, encoding=encoding)
        for files in (plain, plain.model_copy(update={"sheet": None}), usual)
    ]
    counts: Counter[str] = Counter()
    source = read_source(file, tasks, ways, counts)
    for flag, column in {"text": text, "id": id, "language": language}.items():
        if column and column.strip().casefold() not in source.table:
            raise UserError(f'{file} has no column "{column}", which --{flag} names')
    added = addition(source, split, data, tasks, params.get("preprocess", Cleaning))

    print(f"{file}: {_listed(Counter({'rows': len(added.table)}) + (counts | added.counts))}")
    if added.new.empty and added.corrections.empty:
        print("It changes nothing, so it was not stored.")
        return
    write_csv(added.path, added.table)
    stored = " and ".join(map(str, store_file(added.path, Path(data.path))))
    for own, posts in added.new.groupby("split"):
        positives = Counter(
            dict(zip(tasks.names, posts[tasks.columns].sum().map(int), strict=True))
        )
        print(f"{own}: {len(posts):,} new posts ({_listed(positives) or 'no positives'})")
    for own, posts in added.corrections.groupby("split"):
        print(f"{own}: {len(posts):,} posts corrected")
        for name, change in posts[["id", "change"]][:_SHOWN].to_numpy():
            print(f"  {name}: {change}")
    print(f"{added.path} says what each row did. To undo it all, delete {stored}.")
    print("Next: dvc repro")


def _listed(counts: Counter[str]) -> str:
    return "; ".join(f"{n:,} {what}" for what, n in counts.items() if n)
