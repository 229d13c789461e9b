"""Stages that run in forks of a warm process behave as programs of their own do."""

import subprocess
import sys
import time

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a warm process")

STAGE = """
import os, sys, time
from tailfold import startup
startup._preload = lambda: None
with startup.in_warm_process():
    print(os.getpid(), os.getppid(), os.environ["COLOUR"], sys.stdin.readline().strip(), flush=True)
    exec(sys.argv[1])
"""
DVC = """
import os, subprocess, sys
for number, code in enumerate(sys.argv[2:]):
    colour = "blue" if code == "'blue'" else "red"
    environment = os.environ | {"DVC_STAGE": str(number), "COLOUR": colour}
    stage = subprocess.Popen([sys.executable, "-c", sys.argv[1], code], env=environment, stdin=-1)
    print(stage.pid, flush=True)
    stage.communicate(b"line %d" % number)
    print(stage.returncode, flush=True)
"""


def started(*stages):
    return subprocess.Popen([sys.executable, "-c", DVC, STAGE, *stages], stdout=-1, text=True)


def assert_ends(pid):
    for _ in range(600):
        try:
            if psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.05)
    pytest.fail(f"{pid} is still running")


def test_a_fork_has_its_stages_streams_and_status_and_the_warm_process_ends_with_dvc():
    stages = "0", "0", "sys.exit(3)", "os.kill(os.getpid(), 9)", "'blue'", "0"
    lines = started(*stages).communicate()[0].splitlines()
    launched, said, statuses = lines[::3], [line.split() for line in lines[1::3]], lines[2::3]
    assert statuses == ["0", "0", "3", "137", "0", "0"]
    forked = [pid != own for pid, (own, *_) in zip(launched, said, strict=True)]
    assert forked == [False, True, True, True, False, True]  # not with another environment
    assert [each[2:] for each in said[3:5]] == [["red", "line", "3"], ["blue", "line", "4"]]
    assert_ends(said[1][1])


def test_killing_what_dvc_started_kills_the_stage():
    with started("0", "time.sleep(600)") as dvc:
        launched, said = [dvc.stdout.readline() for _ in range(5)][3:]
        psutil.Process(int(launched)).kill()
        assert_ends(said.split()[0])
