"""Reading anyone's gold and predicted labels, for `tailfold score`."""

import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from tailfold.data.formats.delimited import Source
from tailfold.data.formats.table import key
from tailfold.data.labels import MISSING, answers, plain, read_labels
from tailfold.data.languages import UNDETERMINED, respelled
from tailfold.data.naming import languages_named
from tailfold.data.reading import KEY, as_posts, read_label_table
from tailfold.data.rows import with_columns
from tailfold.data.settings import PLAIN, Files
from tailfold.data.tables import DELIMITED, FORMATS, is_table
from tailfold.errors import UserError
from tailfold.evaluation.scores import task_scores
from tailfold.evaluation.settings import SubmissionFiles
from tailfold.tasks import Task, Tasks, TaskSettings

BY = "by "  # before the name of a column that scores are broken down by
_MOST_SLICES = 1000


class GoldColumn(NamedTuple):
    """A task's labels in someone else's file, such as HateCheck's `label_gold`."""

    task: Task
    name: str
    positive: Sequence[str]  # if any, all other classes are negative

    @classmethod
    def named(cls, option: str, positive: Sequence[str], tasks: Tasks) -> Self:
        """From COL, which is for the first task, or TASK=COL."""
        name, _, column = option.partition("=")
        is_named = column and name in (task.name for task in tasks)
        task, column = (tasks[name], column) if is_named else (next(iter(tasks)), option)
        if task.kind != "binary":
            binary = ", ".join(each.name for each in tasks if each.kind == "binary")
            raise UserError(
                f"--labels and --positive are for a binary task, and {task.name} is {task.kind}; "
                + (f"give TASK=COL for one of {binary}" if binary else "rename the file's columns")
            )
        return cls(task, column, positive)

    def tasks(self, file: str, table: pd.DataFrame) -> Tasks:
        """The task alone, as this table has it."""
        table = with_columns(file, table, [self.name], Counter())
        if key(self.name) not in table:
            raise UserError(f'{file} has no column "{self.name}", which --labels names')
        task = self.task
        if self.positive:
            given = (each for cell in table[key(self.name)].unique() for each in answers(cell, 0))
            others = {plain(each) for each in given if isinstance(each, str)}
            others -= {*map(plain, self.positive), *MISSING}
            task = replace(task, positive=(*self.positive,), negative=(*others,), cutoff=None)
        fields = {
            name: getattr(task, name) for name in ("labels", "positive", "negative", "cutoff")
        }
        settings = TaskSettings.model_construct(kind="binary", column=self.name, **fields)
        return Tasks({task.name: settings})


def read_gold(
    path: Path,
    tasks: Tasks,
    files: Files = PLAIN,
    by: Sequence[str] = (),
    column: GoldColumn | None = None,
) -> pd.DataFrame:
    """All labels in a file, zip or folder, with a row per post, however the files divide them."""
    parts = []
    for file, language in _with_languages(path):
        table = read_label_table(file, Tasks({}) if column else tasks, files)
        in_file = column.tasks(str(file), table) if column else tasks
        posts = as_posts(str(file), table, file.stem, language, in_file, files)
        posts = tasks.with_labels(posts, posts.reindex(columns=tasks.columns).to_numpy(np.float32))
        if key(files.text) not in table:
            posts["text"] = None
        for name in by:
            if key(name) in table:
                posts[BY + name] = table[key(name)].str.strip()
        parts.append(posts)
    gold = _by_post(path, parts, tasks)
    if gold[tasks.columns].isna().all(axis=None):
        named = ", ".join(dict.fromkeys(header for task in tasks for header in task.headers))
        raise UserError(f"{path} has no labels; they belong in a column named as train's: {named}")
    for name in by:
        if BY + name not in gold and key(name) != "language":
            raise UserError(f'{path} has no column "{name}", which --by names')
        gold[BY + name] = gold.get(BY + name, gold["language"]).fillna("")
    if column and column.positive and not (gold[column.task.columns[0]] == 1).any():
        raise UserError(f'{path} has no "{column.positive[0]}" in column "{column.name}"')
    return gold


def read_predicted(
    path: Path, tasks: Tasks, form: SubmissionFiles, files: Files = PLAIN
) -> pd.DataFrame:
    """The same for a submission, or for what `tailfold predict` wrote."""
    parts = []
    for file, language in _with_languages(path):
        shared = files.model_dump(include={"text", "language", "rows_are_votes"})
        columns = Files(id=form.id, **shared)
        table = read_label_table(file, tasks, columns)
        if key(form.id) not in table:
            columns = columns.model_copy(update={"id": files.id})
        posts = as_posts(str(file), table, file.stem, language, Tasks({}), columns)
        labels = []
        for task in (_as_predicted(task, tasks, table, form) for task in tasks):
            # The other columns may be the annotators', who gave a post several rows.
            cells = table.loc[posts.index].filter(list(map(key, task.headers)))
            labels.append(read_labels(str(file), cells, task))
        parts.append(tasks.with_labels(posts, np.hstack(labels)))
    return _by_post(path, parts, tasks)


def _as_predicted(task: Task, tasks: Tasks, table: pd.DataFrame, form: SubmissionFiles) -> Task:
    """The task, with the columns and values that this table has for it."""
    flags = replace(task, cutoff=None, separator=None, positive=(), negative=())
    ours = tuple(f"pred_{name}" for name in tasks.names[tasks.span(task)])
    if key(ours[0]) in table:
        return replace(flags, kind="multilabel", headers=ours)
    submitted = tuple(map(form.header, task.answers))
    if key(submitted[0]) not in table:
        return task
    no, yes = form.values
    positive = (*(name for name in task.positive if name != no), yes)
    return replace(flags, headers=submitted, positive=positive, negative=(*task.negative, no))


def _with_languages(root: Path) -> Iterator[tuple[Source, str]]:
    """Each table, and the language that its name gives."""

    def inside(file: Source) -> PurePath:
        return PurePath(str(file)).relative_to(root) if file != root else PurePath(file.name)

    named = languages_named(map(inside, _tables(root)))
    for file in _tables(root):  # again, since a zip is open only while it is listed
        stem = file.stem.lower()
        submitted = stem.removeprefix("pred_") if stem.startswith("pred_") else None
        if submitted and file == root:  # a file by itself may be pred_final.csv
            [submitted] = languages_named([PurePath(f"{submitted}.csv")]).values()
        yield file, submitted or named[inside(file)] or UNDETERMINED


def _by_post(path: Path, parts: list[pd.DataFrame], tasks: Tasks) -> pd.DataFrame:
    if not parts:
        raise UserError(f"{path} is not {FORMATS}, nor a zip or folder with one")
    rows = pd.concat(parts, ignore_index=True)
    posts = rows.assign(language=respelled(rows["language"])).groupby(KEY, sort=False)
    twice = (posts[tasks.columns].count() > 1).any(axis="columns")
    if twice.any():
        raise UserError(
            f'{path} gives the same label twice for the id "{twice[twice].index[0][1]}"'
        )
    return posts.first().reset_index()


def align(
    gold: pd.DataFrame, predicted: pd.DataFrame, tasks: Tasks
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both in the same order. A task that is not attempted in a language is not scored there."""
    key = ["language", "id"]
    if not gold["id"].isin(predicted["id"]).any():  # as when both files' rows were numbered
        predicted = _by_text(gold, predicted)
    predicted = predicted.assign(
        language=respelled(predicted["language"], gold["language"].unique())
    )
    if any((posts["language"] == UNDETERMINED).any() for posts in (gold, predicted)):
        key = ["id"]
        if not (gold["id"].is_unique and predicted["id"].is_unique):
            raise UserError('ids repeat across languages, so every file needs a "language" column')
    predicted = gold[key].merge(predicted[[*key, *tasks.columns]], on=key, how="left")
    gold = gold.copy()
    for task in tasks:
        given = predicted[task.columns].notna()
        attempted = given.any(axis="columns").groupby(gold["language"]).transform("any")
        gold.loc[~attempted, task.columns] = np.nan
        lacking = (gold[task.columns].notna() & ~given).any(axis="columns")
        if task.kind == "multiclass" and task.gate:
            lacking &= predicted[task.gate] != 0  # a closed gate leaves the class empty
        if lacking.any():
            raise UserError(
                f"no {task.name} prediction for {lacking.sum()} of the gold posts, "
                f'such as the id "{gold["id"][lacking].iloc[0]}"'
            )
    if gold[tasks.columns].isna().all(axis=None):
        raise UserError(
            "the gold and predicted files share no post with labels of the same task. Posts are "
            "matched by id, or by text where no id is shared"
        )
    return gold, predicted


def _by_text(gold: pd.DataFrame, predicted: pd.DataFrame) -> pd.DataFrame:
    """The predictions, under the ids of the gold posts with the same text."""
    gold, predicted = (each[each["text"].fillna("") != ""] for each in (gold, predicted))
    gold, predicted = (
        each.assign(nth=each.groupby("text").cumcount()) for each in (gold, predicted)
    )
    by = ["text", "nth"]
    return gold[[*KEY, *by]].astype({"text": "str"}).merge(predicted.drop(columns=KEY), on=by)


def graded(
    gold: pd.DataFrame, predicted: pd.DataFrame, tasks: Tasks, by: Sequence[str]
) -> dict[str, Any]:
    """Each task's scores, with the same again under `by` for each value of those columns."""
    gold, predicted = align(gold, predicted, tasks)
    scores = task_scores(gold, predicted, tasks)
    for name in by:
        slices = gold.groupby(BY + name).indices
        if len(slices) > _MOST_SLICES:
            raise UserError(
                f"--by {name} has {len(slices):,} values; the limit is {_MOST_SLICES:,}"
            )
        for value, rows in slices.items():
            for task, row in task_scores(gold.iloc[rows], predicted.iloc[rows], tasks).items():
                scores[task].setdefault("by", {}).setdefault(name, {})[value] = row
    return scores


def _tables(path: Path) -> Iterator[Source]:
    if not path.exists():
        raise UserError(f"{path} does not exist")
    found = (
        [file for file in sorted(path.rglob("*")) if file.is_file()] if path.is_dir() else [path]
    )
    # Beside other tables, plain text is a note.
    others = [file for file in found if file.suffix.lower() not in ("", ".txt")]
    for file in others if any(map(is_table, others)) else found:
        if is_table(file):
            yield file
        elif file.suffix.lower() == ".zip":
            try:
                with zipfile.ZipFile(file) as archive:
                    for name in map(PurePath, archive.namelist()):
                        if is_table(name) and name.suffix.lower() in DELIMITED:
                            yield zipfile.Path(archive, name.as_posix())
            except zipfile.BadZipFile:
                raise UserError(f"{file} is not a zip file, or is damaged") from None
