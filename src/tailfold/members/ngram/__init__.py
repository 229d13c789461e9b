"""Character n-grams and logistic regression, with a model per language."""

from tailfold.members.ngram.member import predict, train

__all__ = ["predict", "train"]
