"""Loaded by every Python process of a pipeline test, to watch a stage or to break it."""

import atexit
import gc
import json
import os
import resource
import signal
import sys
from pathlib import Path

# As tailfold does for itself, since DVC starts a hundred times in these tests.
gc.set_threshold(200_000)
atexit.register(gc.freeze)
# A shell's background job ignores Ctrl-C, and so would all that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


def stage():
    """Asked anew each time, since later stages are forks of the first."""
    return " ".join(sys.argv[1:])


def trace(folder):
    """Notes the files that the stage opens or imports."""
    opened = set()

    def note(event, arguments):
        if event == "open" and not isinstance(arguments[0], int) and "r" in str(arguments[1]):
            opened.add(os.fspath(arguments[0]))

    def write():
        own = [module for name, module in sys.modules.items() if name.startswith("tailfold")]
        paths = {Path(path).resolve() for path in [*opened, *(module.__file__ for module in own)]}
        inside = [str(p.relative_to(Path.cwd())) for p in paths if p.is_relative_to(Path.cwd())]
        Path(folder, f"{stage()}.json").write_text(json.dumps(inside))

    sys.addaudithook(note)
    atexit.register(write)


def break_at(faults):
    """For each stage, a fault just as a file whose name ends in its `target` is about to appear."""

    def strike(event, arguments):
        if event not in ("os.rename", "shutil.copyfile") or stage() not in faults:
            return
        fault, target = faults[stage()]
        if str(arguments[1]).endswith(target):
            if fault == "full":  # from here on, as on a full disk, no file can grow
                resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
                Path(arguments[event != "os.rename"]).write_bytes(b"more")
            os.killpg(0, getattr(signal, fault))
            signal.pause()

    sys.addaudithook(strike)


if "src/run_stage.py" in sys.orig_argv:
    if traces := os.environ.get("TEST_TRACES"):
        trace(traces)
    if faults := os.environ.get("TEST_FAULTS"):
        break_at(json.loads(faults))
