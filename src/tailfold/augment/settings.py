"""The `augment` section of params.yaml."""

import json
import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, model_validator

from tailfold.params import Count, FileName, Positive, Settings, Share


class Trigger(Settings):
    ratio: Share
    f1: Share


class Plan(Settings):
    scores: str
    # These are the values behind PolaFusion's published plans, not the ones in its text.
    binary: Trigger = Trigger(ratio=0.30, f1=0.78)
    others: Trigger = Trigger(ratio=0.25, f1=0.60)
    max_share: Share = 0.8
    max_growth: Positive = 2.0


class Sampling(Settings):
    temperature: float = Field(0.7, ge=0, le=2)
    top_p: Share = 0.9
    max_tokens: Count | None = None


class Paraphrase(Sampling):
    enabled: bool = True


Code = Annotated[str, Field(pattern="^[a-z][a-z0-9_-]*$")]
Pair = Annotated[list[Code], Field(min_length=2, max_length=2)]


class Translate(Sampling):
    enabled: bool = False
    temperature: float = Field(0.3, ge=0, le=2)
    posts: Literal["rare", "all"] = "rare"
    pairs: Annotated[list[Pair], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _pairs_differ(self) -> Self:
        if any(source == target for source, target in self.pairs or []):
            raise ValueError("each of `pairs` is [from, to], with two different languages")
        return self


class Llm(Settings):
    base_url: str | None
    model: str | None
    key_env: str = Field("OPENAI_API_KEY", min_length=1)
    concurrency: int = Field(24, ge=1, le=512)
    max_requests: Count
    attempts: int = Field(ge=1, le=10)
    extra: dict[str, JsonValue]

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        # The messages leave the values out, in case a key was pasted into one.
        if not self.key_env.isidentifier():
            raise ValueError("key_env is the name of an environment variable, not the key itself")
        if re.search(r'(api.?key|authorization)":', json.dumps(self.extra), re.IGNORECASE):
            raise ValueError("`extra` is stored in git, so it must hold no key; use key_env")
        if taken := {"model", "messages", "stream", "n"} & set(self.extra):
            raise ValueError(f"`extra` cannot set {min(taken)}")
        if self.base_url is None:
            return self
        url = urlsplit(self.base_url)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError("base_url must look like http://localhost:8000/v1")
        if url.username or url.password or url.query:
            raise ValueError("base_url must hold no password or query; put the key in key_env")
        if not self.model:
            raise ValueError("base_url is set, so `model` must name the endpoint's model")
        return self


class Augment(Settings):
    plan: Plan
    paraphrase: Paraphrase
    translate: Translate
    imported: list[FileName]
    llm: Llm
