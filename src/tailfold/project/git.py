"""Keeping posts out of git."""

import os
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tailfold.files import UNFINISHED

# Without the ?, DVC takes data/ itself for ignored, and misses its .dvc files.
IGNORED_DATA = ["/data/**/?*", "!/data/**/", "!/data/**/*.dvc"]
IGNORED_IMPORTS = [*(line.replace("data", "imported") for line in IGNORED_DATA), "!/imported/*.md"]
IGNORED_TABLES = [f"/*.{end}" for end in ("csv", "tsv", "xls*", "ods", "jsonl", "parquet")]
IGNORED_TABLES += ["/metrics/doubtful*"]  # with any copy that is being corrected
_OUTPUTS = [".cache/", "build/", "model/", "student/", "submissions/", "dvc_plots/"]
_OUTPUTS += ["metrics/report.html"]  # which quotes posts
IGNORED = [*IGNORED_DATA, *IGNORED_IMPORTS, *IGNORED_TABLES]
IGNORED += [*(f"/{path}" for path in _OUTPUTS), UNFINISHED]


def git(*arguments: str | Path, folder: Path = Path()) -> str | None:
    """What git prints, or None if it fails or is not installed."""
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(done.stdout).rstrip("\n")


def keep_out_of_git(files: Iterable[Path]) -> None:
    """Makes `git add` pass over those that lie in a tailfold repo, whatever they are called."""
    for file in map(Path.resolve, files):
        root = next((up for up in file.parents if (up / "params.yaml").exists()), None)
        if not root or not (top := git("rev-parse", "--show-toplevel", folder=root)):
            continue
        tracked = git("--literal-pathspecs", "ls-files", "--", file, folder=root)
        if tracked or git("check-ignore", "--", file, folder=root):
            continue
        # Unlike .gitignore, this list outlives `dvc exp apply`, and shows no name to teammates.
        exclude = root / str(git("rev-parse", "--git-path", "info/exclude", folder=root))
        pattern = re.sub(r"([][*?\\ ])", r"\\\1", file.relative_to(top).as_posix())
        with suppress(OSError):  # whoever cannot write there cannot commit either
            exclude.parent.mkdir(exist_ok=True)
            with exclude.open("ab") as patterns:
                patterns.write(os.fsencode(f"\n/{pattern}\n"))
            print(f"{file.name} holds posts, so git now ignores it ({os.path.relpath(exclude)})")
