"""`tailfold suggest`: from a pool's file to a file to label."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from tailfold.data.formats.table import key
from tailfold.data.labels import MISSING, plain
from tailfold.data.languages import respelled
from tailfold.data.settings import Files
from tailfold.data.tables import as_cells, open_table
from tailfold.errors import UserError
from tailfold.loop.picking import pick
from tailfold.model.classifier import Model
from tailfold.model.labelling import scored_chunks
from tailfold.model.writing import writing
from tailfold.tasks import Tasks

RANK = "suggested"  # by which `add` knows that an empty row has not been looked at


def suggest(
    model: Model,
    source: Path,
    target: Path,
    count: int,
    labelled: pd.DataFrame,
    files: Files,
    language: str | None,
) -> tuple[int, Counter[str]]:
    """Writes the picks. Returns their number, and what became of the pool's other posts."""
    if target.exists() and source.exists() and target.samefile(source):
        raise UserError(f"{target} is the input; write the suggestions to another file")
    counts: Counter[str] = Counter()
    labelled = labelled.assign(language=respelled(labelled["language"], model.card.languages))
    with writing(target, bom=True) as write:
        pool = _unlabelled(model, source, files, language, counts)
        picks = pick(pool, labelled, model.tasks, count, counts)
        if picks.empty:
            found = "; ".join(f"{n:,} {what}" for what, n in counts.items() if n) or "it is empty"
            raise UserError(f"{source} has no post left to label ({found})")
        write(_to_label(_rows(source, files, picks.index), picks, model, files))
    return len(picks), counts


def _unlabelled(
    model: Model, source: Path, files: Files, language: str | None, counts: Counter[str]
) -> Iterator[pd.DataFrame]:
    """Chunks of posts with their probabilities, indexed by their place in the file."""
    start = 0
    for chunk, posts, prediction in scored_chunks(model, source, files, language):
        probabilities = prediction.probabilities.to_numpy()
        posts = posts.assign(language=prediction.languages)
        posts = posts.set_axis(range(start, start := start + len(posts)))
        kept = np.ones(len(posts), bool)
        counts["read"] += len(posts)
        for why, rows in {
            "without text": (posts["text"].str.strip() == "").to_numpy(),
            "with a filled label column, which `tailfold add` takes": _filled(chunk, model.tasks),
            "in a language that no member covers": np.isnan(probabilities).all(axis=1),
        }.items():
            counts[why] += int((kept & rows).sum())
            kept &= ~rows
        yield model.tasks.with_labels(posts, probabilities)[kept]


def _filled(chunk: pd.DataFrame, tasks: Tasks) -> np.ndarray:
    """A mask of the rows that someone has labelled."""
    filled = np.zeros(len(chunk), bool)
    for task in tasks:
        unknown = {"", "[]", "-1", *MISSING, *map(plain, task.unknown)}
        unknown -= set(map(plain, (*task.labels, *task.positive, *task.negative)))
        own = chunk.columns.map(key).isin(map(key, (*task.headers, *task.votes)))
        for _, cells in as_cells(chunk.loc[:, own]).items():
            filled |= cells.isin([each for each in cells.unique() if plain(each) not in unknown])
    return np.asarray(filled)


def _rows(source: Path, files: Files, places: pd.Index) -> pd.DataFrame:
    """From a second reading, so that the pool's other columns are never held."""
    found, start = [], 0
    for chunk in open_table(source, [files.text], files).chunks:
        chunk = chunk.set_axis(range(start, start := start + len(chunk)))
        found.append(chunk[chunk.index.isin(places)])
    return pd.concat(found).loc[places]


def _to_label(rows: pd.DataFrame, picks: pd.DataFrame, model: Model, files: Files) -> pd.DataFrame:
    """With the columns that `add` looks for, whatever the pool calls its own."""
    usual, added = model.card.files, pd.DataFrame(index=rows.index)
    if key(files.text) != key(usual.text):
        added[usual.text] = picks["text"]
    language = usual.language or "language"
    is_named = key(language) == key(files.language) and key(language) in map(key, rows.columns)
    if not is_named and len({*model.card.languages, *picks["language"]}) > 1:
        added[language] = picks["language"]
    taken = {RANK, *map(key, added.columns)}
    rows = rows.rename(columns=lambda name: f"{name}_in_pool" if key(name) in taken else name)
    labels = dict.fromkeys((header for task in model.tasks for header in task.headers), "")
    rows = rows.loc[:, ~rows.columns.map(key).isin(map(key, labels))]
    rank = pd.Series(range(1, len(rows) + 1), rows.index, name=RANK)
    return pd.concat([rank, rows, added.assign(**labels)], axis="columns")
