"""What a server's response means, in any provider's shape: a reply, or a failure."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from tailfold.augment.replies import FAILED, REFUSED, TOO_LONG, standard_reason

_FILTERED = re.compile(
    r"content[_ ](?:filter|policy|management)|ResponsibleAIPolicy|invalid_prompt"  # OpenAI, Azure
    r"|flagged_input|input was flagged"  # OpenRouter
    r"|violates usage guidelines"  # xAI
    r"|data_?inspection|content exists risk|considered high risk",  # Alibaba, DeepSeek, Moonshot
    re.IGNORECASE,
)
_TOO_LONG = re.compile(r"context[_ ](?:length|size|window)", re.IGNORECASE)
_NO_QUOTA = re.compile(r"insufficient_quota|billing_hard_limit|credit balance", re.IGNORECASE)
_ABOUT_KEY = re.compile(r"api.?key|credential|authenticat|authoriz", re.IGNORECASE)
_UNSUPPORTED = re.compile(r"unsupported|not support|deprecated|cannot both", re.IGNORECASE)
# Statuses that a single post can cause. 200 stands for an error inside a response that began well.
_OF_ONE_POST = (200, 400, 403, 413, 422, 451)


class Reply(BaseModel):
    format: Literal[1] = 1
    text: str | None
    finish_reason: str | None


@dataclass(frozen=True)
class Failure:
    status: int
    error: Any  # as the server gave it

    def __str__(self) -> str:
        return f"{self.status}: {json.dumps(self.error, ensure_ascii=False)}"

    @property
    def is_quota(self) -> bool:
        return self.status == 402 or bool(_NO_QUOTA.search(str(self)))

    @property
    def is_key(self) -> bool:
        return self.status == 401 or (self.status == 403 and bool(_ABOUT_KEY.search(str(self))))

    @property
    def may_pass(self) -> bool:
        return (self.status in (200, 408, 409, 429) or self.status >= 500) and not self.is_quota

    @property
    def may_be_this_posts(self) -> bool:
        return self.status in _OF_ONE_POST and not (self.is_key or self.is_quota)

    def refused_field(self, fields: dict[str, Any]) -> str | None:
        """The one of `fields` that the model does not take. Of two samplers, top_p goes first."""
        if self.status not in (200, 400, 422) or not _UNSUPPORTED.search(str(self)):
            return None
        param = self.error.get("param") if isinstance(self.error, dict) else None
        if isinstance(param, str) and param in fields.keys() - {"model", "messages"}:
            return param
        named = (name for name in ("top_p", "temperature") if name in fields and name in str(self))
        return next(named, None)


def interpret(status: int, content: bytes) -> Reply | Failure:
    """Raises ValueError for a success that is no chat completion."""
    try:
        body = json.loads(content)
    except ValueError:
        body = content.decode(errors="replace").strip()
    if status >= 300:
        return _failure(status, body.get("error", body) if isinstance(body, dict) else body)
    try:
        return _completion(body) if body != "" else Failure(200, "an empty response")
    except (AttributeError, LookupError, TypeError):
        raise ValueError from None


def _completion(body: dict[str, Any]) -> Reply | Failure:
    # Gemini leaves out the message of a blocked post, or the whole choice.
    choice = {} if body.get("error") else (body["choices"] or [{}])[0]
    reason = standard_reason(choice.get("finish_reason"))
    if error := body.get("error") or choice.get("error") or (reason == FAILED and "unfinished"):
        code = error.get("code") if isinstance(error, dict) else None
        return _failure(code if code in (401, 402, 429) else 200, error)
    message = choice.get("message") or {}
    text, refusal = message.get("content"), message.get("refusal")
    if isinstance(text, list):  # parts, among which may be the model's reasoning
        refusal = refusal or any(part.get("type") == "refusal" for part in text)
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    if refusal or reason == REFUSED or (not message and reason != "length"):
        return Reply(text=None, finish_reason=REFUSED)
    return Reply(text=text, finish_reason=reason)


def _failure(status: int, error: Any) -> Reply | Failure:
    """A refused or overlong post is a reply, since it must not stop the others."""
    failure = Failure(status, error)
    for pattern, reason in ((_FILTERED, REFUSED), (_TOO_LONG, TOO_LONG)):
        if status in _OF_ONE_POST and pattern.search(str(failure)):
            return Reply(text=None, finish_reason=reason)
    return failure
