"""Tiny random models with the architecture and kinds of files of those that the recipes name."""

import json
from functools import cache
from io import BytesIO

import pandas as pd
import torch
from helpers import MDEBERTA, SAMPLE
from sentencepiece import SentencePieceTrainer
from transformers import AutoConfig, AutoModel, AutoTokenizer

# The architecture, the tokenizer's file, and whether there is a tokenizer.json beside it.
MODELS = {
    "sentence-transformers/LaBSE": ("bert", "vocab.txt", True),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": ("bert", "tokenizer.json", True),
    "FacebookAI/xlm-roberta-large": ("xlm-roberta", "sentencepiece.bpe.model", True),
    "microsoft/mdeberta-v3-base": ("deberta-v2", "spm.model", False),
    "dbmdz/convbert-base-turkish-cased": ("convbert", "vocab.txt", False),
    "aubmindlab/bert-base-arabertv02-twitter": ("bert", "vocab.txt", True),
}
_SPECIAL = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]"]
_PIECES = 400


def write_stand_in(name, folder, layers=1):
    family, vocabulary, converted = MODELS[name]
    sizes = {"hidden_size": 16, "embedding_size": 16, "intermediate_size": 16, "vocab_size": 512}
    sizes |= {"num_hidden_layers": layers, "num_attention_heads": 2}
    config = AutoConfig.for_model(family, **sizes | (MDEBERTA if family == "deberta-v2" else {}))
    torch.manual_seed(0)
    model = AutoModel.from_config(config)
    if family == "deberta-v2":  # as published, without safetensors
        config.save_pretrained(folder)
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    else:
        model.save_pretrained(folder)

    settings = {"do_lower_case": False}
    if vocabulary == "vocab.txt":
        letters = sorted(set("".join(_texts())) - set(" \n"))[:250]
        pieces = [*_SPECIAL, *letters, *(f"##{letter}" for letter in letters)]
        (folder / vocabulary).write_text("\n".join(pieces), "utf-8")
    elif vocabulary == "spm.model":
        (folder / vocabulary).write_bytes(_sentencepiece(for_deberta=True))
    else:
        (folder / "sentencepiece.bpe.model").write_bytes(_sentencepiece(for_deberta=False))
        settings = {"tokenizer_class": "XLMRobertaTokenizer"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    if converted:
        AutoTokenizer.from_pretrained(folder).save_pretrained(folder)
    return folder


@cache
def _texts():
    return [text for path in sorted(SAMPLE.glob("train/*")) for text in pd.read_csv(path)["text"]]


@cache
def _sentencepiece(for_deberta):
    special = {}
    for number, name in enumerate(["pad", "bos", "eos", "unk"] if for_deberta else []):
        special |= {f"{name}_id": number, f"{name}_piece": _SPECIAL[number]}
    SentencePieceTrainer.train(
        sentence_iterator=iter(_texts()),
        model_writer=(model := BytesIO()),
        vocab_size=_PIECES,
        num_threads=1,
        minloglevel=2,
        **special,
    )
    return model.getvalue()
