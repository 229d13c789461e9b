from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tailfold.augment.client import ask
from tailfold.augment.settings import Llm
from tailfold.data.guessing import Guesser
from tailfold.members import kinds
from tailfold.members.embeddings import EmbeddingStore
from tailfold.members.protocol import Inputs
from tailfold.members.sources import current_revision
from tailfold.members.training_set import TrainingSet
from tailfold.tasks import Tasks, TaskSettings

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "data/sample"
NAN = np.nan

# One task of each kind.
TOY = Tasks(
    {
        "bad": TaskSettings(kind="binary", labels=["bad"]),
        "colour": TaskSettings(kind="multilabel", labels=["red", "blue"], gate="bad"),
        "pet": TaskSettings(kind="multiclass", column="pet", labels=["cat", "dog", "fox"]),
    }
)


def toy_frame(labels, **columns):
    """Posts with the given rows of labels, each its own duplicate group."""
    names = [f"post{n}" for n in range(len(labels))]
    defaults = {"id": names, "language": "eng", "text": names, "real": True}
    frame = pd.DataFrame(defaults | {"key": names, "group": names} | columns)
    frame[TOY.columns] = np.array(labels, np.float32)
    return frame


def toy_posts(count, seed=0, language="eng"):
    """Posts that name their own labels, among random digits."""
    rng = np.random.default_rng(seed)
    bad = rng.random(count) < 0.5
    red, blue = (bad & (rng.random(count) < 0.5) for _ in range(2))
    labels = np.column_stack([bad, red, blue, np.eye(3)[rng.integers(3, size=count)]])
    words = np.array([label for task in TOY for label in task.labels])
    texts = [
        " ".join(rng.permutation([*words[row == 1], *rng.integers(10, size=rng.integers(1, 6))]))
        for row in labels
    ]
    return toy_frame(labels, text=texts, language=language)


MDEBERTA = {"relative_attention": True, "share_att_key": True, "pos_att_type": ["p2c", "c2p"]}
MDEBERTA |= {"position_buckets": 16, "norm_rel_ebd": "layer_norm"}


def of_family(family, pretrained, folder, **more):
    """A tiny random model of this architecture, with the tokenizer of `pretrained`."""
    import torch
    from transformers import AutoConfig, AutoModel

    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 64, "embedding_size": 32, "vocab_size": 100}
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, pad_token_id=0, **sizes | more)
    AutoModel.from_config(config).save_pretrained(folder)
    pretrained.tokenizer().save_pretrained(folder)
    return str(folder)


def sentences(count, seed=0, words=12, letters="abcdefghijklmnopqrstuvwxyz", space=" "):
    """Posts of made-up words, no two of them alike."""
    rng = np.random.default_rng(seed)
    longest = 9 if space else 3
    vocabulary = ["".join(rng.choice([*letters], rng.integers(2, longest))) for _ in range(3000)]
    return [space.join(rng.choice(vocabulary, words)) for _ in range(count)]


def llm_settings(url, **changes):
    defaults = {"model": "small", "max_requests": 1000, "attempts": 3, "extra": {}}
    return Llm(base_url=url, **defaults | changes)


def ask_for(url, folder, prompts, **settings):
    fields = {"model": "small", "temperature": 0.7, "max_tokens": 9}
    bodies = [fields | {"messages": [{"role": "user", "content": str(each)}]} for each in prompts]
    return list(ask([(body, 0) for body in bodies], llm_settings(url, **settings), folder).values())


def inputs_for(posts=None):
    return Inputs(Guesser.fit(toy_posts(9) if posts is None else posts))


def training_set(settings, posts):
    return TrainingSet.of(posts, TOY, 0, settings.folds, settings.holdout)


def train_member(settings, posts, folder, tasks=TOY):
    """Its out-of-fold probabilities."""
    inputs = inputs_for(posts[posts["real"]])
    if source := settings.source(Path()):
        inputs = replace(inputs, revision=current_revision(source))
    return settings.train(posts, tasks, 0, folder, inputs).scored.probabilities


def scorer(folder, tasks=TOY, posts=None):
    return kinds.load(folder, tasks, inputs_for(posts))


def embed(settings, texts, cache, files=()):
    return settings.embed(texts, None, EmbeddingStore(cache, settings.model_dump_json(), files))
