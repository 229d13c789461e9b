"""A Hugging Face Hub on loopback, which serves folders as models and notes every request."""

import json
import re
from hashlib import sha1
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from fake_llm import Loopback

COMMIT = "c0ffee00" * 5
_FILE = re.compile(r"/([^/]+/[^/]+)/resolve/[^/]+/(.+)")
_API = re.compile(r"/api/models/([^/]+/[^/]+)(/tree/[^/]+)?(/.+)?")


class FakeHub(Loopback):
    def __init__(self, cache):
        super().__init__(_Handler)
        self.cache = cache
        self.models = {}  # a folder for each name
        # For a subprocess: huggingface_hub reads these when it is imported.
        self.environment = {
            "HF_ENDPOINT": self.address,
            "HF_HOME": str(cache),
            "HF_HUB_CACHE": str(cache / "hub"),
            "HF_HUB_OFFLINE": "0",
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(f"{self.command} {self.path}")
        content = self._content(urlsplit(self.path).path)
        self.send_response(404 if content is None else 200)
        if content is None:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", f'"{sha1(content or b"").hexdigest()}"')
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content or b"")

    do_HEAD = do_POST = do_GET

    def _content(self, path):
        found = _API.fullmatch(path) or _FILE.fullmatch(path)
        if not found or not (folder := self.server.models.get(found[1])):
            return None
        files = {file.name: file.read_bytes() for file in folder.iterdir()}
        if found.re is _FILE:
            return files.get(found[2])
        if not found[2]:
            siblings = [{"rfilename": name} for name in files]
            return json.dumps({"id": found[1], "sha": COMMIT, "siblings": siblings}).encode()
        tree = [
            {"type": "file", "path": name, "size": len(content), "oid": sha1(content).hexdigest()}
            for name, content in files.items()
        ]
        return None if found[3] else json.dumps(tree).encode()

    def log_message(self, *_):
        pass
