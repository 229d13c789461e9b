"""POLAR's submission format: a zip per task, holding `NAME/pred_LANGUAGE.csv`."""

from collections.abc import Iterator
from pathlib import Path, PurePath
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import numpy as np
import pandas as pd

from tailfold.data.languages import language_in
from tailfold.data.reading import UNDETERMINED, is_table, read_posts
from tailfold.errors import UserError
from tailfold.tasks import Task, Tasks


def write_submission(path: Path, labels: pd.DataFrame, task: Task) -> None:
    table = labels[task.columns].set_axis(task.labels, axis="columns")
    if task.kind == "multiclass":
        chosen = table.idxmax(axis="columns").where(table.any(axis="columns"))
        table = chosen.to_frame(task.headers[0])
    table.insert(0, "id", labels["id"])
    path.parent.mkdir(parents=True, exist_ok=True)
    with ZipFile(path, "w") as archive:
        for language, rows in table.groupby(labels["language"]):
            # ZipInfo's fixed date keeps the bytes the same from run to run.
            entry = ZipInfo(f"{path.stem}/pred_{language}.csv")
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, rows.to_csv(index=False, lineterminator="\n"), ZIP_DEFLATED)


def read_labels(path: Path, tasks: Tasks) -> pd.DataFrame:
    """All labels in a file, zip or folder, with a row per post, however the files divide them."""
    parts = []
    for name, content in _tables(path):
        stem = PurePath(name).stem.lower()
        language = stem.removeprefix("pred_") if stem.startswith("pred_") else language_in(stem)
        parts.append(read_posts(name, content, language or UNDETERMINED, tasks, "id"))
    if not parts:
        raise UserError(f"{path} is not a .csv file, nor a zip or folder with one")
    posts = pd.concat(parts).groupby(["language", "id"], sort=False)[tasks.columns]
    twice = (posts.count() > 1).any(axis="columns")
    if twice.any():
        raise UserError(
            f'{path} gives the same label twice for the id "{twice[twice].index[0][1]}"'
        )
    return posts.first().reset_index()


def align(
    gold: pd.DataFrame, said: pd.DataFrame, tasks: Tasks
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both in the same order. A task that is not attempted in a language is not scored there."""
    key = ["language", "id"]
    if any((posts["language"] == UNDETERMINED).any() for posts in (gold, said)):
        key = ["id"]
        if not (gold["id"].is_unique and said["id"].is_unique):
            raise UserError('ids repeat across languages, so every file needs a "language" column')
    said = gold[key].merge(said[[*key, *tasks.columns]], on=key, how="left")
    gold = gold.copy()
    for task in tasks:
        given = said[task.columns].notna()
        attempted = given.any(axis="columns").groupby(gold["language"]).transform("any")
        gold.loc[~attempted, task.columns] = np.nan
        lacking = (gold[task.columns].notna() & ~given).any(axis="columns")
        if task.kind == "multiclass" and task.gate:
            lacking &= said[task.gate] != 0  # a closed gate leaves the class empty
        if lacking.any():
            raise UserError(
                f"no {task.name} prediction for {lacking.sum()} of the gold posts, "
                f'such as the id "{gold["id"][lacking].iloc[0]}"'
            )
    if gold[tasks.columns].isna().all(axis=None):
        raise UserError("the gold and predicted files share no post with labels of the same task")
    return gold, said


def _tables(path: Path) -> Iterator[tuple[str, bytes]]:
    if not path.exists():
        raise UserError(f"{path} does not exist")
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if is_table(file):
            yield str(file), file.read_bytes()
        elif file.suffix.lower() == ".zip":
            try:
                with ZipFile(file) as archive:
                    for name in archive.namelist():
                        if is_table(PurePath(name)):
                            yield f"{file}/{name}", archive.read(name)
            except BadZipFile:
                raise UserError(f"{file} is not a zip file, or is damaged") from None
