"""Keeping the posts in DVC, with a .dvc file for each file.

`dvc exp apply` deletes whatever is new in a folder that DVC tracks as a whole. It leaves alone
a file that DVC does not know, and one whose .dvc file is not committed yet.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import md5
from pathlib import Path
from typing import Any

from tailfold.errors import UserError
from tailfold.files import UNFINISHED, atomic, working_caches, write_bytes
from tailfold.project.git import git

_QUEUED = "refs/exps/exec/EXEC_MERGE"  # DVC's commit of the workspace as it was when queued


def dvc_add(paths: list[Path], root: Path = Path()) -> None:
    with _dvc(root) as repo:
        repo.add([str(path.parent.resolve() / path.name) for path in paths])


def store_new_files(data: Path) -> None:
    """Adds to DVC what neither DVC nor git has, so that `dvc push` carries every post."""
    if not _is_inside_repo(data) or _is_stored(data):
        return
    _copy_into_experiment(data)
    listed = git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", data)
    ignored = set(map(Path, (listed or "").split("\0")))
    if new := [path for path in _files(data) if path in ignored and not _is_stored(path)]:
        dvc_add(new)
        print(f"Stored in DVC: {', '.join(map(str, new))}. Commit the new .dvc files.")


def store_file(file: Path, data: Path) -> list[Path]:
    """Puts a new file of `data` under DVC. Returns it, and its own .dvc file if it has one."""
    if _is_inside_repo(data):
        try:
            dvc_add([file])
        except BaseException:  # DVC may be busy; a second try must find nothing added
            file.unlink()
            raise
    return [path for path in (file, _pointer(file)) if path.exists()]


def keep_edits(output: Path) -> None:
    """DVC deletes an output before its stage runs, even if a person has corrected it."""
    if not output.is_file():
        return
    content, lock = output.read_bytes(), Path("dvc.lock")
    checksum = md5(content, usedforsecurity=False).hexdigest()
    if not (lock.exists() and checksum.encode() in lock.read_bytes()):
        copy = working_caches() / "edited" / f"{output.stem}_{checksum[:8]}{output.suffix}"
        write_bytes(copy, content)
        print(f"{output} has changed, and will be written anew; your version is now {copy}")


def store_all(data: Path, repo: Path = Path()) -> None:
    dvc_add(_files(repo / data), repo)


def split_pointer(data: Path) -> bool:
    """From one .dvc file for the folder to one for each file. False if there was none."""
    if not _is_inside_repo(data) or not (whole := _pointer(data)).exists():
        return False
    if not (files := _files(data)):
        raise UserError(f"{data} is empty here; run `dvc pull {whole}` first")
    with _dvc() as repo:
        repo.remove(str(whole))  # and the folder's line in .gitignore, but none of its files
    if not git("check-ignore", "--no-index", "--", files[0]):
        with (data / ".gitignore").open("a") as patterns:
            patterns.write("\n?*\n!*/\n!*.dvc\n!.gitignore\n")
    dvc_add(files)
    return True


def is_stored_by_file(data: Path) -> bool:
    return any(data.rglob("?*.dvc"))


def refuse_missing_files(data: Path) -> None:
    for pointer in sorted(data.rglob("?*.dvc")):
        if pointer.is_file() and not (file := pointer.with_suffix("")).exists():
            raise UserError(
                f"{file} is missing; get it with `dvc pull`, or delete {pointer} to do without it"
            )


@contextmanager
def _dvc(root: Path = Path()) -> Iterator[Any]:
    from dvc.exceptions import DvcException
    from dvc.repo import Repo  # most runs have nothing to add

    try:
        # With any other type, DVC writes each file anew, and its date is lost.
        with Repo(str(root.resolve()), config={"cache": {"type": "copy"}}) as repo:
            repo.scm_context.quiet = True
            yield repo
    except DvcException as error:
        raise UserError(f"DVC could not store the data ({error}); the files are intact") from None


def _copy_into_experiment(data: Path) -> None:
    """A queued experiment runs in a copy of the repo, which lacks files that git has no word of."""
    root = Path(os.environ.get("DVC_ROOT", "."))
    if root.samefile(".") or not (queued := git("log", "-1", "--format=%ct", _QUEUED)):
        return
    for file in _files(root / data):
        copy = file.relative_to(root)
        # A file that came later would make the experiments of one queue differ in their data.
        # Moving it here sets its ctime only, but so does storing it.
        came = file.stat().st_mtime if _pointer(file).exists() else file.stat().st_ctime
        if not copy.exists() and int(came) <= int(queued):
            with atomic(copy) as unfinished:
                shutil.copyfile(file, unfinished)


def _files(data: Path) -> list[Path]:
    return [
        path
        for path in sorted(data.rglob("*"))
        if path.is_file() and path.suffix != ".dvc" and not path.match(UNFINISHED)
        if not any(part.startswith((".", "~$")) for part in path.relative_to(data).parts)
    ]


def _is_inside_repo(data: Path) -> bool:
    return not data.is_absolute() and Path.cwd().resolve() in data.resolve().parents


def _is_stored(path: Path) -> bool:
    return any(_pointer(each).is_file() for each in [path, *path.parents])


def _pointer(path: Path) -> Path:
    return Path(f"{path}.dvc")
