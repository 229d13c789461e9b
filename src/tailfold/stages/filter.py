"""Turn replies and imported files into synthetic posts, and count those that are of no use."""

import pandas as pd

from tailfold.augment.jobs import JOB
from tailfold.augment.settings import Augment
from tailfold.data.settings import Cleaning
from tailfold.errors import UserError
from tailfold.params import Params
from tailfold.tasks import Tasks
from tailfold.workspace import store

REPORT = store.METRICS / "augmentation.csv"


def main(params: Params) -> None:
    replies, files = store.read(store.REPLIES), params.get("augment", Augment).imported
    if replies.empty and not files:
        store.write_no_posts(store.SYNTHETIC, "filter", "nothing was generated or imported")
        store.write(REPORT, pd.DataFrame(columns=[*JOB, "kept"]))
        return

    from tailfold.augment.filters import Judge, inherited_labels
    from tailfold.augment.importing import read_synthetic

    tasks, train = Tasks.of(params), store.read(store.posts_path("train"))
    others = [t for split in ("dev", "test") for t in store.read(store.posts_path(split))["text"]]
    judge = Judge(train, params.get("preprocess", Cleaning), others)
    parts = [read_synthetic(store.IMPORTED / file, train, tasks) for file in files]
    if len(replies):
        parts.insert(0, replies.join(inherited_labels(replies, judge.sources(replies), tasks)))
    offered = pd.concat(parts, ignore_index=True)
    verdicts = judge.verdicts(offered)
    usable = verdicts["fault"] == ""

    report = _report(offered, verdicts, generated=len(replies) > 0)
    store.write(REPORT, report)
    counts = report.drop(columns=[*JOB, "planned"]).sum().astype(int).to_dict()
    store.write_counts(store.counts_path("filter"), {"synthetic": counts})
    for method, kept in usable.groupby(offered["method"]):
        if not kept.any():
            raise UserError(
                f"no post from {method} is usable; {REPORT} has the reasons. "
                "Try another file, model or prompt, or a larger max_tokens"
            )
    posts = offered[["language", "method", *tasks.columns]].assign(
        id=[f"synthetic_{row}" for row in offered.index],
        text=verdicts["text"],
        group=judge.sources(offered)["group"],  # which keeps it in its source's fold
    )
    store.write(store.SYNTHETIC, posts[usable])


def _report(offered: pd.DataFrame, verdicts: pd.DataFrame, generated: bool) -> pd.DataFrame:
    outcome = ("dropped: " + verdicts["fault"]).replace("dropped: ", "kept")
    table = pd.get_dummies(outcome).reindex(columns=["kept", *sorted(set(outcome) - {"kept"})])
    table["kept after trimming a preamble or reasoning"] = verdicts["trimmed"]
    table = table.fillna(0).astype(int).groupby([offered[key] for key in JOB]).sum().reset_index()
    planned = store.read(store.REQUESTS)[[*JOB, "planned"]]
    table = planned.merge(table, "outer" if generated else "right", JOB).fillna(0)
    table["short of the plan"] = (table["planned"] - table["kept"]).clip(lower=0)
    return table.astype(dict.fromkeys(table.columns.drop(JOB), int))
