"""Validate all of params.yaml. Every other stage comes after this one."""

from pathlib import Path

from tailfold.errors import UserError
from tailfold.params import Params
from tailfold.schema import validate


def main(params: Params) -> None:
    settings = validate(params)
    data, scores = Path(settings.data.path), Path(settings.augment.plan.scores)
    if not data.is_dir():
        raise UserError(
            f"params.yaml: data.path is {data}, which is not a folder; "
            "correct it, or get the data with `dvc pull` or `tailfold fetch`"
        )
    if scores != Path("build/probe.csv") and not scores.is_file():
        raise UserError(f"params.yaml: augment.plan.scores is {scores}, which is not a file")
    # Constant, so that a change to params.yaml reruns only the stages that use it.
    marker = Path("build/checked")
    marker.parent.mkdir(exist_ok=True)
    marker.write_bytes(b"params.yaml is valid\n")
