"""Labelling a file of any size, a chunk at a time."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from tailfold.data.formats.table import key
from tailfold.data.languages import identity
from tailfold.data.naming import languages_named
from tailfold.data.rows import read_codes
from tailfold.data.settings import Files
from tailfold.data.tables import as_cells, open_table, texts_in
from tailfold.errors import UserError
from tailfold.model.classifier import Model, Prediction
from tailfold.model.writing import writing
from tailfold.progress import progress


def label_file(
    model: Model,
    source: Path,
    target: Path,
    files: Files,
    language: str | None,
    explain: bool = False,
) -> Counter[str]:
    """Every row and column of `source`, then `pred_LABEL` and `prob_LABEL` for each label."""
    if target.exists() and source.exists() and target.samefile(source):
        raise UserError(f"{target} is the input; write the labels to another file")
    counts: Counter[str] = Counter()
    with writing(target) as write:
        for chunk, posts, prediction in scored_chunks(model, source, files, language):
            added = _columns(model, prediction)
            if explain:
                added = added.join(_reasons(model, posts, prediction))
            if taken := sorted(set(map(key, chunk.columns)) & set(map(key, added.columns))):
                raise UserError(f'{source} has a column "{taken[0]}" already; rename or remove it')
            write(pd.concat([chunk, added], axis="columns"))
            counts.update({"labelled": len(chunk), **prediction.counts})
    return counts


def scored_chunks(
    model: Model, source: Path, files: Files, language: str | None
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame, Prediction]]:
    """Each chunk as it was saved, its posts, and their prediction.

    `language` is a column that must be there. The training files' own may be missing.
    """
    table = open_table(source, [files.text], files)
    if table.unread:
        print(f"{source}: sheets not read ({', '.join(table.unread)})")
    with progress("predicting", table.size) as bar:
        for chunk in table.chunks:
            if language and key(language) not in map(key, chunk.columns):
                raise UserError(f'{source} has no column "{language}", which --language names')
            posts = _posts(model, source, chunk, files)
            yield chunk, posts, model.score(posts)
            bar.update(len(chunk))
        bar.total = bar.n  # the size was an estimate


def _posts(model: Model, source: Path, chunk: pd.DataFrame, files: Files) -> pd.DataFrame:
    column = key(files.language or "")
    table = as_cells(chunk.loc[:, chunk.columns.map(key).isin([key(files.text), column])])
    usual = files.default_language
    # Any three letters are some language's code, so a file's name counts only for train's.
    [named] = languages_named([Path(source.parent.name, source.name)]).values()
    if not usual and named and identity(named) in map(identity, model.card.languages):
        usual = named
    languages = pd.Series(usual, table.index, "str")
    if column in table:
        given = table[column][table[column].str.strip() != ""]
        languages[given.index] = read_codes(str(source), given)
    return pd.DataFrame({"text": texts_in(str(source), table, files), "language": languages})


def _columns(model: Model, prediction: Prediction) -> pd.DataFrame:
    columns = {}
    for task in model.tasks:
        names = model.labels[model.tasks.span(task)]
        if task.kind == "multiclass":
            flags = prediction.labels[names].fillna(0).set_axis(task.labels, axis="columns")
            chosen = flags.idxmax(axis="columns").where(flags.any(axis="columns"))
            columns[f"pred_{task.headers[0]}"] = chosen.astype("str")
        for name in names:
            columns[f"pred_{name}"] = prediction.labels[name]
            columns[f"prob_{name}"] = prediction.probabilities[name].astype(float).round(4)
    return pd.DataFrame(columns)


def _reasons(model: Model, posts: pd.DataFrame, prediction: Prediction) -> pd.DataFrame:
    """A column `why_LABEL` for each label, with cells such as `idiot, you | Go away, you idiot`."""
    cells = np.full((len(posts), len(model.labels)), None)
    found = model.reasons(posts, prediction)[["post", "label", "words", "sentence"]]
    for post, label, words, sentence in found.itertuples(index=False):
        cells[post, model.labels.index(label)] = " | ".join(
            filter(None, [", ".join(words), sentence])
        )
    return pd.DataFrame(cells, posts.index, [f"why_{name}" for name in model.labels], "str")
