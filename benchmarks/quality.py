"""What the speed costs in macro-F1, on 5,000 held-out training posts.

tailfold and the tuned Trainer train every weight of one model for an epoch, on the same posts.
Then tailfold's stored weights predict with and without int8.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import peers
import torch
from inputs import POLAR, read_posts
from safetensors.torch import save

from tailfold.evaluation.f1 import macro_f1
from tailfold.members.encoder.batching import Tokens
from tailfold.members.encoder.hardware import Hardware
from tailfold.members.encoder.pretrained import Pretrained
from tailfold.members.finetune import Finetune
from tailfold.members.finetune.calibration import with_int8
from tailfold.members.finetune.fitting import fit_fold
from tailfold.members.finetune.network import EMBEDDINGS, ROWS, Network
from tailfold.members.training_set import TrainingSet

HELD_OUT = 5000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path)
parser.add_argument(
    "--model", default="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
)
parser.add_argument("--posts", type=int, default=6000, help="to train on")
parser.add_argument("--learning-rate", type=float, default=5e-5)
parser.add_argument("--no-trainer", action="store_true")
given = parser.parse_args()

everything = read_posts(given.data)
posts = everything.drop_duplicates("group").sample(HELD_OUT + given.posts, random_state=0)
posts, gate = posts.reset_index(drop=True), next(iter(POLAR))
fold, texts = (np.arange(len(posts)) >= HELD_OUT).astype(int), posts["text"].tolist()
data = TrainingSet(posts, POLAR, 0, fold, POLAR.targets(posts), [0]).only(gate)
settings = Finetune(
    kind="finetune",
    model=given.model,
    epochs=1,
    learning_rate=given.learning_rate,
    loss="cross_entropy",
    train_embeddings=True,
)
pretrained, held_out = Pretrained.find(given.model), data.held_out(0)
tokens = Tokens.of(texts, pretrained.tokenizer(), settings.max_length)


def show(name: str, probabilities: np.ndarray) -> None:
    score = macro_f1("binary", data.targets[held_out, :1], probabilities[:, :1] >= 0.5)
    print(f"{name}: macro-F1 {score:.4f}", flush=True)


def load(weights: dict[str, torch.Tensor] | None = None) -> Network:
    return Network(pretrained, settings, POLAR, Hardware.best(), weights)


torch.manual_seed(0)
start = time.perf_counter()
weights = fit_fold(load(), tokens, data, 0, settings, "tailfold")
print(f"tailfold trained in {time.perf_counter() - start:.0f} s")
show("tailfold", load(weights).probabilities(tokens, held_out))
if Hardware.best().has_int8:
    weights, network = with_int8(weights, load, tokens, data.training_rows(0))
    show("tailfold, int8", network.probabilities(tokens, held_out))
# A fold of all the posts would train, and store, more rows of the embeddings.
rows_in_use = len(
    np.unique(Tokens.of(everything["text"].tolist(), pretrained.tokenizer(), 128).ids)
)
stored, rest = (
    len(save(weights)),
    (rows_in_use - len(weights[ROWS])) * (weights[EMBEDDINGS][0].nbytes + 8),
)
whole = sum(weight.nbytes for weight in pretrained.encoder().parameters())
print(
    f"stored in {stored / 1e6:.0f} MB; at most {(stored + rest) / 1e6:.0f} of {whole / 1e6:.0f} MB"
)

if not given.no_trainer:
    peer = peers.classifier(given.model, 1)
    rows = HELD_OUT + np.concatenate(peers.grouped_batches(tokens.lengths[HELD_OUT:]))
    start = time.perf_counter()
    schedule = {"learning_rate": given.learning_rate, "warmup_steps": 0.06}
    peers.train(peer, [texts[row] for row in rows], data.targets[rows, :1], True, **schedule)
    print(f"the tuned Trainer trained in {time.perf_counter() - start:.0f} s")
    show("tuned Trainer", peers.predict(peer, pretrained.tokenizer(), texts[:HELD_OUT]))
