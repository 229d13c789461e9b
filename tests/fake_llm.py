"""An OpenAI-compatible server on loopback, whose answers and faults a test can script."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import Thread

_NUMBERS = count()


def completion(text, finish_reason="stop", **fields):
    message = {"role": "assistant", "content": text, **fields}
    return 200, {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}


def failure(status, message="no", **fields):
    return status, {"error": {"message": message, **fields}}


def post_in(prompt):
    return prompt.split("<post>\n")[-1].removesuffix("\n</post>\n")


def near_copy(prompt):
    return completion(f"{post_in(prompt)} {next(_NUMBERS)}")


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
        self.answer = near_copy  # gives a status and a body, or None to hang up
        self.retry_after = "0"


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
            self.send_header("Retry-After", self.server.retry_after)
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(content)

    def log_message(self, *_):
        pass
