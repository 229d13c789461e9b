"""What every request passes first: the key, and the limits that keep memory flat."""

import asyncio
import ipaddress
import logging
import traceback
from contextlib import suppress
from hmac import compare_digest

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tailfold.serving.batching import Batcher
from tailfold.serving.perspective import with_quoted_keys
from tailfold.serving.refusals import PERSPECTIVE, Refusal, busy

KEY = "TAILFOLD_API_KEY"
BODY_BYTES, BODY_SECONDS = 2**21, 10
_HELD_BYTES, _PER_REQUEST = 2**26, 2**14  # of all requests in hand, and what each takes beside


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    return False


class Gate:
    """ASGI middleware. Only POST carries posts, so the pages that GET reads are open."""

    def __init__(self, app: ASGIApp, batcher: Batcher, key: str | None) -> None:
        self._app, self._batcher, self._key, self._held = app, batcher, key, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            await self._app(scope, receive, send)
            return
        try:
            await self._admit(Request(scope, receive), send)
        except ClientDisconnect:
            pass
        except Refusal as refusal:
            await refusal.response(scope["path"])(scope, receive, send)
        except Exception as error:  # its message may quote a post
            frames = "".join(traceback.format_tb(error.__traceback__))
            logging.getLogger("uvicorn.error").error("%s in\n%s", type(error).__name__, frames)
            failure = Refusal(500, "The request failed; the server's log says where.")
            await failure.response(scope["path"])(scope, receive, send)

    async def _admit(self, request: Request, send: Send) -> None:
        self._authorise(request)
        chunked = "transfer-encoding" in request.headers
        size = BODY_BYTES if chunked else int(request.headers.get("content-length", 0))
        _limit(size)
        if self._batcher.is_full or self._held + size > _HELD_BYTES:
            raise busy()
        self._held += (share := size + _PER_REQUEST)
        try:
            body = await _body(request)
            self._held, share = self._held - size + len(body), len(body) + _PER_REQUEST
            body = with_quoted_keys(body) if request.scope["path"].startswith(PERSPECTIVE) else body
            messages: list[Message] = [{"type": "http.request", "body": body}]

            async def replay() -> Message:
                return messages.pop() if messages else await request.receive()

            # Perspective read JSON whatever the header said, and many clients rely on that.
            headers = [(b"content-type", b"application/json")]
            headers += [each for each in request.scope["headers"] if each[0] != b"content-type"]
            await self._app({**request.scope, "headers": headers}, replay, send)
        finally:
            self._held -= share

    def _authorise(self, request: Request) -> None:
        if self._key is None:
            # Otherwise a proxy, or a web page whose name resolves to this machine, would get in.
            host = request.headers.get("host", "localhost")
            if not is_loopback(host[1:].partition("]")[0] if "[" in host else host.split(":")[0]):
                raise Refusal(403, f"To be called by any name but localhost, set {KEY}.")
            return
        given = [
            request.headers.get("authorization", "").partition(" ")[2],
            request.headers.get("x-goog-api-key", ""),
            request.query_params.get("key", ""),
        ]
        if not any(compare_digest(each.encode(), self._key.encode()) for each in given):
            raise Refusal(401, "The API key is missing or wrong.")


async def _body(request: Request) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                _limit(len(body))
    except TimeoutError:
        raise Refusal(408, f"The body did not arrive within {BODY_SECONDS} seconds.") from None
    return bytes(body)


def _limit(size: int) -> None:
    if size > BODY_BYTES:
        raise Refusal(
            413, f"A body takes up to {BODY_BYTES:,} bytes.", errorType="COMMENT_TOO_LONG"
        )
