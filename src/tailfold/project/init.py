"""A new git and DVC repo. It is made and checked elsewhere, so a mistake leaves nothing behind."""

import shutil
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from tailfold.data.exports import skipped
from tailfold.data.formats.table import key
from tailfold.data.languages import UNDETERMINED, iso_code
from tailfold.data.layout import parts, split_in, tables_of, unread
from tailfold.data.reading import languages_of_files, read_splits
from tailfold.data.rows import with_columns
from tailfold.data.settings import PLAIN, Data, Files
from tailfold.data.tables import read_table, texts_in
from tailfold.errors import UserError
from tailfold.files import UNFINISHED, write_bytes
from tailfold.params import Params
from tailfold.presets.use import as_yaml, available, use
from tailfold.project.describing import describe
from tailfold.project.git import IGNORED, git, keep_out_of_git
from tailfold.project.inferring import infer_tasks
from tailfold.project.pipeline import TEMPLATES, dvc_yaml, render
from tailfold.project.questions import Labels
from tailfold.project.sources import copy_source
from tailfold.project.storing import store_all
from tailfold.tasks import Tasks

_FIXED = {
    ".gitignore": "".join(f"{line}\n" for line in IGNORED),
    ".gitattributes": "* text=auto eol=lf\n",  # DVC's checksums must hold on Windows too
    ".dvcignore": f".gitignore\n.DS_Store\n~$*\n{UNFINISHED}\n",
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    "imported/README.md": "Probabilities and synthetic posts that were made elsewhere.\n",
}
_MADE = ["params.yaml", "dvc.yaml", "prompts.yaml", "README.md", "data", *_FIXED]
_OUTPUTS = ["dvc.lock", "build", "model", "submissions", "metrics"]  # which DVC would delete
# The new repo waits here until it is whole. Beside it stands the request that it answers.
_WAITING, _REQUEST = UNFINISHED.replace("*", ".init"), UNFINISHED.replace("*", ".request")


def init(
    folder: Path,
    sources: dict[str, str],
    files: Files,
    labels: Labels,
    recipe: str | None,
    remote: str | None,
) -> None:
    request = repr((sources, files, labels, recipe, remote)).encode()
    if (folder / _REQUEST).exists():  # an earlier init was killed while moving in
        same = (folder / _REQUEST).read_bytes() == request
        for lock in folder.glob(".git/**/*.lock"):  # which a killed git leaves
            lock.unlink()
        _finish(folder, sources)
        print(f"Finished {folder}, which an earlier init began. Next: cd {folder} && dvc repro")
        if same:
            return
    if taken := [name for name in [*_MADE, "data.dvc", *_OUTPUTS] if (folder / name).exists()]:
        raise UserError(f"{folder} has {', '.join(taken)} already; choose another folder")
    if recipe and recipe not in available("recipes"):
        raise UserError(
            f'there is no recipe "{recipe}"; choose from {", ".join(available("recipes"))}'
        )
    if not shutil.which("git"):
        raise UserError("DVC needs git, which is not installed")
    with TemporaryDirectory() as scratch:
        draft = Path(scratch)
        try:
            for split, source in sources.items():
                copy_source(source, split, draft / "data", files.encoding)
            names = _write_params(draft, files, labels)
        except UserError as error:  # the user knows the files by their own names
            raise UserError(str(error).replace(str(draft / "data" / "_")[:-1], "")) from None
        use([recipe := recipe or _recipe_for_hardware()], draft / "params.yaml")
        texts = _FIXED | {
            "dvc.yaml": dvc_yaml(checkout=False),
            "prompts.yaml": (TEMPLATES / "prompts.yaml").read_text("utf-8"),
            "README.md": render(
                "README.md", name=folder.resolve().name, labels=", ".join(names), remote=remote
            ),
        }
        if remote:
            address = remote if "://" in remote else Path(remote).expanduser().resolve().as_posix()
            texts[".dvc/config"] += (
                f'    remote = team\n[\'remote "team"\']\n    url = "{address}"\n'
            )
        for name, text in texts.items():
            write_bytes(draft / name, text.encode())
        shutil.rmtree(folder / _WAITING, ignore_errors=True)
        shutil.copytree(draft, folder / _WAITING)
    write_bytes(folder / _REQUEST, request)
    _finish(folder, sources)
    if not remote:
        print("To share it, add a DVC remote before any experiment, as its README.md says.")
    print(f"Made {folder}, with the {recipe} recipe. Next: cd {folder} && dvc repro")


def _finish(folder: Path, sources: dict[str, str]) -> None:
    """Every step can be taken again after a kill, and none deletes a file of the user's."""
    for file in list(filter(Path.is_file, (folder / _WAITING).rglob("*"))):
        if not (place := folder / file.relative_to(folder / _WAITING)).exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            file.rename(place)
    shutil.rmtree(folder / _WAITING, ignore_errors=True)
    _track(folder)
    originals = [Path(source).expanduser() for source in sources.values()]
    keep_out_of_git(
        path for path in originals if path.exists() and path.resolve() != folder.resolve()
    )
    (folder / _REQUEST).unlink()


def _write_params(draft: Path, files: Files, labels: Labels) -> list[str]:
    """Reads every split as the pipeline will, and says what it finds. Returns the labels."""
    data = draft / "data"
    paths = [path for part in parts(data) for path in tables_of(part, "train")]
    tables = [_answered(path, files, labels) for path in paths]
    settings: dict[str, Any] = {"path": "data"} | files.model_dump(exclude_defaults=True)
    by_file = {
        path: code for part in parts(data) for path, code in languages_of_files(part).items()
    }
    named = {by_file.get(path) for path in paths}
    if not files.default_language and not _are_languages(named):
        # Whatever a later file is called, it is then in the same language.
        plain = len(named) == 1 and len(iso_code(paths[0].stem) or "") == 2
        if files.language == "language" and not all("language" in table for table in tables):
            settings["default_language"] = (plain and named.pop()) or UNDETERMINED
    if key(files.text) in map(key, labels.columns):
        raise UserError(f'"{files.text}" is the text, so it cannot be a label too')
    if (rows := pd.concat(tables, ignore_index=True)).empty:
        raise UserError(f'no training row has both a text in "{files.text}" and an answer')
    if files.split == PLAIN.split and (column := _split_column(rows, labels)) != files.split:
        settings["split"] = column
        print(f'The column "{column}" divides the posts into splits.')
    inferred = infer_tasks(rows, labels)
    text = render(
        "settings.yaml",
        data=as_yaml({"data": settings}, block_depth=2),
        tasks=as_yaml({"tasks": inferred}, block_depth=3),
        thresholds=as_yaml(dict.fromkeys(inferred), block_depth=0).strip(),
    )
    write_bytes(draft / "params.yaml", text.encode())

    params = Params(Path("params.yaml"), text)
    tasks, own = Tasks.of(params), params.get("data", Data)
    if others := unread(data):
        print(f"Not read, since they are named after no split: {', '.join(others)}")
    describe(*read_splits(data, tasks, own), tasks)
    return tasks.names


def _answered(path: Path, files: Files, labels: Labels) -> pd.DataFrame:
    """The rows that can say what the labels are."""
    table = with_columns(
        str(path), read_table(path, [files.text], files), labels.columns, Counter()
    )
    return table[(texts_in(str(path), table, files).str.strip() != "") & ~skipped(table)]


def _split_column(rows: pd.DataFrame, labels: Labels) -> str | None:
    """The column that holds train and other splits' names alone, whatever it is called."""
    for name in sorted(set(rows) - set(map(key, labels.columns)), key=lambda n: (n != "split", n)):
        values = rows[name][rows[name].str.len().between(1, 30)].drop_duplicates()[:20]
        splits = set(map(split_in, values))
        if "train" in splits and len(splits) > 1 and (None not in splits or name == PLAIN.split):
            return str(name)
    return PLAIN.split


def _are_languages(named: set[str | None]) -> bool:
    codes = {iso_code(code or "") for code in named}
    return len(codes) > 1 and None not in codes and any(len(code or "") == 2 for code in codes)


def _recipe_for_hardware() -> str:
    from tailfold.members.encoder.hardware import Hardware

    return "gpu" if Hardware.best().device.type == "cuda" else "cpu"


def _track(folder: Path) -> None:
    git("init", folder=folder)
    # DVC's experiments need a commit to start from. A repo with a history is the user's to commit.
    new = git("rev-parse", "HEAD", folder=folder) is None
    store_all(Path("data"), folder)
    steps = [["add", *_MADE], ["commit", "--message", "Start from the data", "--", *_MADE]]
    if not (new and all(git(*step, folder=folder) is not None for step in steps)):
        print("Commit the new files with git before you run experiments.")
