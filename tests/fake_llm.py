"""An OpenAI-compatible server on loopback, whose answers and faults a test can script."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import Lock, Thread

_NUMBERS = count()


def completion(text, finish_reason="stop", **fields):
    message = {"role": "assistant", "content": text, **fields}
    return 200, {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}


def failure(status, message="no", **fields):
    return status, {"error": {"message": message, **fields}}


def choice(**fields):
    return 200, {"choices": [{"index": 0, **fields}]}


_FLAGGED = {"reasons": ["hate"], "flagged_input": "my credit balance", "provider_name": "OpenAI"}
_AZURE = {"code": "ResponsibleAIPolicyViolation", "content_filter_result": {"hate": {}}}
REFUSALS = {
    "OpenAI": completion(None, refusal="I won't"),
    "Azure": failure(400, "Filtered", code="content_filter", param="prompt", innererror=_AZURE),
    "Azure, midway": completion("They are all", "content_filter"),
    "OpenRouter": failure(403, "Requires moderation", code=403, metadata=_FLAGGED),
    "OpenRouter, in a 200": failure(200, "Requires moderation", code=403, metadata=_FLAGGED),
    "Gemini": choice(finish_reason="content_filter: PROHIBITED_CONTENT"),
    "Gemini, midway": completion("They are all", "content_filter: OTHER"),
    "Gemini, by its own name": completion("They are all", "SAFETY"),
    "xAI": (403, {"code": "permission-denied", "error": "Content violates usage guidelines."}),
    "DeepSeek": failure(400, "Content Exists Risk"),
    "no message": choice(finish_reason="stop", message=None),
    "no choice": (200, {"choices": []}),
    "a part": completion([{"type": "refusal", "refusal": "No"}]),
}
LIMITS = ("fixed window", "sliding window", "token bucket", "even spacing")


class RateLimit:
    def __init__(self, kind, per_minute, clock):
        self.kind, self.per_minute, self.clock = kind, per_minute, clock
        self.began, self.accepted, self.lock = clock(), [], Lock()
        self.full_at = 0  # when the bucket has all its tokens again

    def wait(self):
        """0 if a request is accepted now, and otherwise the seconds until one would be."""
        with self.lock:
            now, gap = self.clock() - self.began, 60 / self.per_minute
            oldest = (
                self.accepted[-self.per_minute] if self.accepted[self.per_minute - 1 :] else -60
            )
            opens = {
                "fixed window": (oldest // 60 + 1) * 60,
                "sliding window": oldest + 60,
                "token bucket": self.full_at - 60 + gap,
                "even spacing": self.full_at,
            }[self.kind]
            if now < opens:
                return opens - now
            self.accepted.append(now)
            self.full_at = max(self.full_at, now) + gap
            return 0


def post_in(prompt):
    return prompt.split("<post>\n")[-1].removesuffix("\n</post>\n")


def near_copy(prompt):
    post = f"{post_in(prompt)} {next(_NUMBERS)}"
    return completion(f"<answer>{post}</answer>" if "<answer>" in prompt else post)


class Loopback(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.requests = []

    def __enter__(self):
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class FakeLlm(Loopback):
    def __init__(self):
        super().__init__(_Handler)
        self.url = f"{self.address}/v1"
        self.answer = near_copy  # gives a status, a body and any Retry-After; None hangs up


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        if not content:
            return  # the client was killed
        body = json.loads(content)
        self.server.requests.append({**body, "key": self.headers["Authorization"]})
        if answer := self.server.answer(body["messages"][0]["content"]):
            content = json.dumps(answer[1]).encode()
            self.send_response(answer[0])
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            for seconds in filter(None, answer[2:]):
                self.send_header("Retry-After", seconds)
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(content)

    def log_message(self, *_):
        pass
