"""Count each label in each language of train: a table and a heatmap."""

from tailfold.data.imbalance import count_labels
from tailfold.evaluation.heatmap import draw_heatmap
from tailfold.params import Params
from tailfold.stages import store
from tailfold.tasks import Tasks


def main(params: Params) -> None:
    table = count_labels(store.read(store.posts_path("train")), Tasks.of(params))
    store.write(store.METRICS / "imbalance.csv", table)
    title = "Share of training posts with each label"
    draw_heatmap(table, "share", title, store.METRICS / "imbalance.png")
    for label, rows in table[table["share"] == 0].groupby("label", sort=False):
        print(f"{label} never occurs in: {', '.join(rows['language'])}")
