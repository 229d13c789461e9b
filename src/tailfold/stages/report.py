"""Put the results on one page, and in the model card."""

import json

from tailfold.data.settings import Data
from tailfold.ensemble.decision import Decision
from tailfold.evaluation.report.page import Results, page
from tailfold.evaluation.summary import notes_in
from tailfold.files import write_bytes
from tailfold.loop.doubts import doubtful_table
from tailfold.model.writing import write_csv
from tailfold.params import Params
from tailfold.tasks import Tasks
from tailfold.workspace import store, student
from tailfold.workspace.model_card import describe_ensemble

REPORT = store.METRICS / "report.html"


def main(params: Params) -> None:
    tasks, effect = Tasks.of(params), store.METRICS / "synthetic" / "effect.csv"
    # Round 1's, since pseudo-labels let a post's own label leak into its score.
    oof = store.read(store.Round("1").ensemble / "oof_probabilities.parquet")
    decision = store.final_round().exported / "decision.json"
    results = Results(
        tasks=tasks,
        decision=Decision.model_validate_json(decision.read_bytes()),
        decided=store.read(store.DECIDED),
        audit=json.loads(store.AUDIT.read_bytes()),
        words=store.read(store.WORDS),
        learning_curve=store.read(store.LEARNING_CURVE),
        train=store.read(store.posts_path("train")),
        probabilities=oof[tasks.columns].to_numpy(),
        scored=store.read(store.SCORED),
        whole_test=store.read(store.WHOLE_TEST),
        scores=json.loads((store.METRICS / "scores.json").read_bytes()),
        agreement=json.loads(store.AGREEMENT.read_bytes()),
        notes=notes_in((store.METRICS / "summary.txt").read_text("utf-8")),
        labels=store.read(store.METRICS / "labels.csv"),
        rows=store.read(store.METRICS / "rows.csv"),
        members=store.read(store.CONTRIBUTIONS),
        synthetic=store.read(effect) if effect.exists() else None,
        student=json.loads(student.SCORES.read_bytes()),
        plots={name: (store.METRICS / f"{name}.png").read_bytes() for name in ("imbalance", "f1")},
    )
    write_bytes(REPORT, page(results).encode())
    describe_ensemble()
    files = params.get("data", Data)
    write_csv(store.DOUBTFUL, doubtful_table(results.train, results.probabilities, tasks, files))
    print(f"The report is {REPORT}, and the labels to check are in {store.DOUBTFUL}")
