"""Pinning what a member starts from: a commit on the Hub, or the checksum of a folder or file."""

import json
import re
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path

from tailfold.errors import damaged
from tailfold.files import write_bytes
from tailfold.members.protocol import Source

PRETRAINED = "pretrained"  # the folder of an exported member that holds a local model
INT8 = "int8.safetensors"  # there in place of the weights, after `tailfold export`
# Notes, code, and weights for other frameworks, none of which Transformers reads here.
_NOT_READ = (".md", ".py", ".dvc", ".onnx", ".h5", ".msgpack", ".ot", ".pt", ".pth", ".ckpt", "")


class Lock:
    """models.lock: the revision that each model was first found at."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._revisions = dict(json.loads(path.read_bytes())["models"]) if path.exists() else {}
        except (ValueError, KeyError, TypeError) as error:
            raise damaged(path, error, "restore it with git, or delete it") from None

    def resolve(self, source: Source, update: bool = False) -> str | None:
        """None if the Hub cannot say, which is an error only for the stages that need the model."""
        key = "@".join(filter(None, source))
        if Path(source.name).is_file():
            return _checksum([Path(source.name)])
        wanted = update or key not in self._revisions or Path(source.name).is_dir()
        if wanted and (found := current_revision(source, update)):
            self._revisions[key] = found
        return self._revisions.get(key)

    def write(self) -> None:
        content = {"format": 1, "models": dict(sorted(self._revisions.items()))}
        write_bytes(self._path, json.dumps(content, indent=2).encode() + b"\n")


def current_revision(source: Source, ask_hub: bool = False) -> str | None:
    """A folder's checksum, or the commit that is in the local cache or else on the Hub."""
    if Path(source.name).is_dir():
        return _checksum(model_files(Path(source.name)))
    if re.fullmatch("[0-9a-f]{40}", source.revision or ""):
        return source.revision
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    with suppress(Exception):  # a wrong name, no network and a refusal have nothing else in common
        config = try_to_load_from_cache(source.name, "config.json", revision=source.revision)
        if ask_hub or not isinstance(config, str):
            config = hf_hub_download(
                source.name, "config.json", revision=source.revision, force_download=ask_hub
            )
        return Path(config).parent.name
    return None


def model_files(folder: Path) -> list[Path]:
    """The files that make up a pretrained model in a local folder."""
    paths = sorted(folder.iterdir())
    return [path for path in paths if path.is_file() and path.suffix not in _NOT_READ]


def _checksum(paths: list[Path]) -> str:
    digest = sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(file_digest(file, "sha256").digest())
    return digest.hexdigest()
