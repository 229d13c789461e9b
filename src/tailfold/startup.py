"""A quick start for the command and the stages. On small data, imports take longer than the work.

DVC starts a program for each of some 25 stages. On Linux, the first one leaves behind a process
that has done the imports, and each later stage runs in a fork of it. That process holds no
data, stays in DVC's process group, and ends with DVC.
"""

import atexit
import gc
import json
import os
import signal
import socket
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from threading import Event, Thread

# What the stages import late. Not torch: few need it, and CUDA does not outlive a fork.
_LIBRARIES = "pyarrow.dataset", "matplotlib.backends.backend_agg", "sklearn.linear_model"
_PACKAGE = Path(__file__).parent
_STREAMS = [0, 1, 2]


def collect_less() -> None:
    gc.set_threshold(200_000)  # importing torch and pandas makes millions of objects that stay
    atexit.register(gc.freeze)


def spin_less() -> None:
    """Beside a busy program, OpenMP's long wait for its threads makes torch ten times slower."""
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")


@contextmanager
def in_warm_process() -> Iterator[None]:
    """The block runs in the process that is to run the stage, with its `sys.argv` and streams."""
    connection = _move() if sys.platform == "linux" and "DVC_STAGE" in os.environ else None
    if connection is None:
        yield
        return
    finished = Event()
    Thread(target=_end_if_closed, args=[connection, finished], daemon=True).start()
    yield
    sys.stdout.flush()
    finished.set()
    connection.send(b"\0")  # DVC need not wait while Python unloads its modules


def _move() -> socket.socket | None:
    """In a fork, the connection to the program that DVC started. None in that program itself."""
    dvc, address = os.getppid(), _address()
    with socket.socket(socket.AF_UNIX) as connection:
        if connection.connect_ex(address) == 0:
            return os._exit(_hand_over(connection)) if _is_own(connection) else None
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        return _fork_stages(listener, dvc) if os.fork() == 0 else None


def _address() -> str:
    """Shared by the stages that would otherwise start in the same way. It is no file."""
    environment = sorted(item for item in os.environ.items() if item[0] != "DVC_STAGE")
    edited = max(path.stat().st_mtime_ns for path in _PACKAGE.rglob("*.py"))
    same = os.getppid(), os.getpgrp(), Path.cwd(), sys.path, environment, edited
    return f"\0tailfold-{sha256(ascii(same).encode()).hexdigest()}"


def _is_own(connection: socket.socket) -> bool:
    """Any user of the machine can reach the address."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return bool(struct.unpack("iII", credentials)[1] == os.geteuid())


def _hand_over(connection: socket.socket) -> int:
    """The stage's exit status, as a shell would give it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the stage gets its own Ctrl-C
    socket.send_fds(connection, [json.dumps(sys.argv).encode()], _STREAMS)
    return (connection.recv(1) or b"\1")[0]


def _fork_stages(listener: socket.socket, dvc: int) -> socket.socket:
    """Returns in each fork, and never in the warm process itself."""
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    _use_streams([os.open(os.devnull, os.O_RDWR) for _ in _STREAMS])
    Thread(target=_end_with, args=[dvc], daemon=True).start()
    _preload()
    while True:
        connection, _ = listener.accept()
        if _is_own(connection):
            arguments, streams, *_ = socket.recv_fds(connection, 2**16, len(_STREAMS))
            if (stage := os.fork()) == 0:
                break
            for stream in streams:
                os.close(stream)
            status = os.waitstatus_to_exitcode(os.waitpid(stage, 0)[1])
            with suppress(ConnectionError):
                connection.send(bytes([status if status >= 0 else 128 - status]))
        connection.close()
    signal.signal(signal.SIGINT, on_interrupt)
    _use_streams(streams)
    sys.argv[:] = json.loads(arguments)
    return connection


def _preload() -> None:
    later = {path.stem for path in _PACKAGE.glob("stages/[a-z]*.py")} - {"check"}
    for module in [*(f"tailfold.stages.{stage}" for stage in sorted(later)), *_LIBRARIES]:
        with suppress(Exception):  # a stage that needs it will show the error
            import_module(module)
    gc.freeze()


def _use_streams(descriptors: list[int]) -> None:
    for stream, descriptor in zip(_STREAMS, descriptors, strict=True):
        os.dup2(descriptor, stream)
        os.close(descriptor)


def _end_with(process: int) -> None:
    with suppress(OSError):
        while True:
            os.kill(process, 0)
            time.sleep(0.1)
    os._exit(0)


def _end_if_closed(connection: socket.socket, finished: Event) -> None:
    """To kill the program that DVC started is to kill its stage."""
    connection.recv(1)
    if not finished.is_set():
        os._exit(1)
