"""`tailfold add`: deciding, once, which rows of a file are new posts and which are corrections."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailfold.data.exports import annotators
from tailfold.data.formats.table import NoHeader, key
from tailfold.data.guessing import Guesser
from tailfold.data.languages import UNDETERMINED, as_code, identity, respelled
from tailfold.data.layout import ADDED, split_in
from tailfold.data.naming import languages_named
from tailfold.data.posts import obeying_gates
from tailfold.data.reading import KEY, Notes
from tailfold.data.rows import columns_named, read_codes, splits_in, with_columns
from tailfold.data.settings import Cleaning, Data, Files
from tailfold.data.tables import DELIMITED, read_table, refuse_cells, texts_in
from tailfold.errors import UserError
from tailfold.loop import additions
from tailfold.loop.additions import CHANGE, COLUMNS, LABELLED_SPLITS, NEW
from tailfold.loop.doubts import REFERENCE, REFERENCE_FORM
from tailfold.loop.matching import ABOUT, rounded, same_id, same_text, unrounded
from tailfold.loop.suggesting import RANK
from tailfold.tasks import Tasks


class Source(NamedTuple):
    path: Path
    saved: pd.DataFrame  # its cells
    table: pd.DataFrame  # with a tool's answers as columns too
    files: Files


class Addition(NamedTuple):
    path: Path  # where it belongs
    table: pd.DataFrame
    new: pd.DataFrame  # posts, with their `split`
    corrections: pd.DataFrame  # posts, with their `split` and `change`
    counts: Counter[str]  # what else happened to rows


def read_source(path: Path, tasks: Tasks, ways: list[Files], counts: Counter[str]) -> Source:
    """In the first of the ways that finds a label column. Corrections need no text."""
    labels = [header for task in tasks for header in (*task.headers, *task.votes)]
    errors: list[UserError] = []
    for files, required in ((f, c) for f in ways for c in (f.text, f.id or "id")):
        noted: Counter[str] = Counter()
        try:
            saved = read_table(path, [required], files, noted)
        except UserError as error:
            errors.append(error)
            continue
        table = with_columns(str(path), saved, columns_named(tasks, files), noted)
        if any(key(label) in table for label in labels):
            counts.update(noted)
            return Source(path, saved, table, files)
        named = ", ".join(dict.fromkeys(labels))
        errors.append(UserError(f"{path} has no label column; name one after train's: {named}"))
    raise min(errors, key=lambda error: isinstance(error, NoHeader))


def addition(
    source: Source, split: str | None, data: Data, tasks: Tasks, cleaning: Cleaning
) -> Addition:
    """Without a `split`, new posts go to train, and a correction to where its post is."""
    splits, notes = additions.read_data(data, tasks)[0], Notes()
    known = pd.concat(
        [obeying_gates(splits[own], tasks)[0].assign(split=own) for own in LABELLED_SPLITS],
        ignore_index=True,
    )
    known["language"] = respelled(known["language"])
    path = _next_path(Path(data.path, ADDED), source.path)
    rows, is_split = _rows(source, split, known, data, notes.counts)
    if (lost := rounded(rows["id"]) & (rows["text"].str.strip() != "")).any():
        rows.loc[lost, "id"] = unrounded(rows[lost], known, cleaning)
        notes.counts["with an id that a spreadsheet has rounded, and so known by text"] = lost.sum()
    rows = _identified(source, rows, known, is_split, cleaning, path.stem, notes.counts)
    rows["language"] = _with_languages(rows, known, data, notes.counts)

    own = rows.assign(version=additions.FORMAT, change="")
    own = own[["version", "change", "split", "language", "id", "text"]]
    own = own.set_axis(COLUMNS, axis="columns").set_axis(source.saved.index)
    table = pd.concat([own, source.saved.drop(columns=COLUMNS, errors="ignore")], axis="columns")
    posts = _posts(source, table, rows, tasks, notes)
    posts = _with_changes(source, posts, known, tasks, notes.counts)
    table[CHANGE] = rows.merge(posts, "left", ["split", *KEY])["change"].fillna("").to_numpy()

    new, changed = posts[posts["change"] == NEW], posts[~posts["change"].isin(["", NEW])]
    if not is_split and len(new) and (named := split_in(source.path.stem)) in ("dev", "test"):
        raise UserError(f"{source.path} is named like a split; say --split {named}, or train")
    held = known[known["split"] != "train"].drop_duplicates("text").set_index("text")["split"]
    if not is_split and len(homes := new["text"].map(held).dropna()):
        raise UserError(
            f"{source.path} has a {homes.iloc[0]} post's text without its id; say --split "
            f"{homes.iloc[0]} to correct such posts, or --split train to train on them "
            "and no longer score them"
        )
    repeats = int(new["text"].isin(known["text"]).sum())
    notes.counts["new, though their text is a known post's"] = repeats
    if source.files.group and key(source.files.group) not in source.table:
        notes.counts[f'new, with no column "{source.files.group}" to group them by'] = len(new)
    if RANK in source.table and split in ("dev", "test"):
        notes.counts["suggested, and so harder than a fair sample"] = len(new)
    return Addition(path, table, new, changed, notes.counts)


def _next_path(folder: Path, source: Path) -> Path:
    numbers = [int(path.name[:4]) for path in folder.glob("[0-9][0-9][0-9][0-9]_*")]
    name = re.sub(r"\W+", "_", source.stem)[:50]
    return folder / f"{max(numbers, default=0) + 1:04}_{name}.csv"


def _rows(
    source: Source, split: str | None, known: pd.DataFrame, data: Data, counts: Counter[str]
) -> tuple[pd.DataFrame, bool]:
    """What each row says of itself, and whether its split was named."""
    name, table, files = str(source.path), source.table, source.files
    empty = pd.Series("", table.index, "str")
    ids = table.get(key(files.id or ""), empty).str.strip()
    # pandas saves whole numbers as 7.0 once their column has a gap.
    ids = ids.where(ids.isin(known["id"]), ids.str.replace(r"^(\d+)\.0+$", r"\1", regex=True))
    reference = table.get(REFERENCE, empty).str.extract(REFERENCE_FORM)
    texts = texts_in(name, table, files) if key(files.text) in table else empty

    # Any three letters are some language's code, so such a name counts only for train's.
    [named] = languages_named([Path(source.path.name)]).values()
    in_train = identity(named or "") in map(identity, known["language"].unique())
    named = named if (in_train or len(identity(named or "")) == 2) else None
    usual = files.default_language or (None if data.default_language else named)
    cells = table.get(key(files.language or "language"), empty)
    languages = read_codes(name, cells.mask(cells.str.strip() == "", usual or UNDETERMINED))

    # A pool's own splits say nothing of the posts that were picked from it.
    divided = None if split or RANK in table else splits_in(table, files, counts)
    rows = pd.DataFrame({"id": reference["id"].fillna(ids), "text": texts})
    rows["key"] = reference["key"].fillna("")
    rows["language"] = respelled(languages, known["language"].unique())
    rows["split"] = split or "train" if divided is None else divided.replace("unlabeled", "train")
    return rows.reset_index(drop=True), bool(split) or divided is not None


def _identified(
    source: Source,
    rows: pd.DataFrame,
    known: pd.DataFrame,
    is_split: bool,
    cleaning: Cleaning,
    stem: str,
    counts: Counter[str],
) -> pd.DataFrame:
    """With the place of each row's known `post`, or -1, and the id that it is to have."""
    # Annotators' rows with one id and text are one post; other rows without an id stand apart.
    are_votes = source.files.rows_are_votes or annotators(source.table) is not None
    apart = np.where((rows["id"] == "") & (not are_votes), rows.index, -1)
    post_of = rows.assign(apart=apart).groupby([*rows, "apart"], sort=False).ngroup()
    posts = rows[~post_of.duplicated()].reset_index(drop=True)

    pairs = same_id(posts, known, cleaning)
    pairs["elsewhere"] = pairs["split"] != pairs["split_known"]
    found = pairs[pairs["agrees"] & ~(pairs["elsewhere"] & is_split)]
    found = found[found["elsewhere"] == found.groupby("row")["elsewhere"].transform("min")]
    several = found["row"][found["row"].duplicated()]
    advice = "is the id of several posts; add their language or text, or name the --split"
    _refuse(source, rows, post_of.isin(several), advice)
    places = np.full(len(posts), -1)
    places[found["row"]] = found["post"]

    taken = posts.index.isin(pairs["row"][~pairs["elsewhere"]])
    taken |= posts.duplicated(["split", *KEY], keep=False).to_numpy() & (posts["id"] != "")
    nameless = (places < 0) & (taken | (posts["id"] == ""))
    moved = same_text(posts[nameless], known, places)
    places[moved.index] = moved
    what = "with an id that another text has, and so given a new one"
    counts[what] += int((taken & (places < 0)).sum())

    posts["id"] = posts["id"].mask(nameless, f"{stem}_" + (posts.index + 1).astype("str"))
    posts.loc[places >= 0, ABOUT] = known.loc[places[places >= 0], ABOUT].to_numpy()
    return posts.assign(post=places).iloc[post_of].reset_index(drop=True)


def _refuse(source: Source, rows: pd.DataFrame, wrong: pd.Series, why: str) -> None:
    ids = rows["id"].rename(source.files.id or "id").set_axis(source.table.index)
    refuse_cells(str(source.path), ids, wrong.set_axis(ids.index), why)


def _with_languages(
    rows: pd.DataFrame, known: pd.DataFrame, data: Data, counts: Counter[str]
) -> pd.Series:
    """A new post that names no language gets the repo's default, or the likeliest of train's."""
    languages, train = rows["language"].copy(), known[known["split"] == "train"]
    lacking = (languages == UNDETERMINED) & (rows["post"] < 0)
    if data.default_language:
        languages[lacking] = as_code(data.default_language)
    elif lacking.any() and UNDETERMINED not in (spoken := train["language"].unique()):
        languages[lacking] = Guesser.fit(train).filled(rows[lacking])
        counts["given the likeliest of train's languages"] += int(lacking.sum()) * (len(spoken) > 1)
    return respelled(languages, known["language"].unique())


def _posts(
    source: Source, table: pd.DataFrame, rows: pd.DataFrame, tasks: Tasks, notes: Notes
) -> pd.DataFrame:
    """Each post's labels, as the pipeline will read them."""
    name, parts = str(source.path), []
    for split, own in table.groupby(additions.SPLIT):
        parts.append(additions.labels_in(name, own, tasks, source.files, notes).assign(split=split))
    if not parts:
        raise UserError(f"{name} has no rows")
    labels = [key(header) for task in tasks for header in (*task.headers, *task.votes)]
    cells = source.table.loc[:, source.table.columns.isin(labels)]
    filled = cells.apply(lambda each: each.str.strip() != "").any(axis="columns").to_numpy()
    if "sheet" in source.table and filled.any():
        by_sheet = pd.Series(filled).groupby(source.table["sheet"].to_numpy()).agg(["any", "size"])
        for sheet, size in by_sheet["size"][~by_sheet["any"]].items():
            notes.counts[f'in the sheet {sheet}, which has nothing under "{labels[0]}"'] = size
    # Where an empty cell means no, a suggestion that nobody has looked at would pass for one.
    seen = rows[filled | (RANK not in source.table)]
    textless = (rows["post"] < 0) & (rows["text"].str.strip() == "") & filled
    if key(source.files.text) not in source.table:
        advice = "is the id of no post; a new post needs its text, in the column that --text names"
        _refuse(source, rows, textless, advice)
    if REFERENCE in source.table:
        advice = "has changed since the table was made; run `dvc repro` for a new one"
        _refuse(source, rows, (rows["post"] < 0) & filled, f"is no post's id, or its text {advice}")
    by = ["split", *KEY]
    posts = pd.concat(parts).merge(rows[[*by, "post"]].drop_duplicates(by), on=by)
    unseen = ~pd.MultiIndex.from_frame(posts[by]).isin(pd.MultiIndex.from_frame(seen[by]))
    posts.loc[unseen, tasks.columns] = np.nan
    return posts


def _with_changes(
    source: Source, posts: pd.DataFrame, known: pd.DataFrame, tasks: Tasks, counts: Counter[str]
) -> pd.DataFrame:
    """With each post's `change`, which is empty if there is none, and its labels after it."""
    given = posts[tasks.columns].to_numpy()
    before = known[tasks.columns].reindex(posts["post"]).to_numpy()
    labelled, is_known = np.isfinite(given).any(axis=1), (posts["post"] >= 0).to_numpy()
    textless = ~is_known & (posts["text"].str.strip() == "").to_numpy()
    changes = np.where(labelled & ~is_known & ~textless, NEW, "").astype(object)
    differs = np.isfinite(given) & (given != before) & is_known[:, None]
    unanswered = not (differs if REFERENCE in source.table else labelled).any()
    if unanswered and "annotation_id" in source.table and source.path.suffix in DELIMITED:
        raise UserError(
            f"{source.path} has no new label; export JSON, since in Label Studio's CSV "
            "a column hides the answer of the same name"
        )
    if not labelled.any():
        raise UserError(f"no row of {source.path} has a label; fill in its label columns")
    for row in np.flatnonzero(differs.any(axis=1)):
        changes[row] = "; ".join(
            f"{tasks.names[n]}: {before[row, n]:g} to {given[row, n]:g}".replace(": nan", ": empty")
            for n in np.flatnonzero(differs[row])
        )
    posts = tasks.with_labels(posts, additions.corrected(before, given)).assign(change=changes)
    counts["without a label, left out"] += int((~labelled).sum())
    counts["without text, left out"] += int((labelled & textless).sum())
    counts["known, with the same labels"] += int((labelled & is_known & (changes == "")).sum())
    counts.update(obeying_gates(posts[changes != ""], tasks)[1])
    return posts
