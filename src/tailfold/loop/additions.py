"""The files in data/added/: each is a user's table, behind columns that say what its rows do.

They are laid over the original files in the order of their names, so deleting one undoes it.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from tailfold.data.languages import respelled
from tailfold.data.layout import ADDED, LABELS, split_named, tables_in
from tailfold.data.reading import KEY, Notes, as_posts, read_splits
from tailfold.data.settings import Cleaning, Data, Files
from tailfold.data.tables import read_table, refuse_cells, refuse_too_many
from tailfold.errors import UserError
from tailfold.loop.matching import same_id, same_text
from tailfold.tasks import Tasks

FORMAT = "1"
VERSION, CHANGE, SPLIT, LANGUAGE, ID, TEXT = COLUMNS = [
    f"tailfold_{name}" for name in ("format", "change", "split", "language", "id", "text")
]
LABELLED_SPLITS = ("train", "dev", "test")
NEW = "new post"  # a change; a correction lists its labels, and any other row has none


def read_data(data: Data, tasks: Tasks) -> tuple[dict[str, pd.DataFrame], dict[str, Notes]]:
    """The posts of each split with all that was added, and the notes on it."""
    splits, notes = read_splits(Path(data.path), tasks, data)
    return _with_added(splits, notes, data, tasks), notes


def _with_added(
    originals: dict[str, pd.DataFrame], notes: dict[str, Notes], data: Data, tasks: Tasks
) -> dict[str, pd.DataFrame]:
    folder, splits = Path(data.path), dict(originals)
    for path in tables_in(folder / ADDED) if (folder / ADDED).is_dir() else []:
        for split, table in _read(path).groupby(SPLIT):
            own = str(split)
            splits[own] = _applied(str(path), table, splits[own], tasks, data, notes[own])
            refuse_too_many(own, len(splits[own]))
    return splits


def with_corrections(
    posts: pd.DataFrame, path: Path, data: Data, tasks: Tasks
) -> tuple[pd.DataFrame, int]:
    """The posts that were read from `path`, corrected if it is in the data folder, and how many."""
    folder, path = Path(data.path).resolve(), path.resolve()
    if not (path.is_relative_to(folder) and (folder / ADDED).is_dir()):
        return posts, 0
    names = (split_named(Path(name).stem) for name in path.relative_to(folder).parts)
    splits = {name.removesuffix(LABELS) for name in names} & {*LABELLED_SPLITS}
    before, notes = read_splits(folder, tasks, data)
    after = _with_added(before, notes, data, tasks)
    # Train's files may hold every split.
    own = LABELLED_SPLITS if not splits or "train" in splits else splits
    rows = (pd.concat([after[s], before[s], before[s]]).drop_duplicates(keep=False) for s in own)
    changed = pd.concat(rows).assign(post=lambda table: np.arange(len(table)))
    by = ["id"] if posts["text"].isna().all() else ["id", "text"]  # a file of labels has no text
    found = posts[by].merge(changed.drop_duplicates(by), "left", by)
    labels = corrected(posts[tasks.columns].to_numpy(), found[tasks.columns].to_numpy(np.float32))
    return tasks.with_labels(posts, labels), int(found["post"].notna().sum())


def labels_in(
    name: str, table: pd.DataFrame, tasks: Tasks, files: Files, notes: Notes | None = None
) -> pd.DataFrame:
    """The posts in one split's rows."""
    columns = {"id": ID, "language": LANGUAGE, "text": TEXT}
    return as_posts(name, table, "", None, tasks, files.model_copy(update=columns), notes)


def corrected(before: np.ndarray, given: np.ndarray) -> np.ndarray:
    """An empty cell keeps the earlier label."""
    return np.where(np.isnan(given), before, given)


def _read(path: Path) -> pd.DataFrame:
    try:
        table = read_table(path, COLUMNS)
    except UserError as error:
        cause = str(error).partition(";")[0]
        raise UserError(
            f"{path} is not as `tailfold add` wrote it; move it away, and add it ({cause})"
        ) from None
    newer = "is a newer tailfold's; upgrade to read it"
    refuse_cells(str(path), table[VERSION], table[VERSION] != FORMAT, newer)
    refuse_cells(str(path), table[SPLIT], ~table[SPLIT].isin(LABELLED_SPLITS), "is no split")
    return table


def _applied(
    name: str, table: pd.DataFrame, posts: pd.DataFrame, tasks: Tasks, files: Files, notes: Notes
) -> pd.DataFrame:
    # Whether an empty cell means no depends on all the rows, but only new posts' votes are noted.
    rows = labels_in(name, table, tasks, files)
    labels_in(name, table[table[CHANGE] == NEW], tasks, files, notes)
    changes = table[[LANGUAGE, ID, CHANGE]].set_axis([*KEY, "change"], axis="columns")
    rows = rows.merge(changes[changes["change"] != ""].drop_duplicates(KEY), on=KEY)
    rows["language"] = respelled(rows["language"], posts["language"].unique())
    is_new, places = (rows.pop("change") == NEW).to_numpy(), np.full(len(rows), -1)

    asked, known = rows.assign(split=""), posts.assign(split="")
    pairs = same_id(asked, known, Cleaning())
    found = pairs[pairs["agrees"]]
    places[found["row"]] = found["post"]
    moved = same_text(asked[(places < 0) & ~is_new], known, places)  # as numbered rows do
    places[moved.index] = moved
    labels, given = (each[tasks.columns].to_numpy(np.float32, copy=True) for each in (posts, rows))
    labels[places[places >= 0]] = corrected(labels[places[places >= 0]], given[places >= 0])

    new = rows[is_new & (places < 0)]
    taken = new.index.isin(pairs["row"])  # by a file that came later
    new = new.assign(id=new["id"].mask(taken, f"{Path(name).stem}_" + new["id"]))
    notes.counts.update(
        {
            f"new in {ADDED}/": len(new),
            f"corrected in {ADDED}/": int((places >= 0).sum()),
            f"corrections in {ADDED}/{Path(name).name} of a post that is gone or was reworded, "
            "not used": int((~is_new & (places < 0)).sum()),
        }
    )
    return pd.concat([tasks.with_labels(posts, labels), new], ignore_index=True)
