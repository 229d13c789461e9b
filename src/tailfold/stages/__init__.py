"""One file per stage of dvc.yaml: read the inputs, call the method, write the outputs."""

from importlib import import_module
from pathlib import Path

from tailfold.errors import one_line_errors
from tailfold.params import Params


def run(stage: str, *arguments: str) -> None:
    with one_line_errors():
        import_module(f"tailfold.stages.{stage}").main(Params(Path("params.yaml")), *arguments)
