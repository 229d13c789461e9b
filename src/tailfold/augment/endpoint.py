"""One request to an OpenAI-compatible endpoint: what is retried, passed over, or fatal."""

import os
import random
import re
from itertools import count
from typing import Any

import openai
from ftfy.fixes import fix_surrogates

from tailfold.augment.pace import PATIENCE, Pace
from tailfold.augment.replies import FAILED
from tailfold.augment.responses import Failure, Reply, interpret
from tailfold.augment.settings import Llm
from tailfold.errors import UserError

_TIMEOUT = 600  # seconds; a local server may queue requests
_TRIES = 5  # for a post on which the server fails, before the post is suspected
_TRIES_TO_CONNECT = 3  # until the server has answered once
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 15.0
_SHORTEST_KEY = 8  # a shorter one is a stand-in, and may well be a word of a post
# If this gets a reply with the same settings, the fault was the post's, whatever its wording.
_HARMLESS = [{"role": "user", "content": "Answer with the word OK."}]


class Endpoint:
    def __init__(self, llm: Llm) -> None:
        self._llm, self.pace, self._answered = llm, Pace(), False
        self._key = os.environ.get(llm.key_env, "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise UserError(f"the key in {llm.key_env} holds a space or a character beyond ASCII")
        self._refused: set[str] = set()  # fields that this model does not take
        self._has_passed_over = self._was_limited = False
        # Local servers want no key, but the client insists on one. Its own retries would also
        # wait on a spent quota.
        self.client = openai.OpenAI(
            base_url=llm.base_url, api_key=self._key or "none", max_retries=0, timeout=_TIMEOUT
        )

    def ask(self, body: dict[str, Any]) -> Reply:
        """A post that fails while a harmless request does not gets a reply without text."""
        outcome = self._retried(body, _TRIES)
        if isinstance(outcome, Failure) and (outcome.may_pass or outcome.may_be_this_posts):
            control = self._retried(body | {"messages": _HARMLESS}, None)
            if isinstance(control, Failure):
                raise self._fatal(self._advice(control), control)
            if outcome.may_pass:  # the server may have been down until just now
                outcome = self._retried(body, 1)
        if isinstance(outcome, Reply):
            return outcome
        if not (outcome.may_pass or outcome.may_be_this_posts):
            raise self._fatal(self._advice(outcome), outcome)
        if not self._has_passed_over:
            self._has_passed_over = True
            print(f"passing over posts that the endpoint fails on{self._quote(outcome)}")
        return Reply(text=None, finish_reason=FAILED)

    def _retried(self, body: dict[str, Any], tries: int | None) -> Reply | Failure:
        """A reply, a failure that will not pass, or the last of `tries` that might."""
        for number in count(1):
            try:
                outcome, retry_after = self._paced(body)
            except openai.APIConnectionError as error:
                in_vain = number >= _TRIES_TO_CONNECT and not self._answered
                if in_vain or self.pace.failed_for() >= PATIENCE:
                    raise self._fatal("does not answer; is it running?", error) from None
                retry_after = None
            else:
                if isinstance(outcome, Reply) or not outcome.may_pass:
                    break
                self._give_up_if_hopeless(outcome)
                if tries and number >= tries:
                    break
            backoff = min(_FIRST_WAIT * 2 ** min(number - 1, 10), _LONGEST_WAIT)
            self.pace.stop.wait(retry_after or backoff * random.uniform(0.75, 1.25))
        return outcome

    def _paced(self, body: dict[str, Any]) -> tuple[Reply | Failure, float | None]:
        """Sends it within the rate limit, and without the fields that the model refuses."""
        while True:
            started = self.pace.wait_for_turn()
            fields = {name: value for name, value in body.items() if name not in self._refused}
            if "max_tokens" in self._refused and "max_tokens" in body:
                fields.setdefault("max_completion_tokens", body["max_tokens"])
            outcome, retry_after = self._send(**fields)
            if isinstance(outcome, Reply):
                self.pace.succeeded()
                text = outcome.text and self._hidden(outcome.text)
                return outcome.model_copy(update={"text": text}), None
            if outcome.status == 429 and outcome.may_pass:
                self._give_up_if_hopeless(outcome)
                self.pace.slow_down(started, retry_after)
                if not self._was_limited:
                    self._was_limited = True
                    print("the endpoint limits the rate of requests, so they slow down to it")
            elif (field := outcome.refused_field(fields)) and field != "max_completion_tokens":
                self._leave_out(field)
            else:
                return outcome, retry_after

    def _send(
        self, model: str, messages: Any, **fields: Any
    ) -> tuple[Reply | Failure, float | None]:
        """The outcome, and the seconds that the server asks us to wait."""
        create = self.client.chat.completions.with_raw_response.create
        try:
            response = create(model=model, messages=messages, extra_body=fields).http_response
        except openai.APIStatusError as error:
            response = error.response
        self._answered = True
        wait = re.fullmatch(r"\d+(\.\d+)?", response.headers.get("retry-after", ""))
        try:
            outcome = interpret(response.status_code, response.content)
        except ValueError:
            raise self._fatal("did not send a chat completion; check its /v1 path.") from None
        return outcome, min(float(wait[0]), PATIENCE) if wait else None

    def _give_up_if_hopeless(self, failure: Failure) -> None:
        if self.pace.failed_for() >= PATIENCE:
            raise self._fatal("keeps failing: nothing has succeeded for two minutes.", failure)

    def _leave_out(self, field: str) -> None:
        """OpenAI's reasoning models take no sampling settings, and Anthropic's only one."""
        if field not in self._refused:
            self._refused.add(field)
            print(f"{self._llm.model} does not take {field}; asking again without it")

    def _advice(self, failure: Failure) -> str:
        if failure.is_quota:
            return "says that the quota is spent."
        if failure.status in (401, 403):
            state = "Check" if self._key else "Put"
            return f"refuses the key. {state} the key in the variable {self._llm.key_env}."
        if failure.status == 404:
            return f'knows no model "{self._llm.model}" there. Check augment.llm.'
        return "rejects the request. Check augment.llm."

    def _fatal(self, what: str, cause: Failure | Exception | None = None) -> UserError:
        self.pace.stop.set()
        saved = "The replies so far are saved."
        return UserError(f"{self._llm.base_url} {what} {saved}{self._quote(cause)}")

    def _quote(self, cause: Failure | Exception | None) -> str:
        # About a key, servers quote parts of it.
        quiet = cause is None or (isinstance(cause, Failure) and cause.status in (401, 403))
        return "" if quiet else f" ({self._hidden(str(cause))[:300]})"

    def _hidden(self, text: str) -> str:
        # Half an emoji is valid in JSON, but cannot be stored as UTF-8.
        text = fix_surrogates(text)
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_KEY else text
