"""Loading a pretrained encoder and its tokenizer. The Hub is asked only for what is not cached.

Transformers takes seconds to import, so each method imports what it needs.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from tailfold.errors import UserError, damaged
from tailfold.members.encoder.bert import Bert
from tailfold.members.encoder.hardware import Hardware
from tailfold.members.encoder.tokenizer import SavedTokenizer, is_saved
from tailfold.members.protocol import Source
from tailfold.members.sources import INT8, current_revision, model_files

_PICKLES = (".bin", ".pkl", ".pickle", ".joblib")


@dataclass(frozen=True)
class Pretrained:
    name: str  # on the Hub, or a folder
    revision: str | None  # a commit on the Hub, or the folder's checksum

    @classmethod
    def find(cls, name: str, revision: str | None = None) -> Self:
        if (Path(name) / INT8).exists():  # it is the member's own, so nothing else can change it
            return cls(name, revision)
        found = current_revision(Source(name, revision))
        if revision and Path(name).is_dir() and revision != found:
            # Only trained weights are stored, so the rest must be what they were trained with.
            raise UserError(f"{name} has changed since training; run `dvc repro` again")
        return cls(name, found or revision)

    def tokenizer(self) -> Any:
        if is_saved(Path(self.name)):
            return SavedTokenizer(Path(self.name))
        from transformers import AutoTokenizer

        load = partial(AutoTokenizer.from_pretrained, self.name, revision=self.revision)
        with _loading(self.name):
            with suppress(Exception):  # each format fails in its own way when a file is missing
                if self._is_complete(tokenizer := load(local_files_only=True)):
                    return tokenizer
            return load()

    def encoder(self, dtype: torch.dtype = torch.float32) -> Any:
        """A new copy, frozen. It is cheap, since the weights are mapped and not read."""
        model = self._model(dtype)
        if model.main_input_name != "input_ids":
            raise UserError(f'the model "{self.name}" does not read text; name a text encoder')
        encoder = _encoder_of(model)
        encoder.config.use_cache = False
        return encoder.requires_grad_(False)

    def bert(self, hardware: Hardware) -> Bert | None:
        """The encoder as our own `Bert`, if it is one and its files are here.

        A GPU's batches are large, so there it is used only for what Transformers cannot open.
        """
        if (int8 := Path(self.name) / INT8).exists():
            if bert := Bert.read(int8.with_name("config.json"), int8, hardware.has_int8):
                return bert
            raise damaged(int8.parent, "it is not a whole encoder", "export the model again")
        config, weights = self._file("config.json"), self._file("model.safetensors")
        return Bert.read(config, weights, False) if hardware.is_cpu and config and weights else None

    def _file(self, name: str) -> Path | None:
        if Path(self.name).is_dir():
            return Path(self.name) / name
        from huggingface_hub import try_to_load_from_cache

        with suppress(ValueError):  # a name that the Hub could not have
            if isinstance(
                path := try_to_load_from_cache(self.name, name, None, self.revision), str
            ):
                return Path(path)
        return None

    def save(self, folder: Path, unused: Callable[[Any], Iterable[Tensor]]) -> None:
        """For Transformers, without the weights that `unused(encoder)` names, or a decoder's."""
        model = self._model("auto")
        encoder = _encoder_of(model)
        kept = {each.data_ptr() for each in encoder.state_dict().values()}
        kept -= {each.data_ptr() for each in unused(encoder)}
        weights = {k: v for k, v in model.state_dict().items() if v.data_ptr() in kept}
        model.save_pretrained(folder, state_dict=weights)

    def copy_to(self, folder: Path) -> None:
        """A local model's files, with its weights as safetensors: a pickle can run code."""
        folder.mkdir()
        files = model_files(Path(self.name))
        for file in files:
            if file.suffix not in _PICKLES and ".bin." not in file.name:
                shutil.copyfile(file, folder / file.name)
        if not any(file.match("model*.safetensors") for file in files):
            self._model(torch.float32).save_pretrained(folder)

    def _model(self, dtype: torch.dtype | str) -> Any:
        from transformers import AutoModel

        # On CUDA, Transformers would otherwise fetch and run code from a moving branch on the Hub.
        load = partial(AutoModel.from_pretrained, self.name, dtype=dtype, use_kernels=False)
        with _loading(self.name), torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)  # for weights that the checkpoint lacks
            local: dict[str, Any] = {"local_files_only": True}
            try:  # the search for adapters takes its own options
                return load(revision=self.revision, adapter_kwargs=local, **local)
            except OSError:
                return load(revision=self.revision)

    def _is_complete(self, tokenizer: Any) -> bool:
        """Whether its files are there. Without them, Transformers makes up an empty tokenizer."""
        if Path(self.name).is_dir():
            return True
        from huggingface_hub import try_to_load_from_cache

        # A path, a marker that the model has no such file, or None if that is not known.
        look_up = partial(try_to_load_from_cache, self.name, revision=self.revision)
        vocabulary = set(tokenizer.vocab_files_names.values()) - {"tokenizer.json"}
        return look_up("tokenizer_config.json") is not None and any(
            names and all(isinstance(look_up(name), str) for name in names)
            for names in ({"tokenizer.json"}, vocabulary)
        )


def _encoder_of(model: Any) -> Any:
    return model.get_encoder() if model.config.is_encoder_decoder else model


@contextmanager
def _loading(name: str) -> Iterator[None]:
    from huggingface_hub import constants
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    # For a model with only a .bin file, a thread would ask the Hub for a second, converted copy.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    constants.HF_HUB_DISABLE_TELEMETRY = True  # it makes a request even for a look in the cache
    try:
        yield
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        raise UserError(
            f'cannot load the model "{name}"; give a Hugging Face name or a folder '
            f"({str(error).strip().splitlines()[0]})"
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


def is_decoder(encoder: Any) -> bool:
    return any(getattr(module, "is_causal", False) for module in encoder.modules())
