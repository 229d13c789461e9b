"""Count each label in each language of train: a table, a heatmap, and the labels that conflict."""

from tailfold.data.imbalance import count_labels
from tailfold.data.posts import conflicts
from tailfold.evaluation.heatmap import draw_heatmap
from tailfold.params import Params
from tailfold.tasks import Tasks
from tailfold.workspace import store


def main(params: Params) -> None:
    train, tasks = store.read(store.posts_path("train")), Tasks.of(params)
    table = count_labels(train, tasks)
    store.write(store.METRICS / "imbalance.csv", table)
    title = "Share of training posts with each label"
    draw_heatmap(table, "share", title, store.METRICS / "imbalance.png")
    for label, rows in table[table["share"] == 0].groupby("label", sort=False):
        print(f"{label} never occurs in: {', '.join(rows['language'])}")
    # By id, since metrics/ is in git and the posts may be private.
    clashing = conflicts(train, tasks)[["key", "id", "language", *tasks.columns]]
    clashing = clashing.rename(columns={"key": "group"}).astype(
        dict.fromkeys(tasks.columns, "Int8")
    )
    store.write(path := store.METRICS / "conflicts.csv", clashing)
    if len(clashing):
        print(f"{path}: {len(clashing):,} posts have a duplicate with other labels")
