"""Train the student on the ensemble's probabilities, and label the posts that it has not seen."""

import time
from collections.abc import Callable
from functools import partial

from tailfold.files import write_bytes
from tailfold.params import Params, Seed
from tailfold.workspace.student import COUNTS, LABELS, SPEED, WEIGHTS, stored_settings

_TIMED = 512  # posts


def main(params: Params) -> None:
    if (stored := stored_settings()) is None:
        print("skipped: distill.enabled is false")
        write_bytes(COUNTS, b"{}\n")
        return

    import pandas as pd

    from tailfold import load
    from tailfold.data.settings import GIVEN_LANGUAGE
    from tailfold.members.protocol import CUT_SHORT
    from tailfold.members.student import Distill
    from tailfold.members.student.labelling import Labeller
    from tailfold.members.student.training import train_student
    from tailfold.workspace import store
    from tailfold.workspace.transfer import raw_posts, transfer_set

    settings, teacher, seed = Distill(**stored), load(store.MODEL), params.get("seed", Seed)
    posts, soft, held_out, counts = transfer_set(settings, teacher, seed)
    cut_short = train_student(settings, posts, soft, teacher.tasks, seed, WEIGHTS)
    for source, count in posts["source"][cut_short].value_counts().items():
        counts[source][CUT_SHORT] = count

    student, tables = Labeller(WEIGHTS, teacher.tasks), []
    unseen = {"oof": held_out, "dev": raw_posts("dev"), "test": raw_posts("test")}
    for split, each in unseen.items():
        texts = each["text"].tolist()
        language = each.get(GIVEN_LANGUAGE, each["language"])  # as the scored posts have it
        table = each[["id"]].assign(language=language, split=split)
        tables.append(teacher.tasks.with_labels(table, student(texts)))
        counts["held out" if split == "oof" else split] = {CUT_SHORT: student.cut_short(texts)}
    store.write(LABELS, pd.concat(tables))
    store.write_counts(COUNTS, counts)

    real = posts[posts["real"]]
    timed = real.sample(min(_TIMED, len(real)), random_state=seed)
    texts, languages = timed["text"].tolist(), timed["language"].tolist()
    runs = {
        "student": partial(student, texts),
        "ensemble": partial(teacher.predict, texts, languages),
    }
    speeds = {name: round(len(texts) / _seconds(run)) for name, run in runs.items()}
    store.write_json(SPEED, {"device": student.device.type, "posts_per_second": speeds})


def _seconds(run: Callable[[], object]) -> float:
    run()  # a first call loads weights and compiles
    start = time.perf_counter()
    run()
    return time.perf_counter() - start
