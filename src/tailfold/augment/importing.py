"""Synthetic posts that were made elsewhere, in the shape of replies."""

from pathlib import Path

import numpy as np
import pandas as pd

from tailfold.augment.jobs import rarest_labels
from tailfold.data.labels import read_labels
from tailfold.data.languages import respelled
from tailfold.data.rows import read_codes
from tailfold.data.tables import read_table, refuse_cells
from tailfold.errors import UserError
from tailfold.tasks import Tasks


def read_synthetic(path: Path, train: pd.DataFrame, tasks: Tasks) -> pd.DataFrame:
    """The file's labels count where it has any; otherwise the posts take their sources'."""
    table = read_table(path, ["text"])
    column = "source" if "source" in table else "id"
    if column not in table:
        raise UserError(f'{path} needs a "source" column, with the id of each source post')
    ids = table[column].str.strip()
    refuse_cells(str(path), ids, ids == "", "is empty; give the id of the source post")
    codes = {
        name: respelled(read_codes(str(path), table[name]), train["language"].unique())
        for name in ("source_language", "language")
        if name in table
    }

    sole = train.drop_duplicates("id", keep=False).set_index("id")["language"]
    shared = ids.isin(train["id"]) & ~ids.isin(sole.index)
    if not codes:
        advice = 'is an id in several languages; add a "source_language" column'
        refuse_cells(str(path), ids, shared, advice)
    guessed = ids.map(sole).fillna(codes.get("language", "und"))
    source_language = codes.get("source_language", guessed)
    keys = pd.MultiIndex.from_arrays([source_language, ids])
    sources = train.set_index(["language", "id"]).reindex(keys).set_axis(table.index)
    if sources["group"].isna().all():
        raise UserError(f'{path}: no id in the column "{column}" is that of a training post')

    given = np.hstack([read_labels(str(path), table, task) for task in tasks])
    labels = sources[tasks.columns]
    if np.isfinite(given).any():
        labels = pd.DataFrame(given, table.index, tasks.columns)
        for task in reversed(list(tasks)):
            if task.gate:
                known = labels[task.columns].notna().any(axis="columns")
                labels[task.gate] = labels[task.gate].fillna(sources[task.gate].where(known))
    posts = rarest_labels(labels, tasks).assign(
        method="import",
        language=codes.get("language", source_language),
        source_language=source_language,
        source=ids,
        text=table["text"],
        finish_reason="stop",
    )
    return posts.join(labels)
