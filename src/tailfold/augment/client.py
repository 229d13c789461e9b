"""Many requests at once. Each reply is saved as it arrives, and is paid for once."""

import json
import re
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from filelock import FileLock

from tailfold.augment.endpoint import Endpoint
from tailfold.augment.pace import Stopped
from tailfold.augment.replies import FAILED, TOO_LONG
from tailfold.augment.responses import Reply
from tailfold.augment.settings import Llm
from tailfold.files import write_bytes
from tailfold.progress import progress

Request = tuple[dict[str, Any], int]  # a body, and how often it was asked before


def ask(requests: list[Request], llm: Llm, saved: Path) -> dict[str, Reply]:
    """The replies by key, in order. Only those that are not yet in `saved` are asked for."""
    bodies = {}
    for body, take in requests:
        body = {name: value for name, value in (body | llm.extra).items() if value is not None}
        # Two servers may give different models one name. Version 0.2 left the server out of keys.
        path = _path(saved, _key(body, take, str(llm.base_url).rstrip("/")))
        older = _path(saved, _key(body, take))
        bodies[older if not path.exists() and _saved(older) else path] = body
    replies = {path: _saved(path) for path in bodies}
    missing = {path: body for path, body in bodies.items() if replies[path] is None}
    print(f"{len(missing):,} requests to send, {len(bodies) - len(missing):,} replies saved before")
    if missing:
        replies |= _send(missing, llm)
    return {path.stem: reply for path, reply in replies.items() if reply is not None}


def remember(replies: dict[str, Reply], saved: Path) -> None:
    """Keep replies that were paid for elsewhere."""
    for key, reply in replies.items():
        if re.fullmatch("[0-9a-f]{64}", key) and not _path(saved, key).exists():
            _save(_path(saved, key), reply)


def _key(*parts: object) -> str:
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _path(saved: Path, key: str) -> Path:
    return saved / key[:2] / f"{key}.json"


def _save(path: Path, reply: Reply) -> None:
    # These have no text, and a larger context or a later try may mend them.
    if reply.finish_reason not in (TOO_LONG, FAILED):
        write_bytes(path, reply.model_dump_json().encode())


def _saved(path: Path) -> Reply | None:
    # A power cut can leave a file that has its name, but not yet its bytes.
    content = path.read_bytes() if path.exists() else b""
    return Reply.model_validate_json(content) if content else None


def _send(bodies: dict[Path, dict[str, Any]], llm: Llm) -> dict[Path, Reply]:
    endpoint, pool = Endpoint(llm), ThreadPoolExecutor(llm.concurrency)
    first, *rest = bodies
    try:
        with progress("generating", len(bodies), "request") as bar:
            # Alone, so that a wrong key, model or field costs one request.
            replies = {first: _fetch(endpoint, first, bodies[first])}
            bar.update()
            jobs = {pool.submit(_fetch, endpoint, path, bodies[path]): path for path in rest}
            for job in as_completed(jobs):
                with suppress(Stopped):
                    replies[jobs[job]] = job.result()
                    bar.update()
            return replies
    finally:
        # Requests in flight are paid for, so their replies are still awaited and saved.
        endpoint.pace.stop.set()
        pool.shutdown(cancel_futures=True)
        endpoint.client.close()


def _fetch(endpoint: Endpoint, path: Path, body: dict[str, Any]) -> Reply:
    lock = path.with_suffix(".lock")
    with FileLock(lock):  # another experiment may be asking the same
        reply = _saved(path)
        if reply is None:
            reply = endpoint.ask(body)
            _save(path, reply)
    with suppress(OSError):
        lock.unlink()
    return reply
