"""Writing files that are never seen half-written, and where unfinished work waits."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

UNFINISHED = "*.unfinished"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` once the block has ended well."""
    unfinished = path.with_name(UNFINISHED.replace("*", f".{uuid4().hex}"))
    try:  # before any work, and under the name that the user knows
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished.touch()
        unfinished.unlink()
    except OSError as error:
        raise OSError(error.errno, f"cannot write {path} ({error.strerror})") from None
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as unfinished:
        unfinished.write_bytes(content)


def share_weights(folder: Path) -> None:
    """safetensors saves for the owner alone, but a shipped model runs under other accounts."""
    for weights in folder.rglob("*.safetensors"):
        weights.chmod(weights.parent.stat().st_mode & 0o666)


def working_caches() -> Path:
    """DVC_ROOT names the real repo when an experiment runs in a copy of it."""
    root = Path(os.environ.get("DVC_ROOT", "."))
    return root / Path(os.environ.get("TAILFOLD_CACHE") or ".cache").expanduser()
