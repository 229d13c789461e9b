"""One page that needs no other file, no script and no network."""

from base64 import b64encode
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, StrictUndefined
from ruamel.yaml import YAML

from tailfold.data.languages import identity
from tailfold.ensemble.decision import Decision
from tailfold.ensemble.thresholds import NEVER
from tailfold.evaluation import student
from tailfold.evaluation.bootstrap import by_task, interval, resampled, share_interval
from tailfold.evaluation.heatmap import legible
from tailfold.evaluation.operating import Share
from tailfold.evaluation.report.decisions import PRECISE, label_decisions
from tailfold.evaluation.report.findings import FEWEST_IN_CLASS, calibration, suspects
from tailfold.evaluation.robustness import JOINED, PADDING, flag_columns
from tailfold.evaluation.scores import by_language, predicted_in
from tailfold.evaluation.stress import DISGUISES
from tailfold.tasks import Tasks


@dataclass(frozen=True)
class Results:
    tasks: Tasks
    decision: Decision  # that ships
    decided: pd.DataFrame  # its labels and probabilities beside the true labels
    audit: dict[str, Any]
    words: pd.DataFrame
    learning_curve: pd.DataFrame
    train: pd.DataFrame
    probabilities: np.ndarray  # of train's labels, out of fold and conditional on the gate
    scored: pd.DataFrame
    whole_test: pd.DataFrame  # the same, with the posts that have a copy in train
    scores: dict[str, dict[str, dict[str, Any]]]
    agreement: dict[str, dict[str, Any]]  # by task, where posts have several annotators
    notes: list[str]
    labels: pd.DataFrame
    rows: pd.DataFrame
    members: pd.DataFrame
    synthetic: pd.DataFrame | None
    student: dict[str, Any]  # empty while it is off
    plots: dict[str, bytes]


def page(results: Results) -> str:
    tasks, means, languages = results.tasks, {}, {}
    for split, posts in results.scored.groupby("split", sort=False):
        draws = resampled(posts, [predicted_in(posts, tasks)], tasks)
        means[split] = {task: _within(each[0]) for task, each in by_task(draws, tasks).items()}
        languages[split] = {place: _within(each[0]) for place, each in draws.items()}
    members = results.members.replace("", np.nan).astype({"adds": float, "margin": float})
    few = _few(results.labels)
    synthetic = results.synthetic
    if synthetic is not None:
        synthetic = synthetic.groupby(["task", "label"], sort=False).mean(numeric_only=True)
        synthetic = synthetic.reset_index().to_dict("records")
    # Out of fold has the most posts, unless pseudo-labels have spoilt it.
    contaminated = any("contaminated" in each for each in results.scores["oof"].values())
    splits = list(results.decided["split"].unique())
    judged_on = splits[1] if contaminated and len(splits) > 1 else splits[0]
    template = (files("tailfold") / "evaluation/report/template.html").read_text("utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"legible": legible, "thousands": "{:,}".format}
    return environment.from_string(template).render(
        tasks=[task.name for task in tasks],
        names=dict(zip(tasks.columns, tasks.names, strict=True)),
        gate=results.decision.gate,
        joint=results.decision.joint,
        recall_targets=results.decision.recall,
        never=NEVER,
        precise=PRECISE,
        contaminated=contaminated,
        judged_on=judged_on,
        decisions=label_decisions(results.decided, judged_on, results.decision, tasks),
        flag_columns=flag_columns(results.train, tasks),
        held_out=results.audit.get("held_out"),
        survival=_checks(results.audit, [PADDING, *DISGUISES]),
        joined=_checks(results.audit, [JOINED]).get(JOINED),
        words=_words(results.words),
        learning={
            task: points.to_dict("records")
            for task, points in results.learning_curve.groupby("task", sort=False)
        },
        posts=results.scored.groupby("split").size().to_dict(),
        language_names=sorted(set(results.scored["language"])),
        means=means,
        languages=languages,
        scores=results.scores,
        agreement=results.agreement,
        notes=results.notes,
        published=_published(results.whole_test, tasks),
        plots={name: b64encode(content).decode() for name, content in results.plots.items()},
        members=members.assign(harmful=members["adds"] + members["margin"] < 0).to_dict("records"),
        synthetic=synthetic,
        student_header=student.HEADER,
        student_rows=results.student and student.score_rows(results.student),
        student_notes=results.student and student.sentences(results.student),
        curves={
            task: curve.to_dict("records")
            for task, curve in calibration(results.train, results.probabilities, tasks).items()
        },
        rows=results.rows.to_dict("records"),
        fewest=FEWEST_IN_CLASS,
        few={
            place: dict(zip(rows["language"], rows["count"], strict=True))
            for place, rows in few.groupby(["split", "task", "label"], sort=False)
        },
        suspects=suspects(results.train, results.probabilities, tasks).to_dict("records"),
    )


def _checks(audit: dict[str, Any], names: list[str]) -> dict[str, dict[str, Any]]:
    """Those that had a trial, with an interval for their share."""
    tried = {name: audit[name] for name in names if audit and audit[name]["trials"]}
    return {
        name: each | {"share": Share(each["share"], *share_interval(each["share"], each["trials"]))}
        for name, each in tried.items()
    }


def _words(words: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """By language. The flagged words come by their number of training posts without the label."""
    found = {}
    for language, tried in words.groupby("language") if len(words) else []:
        flagged = tried[tried["label"] != ""]
        order = (flagged["positives"] - flagged["posts"]).argsort(kind="stable")
        found[language] = {
            "tried": len(tried),
            "flagged": flagged.iloc[order].to_dict("records"),
            "controls": tried["control"].sum(),
            "controls_flagged": flagged["control"].sum(),
        }
    return found


def _within(draws: np.ndarray) -> list[float]:
    return [float(each) for each in np.clip(interval(draws), 0, 1)]


def _few(labels: pd.DataFrame) -> pd.DataFrame:
    """The labels whose rarer class is too small in a language, with its count."""
    negative = labels["negatives"] < labels["positives"]
    rarer = labels["positives"].mask(negative, labels["negatives"])
    count = rarer.astype(str) + np.where(negative, " negative", "")
    return labels.assign(count=count)[rarer < FEWEST_IN_CLASS]


def _published(test: pd.DataFrame, tasks: Tasks) -> dict[str, dict[str, float]]:
    """The leaderboard's scores and ours, if `test` is the whole of POLAR's test set."""
    polar = YAML(typ="safe").load((files("tailfold") / "presets/leaderboard.yaml").read_bytes())
    same = (
        set(map(identity, test["language"].unique())) == set(map(identity, polar["languages"]))
        and len(test) == polar["posts"]
        and {task.name for task in tasks} <= set(polar["scores"]["PolaFusion"])
    )
    if not same:
        return {}
    ours = by_language(test, predicted_in(test, tasks), tasks).groupby("task")["macro_f1"].mean()
    return {"This run": ours.to_dict(), **polar["scores"]}
