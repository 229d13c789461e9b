"""The user's files as posts: id, language, text and labels."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from tailfold.data.formats.delimited import Source
from tailfold.data.formats.table import NoHeader, key
from tailfold.data.languages import UNDETERMINED, identity, respelled
from tailfold.data.layout import LABELS, SPLITS, parts, split_in, tables_of
from tailfold.data.naming import languages_named, refuse_classes_as_languages
from tailfold.data.rows import (
    MAX_LANGUAGES,
    Rows,
    columns_named,
    numbered,
    rows_of,
    splits_in,
    with_columns,
)
from tailfold.data.settings import PLAIN, Files
from tailfold.data.tables import read_table, refuse_cells, refuse_too_many
from tailfold.data.votes import Agreement, Votes, by_post, majority
from tailfold.errors import UserError
from tailfold.tasks import Tasks

KEY = ["language", "id"]
TIED = "with a tied vote on {}, taken as unknown"


@dataclass
class Notes:
    """What happened to rows as they were read, and how far their annotators agree."""

    counts: Counter[str] = field(default_factory=Counter)
    agreement: Agreement = field(default_factory=Agreement)


def read_posts(
    path: Path,
    tasks: Tasks,
    files: Files = PLAIN,
    language: str | None = UNDETERMINED,
    notes: Notes | None = None,
) -> pd.DataFrame:
    """Any labelled file, with a row for each post, indexed by the number of its first row.

    `language` is for posts that name none, unless `files.default_language` is set.
    """
    notes = notes or Notes()
    table = read_table(path, [files.text], files, notes.counts)
    return as_posts(str(path), table, path.stem, language, tasks, files, notes)


def as_posts(
    name: str,
    table: pd.DataFrame,
    stem: str,
    named: str | None,
    tasks: Tasks,
    files: Files,
    notes: Notes | None = None,
) -> pd.DataFrame:
    """The same for a table that has been read. `stem` begins the ids of rows that have none."""
    notes = notes or Notes()
    table = with_columns(name, table, columns_named(tasks, files), notes.counts)
    rows = rows_of(name, table, stem, named, tasks, files, notes.counts)
    return _settled([rows], tasks, notes).droplevel(0)


def read_label_table(path: Source, tasks: Tasks, files: Files) -> pd.DataFrame:
    """A table with ids or texts. One of ids and labels alone needs no header."""
    labels = list(dict.fromkeys(key(header) for task in tasks for header in task.headers))
    id_column = key(files.id or "id")
    failure: UserError | None = None
    for required in (id_column, files.text):
        try:
            table = read_table(path, [required], files)
        except NoHeader as error:
            failure = error
            continue
        # `files.header` is for posts, and may have taken the labels for texts.
        if not files.header or not set(labels).isdisjoint(table):
            return table
        break
    given = [name for name in map(key, files.header or []) if name != key(files.text)]
    header = given if id_column in given else [id_column, *labels]
    try:
        table = read_table(path, [id_column], files.model_copy(update={"header": header}))
    except UserError as error:
        raise failure or error from None
    if failure and not set(labels).isdisjoint(map(key, table[:1].to_numpy().ravel())):
        raise failure  # it has a header after all
    return table


def read_split(folder: Path, split: str, tasks: Tasks, files: Files = PLAIN) -> pd.DataFrame:
    return read_splits(folder, tasks, files, [split])[0][split]


def read_splits(
    folder: Path, tasks: Tasks, files: Files = PLAIN, wanted: Collection[str] = SPLITS
) -> tuple[dict[str, pd.DataFrame], dict[str, Notes]]:
    """The posts of each split, and the notes on it. A split without files has no posts."""
    notes = {split: Notes() for split in SPLITS}
    by_part: dict[str, list[pd.DataFrame]] = {split: [] for split in wanted}
    for part in parts(folder):
        rows, from_names = _rows_by_split(part, {"train", *wanted}, tasks, files, notes)
        for split in (split for split in wanted if rows[split]):
            posts = _settled(rows.pop(split), tasks, notes[split]).reset_index(drop=True)
            for path in tables_of(part, split + LABELS):
                posts = _with_labels(posts, path, tasks, files, notes[split])
            if split == "train":
                refuse_classes_as_languages(posts, from_names, tasks)
            by_part[split].append(posts)
    return {s: _joined(found, folder, s, tasks) for s, found in by_part.items()}, notes


def languages_of_files(part: Path) -> dict[Path, str | None]:
    """What the names in the splits' folders say. They are judged together, as one set of names."""
    paths = [path for split in SPLITS for path in tables_of(part, split) if path.parent != part]
    named = languages_named(path.relative_to(part) for path in paths)
    return {part / path: code for path, code in named.items()}


def _rows_by_split(
    part: Path, splits: set[str], tasks: Tasks, files: Files, notes: dict[str, Notes]
) -> tuple[dict[str, list[Rows]], dict[str, str]]:
    """Train's files are divided by their split column. Also, the languages that names gave."""
    names, from_names, is_divided = languages_of_files(part), {}, False
    found: dict[str, list[Rows]] = {split: [] for split in SPLITS}
    for split in (split for split in SPLITS if split in splits):
        counts, by_file, divisions = notes[split].counts, {}, {}
        for path in tables_of(part, split):
            table = read_table(path, [files.text], files, counts)
            table = with_columns(str(path), table, columns_named(tasks, files), counts)
            named = names.get(path, UNDETERMINED)
            if split == "train":
                _refuse_misnamed(path, table, files)
                divisions[path] = splits_in(table, files, counts)
                if names.get(path) and not (
                    files.default_language or key(files.language or "") in table
                ):
                    from_names[str(named)] = str(path)
                if split_in(path.stem) in ("dev", "test") and divisions[path] is None:
                    counts[f"trained on, though their file is called {path.name}"] += len(table)
            else:  # its language can be guessed
                named = named or UNDETERMINED
            by_file[path] = rows_of(str(path), table, path.stem, named, tasks, files, counts)
            refuse_too_many(str(part / split), sum(len(each.posts) for each in by_file.values()))
        for path, rows in _with_distinct_numbers(by_file, part / split).items():
            if (division := divisions.get(path)) is None:
                found[split].append(rows)
                continue
            is_divided = True
            for each in division.unique():
                found[each].append(rows.of((division == each).to_numpy()))
    if is_divided and not found["train"]:
        raise UserError(
            f'no row has "train" in the column "{files.split}"; '
            "to train on them all, set data.split to null (--split '')"
        )
    if files.split not in (None, PLAIN.split) and not is_divided:
        raise UserError(
            f'no training file has a column "{files.split}" that says train, dev or test; '
            "correct data.split (--split)"
        )
    return found, from_names


def _with_distinct_numbers(by_file: dict[Path, Rows], root: Path) -> dict[Path, Rows]:
    """Files of the same name and language number their rows by their folders too."""
    alike = defaultdict(list)
    for path, rows in by_file.items():
        for code in rows.posts["language"].unique() if rows.is_numbered else []:
            alike[path.stem, identity(code)].append(path)
    for paths in (paths for paths in alike.values() if len(set(paths)) > 1):
        for path in paths:
            inside = path.relative_to(root if path.is_relative_to(root) else root.parent)
            in_one_folder = sum(other.parent == path.parent for other in set(paths)) > 1
            stem = "_".join((inside if in_one_folder else inside.with_suffix("")).parts)
            by_file[path].posts["id"] = numbered(stem, by_file[path].posts.index)
    return by_file


def _settled(files: list[Rows], tasks: Tasks, notes: Notes) -> pd.DataFrame:
    """A row for each post, with the majority's labels, indexed by file and row."""
    posts = pd.concat([rows.posts for rows in files], keys=[rows.name for rows in files])
    posts["language"] = respelled(posts["language"])
    votes = Votes(*map(np.concatenate, zip(*(rows.votes for rows in files), strict=True)))
    if any(rows.annotators is not None for rows in files):
        posts, votes = _with_votes_merged(files, posts, votes, notes.counts)
    _refuse_repeated_ids(posts)
    labels = np.empty(votes.cast.shape, np.float32)
    for task in tasks:
        own = votes.of(np.s_[:, tasks.span(task)])
        labels[:, tasks.span(task)] = found = majority(own, task)
        if (own.cast > 1).any():
            notes.agreement.add(own, task)
            ties = (np.isnan(found) & (own.cast > 0)).any(axis=1)
            notes.counts[TIED.format(task.name)] += int(ties.sum())
    return tasks.with_labels(posts.reset_index(drop=True), labels).set_axis(posts.index)


def _with_votes_merged(
    files: list[Rows], posts: pd.DataFrame, votes: Votes, counts: Counter[str]
) -> tuple[pd.DataFrame, Votes]:
    """Annotators' rows are one post if they have the same text, and the same id or none."""
    sizes, places = [len(rows.posts) for rows in files], np.arange(len(posts))
    are_votes = np.repeat([rows.annotators is not None for rows in files], sizes)
    made_up = np.repeat([rows.is_numbered for rows in files], sizes)
    sameness = posts[["language", "text"]].assign(
        id=posts["id"].mask(made_up, ""), apart=np.where(are_votes, -1, places)
    )
    post = sameness.groupby(list(sameness), sort=False).ngroup().to_numpy()
    named = [
        np.full(n, "") if r.annotators is None else r.annotators
        for r, n in zip(files, sizes, strict=True)
    ]
    who = np.concatenate(named)
    annotator = np.where(who == "", -1 - places, pd.factorize(who)[0])
    further = pd.Series(post).duplicated().to_numpy()
    counts["further rows of a post, taken as votes on it"] += int(further.sum())
    return posts[~further], by_post(votes, post, annotator) if votes.cast.size else votes.of(
        ~further
    )


def _joined(by_part: list[pd.DataFrame], folder: Path, split: str, tasks: Tasks) -> pd.DataFrame:
    if not by_part:
        empty = pd.DataFrame(columns=["id", "language", "text"], dtype="str")
        return tasks.with_labels(empty, np.empty((0, len(tasks.columns)), np.float32))
    posts = by_part[0] if len(by_part) == 1 else _merged(by_part, f"{folder}/*/{split}")
    if (count := posts["language"].nunique()) > MAX_LANGUAGES:
        raise UserError(f"{split} has {count:,} languages, and the limit is {MAX_LANGUAGES}")
    return posts


def _refuse_misnamed(path: Path, table: pd.DataFrame, files: Files) -> None:
    """A misspelt setting would otherwise pass for a column that the files do not have."""
    for setting in ["id", "group"] if files.default_language else ["id", "group", "language"]:
        column = getattr(files, setting)
        if column not in (None, getattr(PLAIN, setting)) and key(column) not in table:
            raise UserError(
                f'{path} has no column "{column}", which data.{setting} (--{setting}) names'
            )


def _refuse_repeated_ids(posts: pd.DataFrame) -> None:
    """`posts` are indexed by file and row."""
    repeated = posts[KEY][posts.duplicated(KEY)]
    if len(repeated):
        twins = posts[(posts[KEY] == repeated.iloc[0]).all(axis="columns")][:2]
        first, second = twins.index
        advice = "make the ids unique, or set data.id to null (--id '') to have the rows numbered"
        if twins["text"].nunique() == 1:
            advice = (
                "if such rows are annotators' votes, set data.rows_are_votes "
                "(init --rows-are-votes), and else remove one"
            )
        raise UserError(
            f'{second[0]}, row {second[1]}: the id "{repeated["id"].iloc[0]}" stands twice, '
            f"here and in {first[0]}, row {first[1]}; {advice}"
        )


def _with_labels(
    posts: pd.DataFrame, path: Path, tasks: Tasks, files: Files, notes: Notes
) -> pd.DataFrame:
    """Labels from a file of their own, matched by id."""
    table = read_label_table(path, tasks, files)
    by_id = Files(id=files.id or "id", rows_are_votes=files.rows_are_votes)
    if key(by_id.id) not in table:
        raise UserError(f'{path} has no column "{by_id.id}" to match its labels with the posts')
    labels = as_posts(str(path), table, "", UNDETERMINED, tasks, by_id, notes)
    if not posts["id"].is_unique:
        raise UserError(f"{path}: languages share ids, so put the labels beside the texts")
    refuse_cells(str(path), labels["id"], ~labels["id"].isin(posts["id"]), "is the id of no post")
    given = labels[["id", *tasks.columns]].merge(posts[[*KEY, "text"]], on="id")
    return _merged([posts, given], str(path))


def _merged(tables: list[pd.DataFrame], name: str) -> pd.DataFrame:
    """One row for each post, with the labels that any of the tables gives it."""
    posts = pd.concat(tables, ignore_index=True)
    posts["language"] = respelled(posts["language"])
    rows = posts.groupby(KEY, sort=False)
    if len(clashes := (rows.nunique() > 1).stack().loc[lambda clash: clash]):
        _, post, column = clashes.index[0]
        raise UserError(f'{name}: the files differ on {column} for the id "{post}"')
    return rows.first().reset_index()[tables[0].columns]
