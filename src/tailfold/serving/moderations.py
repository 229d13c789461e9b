"""OpenAI's moderation API, with our labels as the categories."""

from typing import Literal
from uuid import uuid4

from fastapi import APIRouter
from pydantic import BaseModel
from starlette.responses import Response

from tailfold.serving.answers import Answers, Text
from tailfold.serving.batching import Post
from tailfold.serving.refusals import Refusal, as_json


class Part(BaseModel):
    type: Literal["text", "image_url"]
    text: Text = ""


class Moderation(BaseModel):
    input: Text | list[Text] | list[Part]
    model: str | None = None  # any name will do


def routes(answers: Answers, flags: list[str]) -> APIRouter:
    """Any of the `flags`, which are labels, makes a post `flagged`."""
    router, names = APIRouter(), answers.model.labels

    @router.post("/v1/moderations")
    async def moderations(request: Moderation) -> Response:
        """OpenAI's moderation API."""
        if not flags:
            raise Refusal(400, "Start the server with --flag, for the classes that flag a post.")
        found = await answers.score(list(map(Post, _texts(request))))
        results = [
            {
                "flagged": any(map(each.labels.get, flags)),
                # A category that does not apply has no input types, and a score of 0.
                "categories": {name: each.labels.get(name, False) for name in names},
                "category_scores": {name: each.probabilities.get(name, 0.0) for name in names},
                "category_applied_input_types": {n: ["text"] * (n in each.labels) for n in names},
            }
            for each in found
        ]
        return as_json({"id": f"modr-{uuid4().hex}", "model": "tailfold", "results": results})

    return router


def _texts(request: Moderation) -> list[str]:
    """Strings get a result each, while typed parts are one post."""
    items = [request.input] if isinstance(request.input, str) else request.input
    if not (parts := [item for item in items if isinstance(item, Part)]):
        return list(map(str, items))
    if any(part.type != "text" for part in parts):
        raise Refusal(400, "This model reads only text, and the input has an image.")
    return ["\n".join(part.text for part in parts)]
