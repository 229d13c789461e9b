"""Mistakes that the user can mend, and how they are shown."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class UserError(Exception):
    """A mistake in a file or setting. The message names the place and the fix."""


def damaged(path: Path, cause: object, advice: str = "") -> UserError:
    advice = advice or "copy it again or, in a repo, run `dvc checkout --force`"
    return UserError(f"{path} is damaged; {advice} ({str(cause).partition(chr(10))[0]})")


@contextmanager
def one_line_errors() -> Iterator[None]:
    """End the program with the message alone: a traceback would only bury it."""
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(130)
    except (UserError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).split())}")
