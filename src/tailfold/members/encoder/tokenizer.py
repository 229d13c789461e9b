"""An exported tokenizer, which loads in half the time without Transformers around it."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from tailfold.errors import damaged

_LIMITS = "tokenizer_limits.json"


class SavedTokenizer:
    """As much of a Transformers tokenizer as `Tokens.of` uses."""

    def __init__(self, folder: Path) -> None:
        try:
            self._backend = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self.pad_token_id, self.model_max_length = json.loads((folder / _LIMITS).read_bytes())
        except Exception as error:  # the library raises no narrower type
            raise damaged(folder, error, "export the model again") from None

    def __call__(
        self, texts: str | list[str], max_length: int | None = None, **options: bool
    ) -> dict[str, Any]:
        if max_length:
            self._backend.enable_truncation(max_length)
        else:
            self._backend.no_truncation()
        posts = self._backend.encode_batch([texts] if isinstance(texts, str) else texts)
        found: dict[str, list[Any]] = {"input_ids": [post.ids for post in posts]}
        if options.get("return_offsets_mapping"):
            found["offset_mapping"] = [post.offsets for post in posts]
        return {name: each[0] for name, each in found.items()} if isinstance(texts, str) else found


def is_saved(folder: Path) -> bool:
    return (folder / _LIMITS).exists()


def save_tokenizer(tokenizer: Any, folder: Path) -> None:
    """For `SavedTokenizer` or, if its ids come from more than the backend, for Transformers."""
    if (
        not tokenizer.is_fast
        or tokenizer.truncation_side != "right"
        or tokenizer.split_special_tokens
    ):
        tokenizer.save_pretrained(folder)
        return
    tokenizer("")  # a call sets the backend's padding and truncation, whatever its file said
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    limits = [tokenizer.pad_token_id, tokenizer.model_max_length]
    (folder / _LIMITS).write_text(json.dumps(limits), "utf-8")
