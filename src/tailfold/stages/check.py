"""Validate params.yaml, and note what each member is and which code each stage runs.

It comes first.
"""

import shutil
from pathlib import Path

from tailfold.errors import UserError
from tailfold.files import write_bytes
from tailfold.members.sources import Lock
from tailfold.params import Params
from tailfold.project.pipeline import edition
from tailfold.project.storing import (
    is_stored_by_file,
    keep_edits,
    refuse_missing_files,
    store_new_files,
)
from tailfold.schema import validate
from tailfold.workspace import code, store, student
from tailfold.workspace.identity import write_identities

_BY_IDENTITY = {"check", "embed", "train", "predict"}  # they need no list of their own


def main(params: Params, written_for: str | None = None) -> None:
    if written_for not in (None, edition()):
        raise UserError("dvc.yaml is from another release of tailfold; run `tailfold upgrade`")
    settings = validate(params)
    data, scores = Path(settings.data.path), Path(settings.augment.plan.scores)
    if not data.is_dir():
        advice = f"correct it, or put your files there and run `dvc add {data}`"
        if Path(f"{data}.dvc").exists():
            advice = f"run `dvc pull {data}`"
        elif data == Path("data/polar"):
            advice = "run `tailfold fetch polar`"
        raise UserError(f"params.yaml: data.path is {data}, which is not a folder; {advice}")
    keep_edits(store.DOUBTFUL)
    refuse_missing_files(data)
    # In a checkout, the user chooses how a folder is tracked.
    if written_for or is_stored_by_file(data):
        store_new_files(data)
    refuse_missing_files(store.IMPORTED)
    store_new_files(store.IMPORTED)  # synthetic posts are as private as their sources
    if scores != store.PROBE and not scores.is_file():
        raise UserError(f"params.yaml: augment.plan.scores is {scores}, which is not a file")
    for file in settings.augment.imported:
        if not (store.IMPORTED / file).is_file():
            raise UserError(f"params.yaml: augment.imported: {store.IMPORTED / file} is not a file")
    student.refuse_foreign_folder()
    lock = Lock(store.MODELS_LOCK)
    for name, member in settings.members.items():
        source = member.source(store.IMPORTED)
        write_identities(name, member, source and lock.resolve(source))
    source = settings.distill.source
    pinned = source and settings.distill.model_dump() | {"revision": lock.resolve(source)}
    store.write_json(student.SETTINGS, pinned)
    lock.write()
    # DVC leaves a removed member's outputs, which a teammate would not get, and so would rerun.
    for output in store.member_outputs():
        if output.name not in settings.members:
            shutil.rmtree(output)
    for stage in {path.stem for path in Path(__file__).parent.glob("[a-z]*.py")} - _BY_IDENTITY:
        store.write_json(store.code_path(stage), code.checksums([f"tailfold.stages.{stage}.main"]))
    # Constant, so that a change to params.yaml reruns only the stages that use it.
    write_bytes(store.BUILD / "checked", b"params.yaml is valid\n")
