"""Validate params.yaml, and note which code each stage runs. It comes first."""

import shutil
from pathlib import Path

from tailfold.errors import UserError
from tailfold.files import write_bytes
from tailfold.members.settings import Encoder, Frozen, Imported
from tailfold.params import Params
from tailfold.project.pipeline import edition
from tailfold.project.storing import is_stored_by_file, refuse_missing_files, store_new_files
from tailfold.schema import validate
from tailfold.stages import code, store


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
    refuse_missing_files(data)
    # In a checkout, the user chooses how a folder is tracked.
    if written_for or is_stored_by_file(data):
        store_new_files(data)
    if scores != store.PROBE and not scores.is_file():
        raise UserError(f"params.yaml: augment.plan.scores is {scores}, which is not a file")
    for file in settings.augment.imported:
        if not (store.IMPORTED / file).is_file():
            raise UserError(f"params.yaml: augment.imported: {store.IMPORTED / file} is not a file")
    for name, member in settings.members.items():
        if isinstance(member, Imported) and not (store.IMPORTED / member.file).is_file():
            raise UserError(f"params.yaml: members.{name}.file is not in {store.IMPORTED}/")
        encoder = set(Encoder.model_fields)
        own = member.model_dump(include=encoder) if isinstance(member, Frozen) else None
        store.write_json(store.encoder_path(name), own)
    # DVC leaves a removed member's outputs, which a teammate would not get, and so would rerun.
    for output in store.member_outputs():
        if output.name not in settings.members:
            shutil.rmtree(output)
    for stage, listing in code.listings().items():
        write_bytes(store.code_path(stage), listing.encode())
    # Constant, so that a change to params.yaml reruns only the stages that use it.
    write_bytes(store.BUILD / "checked", b"params.yaml is valid\n")
