"""Loaded by every Python process of a pipeline test, to watch a stage or to break it."""

import atexit
import gc
import json
import os
import pickle
import resource
import signal
import sys
from functools import cache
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


def hurry_dvc():
    """Half of DVC's time goes to YAML: it rewrites dvc.lock after each stage. JSON is YAML too."""
    from ruamel.yaml import YAML

    load, dump = YAML.load, YAML.dump
    parsed = cache(lambda text: pickle.dumps(load(YAML(typ="safe"), text)))

    def quick_load(yaml, text):
        if isinstance(text, str) and text.startswith('{"schema"'):
            return json.loads(text)
        is_plain = isinstance(text, str) and yaml.typ == ["safe"]
        return pickle.loads(parsed(text)) if is_plain else load(yaml, text)

    def quick_dump(yaml, data, stream):
        return json.dump(data, stream) if "schema" in data else dump(yaml, data, stream)

    YAML.load, YAML.dump = quick_load, quick_dump


if any(Path(word).name == "dvc" for word in sys.orig_argv[1:3]):
    hurry_dvc()
if "src/run_stage.py" in sys.orig_argv:
    if traces := os.environ.get("TEST_TRACES"):
        trace(traces)
    if faults := os.environ.get("TEST_FAULTS"):
        break_at(json.loads(faults))
