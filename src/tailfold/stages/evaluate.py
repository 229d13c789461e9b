"""Score the ensemble, and write the metrics, plots and submissions."""

import json
from typing import Any

import pandas as pd

from tailfold.ensemble.settings import PseudoLabel
from tailfold.evaluation.heatmap import draw_heatmap
from tailfold.evaluation.scores import MEAN, by_label, by_language, with_means
from tailfold.evaluation.settings import Submission
from tailfold.evaluation.submissions import write_submission
from tailfold.members.settings import Members
from tailfold.params import Params
from tailfold.stages import store
from tailfold.tasks import Tasks

BEFORE = "macro_f1_before_pseudo"


def main(params: Params) -> None:
    tasks = Tasks.of(params)
    first, second = store.Round("1"), store.Round("2")
    final = first if second.is_off else second
    train = store.read(store.posts_path("train"))
    gold = {"oof": train.assign(in_train=False)}
    gold |= {split: store.read(store.gold_path(split)) for split in ("dev", "test")}

    languages, labels = _tables(final, gold, tasks)
    marks = {}
    if final is second:
        languages[BEFORE] = _tables(first, gold, tasks)[0]["macro_f1"]
        marks["oof"] = {"contaminated": True}
        if params.get("pseudo_label", PseudoLabel).source == "test":
            marks["test"] = {"transductive": True}
    languages = with_means(languages)

    scores: dict[str, dict[str, Any]] = {}
    for row in languages[languages["language"] == MEAN].to_dict("records"):
        figures = {name: round(row[name], 4) for name in ("macro_f1", BEFORE) if name in row}
        scores.setdefault(row["split"], {})[row["task"]] = figures | marks.get(row["split"], {})
    store.write_json(store.METRICS / "scores.json", scores)
    store.write(store.METRICS / "languages.csv", languages)
    store.write(store.METRICS / "labels.csv", labels)
    store.write(store.METRICS / "rows.csv", _row_counts(params, final))
    _plot(languages, labels)
    _submit(final, train, tasks, params.get("submission", Submission))
    summary = _summary(scores) + _precision_targets(final)
    (store.METRICS / "summary.txt").write_bytes(summary.encode())
    print(summary)


def _tables(
    this_round: store.Round, gold: dict[str, pd.DataFrame], tasks: Tasks
) -> tuple[pd.DataFrame, pd.DataFrame]:
    languages, labels = {}, {}
    for split, truth in gold.items():
        said = store.read(this_round.ensemble / f"{split}_labels.parquet")
        truth = truth[: len(said)]  # none, if no member covers the split
        fair = ~truth["in_train"]
        languages[split] = by_language(truth[fair], said[fair], tasks)
        labels[split] = by_label(truth[fair], said[fair], tasks)
    return _stack(languages), _stack(labels)


def _stack(by_split: dict[str, pd.DataFrame]) -> pd.DataFrame:
    filled = {split: table for split, table in by_split.items() if len(table)}
    return pd.concat(filled, names=["split"]).reset_index("split").reset_index(drop=True)


def _row_counts(params: Params, final: store.Round) -> pd.DataFrame:
    paths = {stage: store.counts_path(stage) for stage in ("preprocess", "filter", "pseudo_label")}
    members: Members = params.get("members", Members)
    for member in sorted(members):
        if members[member].kind == "imported":
            paths[f"import@{member}"] = store.IMPORTED_VOTES / member / "counts.json"
            continue
        paths[f"train@{member}"] = final.predictions(member) / "train_counts.json"
        paths[f"predict@{member}"] = final.predictions(member) / "counts.json"
    rows = [
        (stage, split, what, posts)
        for stage, path in paths.items()
        for split, counts in json.loads(path.read_bytes()).items()
        for what, posts in counts.items()
    ]
    return pd.DataFrame(rows, columns=["stage", "split", "what", "posts"])


def _plot(languages: pd.DataFrame, labels: pd.DataFrame) -> None:
    """Plots leave test alone, since they are looked at while settings are chosen."""
    oof = languages[(languages["split"] == "oof") & (languages["language"] != MEAN)]
    bars = oof.assign(name=oof["task"] + " " + oof["language"])[["name", "macro_f1"]]
    store.write(store.METRICS / "oof_by_language.csv", bars)
    title = "Out-of-fold F1 of each label"
    draw_heatmap(labels[labels["split"] == "oof"], "f1", title, store.METRICS / "f1.png")


def _submit(final: store.Round, train: pd.DataFrame, tasks: Tasks, names: Submission) -> None:
    store.SUBMISSIONS.mkdir(exist_ok=True)
    for split in store.PREDICTED_SPLITS:
        said = store.read(final.ensemble / f"{split}_labels.parquet")
        for task in tasks:
            # A language whose training posts do not have the task is not asked for it.
            known = train.groupby("language")[task.columns].count().sum(axis="columns")
            asked = said[~said["language"].isin(known.index[known == 0])]
            if len(asked):
                path = store.SUBMISSIONS / split / f"{names.get(task.name, task.name)}.zip"
                write_submission(path, asked, task)


def _precision_targets(final: store.Round) -> str:
    lines = []
    decision = json.loads((final.ensemble / "decision.json").read_bytes())
    for column, found in decision["precision"].items():
        aim = f"{column}: precision of at least {found['target']:g}"
        bound = f"out-of-fold lower bound is {found['lower_bound']:.3f}"
        if found["reached"]:
            left = f"leaves a recall of {found['recall']:.3f} at threshold {found['threshold']:.2f}"
            lines.append(f"{aim} {left}; the {bound}\n")
        else:
            lines.append(f"{aim} cannot be reached, so no post is flagged; the best {bound}\n")
    return "".join(lines)


def _summary(scores: dict[str, dict[str, Any]]) -> str:
    rows = {(split, task): row for split, tasks in scores.items() for task, row in tasks.items()}
    return f"{pd.DataFrame.from_dict(rows, orient='index').to_string(na_rep='')}\n"
