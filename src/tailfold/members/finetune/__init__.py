"""A Hugging Face encoder, fine-tuned per fold, that carries every task's head."""

from tailfold.members.finetune.member import predict, train

__all__ = ["predict", "train"]
