"""A small network per fold, on the embeddings of an encoder that is run once."""

from tailfold.members.frozen.member import predict, train

__all__ = ["predict", "train"]
