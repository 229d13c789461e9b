"""One file per stage of dvc.yaml: read the inputs, call the method, write the outputs."""

import sys
from importlib import import_module
from pathlib import Path

from tailfold.errors import one_line_errors
from tailfold.startup import collect_less, in_warm_process, spin_less


def main(first_argument: int = 1) -> None:
    collect_less()
    spin_less()
    with in_warm_process():
        run(*sys.argv[first_argument:])


def run(stage: str, *arguments: str) -> None:
    from tailfold.params import Params

    with one_line_errors():
        import_module(f"tailfold.stages.{stage}").main(Params(Path("params.yaml")), *arguments)
