"""Asking an OpenAI-compatible endpoint. Replies are saved as they arrive, and paid for once."""

import json
import os
from concurrent.futures import ThreadPoolExecutor, as_completed
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import openai
from ftfy.fixes import fix_surrogates
from pydantic import BaseModel

from tailfold.augment.settings import Llm, Paraphrase
from tailfold.errors import UserError
from tailfold.files import atomic
from tailfold.progress import progress

_RETRIES = 5  # the client backs off by itself on 429, 5xx and lost connections
_TIMEOUT = 120  # seconds


class Reply(BaseModel):
    format: Literal[1] = 1
    text: str | None
    finish_reason: str | None


def ask(
    prompts: list[tuple[str, int]], sampling: Paraphrase, llm: Llm, seed: int, saved: Path
) -> list[Reply]:
    """A reply for each (prompt, take). Only those not yet in `saved` are requested."""
    bodies: dict[Path, dict[str, Any]] = {}
    for prompt, take in prompts:
        body = {
            "model": llm.model,
            "messages": [{"role": "user", "content": prompt}],
            **sampling.model_dump(exclude={"enabled"}),
        }
        key = sha256(json.dumps([body, take, seed], sort_keys=True).encode()).hexdigest()
        bodies[saved / key[:2] / f"{key}.json"] = body
    missing = {path: body for path, body in bodies.items() if not path.exists()}
    if len(missing) > llm.max_requests:
        raise UserError(
            f"the plan needs {len(missing):,} new requests, and augment.llm.max_requests allows "
            f"{llm.max_requests:,}; raise it or plan less"
        )
    print(
        f"{len(missing):,} requests to send, {len(bodies) - len(missing):,} replies already saved"
    )
    _send(missing, llm)
    return [Reply.model_validate_json(path.read_bytes()) for path in bodies]


def _send(bodies: dict[Path, dict[str, Any]], llm: Llm) -> None:
    key = os.environ.get(llm.key_env, "").strip()
    # Local servers want no key, but the client insists on one.
    client = openai.OpenAI(
        base_url=llm.base_url, api_key=key or "none", max_retries=_RETRIES, timeout=_TIMEOUT
    )
    pool = ThreadPoolExecutor(llm.concurrency)
    try:
        with progress("generating", len(bodies), "request") as bar:
            for job in as_completed(
                [pool.submit(_fetch, client, *each) for each in bodies.items()]
            ):
                job.result()
                bar.update()
    except openai.OpenAIError as error:
        # Some servers echo the key in their message.
        message = str(error).replace(key, "[key]") if key else str(error)
        raise UserError(
            f"{llm.base_url} failed: {message[:300]} Check augment.llm and the key in "
            f"{llm.key_env}. The replies so far are saved."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)
        client.close()


def _fetch(client: openai.OpenAI, path: Path, body: dict[str, Any]) -> None:
    try:
        choices = getattr(client.chat.completions.create(**body), "choices", None)
        if not choices:
            raise openai.OpenAIError("its answer is not a chat completion.")
        text = choices[0].message.content
        # Half an emoji is valid in JSON, but cannot be stored as UTF-8.
        reply = Reply(text=text and fix_surrogates(text), finish_reason=choices[0].finish_reason)
    except openai.BadRequestError as error:
        # One refused post must not stop the others.
        if error.code not in ("content_filter", "content_policy_violation", "invalid_prompt"):
            raise
        reply = Reply(text=None, finish_reason="content_filter")
    with atomic(path) as unfinished:
        unfinished.write_bytes(reply.model_dump_json().encode())
