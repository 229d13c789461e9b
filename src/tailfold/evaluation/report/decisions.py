"""What the report says of each label: its operating point, and a verdict."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailfold.ensemble.decision import ANY_LANGUAGE, Decision
from tailfold.evaluation.chance import beats_chance
from tailfold.evaluation.operating import OperatingPoint, precision_recall_curve
from tailfold.evaluation.report.findings import FEWEST_IN_CLASS
from tailfold.evaluation.scores import PREDICTED
from tailfold.tasks import Task, Tasks

PRECISE = 0.9  # the lower bound on precision from which flags need no review
_RECALLS = (0.5, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class LabelDecision:
    name: str
    column: str
    task: Task
    verdict: str  # one of the template's
    point: OperatingPoint
    thresholds: dict[str, float]  # by language
    by_split: dict[str, OperatingPoint]
    by_language: dict[str, OperatingPoint]
    curve: list[dict[str, float]]
    alternatives: list[dict[str, float]]  # points of the curve


def label_decisions(
    decided: pd.DataFrame, split: str, decision: Decision, tasks: Tasks
) -> list[LabelDecision]:
    """Judged on `split`. `decided` has each post's true label, flag and probability."""
    numbered = decided.assign(group=pd.factorize(decided["group"])[0])
    by_split = dict(list(numbered.groupby("split", sort=False)))
    posts, found = by_split[split], []
    by_language = dict(list(posts.groupby("language")))
    owners = [task for task in tasks for _ in task.labels]
    for name, column, task in zip(tasks.names, tasks.columns, owners, strict=True):
        point, cuts = OperatingPoint.of(posts, column), decision.thresholds[column]
        languages = _points(by_language, column)
        curve = precision_recall_curve(posts, column)
        places = np.unique(np.searchsorted(curve["recall"], np.array(_RECALLS) - 1e-6))
        label = LabelDecision(
            name=name,
            column=column,
            task=task,
            verdict=_verdict(point, posts, column),
            point=point,
            thresholds={each: cuts.get(each, cuts[ANY_LANGUAGE]) for each in languages} or cuts,
            by_split=_points(by_split, column),
            by_language=languages,
            curve=curve.to_dict("records"),
            alternatives=curve.iloc[places[places < len(curve)]].to_dict("records"),
        )
        found.append(label)
    return found


def _points(parts: dict[str, pd.DataFrame], column: str) -> dict[str, OperatingPoint]:
    points = {name: OperatingPoint.of(posts, column) for name, posts in parts.items()}
    return {name: point for name, point in points.items() if point.posts}


def _verdict(point: OperatingPoint, posts: pd.DataFrame, column: str) -> str:
    truth, flags = (posts[[each]].to_numpy(float) for each in (column, PREDICTED + column))
    groups = [posts["group"][truth[:, 0] == value].nunique() for value in (0, 1)]
    if min(groups) < FEWEST_IN_CLASS:
        return "few"
    if point.precision is None:
        return "silent"
    if not beats_chance(posts, truth, flags):
        return "chance"
    if point.precision.low >= PRECISE:
        return "act"
    return "noisy" if point.precision.high < 0.5 else "review"
