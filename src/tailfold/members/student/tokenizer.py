"""The student's tokenizer, which is all the cleaning that it has."""

from typing import Any

from tokenizers import Tokenizer, normalizers
from transformers import PreTrainedTokenizerFast

from tailfold.errors import UserError
from tailfold.members.encoder.pretrained import Pretrained
from tailfold.members.student import Distill


def student_tokenizer(pretrained: Pretrained, settings: Distill) -> Any:
    tokenizer = pretrained.tokenizer()
    limit = tokenizer.model_max_length = min(settings.max_length, tokenizer.model_max_length)
    if not settings.lowercase:
        return tokenizer
    if not getattr(tokenizer, "is_fast", False):
        raise UserError(f"distill.lowercase needs a tokenizer.json, which {settings.model} lacks")
    backend: Tokenizer = tokenizer.backend_tokenizer
    # The lower case of Turkish İ would be an i with a second dot.
    steps = [normalizers.Replace("İ", "i"), normalizers.Lowercase(), backend.normalizer]
    backend.normalizer = normalizers.Sequence([step for step in steps if step is not None])
    # A model's own class would build its normalizer anew when it is loaded.
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_max_length=limit,
        model_input_names=["input_ids", "attention_mask"],
        **tokenizer.special_tokens_map,
    )
