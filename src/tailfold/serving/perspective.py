"""The Perspective API's AnalyzeComment, with our labels as the attributes."""

import re
from itertools import accumulate, pairwise
from math import inf
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field
from pydantic.alias_generators import to_camel
from starlette.responses import Response

from tailfold.data import sentences
from tailfold.data.languages import FOREIGN, UNDETERMINED, identity
from tailfold.serving.answers import Answers, Text
from tailfold.serving.batching import REQUEST, Post
from tailfold.serving.refusals import PERSPECTIVE, Refusal, as_json

_PATH = f"{PERSPECTIVE}comments:analyze"
_STRING_OR_BARE_KEY = re.compile(rb'"(?:[^"\\]|\\.)*+"?|\b([A-Za-z_]\w*+)(?=\s*+:)', re.DOTALL)


class _Message(BaseModel, alias_generator=to_camel, validate_by_name=True):
    """Google's APIs take a field under either spelling."""


class Comment(_Message):
    text: Text = ""
    type: Literal["PLAIN_TEXT", "TEXT_TYPE_UNSPECIFIED"] | None = None


class Attribute(_Message):
    score_type: Literal["PROBABILITY", "SCORE_TYPE_UNSPECIFIED"] | None = None
    score_threshold: float | None = None


class Analyze(_Message):
    """Other fields, such as `context` and `doNotStore`, are accepted. Nothing is ever stored."""

    comment: Comment = Comment()
    requested_attributes: dict[str, Attribute | None] = {}
    languages: list[Annotated[str, Field(max_length=40)]] | str | None = Field(None, max_length=40)
    span_annotations: bool | None = None
    drop_unsupported_attributes: bool | None = None
    client_token: str | None = None


def with_quoted_keys(body: bytes) -> bytes:
    """Google took `{comment: {text: "…"}}`, and its own examples are written so."""
    return _STRING_OR_BARE_KEY.sub(lambda found: b'"%b"' % found[1] if found[1] else found[0], body)


def routes(answers: Answers, labels: dict[str, str]) -> APIRouter:
    """`labels` are by attribute."""
    router = APIRouter()

    @router.post(_PATH)
    async def analyze(request: Analyze) -> Response:
        """The Perspective API."""
        _validate(request, labels)
        text, given = request.comment.text, request.languages or []
        given = [given] if isinstance(given, str) else given
        language = _first_trained(given, answers.model.card.languages)
        [whole] = await answers.score([Post(text, language)])
        supported = whole.probabilities if language or not given else {}
        spans, parts = [(0, len(text))], [whole]
        if request.span_annotations and len(spans := _spans(text)) > 1:
            parts = await answers.score([Post(text[a:b], whole.language) for a, b in spans])
        scored_spans = list(zip(_in_utf16(text, spans), parts, strict=True))

        detected = [] if given else [identity(whole.language) if supported else FOREIGN]
        scores: dict[str, dict[str, object]] = {}
        for name, wanted in request.requested_attributes.items():
            if (label := labels.get(name, "")) not in supported:
                if request.drop_unsupported_attributes:
                    continue
                raise _unsupported(name, given, detected)
            least = (wanted and wanted.score_threshold) or 0
            by_span = [
                {"begin": begin, "end": end, "score": _score(part.probabilities[label])}
                for (begin, end), part in scored_spans
                if part.probabilities.get(label, -inf) >= least
            ]
            summary = supported[label] >= least and _score(supported[label])
            scores[name] = _present(spanScores=by_span, summaryScore=summary)
        optional = _present(detectedLanguages=detected, clientToken=request.client_token)
        return as_json({"attributeScores": scores, "languages": given or detected, **optional})

    @router.get("/$discovery/rest", include_in_schema=False)
    async def discovery(request: Request) -> dict[str, Any]:
        """Google's client libraries build themselves from this."""
        message = {"$ref": "Message"}
        method = {"id": "commentanalyzer.comments.analyze", "httpMethod": "POST", "path": _PATH[1:]}
        method_with_types = {**method, "parameters": {}, "request": message, "response": message}
        return {
            "name": "commentanalyzer",
            "version": "v1alpha1",
            "rootUrl": str(request.base_url),
            "servicePath": "",
            "parameters": {"key": {"type": "string", "location": "query"}},
            "schemas": {"Message": {"id": "Message", "type": "object", "properties": {}}},
            "resources": {"comments": {"methods": {"analyze": method_with_types}}},
        }

    return router


def _validate(request: Analyze, labels: dict[str, str]) -> None:
    if not request.comment.text.strip():
        raise Refusal(400, "Comment must be non-empty.", errorType="COMMENT_EMPTY")
    if not request.requested_attributes:
        raise Refusal(400, "Missing requested_attributes", errorType="NO_REQUESTED_ATTRIBUTES")
    unknown = [name for name in request.requested_attributes if name not in labels]
    if unknown and not request.drop_unsupported_attributes:
        raise Refusal(
            400,
            f"Unknown requested attribute: {unknown[0]}. This model has {', '.join(labels)}; "
            "for another name, start the server with --attribute NAME=LABEL.",
        )


def _first_trained(given: list[str], trained: list[str]) -> str | None:
    """`en-GB` counts as `en`. A model whose posts had no language takes any."""
    known = set(map(identity, trained))
    codes = (code for tag in given for code in (tag, tag.replace("_", "-").partition("-")[0]))
    otherwise = UNDETERMINED if given and UNDETERMINED in trained else None
    return next((code for code in codes if identity(code) in known), otherwise)


def _unsupported(attribute: str, given: list[str], detected: list[str]) -> Refusal:
    languages = _present(requestedLanguages=given, detectedLanguages=detected)
    return Refusal(
        400,
        f"Attribute {attribute} does not support request languages: {', '.join(given or detected)}",
        errorType="LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
        languageNotSupportedByAttributeError=languages | {"attribute": attribute},
    )


def _spans(text: str) -> list[tuple[int, int]]:
    """A sentence each, or a few if there are more than a request takes."""
    found = sentences.spans(text)
    step = -(-len(found) // REQUEST.posts)
    return [(found[n][0], found[n : n + step][-1][1]) for n in range(0, len(found), step)]


def _in_utf16(text: str, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Perspective counts as JavaScript does, where an emoji takes two."""
    edges = pairwise([0, *(edge for span in spans for edge in span)])
    units = list(accumulate(len(text[a:b].encode("utf-16-le")) // 2 for a, b in edges))
    return list(zip(units[::2], units[1::2], strict=True))


def _score(value: float) -> dict[str, object]:
    return {"value": value, "type": "PROBABILITY"}


def _present(**fields: object) -> dict[str, object]:
    """Google's APIs leave out what is empty."""
    return {name: value for name, value in fields.items() if value}
