"""Progress bars with the time left."""

import sys
from typing import NoReturn

from tqdm import tqdm


def progress(title: str, total: int, unit: str = "post", hidden: bool = False) -> "tqdm[NoReturn]":
    # A log file keeps every refresh, so it gets few of them.
    interval = 0.2 if sys.stderr.isatty() else 30.0
    return tqdm(
        desc=title,
        total=total,
        unit=unit,
        mininterval=interval,
        maxinterval=60,
        delay=1,  # so that no bar is drawn empty, and quick work has none
        smoothing=0.02,
        disable=hidden or not total,
    )
