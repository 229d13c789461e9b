"""Long posts and explanations, on a repo's test posts.

python benchmarks/robustness.py REPO [--posts N] [--only PART]

The peer is the same model, with the same thresholds, when it reads each post only as a whole.
"""

import argparse
import json
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import tailfold
from tailfold.data.sentences import spans
from tailfold.evaluation.robustness import flag_columns, joined, padded
from tailfold.model.classifier import Model
from tailfold.model.explaining import distinct_words, without

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("repo", type=Path)
parser.add_argument("--posts", type=int, default=100, help="trials of each check")
parser.add_argument("--only", action="append", choices=["padding", "joined", "explain", "time"])
given = parser.parse_args()
rng = np.random.default_rng(0)


def flagged(reader: Model, posts: pd.DataFrame) -> np.ndarray:
    return reader.predict(posts["text"], posts["language"])[label].to_numpy() == 1


def compare(name: str, posts: pd.DataFrame) -> None:
    ours, theirs = (flagged(reader, posts).mean() for reader in (model, whole))
    print(f"{name}: {ours:.1%} of {len(posts)} flagged; as whole posts, {theirs:.1%}", flush=True)


def padding() -> None:
    """Sentences of harmless posts, with a stop where they lack one; then those whole posts."""
    rows = [
        (text[start:end] + "." * text[end - 1].isalnum(), language)
        for text, language in harmless[["text", "language"]].to_numpy()
        for start, end in spans(text)
    ]
    sentences = pd.DataFrame(rows, columns=["text", "language"])
    compare("among 1 to 20 harmless sentences", padded(caught, sentences, 0))
    compare("among 1 to 20 harmless posts", padded(caught, harmless, 0))


def five_joined() -> None:
    compare("five harmless posts joined", joined(harmless).sample(frac=1, random_state=0)[:most])


def explain() -> None:
    posts = caught[: most // 2]
    reasons = model.explain(posts["text"], posts["language"]).query("label == @label")
    variants = []
    for post, named in reasons[["post", "words"]].to_numpy():
        text, language = posts[["text", "language"]].iloc[post]
        words = distinct_words(text, 0, len(text))
        for removed in [named, *(rng.permutation(list(words))[:3] for _ in range(5))]:
            gaps = sorted(span for word in removed for span in words.get(word, []))
            variants.append((without(text, 0, len(text), gaps), language))
    after = model.predict_proba(*zip(*variants, strict=True))[label].to_numpy().reshape(-1, 6)
    drops = reasons["probability"].to_numpy()[:, None] - after
    ours, chance = drops[:, 0].mean(), drops[:, 1:].mean()
    print(f"{len(drops)} flags lose {ours:.3f} without their named words, and {chance:.3f} without")
    print(f"three at random: {ours / chance:.1f} times as much", flush=True)


def seconds() -> None:
    """In turns, after one that is not counted."""
    totals = np.zeros(2)
    for turn in range(5):
        some = test[turn * 2 * most :][: 2 * most]
        for place, reader in enumerate((model, whole)):
            start = time.perf_counter()
            flagged(reader, some)
            totals[place] += (time.perf_counter() - start) * bool(turn)
    print(f"predicting takes {totals[0] / totals[1]:.2f} times as long as with whole posts only")


model, build, most = tailfold.load(given.repo / "model"), given.repo / "build", given.posts
column = flag_columns(pd.read_parquet(build / "posts/train.parquet"), model.tasks)[0]
label = model.labels[model.tasks.columns.index(column)]
test = pd.read_parquet(build / "posts/test.parquet")[["language"]].assign(
    text=pd.read_parquet(build / "raw/test.parquet")["text"],
    true=pd.read_parquet(build / "gold/test.parquet")[column],
    flag=pd.read_parquet(build / "round1/ensemble/test_labels.parquet")[column],
)
test = test.sample(frac=1, random_state=0)
caught, harmless = test.query("true == flag == 1")[:most], test.query("true == flag == 0")
with TemporaryDirectory() as scratch:
    copy = shutil.copytree(given.repo / "model", Path(scratch, "model"))
    card = json.loads((copy / "model.json").read_bytes())
    card["decision"]["by_part"] = []
    (copy / "model.json").write_text(json.dumps(card))
    whole = tailfold.load(copy)
    parts = {"padding": padding, "joined": five_joined, "explain": explain, "time": seconds}
    for part in given.only or parts:
        parts[part]()
