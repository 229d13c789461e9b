"""The posts and models that the benchmarks run on."""

from pathlib import Path

import pandas as pd

from tailfold.data.posts import for_training, prepared
from tailfold.data.reading import read_split
from tailfold.data.settings import Cleaning
from tailfold.params import Params
from tailfold.presets.use import available
from tailfold.tasks import Tasks

POLAR = Tasks.of(Params(available()["polar"]))


def read_posts(folder: Path | None) -> pd.DataFrame:
    """The training posts, as the `preprocess` stage leaves them."""
    folder = folder or next(
        path for path in map(Path, ["data/polar", "data/sample"]) if path.exists()
    )
    print(f"posts from {folder}")
    posts = for_training(read_split(folder, "train", POLAR), POLAR)[0]
    return prepared(posts, Cleaning())[0].assign(real=True)


def random_model(folder: str, texts: list[str]) -> str:
    """Random weights of XLM-R base's shape, with a tokenizer learnt from the posts."""
    from transformers import BertTokenizer, XLMRobertaConfig, XLMRobertaModel

    tokenizer = BertTokenizer(do_lower_case=False).train_new_from_iterator(texts, 250_002)
    tokenizer.save_pretrained(folder)
    config = XLMRobertaConfig(vocab_size=250_002, pad_token_id=tokenizer.pad_token_id)
    XLMRobertaModel(config).save_pretrained(folder)
    return folder
