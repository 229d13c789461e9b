"""Loading a pretrained encoder and its tokenizer."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any, Self

import torch
from torch import nn
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging
from transformers.utils.hub import cached_file

from tailfold.errors import UserError


@dataclass(frozen=True)
class Pretrained:
    encoder: Any
    tokenizer: Any
    revision: str  # a commit on the Hub, or a local folder's checksum

    @classmethod
    def load(cls, name: str, revision: str | None = None) -> Self:
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        if revision and Path(name).is_dir() and revision != revision_of(name):
            # Only trained weights are stored, so the rest must be what they were trained with.
            raise UserError(f"{name} has changed since training; run `dvc repro --force`")
        revision = revision or revision_of(name)
        with _naming(name):
            # Transformers would otherwise keep the checkpoint's own dtype.
            encoder = AutoModel.from_pretrained(name, revision=revision, dtype=torch.float32)
            tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
        return cls(encoder, tokenizer, revision)


def revision_of(name: str) -> str:
    if Path(name).is_dir():
        return _checksum(Path(name))
    with _naming(name):
        return Path(str(cached_file(name, "config.json"))).parent.name


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise UserError(
            f'cannot load the model "{name}"; give a Hugging Face name or a folder '
            f"({str(error).splitlines()[0]})"
        ) from None


def layer_stack(encoder: Any) -> nn.ModuleList:
    """The encoder's layers, wherever its architecture keeps them."""
    depth = encoder.config.num_hidden_layers
    for module in encoder.modules():
        if isinstance(module, nn.ModuleList) and len(module) == depth:
            return module
    raise UserError(
        f"{encoder.name_or_path} has no stack of layers to choose from; "
        "use it as a finetune member, with top_layers set to null"
    )


def _checksum(folder: Path) -> str:
    digest = sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in (".safetensors", ".bin", ".json", ".model", ".txt"):
            with path.open("rb") as file:
                digest.update(file_digest(file, "sha256").digest())
    return digest.hexdigest()
