"""Show how far the synthetic posts lie from the real ones, and what they do for the probe."""

import pandas as pd

from tailfold.params import Params, Seed
from tailfold.tasks import Tasks
from tailfold.workspace import store

OUTPUT = store.METRICS / "synthetic"


def main(params: Params) -> None:
    synthetic, rows = store.read(store.SYNTHETIC), []
    OUTPUT.mkdir(parents=True, exist_ok=True)
    if len(synthetic):
        from tailfold.augment.likeness import compare, draw
        from tailfold.stages.probe import probe

        train, seed = store.read(store.posts_path("train")), params.get("seed", Seed)
        posts = pd.concat(
            [train.assign(real=True), synthetic.assign(real=False)], ignore_index=True
        )
        after = probe(posts, Tasks.of(params), seed).rename(columns={"f1": "f1_with_synthetic"})
        before, after = (each.drop(columns="macro_f1") for each in (store.read(store.PROBE), after))
        store.write(OUTPUT / "effect.csv", before.merge(after))
        if results := compare(synthetic, train, seed):
            draw(results, OUTPUT / "tsne.png")
        rows = [(each.method, each.language, len(each.points) // 2, each.auc) for each in results]
    table = pd.DataFrame(rows, columns=["method", "language", "posts", "auc"])
    store.write(OUTPUT / "likeness.csv", table)
    if rows:
        print(f"{OUTPUT}: synthetic posts are told from real with AUC {table['auc'].mean():.2f}")
    else:
        print("skipped: no language has the 20 synthetic posts that it takes to compare")
