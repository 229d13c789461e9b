"""The model's tables, as plain values for each post."""

from math import isnan
from typing import Annotated, Any, NamedTuple

import pandas as pd
from ftfy.fixes import fix_surrogates
from pydantic import BeforeValidator

from tailfold.model.classifier import Model
from tailfold.serving.batching import Batcher, Post

# A post that was cut short may end in half an emoji.
Text = Annotated[str, BeforeValidator(lambda x: fix_surrogates(x) if isinstance(x, str) else x)]


class Answer(NamedTuple):
    """Without the labels that no member covers in the post's language."""

    language: str
    labels: dict[str, bool]
    probabilities: dict[str, float]


class Answers:
    def __init__(self, model: Model) -> None:
        self.model, self.batcher = model, Batcher()

    async def score(self, posts: list[Post]) -> list[Answer]:
        return await self.batcher.run(self.score_now, posts)

    async def explain(self, posts: list[Post]) -> list[list[dict[str, Any]]]:
        return await self.batcher.run(self._explain_now, posts)

    def score_now(self, posts: list[Post]) -> list[Answer]:
        found = self.model.score(pd.DataFrame(posts, columns=Post._fields, dtype="str"))
        names, answers = self.model.labels, []
        flags = found.labels.to_numpy(bool, na_value=False).tolist()
        values = found.probabilities.to_numpy(float).round(6).tolist()
        for language, flagged, row in zip(found.languages, flags, values, strict=True):
            known = [n for n, value in enumerate(row) if not isnan(value)]
            labels = {names[n]: flagged[n] for n in known}
            answers.append(Answer(language, labels, {names[n]: row[n] for n in known}))
        return answers

    def _explain_now(self, posts: list[Post]) -> list[list[dict[str, Any]]]:
        texts, languages = [post.text for post in posts], [post.language or "" for post in posts]
        reasons: list[list[dict[str, Any]]] = [[] for _ in posts]
        for row in self.model.explain(texts, languages).to_dict("records"):
            reasons[row.pop("post")].append(row)
        return reasons
