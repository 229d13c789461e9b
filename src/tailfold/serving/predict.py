"""tailfold's own API."""

from typing import Annotated

from fastapi import APIRouter, Depends
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field
from starlette.responses import Response

from tailfold.serving.answers import Answers, Text
from tailfold.serving.batching import Post
from tailfold.serving.refusals import Refusal, as_json

Language = Annotated[str, Field(max_length=40)]


class Posts(BaseModel, extra="forbid"):
    texts: list[Text]
    languages: list[Language | None] | Language | None = Field(
        None, description="One ISO code or name for all texts, or one for each. Else it is guessed."
    )
    explain: bool = Field(False, description="Give the sentence and words behind each flag.")


class Explanation(BaseModel):
    label: str
    probability: float
    sentence: str
    start: int = Field(description="Of the sentence, in characters of the text.")
    end: int
    words: list[str]


class Result(BaseModel):
    language: str = Field(description="As given, or guessed.")
    labels: list[str] = Field(description="Those that the post gets. Thresholds are seldom 0.5.")
    probabilities: dict[str, float] = Field(description="Of each label that a member covers.")
    explanations: list[Explanation] | None = None


class Results(BaseModel):
    results: list[Result]


def routes(answers: Answers) -> APIRouter:
    router = APIRouter()
    with_key = Depends(HTTPBearer(auto_error=False))  # for the page's form; the gate checks it

    @router.get("/health")
    async def health() -> dict[str, str]:
        """It answers once the model is ready."""
        return {"status": "ok"}

    @router.post("/predict", response_model=Results, dependencies=[with_key])
    async def predict(request: Posts) -> Response:
        """What `tailfold predict` gives for each text."""
        texts, given = request.texts, request.languages
        languages = given if isinstance(given, list) else [given] * len(texts)
        if len(languages) != len(texts):
            raise Refusal(400, f"There are {len(texts)} texts, but {len(languages)} languages.")
        found = await answers.score(posts := list(map(Post, texts, languages)))
        results: list[dict[str, object]] = [
            each._asdict() | {"labels": [name for name, flag in each.labels.items() if flag]}
            for each in found
        ]
        if request.explain:
            flagged = [n for n, result in enumerate(results) if result["labels"]]
            reasons = await answers.explain([posts[n] for n in flagged])
            by_post = dict(zip(flagged, reasons, strict=True))
            for n, result in enumerate(results):
                result["explanations"] = by_post.get(n, [])
        return as_json({"results": results})

    return router
