"""tailfold beside Hugging Face's Trainer, in training and prediction: `make bench`.

An epoch takes hours on a CPU, so each contender makes its own batches of all the posts, and is
timed on an even sample of them, from the shortest to the longest.
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import peers
import torch
from inputs import POLAR, random_model, read_posts
from turns import HARDWARE, Clock, race

from tailfold.members.encoder.batching import Tokens, shuffled_batches
from tailfold.members.encoder.int8 import measuring
from tailfold.members.encoder.pretrained import Pretrained
from tailfold.members.finetune import Finetune
from tailfold.members.finetune.fitting import Steps
from tailfold.members.finetune.network import RANGES, Network
from tailfold.members.frozen import Encoder
from tailfold.members.frozen.embedding import Embedder
from tailfold.members.training_set import TrainingSet
from tailfold.tasks import Task

# A GPU needs many steps between two readings of the clock, or the readings would stall it.
STEPS_A_LAP = 1 if HARDWARE.is_cpu else 20
FEWEST_POSTS = 0 if HARDWARE.is_cpu else 40_000  # fewer would not fill a GPU's batches
ONE, ALL = list(POLAR)[:1], list(POLAR)


def sampled(batches: list[np.ndarray], lengths: np.ndarray, laps: int) -> list[np.ndarray]:
    """Each lap's batches, twice: the first time builds kernels that a long run would have."""
    usual = np.median([len(batch) for batch in batches])
    full = sorted((b for b in batches if len(b) == usual), key=lambda b: lengths[b].max())
    steps = laps * STEPS_A_LAP
    places = ((np.arange(steps) + 0.5) * len(full) / steps).astype(int)
    return [full[place] for lap in places.reshape(laps, -1) for place in [*lap, *lap]]


def trainer(
    model: str,
    posts: pd.DataFrame,
    clock: Clock,
    tasks: list[Task],
    laps: int,
    tuned: bool,
    frozen: bool,
) -> None:
    """A model per task, each on the posts that have the task's labels."""
    laps = laps if tuned else 1  # padded to one length, every batch costs the same
    for number, task in enumerate(tasks):
        targets = POLAR.targets(posts)[:, POLAR.span(task)]
        own = np.flatnonzero(np.isfinite(targets).all(axis=1))
        lengths = posts["length"].to_numpy()[own]
        batches = sampled(peers.grouped_batches(lengths), lengths, laps)
        rows, network = own[np.concatenate(batches)], peers.classifier(model, len(task.labels))
        network.get_input_embeddings().requires_grad_(not frozen)
        weight = len(own) / (laps * STEPS_A_LAP * peers.BATCH_SIZE)
        shares = (number + np.arange(1, 2 * laps + 1) / (2 * laps)) / len(tasks)
        marks = list(zip(shares, [0, weight] * laps, strict=True))
        after_step = every(STEPS_A_LAP, lambda marks=marks: clock.lap(*marks.pop(0)))
        peers.train(network, posts["text"].iloc[rows].tolist(), targets[rows], tuned, after_step)
        del network


def every(steps: int, action: Callable[[], None]) -> Callable[[], None]:
    taken = []

    def count() -> None:
        taken.append(None)
        if len(taken) % steps == 0:
            action()

    return count


def tailfold(model: str, posts: pd.DataFrame, laps: int, frozen: bool, clock: Clock) -> None:
    """One model has all three tasks' heads, so one task costs the same."""
    settings = Finetune(kind="finetune", model=model, train_embeddings=not frozen)
    pretrained, rows = Pretrained.find(model), np.arange(len(posts))
    tokens = Tokens.of(posts["text"].tolist(), pretrained.tokenizer(), settings.max_length)
    data = TrainingSet(posts, POLAR, 0, rows, POLAR.targets(posts), [-1])
    steps = Steps(Network(pretrained, settings, POLAR, HARDWARE), tokens, data, rows, settings)
    batches = shuffled_batches(tokens.lengths, rows, settings.batch_size, np.random.default_rng(0))
    batches = sampled(batches, tokens.lengths, laps)
    weight = 2 * len(posts) / sum(map(len, batches))
    for lap in range(2 * laps):
        steps.run(batches[lap * STEPS_A_LAP :][:STEPS_A_LAP], "")
        clock.lap((lap + 1) / (2 * laps), weight * (lap % 2))


def in_laps(run: Callable[[list[str]], object], parts: list[list[str]], clock: Clock) -> None:
    run(parts[0][:32])
    clock.lap(0)
    for number, texts in enumerate(parts, 1):
        run(texts)
        clock.lap(number / len(parts))


def transformers_pass(model: str, parts: list[list[str]], clock: Clock) -> None:
    network, tokenizer = peers.classifier(model, 1), Pretrained.find(model).tokenizer()
    in_laps(partial(peers.predict, network, tokenizer), parts, clock)


def tailfold_pass(model: str, parts: list[list[str]], clock: Clock) -> None:
    pretrained = Pretrained.find(model)
    load = partial(Network, pretrained, Finetune(kind="finetune", model=model), POLAR, HARDWARE)
    network, tokenizer = load(), pretrained.tokenizer()

    def run(texts: list[str]) -> None:
        network.probabilities(Tokens.of(texts, tokenizer, 128), np.arange(len(texts)))

    stored = {name: w.detach() for name, w in network.named_parameters() if w.requires_grad}
    with measuring(network.encoder) as ranges:
        run(parts[0][:16])
    network = load(stored | {RANGES + name: each for name, each in ranges.items()})
    del stored
    in_laps(run, parts, clock)


def embedding_pass(model: str, parts: list[list[str]], clock: Clock) -> None:
    depth = Pretrained.find(model).encoder().config.num_hidden_layers
    in_laps(Embedder(Encoder(model=model, layers=[depth]), None), parts, clock)


def limit(clock: Clock) -> None:
    """Takes as many seconds as 10^12 operations in large matrix products do."""
    size = 2048 if HARDWARE.is_cpu else 8192
    matrix = torch.randn(size, size, dtype=HARDWARE.dtype, device=HARDWARE.device)
    for lap in range(13):
        for _ in range(4):
            torch.mm(matrix, matrix)
        clock.lap(lap / 12, 1e12 / (12 * 4 * 2 * size**3) * (lap > 0))


def report(case: str, contenders: dict[str, Callable], posts: int, operations: float) -> None:
    results = race(contenders | {"limit": limit})
    fastest = operations / 1e12 * results.pop("limit").seconds
    for name, result in results.items():
        print(
            f"| {case} | {name} | {posts / result.seconds:,.1f} | {result.peak_gb:.1f} "
            f"| {fastest / result.seconds:.0%} of {operations / fastest / 1e9:,.0f} GFLOP/s "
            f"| {result.seconds / results['tailfold'].seconds:.2f} |",
            flush=True,
        )


def main(model: str, posts: pd.DataFrame, part: str | None, brief: bool) -> None:
    if len(posts) < FEWEST_POSTS:
        posts = pd.concat([posts] * -(-FEWEST_POSTS // len(posts)), ignore_index=True)
    pretrained = Pretrained.find(model)
    posts["length"] = Tokens.of(posts["text"].tolist(), pretrained.tokenizer(), 128).lengths
    linear = [m for m in pretrained.encoder().modules() if isinstance(m, torch.nn.Linear)]
    per_token = 2 * sum(module.weight.numel() for module in linear)
    del linear
    card = f" ({torch.cuda.get_device_name()})" if HARDWARE.device.type == "cuda" else ""
    print(f"{model} on {HARDWARE}{card}, torch {torch.__version__}")
    print(f"{len(posts):,} posts, {torch.get_num_threads()} threads, batches of 16\n")
    print("| case | contender | posts/s | peak GB | share of the limit | times tailfold's time |")
    print("| --- " * 6 + "|")
    short, long = posts["length"].quantile([1 / 3, 0.9])
    sets = {
        "all posts": posts,
        "short posts": posts[posts["length"] <= short],
        "long posts": posts[posts["length"] >= long],
        "a small set": posts.sample(min(160, len(posts)), random_state=0),
    }

    def train(case: str, own: pd.DataFrame, laps: int, peer: str, **changes: object) -> None:
        given = {"tasks": ONE, "laps": laps, "tuned": True, "frozen": False} | changes
        contenders = {
            "tailfold": partial(tailfold, model, own, laps, given["frozen"]),
            peer: partial(trainer, model, own, **given),
        }
        report(f"Training: {case}", contenders, len(own), 3 * per_token * own["length"].sum())

    # In pairs, so that no more than two models are in memory.
    if part != "prediction":
        train("one task", posts, 10, "tuned Trainer")
        train("three tasks", posts, 6, "tuned Trainer", tasks=ALL)
    if part != "prediction" and not brief:
        train("three tasks", posts, 4, "paper's recipe", tasks=ALL, tuned=False)
        train("one task, word embeddings frozen", posts, 5, "tuned Trainer", frozen=True)
        for case, own in list(sets.items())[1:]:
            train(f"one task, {case}", own, 2 if case == "long posts" else 5, "tuned Trainer")
    if part == "training":
        return

    for case, own in list(sets.items())[: 1 if brief else None]:
        # Whole bands of length, since a large file fills every batch with posts of one length.
        own = own.sort_values("length", kind="stable")
        size = min(len(own), 128 if HARDWARE.is_cpu else 4096)
        count = {"long posts": 3}.get(case, 10)
        starts = ((np.arange(count) + 0.5) * (len(own) - size) / count).astype(int)
        bands = [own] if case == "a small set" else [own[at : at + size] for at in starts]
        parts = [band["text"].tolist() for band in bands]
        contenders = {
            "tailfold": partial(tailfold_pass, model, parts),
            "tailfold, embedding by all layers": partial(embedding_pass, model, parts),
            "Transformers, one task": partial(transformers_pass, model, parts),
        }
        if case == "all posts":
            contenders["Transformers, three tasks"] = partial(three_passes, model, bands)
        timed = pd.concat(bands)
        report(f"Prediction: {case}", contenders, len(timed), per_token * timed["length"].sum())


def three_passes(model: str, bands: list[pd.DataFrame], clock: Clock) -> None:
    """The gate's model sees every post, and the other two those that it lets through."""
    networks = [peers.classifier(model, len(task.labels)) for task in ALL]
    tokenizer = Pretrained.find(model).tokenizer()
    for network in networks:
        peers.predict(network, tokenizer, bands[0]["text"].tolist()[:32])
    clock.lap(0)
    for number, band in enumerate(bands, 1):
        for task, network in zip(ALL, networks, strict=True):
            if len(asked := band[band[task.gate] == 1] if task.gate else band):
                peers.predict(network, tokenizer, asked["text"].tolist())
        clock.lap(number / len(bands))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="POLAR's folder (data/polar, or the sample)")
    parser.add_argument("--model", default="FacebookAI/xlm-roberta-base")
    parser.add_argument("--random", action="store_true", help="XLM-R base's size, no download")
    parser.add_argument("--only", choices=["training", "prediction"])
    parser.add_argument("--brief", action="store_true", help="the three main cases alone")
    given = parser.parse_args()
    # For the contenders' processes. The Trainer would spread its batches over every GPU.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    train_posts = read_posts(given.data)
    with TemporaryDirectory() as scratch:
        texts = train_posts["text"].tolist()
        chosen = random_model(scratch, texts) if given.random else given.model
        main(chosen, train_posts, given.only, given.brief)
