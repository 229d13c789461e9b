"""PolaFusion's plan: which labels get synthetic posts, in which language, and how many."""

from pathlib import Path

import numpy as np
import pandas as pd

from tailfold.augment.settings import Plan
from tailfold.data.tables import read_table
from tailfold.errors import UserError
from tailfold.tasks import Tasks

_KEY = ["task", "label", "language"]


def make_plan(counts: pd.DataFrame, f1: pd.DataFrame, tasks: Tasks, settings: Plan) -> pd.DataFrame:
    """A row per known label and language. `value` is the side of the label that is to grow.

    As in the paper, a binary task's `score` is its macro-F1, and any other label's is its F1.
    """
    plan = counts[counts["known"] > 0].merge(f1[[*_KEY, "score"]], on=_KEY, how="left")
    binary = plan["task"].isin([task.name for task in tasks if task.kind == "binary"])
    positives, negatives = plan["positives"], plan["known"] - plan["positives"]
    commonest = plan.groupby(["task", "language"])["positives"].transform("max")

    plan["value"] = np.where(binary & (negatives < positives), 0, 1)
    plan["count"] = positives.where(plan["value"] == 1, negatives)
    plan["largest"] = commonest.mask(binary, np.maximum(positives, negatives))
    plan["ratio"] = plan["count"] / plan["largest"]
    rare = plan["ratio"] < np.where(binary, settings.binary.ratio, settings.others.ratio)
    missed = plan["score"] < np.where(binary, settings.binary.f1, settings.others.f1)
    goal = np.minimum(settings.max_share * plan["largest"], settings.max_growth * plan["count"])
    plan["generate"] = (goal - plan["count"]).clip(lower=0).where(rare & missed, 0).astype(int)
    return plan[[*_KEY, "value", "count", "largest", "ratio", "score", "generate"]]


def read_f1(path: Path, counts: pd.DataFrame) -> pd.DataFrame:
    """A file with `language`, `label` and `f1`; also `task`, if two tasks share a label's name.

    Where a row has `macro_f1`, that is its score.
    """
    table = read_table(path, ["language", "label", "f1"])
    table = table.apply(lambda cells: cells.str.strip().str.casefold())
    if "split" in table:
        if not (table["split"] == "dev").any():
            raise UserError(f'{path} has a "split" column, but no dev rows to plan from')
        table = table[table["split"] == "dev"]
    labels = counts[["task", "label"]].drop_duplicates().to_numpy().tolist()
    languages = sorted(set(counts["language"]))
    scores: dict[tuple[str, ...], float] = {}
    for row, cells in table.to_dict("index").items():
        place = f"{path}, row {row}"
        matches = [
            (task, label)
            for task, label in labels
            if label.casefold() == cells["label"] and cells.get("task", "") in ("", task.casefold())
        ]
        if len(matches) != 1:
            raise UserError(f'{place}: "{cells["label"]}" is not the label of exactly one task')
        if cells["language"] not in languages:
            raise UserError(f'{place}: "{cells["language"]}" is not one of {", ".join(languages)}')
        key = (*matches[0], cells["language"])
        if key in scores:
            raise UserError(f'{place}: a second F1 for "{cells["label"]}" in {cells["language"]}')
        typed = cells.get("macro_f1") or cells["f1"]
        f1 = pd.to_numeric(typed.replace(",", "."), errors="coerce")
        if typed and not 0 <= f1 <= 1:
            raise UserError(f'{place}: "{typed}" is not an F1; use 0 to 1, or leave it empty')
        scores[key] = f1
    if not scores:
        raise UserError(f"{path} has no F1 under its header")
    return pd.DataFrame(list(scores), columns=_KEY, dtype="str").assign(score=list(scores.values()))
