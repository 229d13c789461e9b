"""Score the student beside the ensemble, and put it in student/ with its card.

It is apart from `teach`, so that a change to dev or test labels trains nothing.
"""

import json
import shutil

from tailfold.files import write_bytes
from tailfold.params import Params
from tailfold.workspace import student as files

_OFF = b"tailfold puts its student here once `distill.enabled` is true in params.yaml.\n"


def main(params: Params) -> None:
    shutil.rmtree(files.STUDENT, ignore_errors=True)
    if (settings := files.stored_settings()) is None:
        print("skipped: distill.enabled is false")
        write_bytes(files.STUDENT / "README.md", _OFF)
        write_bytes(files.SCORES, b"{}\n")
        return

    from tailfold.evaluation.scores import PREDICTED
    from tailfold.evaluation.student import beside_ensemble, card_subject, sentences
    from tailfold.tasks import Tasks
    from tailfold.workspace import store
    from tailfold.workspace.model_card import on_hub, write_card

    tasks, keys = Tasks.of(params), ["split", "language", "id"]
    labels = store.read(files.LABELS).set_index(keys).add_prefix(PREDICTED)
    ensemble = store.read(store.SCORED).join(labels[[]], keys, how="inner")
    student = ensemble.drop(columns=labels.columns).join(labels, keys)
    marks = json.loads((store.METRICS / "scores.json").read_bytes())
    results = {
        "scores": beside_ensemble(student, ensemble, tasks, marks),
        **json.loads(files.SPEED.read_bytes()),
        "rows": json.loads(files.COUNTS.read_bytes()),
    }
    store.write_json(files.SCORES, results)
    shutil.copytree(files.WEIGHTS, files.STUDENT)
    subject = card_subject(results, student, tasks, on_hub([settings["model"]]))
    write_card(files.STUDENT, subject, tasks)
    for split, by_task in results["scores"].items():
        for task, each in by_task.items():
            print(f"{split} {task}: {each['student']:.4f}; the ensemble has {each['ensemble']:.4f}")
    print(*sentences(results), f"{files.STUDENT}/ is ready for Transformers", sep="\n")
