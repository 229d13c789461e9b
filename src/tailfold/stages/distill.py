"""Train one small model on the ensemble's probabilities, and score it beside the ensemble."""

import json
import shutil

import pandas as pd

from tailfold import load
from tailfold.data.settings import GIVEN_LANGUAGE
from tailfold.evaluation.scores import PREDICTED
from tailfold.evaluation.student import (
    beside_ensemble,
    card_subject,
    posts_per_second,
    score_rows,
    sentences,
)
from tailfold.files import share_weights, write_bytes
from tailfold.members.protocol import CUT_SHORT
from tailfold.params import Params, Seed
from tailfold.workspace import store
from tailfold.workspace.model_card import CARD, on_hub, write_card
from tailfold.workspace.student import SCORES, STUDENT, raw_posts, stored_settings
from tailfold.workspace.transfer import transfer_set

_OFF = b"tailfold puts its student here once `distill.enabled` is true in params.yaml.\n"
_TIMED = 512  # posts


def main(params: Params) -> None:
    shutil.rmtree(STUDENT, ignore_errors=True)
    write_bytes(STUDENT / CARD, _OFF)  # which also marks the folder as ours, if training breaks
    if (settings := stored_settings()) is None:
        print("skipped: distill.enabled is false")
        store.write_json(SCORES, {})
        return

    from tailfold.members.student.labelling import Labeller
    from tailfold.members.student.training import train_student

    teacher, seed = load(store.MODEL), params.get("seed", Seed)
    tasks = teacher.tasks
    posts, soft, held_out, counts = transfer_set(settings, teacher, seed)
    cut_short = train_student(settings, posts, soft, tasks, seed, STUDENT)
    share_weights(STUDENT)
    for source, count in posts["source"][cut_short].value_counts().items():
        counts[source][CUT_SHORT] = count

    student, tables = Labeller(STUDENT, tasks), []
    unseen = {"oof": held_out, "dev": raw_posts("dev"), "test": raw_posts("test")}
    for split, each in unseen.items():
        texts = each["text"].tolist()
        language = each.get(GIVEN_LANGUAGE, each["language"])  # as the scored posts have it
        table = each[["id"]].assign(language=language, split=split)
        tables.append(tasks.with_labels(table, student(texts)))
        counts["held out" if split == "oof" else split] = {CUT_SHORT: student.cut_short(texts)}
    keys = ["split", "language", "id"]
    labels = pd.concat(tables).set_index(keys).add_prefix(PREDICTED)
    ensemble = store.read(store.SCORED).join(labels[[]], keys, how="inner")
    scored = ensemble.drop(columns=labels.columns).join(labels, keys)

    timed = posts[posts["real"]].sample(frac=1, random_state=seed)[:_TIMED]
    marks = json.loads((store.METRICS / "scores.json").read_bytes())
    results = {
        "scores": beside_ensemble(scored, ensemble, tasks, marks),
        "device": student.device.type,
        "posts_per_second": {
            "student": posts_per_second(lambda some: student(some["text"].tolist()), timed),
            "ensemble": posts_per_second(
                lambda some: teacher.predict(some["text"], some["language"]), timed
            ),
        },
        "rows": store.reported(counts),
    }
    store.write_json(SCORES, results)
    write_card(STUDENT, card_subject(results, scored, tasks, on_hub([settings.model])), tasks)
    for row in score_rows(results):
        print("{} {}: the student has {}, and the ensemble {}".format(*row))
    print(*sentences(results), f"{STUDENT}/ is ready for Transformers", sep="\n")
