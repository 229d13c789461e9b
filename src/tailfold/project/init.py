"""A new git and DVC repo. It is made and checked elsewhere, so a mistake leaves nothing behind."""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from tailfold.data.formats.table import key
from tailfold.data.languages import UNDETERMINED, iso_code, language_in
from tailfold.data.layout import SPLITS, parts, tables_of
from tailfold.data.reading import read_split
from tailfold.data.settings import Data, Files
from tailfold.data.tables import read_table
from tailfold.errors import UserError
from tailfold.files import UNFINISHED, write_bytes
from tailfold.params import Params
from tailfold.presets.fetch import dvc_add
from tailfold.presets.use import as_yaml, available, use
from tailfold.project.describing import describe
from tailfold.project.inferring import Labels, infer_tasks
from tailfold.project.pipeline import TEMPLATES, dvc_yaml, render
from tailfold.project.sources import copy_source
from tailfold.tasks import Tasks

_IGNORED = [
    "data",
    ".cache/",
    "build/",
    "model/",
    "submissions/",
    "dvc_plots/",
    "metrics/report.html",
]
_FIXED = {
    ".gitignore": "".join(f"/{path}\n" for path in _IGNORED) + f"{UNFINISHED}\n",
    ".gitattributes": "* text=auto eol=lf\n",  # DVC's checksums must hold on Windows too
    ".dvcignore": f".gitignore\n.DS_Store\n~$*\n{UNFINISHED}\n",
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    "imported/README.md": "Probabilities and synthetic posts that were made elsewhere.\n",
}
_MADE = ["params.yaml", "dvc.yaml", "prompts.yaml", "README.md", "data", "data.dvc", *_FIXED]
_OUTPUTS = ["dvc.lock", "build", "model", "submissions", "metrics"]  # which DVC would delete


def init(
    folder: Path, sources: dict[str, str], files: Files, labels: Labels, recipe: str | None
) -> None:
    if taken := [name for name in [*_MADE, *_OUTPUTS] if (folder / name).exists()]:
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
                copy_source(source, split, draft / "data")
            names = _write_params(draft, files, labels)
        except UserError as error:  # the user knows the files by their own names
            raise UserError(str(error).replace(str(draft / "data" / "_")[:-1], "")) from None
        use([recipe := recipe or _recipe_for_hardware()], draft / "params.yaml")
        texts = _FIXED | {
            "dvc.yaml": dvc_yaml(checkout=False),
            "prompts.yaml": (TEMPLATES / "prompts.yaml").read_text("utf-8"),
            "README.md": render("README.md", name=folder.resolve().name, labels=", ".join(names)),
        }
        for name, text in texts.items():
            write_bytes(draft / name, text.encode())
        folder.mkdir(parents=True, exist_ok=True)
        draft.chmod(folder.stat().st_mode)  # copytree hands this mode on
        shutil.copytree(draft, folder, dirs_exist_ok=True)
    _track(folder)
    print(f"Made {folder}, with the {recipe} recipe. Next: cd {folder} && dvc repro")


def _write_params(draft: Path, files: Files, labels: Labels) -> list[str]:
    """Reads every split as the pipeline will, and says what it finds. Returns the labels."""
    data = draft / "data"
    paths = [path for part in parts(data) for path in tables_of(part, "train")]
    tables = [read_table(path, [files.text], files) for path in paths]
    settings: dict[str, Any] = {"path": "data"} | files.model_dump(exclude_defaults=True)
    if not files.default_language and not _named_by_language(data, paths):
        # Whatever a later file is called, it is then in the same language.
        named = {language_in(Path(path.name)) for path in paths}
        plain = len(named) == 1 and len(iso_code(paths[0].stem) or "") == 2
        if files.language == "language" and not all("language" in table for table in tables):
            settings["default_language"] = named.pop() if plain else UNDETERMINED
    columns = {key(column) for group in [*labels.groups, [labels.gate or ""]] for column in group}
    if key(files.text) in columns:
        raise UserError(f'"{files.text}" is the text, so it cannot be a label too')
    rows = pd.concat(tables, ignore_index=True)
    inferred = infer_tasks(rows[rows[key(files.text)].str.strip() != ""], labels)
    text = render(
        "settings.yaml",
        data=as_yaml({"data": settings}, block_depth=2),
        tasks=as_yaml({"tasks": inferred}, block_depth=3),
        thresholds=as_yaml(dict.fromkeys(inferred), block_depth=0).strip(),
    )
    write_bytes(draft / "params.yaml", text.encode())

    params = Params(Path("params.yaml"), text)
    tasks, own = Tasks.of(params), params.get("data", Data)
    splits = {split: read_split(data, split, tasks, own) for split in SPLITS}
    describe(splits, tasks)
    return tasks.names


def _named_by_language(data: Path, paths: list[Path]) -> bool:
    codes = {iso_code(language_in(path.relative_to(data)) or "") for path in paths}
    return len(codes) > 1 and None not in codes and any(len(code or "") == 2 for code in codes)


def _recipe_for_hardware() -> str:
    from tailfold.members.encoder.hardware import Hardware

    return "gpu" if Hardware.best().device.type == "cuda" else "cpu"


def _track(folder: Path) -> None:
    def git(*arguments: str) -> bool:
        return not subprocess.run(["git", *arguments], cwd=folder, capture_output=True).returncode

    new = not (folder / ".git").exists()
    git("init")
    dvc_add(Path("data"), folder)
    ours = [name for name in _MADE if name != "data"]
    # DVC's experiments need a commit to start from.
    if not (new and git("add", *ours) and git("commit", "--message", "Start from the data")):
        print("Commit the new files with git before you run experiments.")
