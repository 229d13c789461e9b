"""Errors, in the shape that each API's clients parse."""

import json
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

PERSPECTIVE = "/v1alpha1/"

_GOOGLE = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    408: "DEADLINE_EXCEEDED",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
}
_OPENAI = {401: "invalid_api_key", 429: "rate_limit_exceeded"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class Refusal(Exception):
    """`details` are for Perspective's clients. The message never quotes a post."""

    def __init__(self, status: int, message: str, **details: object) -> None:
        self.status, self.message, self.details = status, message, details

    def response(self, path: str) -> Response:
        error: dict[str, Any] = {"message": self.message}
        if path.startswith(PERSPECTIVE):
            error |= {"code": self.status, "status": _GOOGLE.get(self.status, "INVALID_ARGUMENT")}
            if self.status not in _GOOGLE:
                kind = "type.googleapis.com/google.commentanalyzer.v1alpha1.Error"
                error["details"] = [{"@type": kind, "errorType": "INVALID_REQUEST", **self.details}]
        else:
            kind = "server_error" if self.status >= 500 else "invalid_request_error"
            error |= {"type": kind, "param": None, "code": _OPENAI.get(self.status)}
        return as_json({"error": error}, self.status, _HEADERS.get(self.status))


def busy() -> Refusal:
    return Refusal(429, "The server is busy; try again in a second.")


def as_json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """In ASCII, since a client's own strings may hold half an emoji."""
    return Response(json.dumps(value), status, headers, "application/json")
