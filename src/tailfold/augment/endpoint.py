"""One request to an OpenAI-compatible endpoint: what is retried, what is a reply, what is fatal."""

import os
import random
import re
from threading import Event
from typing import Any, Literal

import openai
from ftfy.fixes import fix_surrogates
from pydantic import BaseModel

from tailfold.augment.settings import Llm
from tailfold.errors import UserError

_TIMEOUT = 600  # seconds; a local server may queue requests
_TRIES = 9  # the waits between them add up to two minutes
_TRIES_TO_CONNECT = 3  # until the server has answered once
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 120.0
_FILTERED = re.compile(
    r"content[_ ](?:filter|policy|management)|invalid_prompt|data_inspection", re.IGNORECASE
)
_TOO_LONG = re.compile(r"context[_ ](?:length|size|window)", re.IGNORECASE)
_NO_QUOTA = re.compile(r"insufficient_quota|billing_hard_limit|credit balance", re.IGNORECASE)
_SHORTEST_KEY = 8  # a shorter one is a stand-in, and may well be a word of a post
TOO_LONG = "context_length"


class Reply(BaseModel):
    format: Literal[1] = 1
    text: str | None
    finish_reason: str | None


class Stopped(Exception):
    """Another request has failed for good."""


class Endpoint:
    def __init__(self, llm: Llm) -> None:
        self._llm, self.stop, self._answered = llm, Event(), False
        self._key = os.environ.get(llm.key_env, "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise UserError(f"the key in {llm.key_env} holds a space or a character beyond ASCII")
        self._refused: set[str] = set()  # fields that this model does not take
        # Local servers want no key, but the client insists on one. Its own retries would also
        # wait on a spent quota.
        self.client = openai.OpenAI(
            base_url=llm.base_url, api_key=self._key or "none", max_retries=0, timeout=_TIMEOUT
        )

    def ask(self, body: dict[str, Any]) -> Reply:
        tries = 0
        while not self.stop.is_set():
            tries += 1
            try:
                return self._send(body)
            except openai.APIStatusError as error:
                self._answered = True
                if reply := _about_this_post(error):
                    return reply
                unsupported = str(error.code).startswith("unsupported_") and error.param in body
                if unsupported and tries < _TRIES and error.param not in ("model", "messages"):
                    self._leave_out(str(error.param))
                elif tries >= _TRIES or not _may_pass(error):
                    raise self._fatal(self._advice(error), error) from None
                else:
                    self.stop.wait(_wait(tries, error.response.headers.get("retry-after", "")))
            except openai.APIConnectionError as error:
                if tries >= (_TRIES if self._answered else _TRIES_TO_CONNECT):
                    raise self._fatal("does not answer; is it running?", error) from None
                self.stop.wait(_wait(tries, ""))
        raise Stopped

    def _send(self, body: dict[str, Any]) -> Reply:
        fields = {name: value for name, value in body.items() if name not in self._refused}
        if "max_tokens" in self._refused and "max_tokens" in body:
            fields.setdefault("max_completion_tokens", body["max_tokens"])
        try:
            answer = self.client.chat.completions.create(
                model=fields.pop("model"), messages=fields.pop("messages"), extra_body=fields
            )
            choice = answer.choices[0]
            text, refusal = choice.message.content, choice.message.refusal
            reason = "content_filter" if refusal else choice.finish_reason
            reply = Reply(text=text and self._hidden(text), finish_reason=reason)
        except (AttributeError, IndexError, TypeError, ValueError):
            raise self._fatal("did not send a chat completion; check its /v1 path.") from None
        self._answered = True
        return reply

    def _leave_out(self, field: str) -> None:
        """OpenAI's reasoning models take no sampling settings, and another name for max_tokens."""
        if field not in self._refused:
            self._refused.add(field)
            print(f"{self._llm.model} does not take {field}; asking again without it")

    def _advice(self, error: openai.APIStatusError) -> str:
        if error.status_code == 402 or _NO_QUOTA.search(f"{error} {error.body}"):
            return "says that the quota is spent."
        if error.status_code in (401, 403):
            state = "Check" if self._key else "Put"
            return f"refuses the key. {state} the key in the variable {self._llm.key_env}."
        if error.status_code == 404:
            return f'knows no model "{self._llm.model}" there. Check augment.llm.'
        if _may_pass(error):
            return "keeps failing. Try later, or lower augment.llm.concurrency."
        return "rejects the request. Check augment.llm."

    def _fatal(self, what: str, error: Exception | None = None) -> UserError:
        self.stop.set()
        # About a key, servers quote parts of it.
        quiet = error is None or getattr(error, "status_code", None) in (401, 403)
        said = "" if quiet else f" ({self._hidden(str(error))[:300]})"
        return UserError(f"{self._llm.base_url} {what} The replies so far are saved.{said}")

    def _hidden(self, text: str) -> str:
        # Half an emoji is valid in JSON, but cannot be stored as UTF-8.
        text = fix_surrogates(text)
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_KEY else text


def _about_this_post(error: openai.APIStatusError) -> Reply | None:
    """One refused or overlong post must not stop the others."""
    if error.status_code == 400 and _FILTERED.search(f"{error} {error.body}"):
        return Reply(text=None, finish_reason="content_filter")
    if error.status_code == 400 and _TOO_LONG.search(f"{error} {error.body}"):
        return Reply(text=None, finish_reason=TOO_LONG)
    return None


def _may_pass(error: openai.APIStatusError) -> bool:
    busy = error.status_code in (408, 409, 429) or error.status_code >= 500
    return busy and not _NO_QUOTA.search(f"{error} {error.body}")


def _wait(tries: int, retry_after: str) -> float:
    if re.fullmatch(r"\d+(\.\d+)?", retry_after):
        return min(float(retry_after), _LONGEST_WAIT)
    return float(_FIRST_WAIT * 2 ** (tries - 1) * random.uniform(0.75, 1.25))
