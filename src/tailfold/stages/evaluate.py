"""Score the ensemble, and write the metrics, plots and submissions."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from tailfold.data.languages import FOREIGN
from tailfold.data.settings import GIVEN_LANGUAGE
from tailfold.ensemble.decision import Decision
from tailfold.ensemble.settings import PseudoLabel
from tailfold.evaluation.chance import chance_warnings
from tailfold.evaluation.heatmap import draw_heatmap
from tailfold.evaluation.operating import PROBABILITY
from tailfold.evaluation.scores import (
    MEAN,
    PREDICTED,
    by_label,
    by_language,
    by_split,
    with_means,
)
from tailfold.evaluation.settings import Submission, SubmissionFiles
from tailfold.evaluation.submissions import write_submission
from tailfold.evaluation.summary import caveats, summary_text, target_notes
from tailfold.files import write_bytes
from tailfold.members.kinds import Members
from tailfold.params import Params
from tailfold.tasks import Tasks
from tailfold.workspace import store
from tailfold.workspace.votes import oof_votes

BEFORE, SHIPPED = "macro_f1_before_pseudo", "macro_f1_shipped"


def main(params: Params) -> None:
    tasks, final = Tasks.of(params), store.final_round()
    train = store.read(store.posts_path("train"))
    gold = {"oof": train.assign(in_train=False)}
    gold |= {split: store.read(store.gold_path(split)) for split in ("dev", "test")}

    scored = _scored(final.ensemble, gold, tasks)
    store.write(store.SCORED, scored)
    whole_test = {"test": gold["test"].assign(in_train=False)}  # as a leaderboard scores it
    store.write(store.WHOLE_TEST, _scored(final.ensemble, whole_test, tasks))
    languages, labels = (by_split(table, scored, tasks) for table in (by_language, by_label))
    shipped = _scored(final.shipped, gold, tasks) if final.shipped.exists() else scored
    store.write(store.DECIDED, _with_probabilities(shipped, final.exported, tasks))
    if final.shipped.exists():
        languages = _beside(languages, by_split(by_language, shipped, tasks), ["macro_f1"])
        labels = _beside(labels, by_split(by_label, shipped, tasks), ["precision", "recall", "f1"])
    marks = {}
    if final.number == "2":
        before = _scored(store.Round("1").ensemble, gold, tasks)
        languages[BEFORE] = by_split(by_language, before, tasks)["macro_f1"]
        marks["oof"] = {"contaminated": True}
        if params.get("pseudo_label", PseudoLabel).source == "test":
            marks["test"] = {"transductive": True}
    languages = with_means(languages)

    scores: dict[str, dict[str, Any]] = {}
    for row in languages[languages["language"] == MEAN].to_dict("records"):
        names = [name for name in ("macro_f1", SHIPPED, BEFORE) if pd.notna(row.get(name))]
        figures = {name: round(row[name], 4) for name in names}
        if figures.get(SHIPPED) == figures["macro_f1"]:
            del figures[SHIPPED]
        scores.setdefault(row["split"], {})[row["task"]] = figures | marks.get(row["split"], {})
    store.write_json(store.METRICS / "scores.json", scores)
    store.write(store.METRICS / "languages.csv", languages)
    store.write(store.METRICS / "labels.csv", labels)
    store.write(store.METRICS / "rows.csv", rows := _row_counts(params, final))
    _plot(languages, labels)
    _submit(final, train, tasks, params)
    oof = oof_votes(final, params.get("members", Members), tasks)
    copies = _copies(gold)
    store.write(store.METRICS / "copies.csv", copies)
    notes = caveats(scores, labels, copies, rows[rows["what"] == store.SHARED_GROUP], tasks)
    decision = _decision(final.ensemble)
    notes += chance_warnings(scored[scored["split"] == "oof"], decision, *oof, tasks)
    notes += target_notes(decision, labels, "recall", tasks)
    if final.shipped.exists():
        found = target_notes(_decision(final.shipped), labels, "recall_shipped", tasks)
        notes += [f"In {store.MODEL}/, {line}" for line in found]
    summary = summary_text(scores, notes)
    write_bytes(store.METRICS / "summary.txt", summary.encode())
    print(summary)


def _scored(ensemble: Path, gold: dict[str, pd.DataFrame], tasks: Tasks) -> pd.DataFrame:
    """Each post that counts, with its true and its predicted labels, by its row in its split."""
    parts = []
    for split, truth in gold.items():
        predicted = _predicted(ensemble, split, tasks)[tasks.columns].add_prefix(PREDICTED)
        posts = truth.join(predicted, how="inner").assign(split=split)
        fair = ~posts["in_train"] & posts[tasks.columns].notna().any(axis="columns")
        about = ["split", "language", "id", "key", "group"]
        parts.append(posts.loc[fair, [*about, *tasks.columns, *predicted]])
    return pd.concat(parts)


def _predicted(ensemble: Path, split: str, tasks: Tasks) -> pd.DataFrame:
    """The labels of the posts that some member covers. One that none could read has no flag."""
    probabilities = store.read(ensemble / f"{split}_probabilities.parquet")
    labels = store.read(ensemble / f"{split}_labels.parquet")
    covered = probabilities[tasks.columns].notna().any(axis="columns")
    if split != "oof":
        covered = covered.groupby(labels["language"]).transform("any")
        covered |= labels["language"] == FOREIGN
    return labels[covered]


def _with_probabilities(scored: pd.DataFrame, ensemble: Path, tasks: Tasks) -> pd.DataFrame:
    """Those of a gated label include its gate's."""
    parts = []
    for split, posts in scored.drop(columns=["id", "key"]).groupby("split", sort=False):
        stored = store.read(ensemble / f"{split}_probabilities.parquet")[tasks.columns]
        joint = pd.DataFrame(tasks.unconditional(stored.to_numpy()), columns=tasks.columns)
        parts.append(posts.join(joint.fillna(0).add_prefix(PROBABILITY)))
    return pd.concat(parts)


def _beside(table: pd.DataFrame, shipped: pd.DataFrame, figures: list[str]) -> pd.DataFrame:
    keys = [column for column in ("split", "task", "label", "language") if column in table]
    return table.merge(shipped[[*keys, *figures]], "left", keys, suffixes=("", "_shipped"))


def _copies(gold: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """By id, since metrics/ is in git and the posts may be private."""
    posts = pd.concat({split: gold[split] for split in ("dev", "test")}, names=["split"])
    columns = ["language", "id", "train_language", "train_id"]
    return posts.loc[posts["in_train"].astype(bool), columns].reset_index("split")


def _decision(ensemble: Path) -> Decision:
    return Decision.model_validate_json((ensemble / "decision.json").read_bytes())


def _row_counts(params: Params, final: store.Round) -> pd.DataFrame:
    paths = {stage: store.counts_path(stage) for stage in ("preprocess", "filter", "pseudo_label")}
    for member in sorted(params.get("members", dict)):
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


def _submit(final: store.Round, train: pd.DataFrame, tasks: Tasks, params: Params) -> None:
    names = params.get("submission", Submission)
    form = params.get("submission_files", SubmissionFiles, SubmissionFiles())
    known = train.groupby("language")[tasks.columns].count()
    # A language whose training posts do not have a task is not asked for it.
    lacking = {task: known.index[known[task.columns].sum(axis="columns") == 0] for task in tasks}
    for split in store.PREDICTED_SPLITS:
        flags = _predicted(final.ensemble, split, tasks)
        flags = flags.assign(
            language=store.read(store.posts_path(split))[GIVEN_LANGUAGE][flags.index]
        )
        asked = {task: flags[~flags["language"].isin(lacking[task])] for task in tasks}
        write_submission(store.SUBMISSIONS / split, asked, names, form)
    if not any(store.SUBMISSIONS.glob("*")):  # or DVC would warn of an empty folder
        store.skip(store.SUBMISSIONS, "there are no dev, test or unlabelled posts to submit")
