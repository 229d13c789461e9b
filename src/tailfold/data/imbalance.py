"""How often each label occurs in each language."""

import pandas as pd

from tailfold.tasks import Tasks


def count_labels(posts: pd.DataFrame, tasks: Tasks) -> pd.DataFrame:
    """A row per task, label and language. `share` is NaN where the label is unknown."""
    parts = []
    for task in tasks:
        for label, column in zip(task.labels, task.columns, strict=True):
            values = posts.groupby("language")[column]
            counts = {"known": values.count(), "positives": values.sum().astype(int)}
            parts.append(pd.DataFrame({"task": task.name, "label": label, **counts}).reset_index())
    table = pd.concat(parts, ignore_index=True)
    table["share"] = table["positives"] / table["known"].where(table["known"] > 0)
    return table[["task", "label", "language", "known", "positives", "share"]]
