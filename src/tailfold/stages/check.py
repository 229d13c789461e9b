"""Validate all of params.yaml. Every other stage comes after this one."""

from pathlib import Path

from tailfold.errors import UserError
from tailfold.members.settings import Encoder, Frozen, Imported
from tailfold.params import Params
from tailfold.schema import validate
from tailfold.stages import store


def main(params: Params) -> None:
    settings = validate(params)
    data, scores = Path(settings.data.path), Path(settings.augment.plan.scores)
    if not data.is_dir():
        raise UserError(
            f"params.yaml: data.path is {data}, which is not a folder; "
            "correct it, or get the data with `dvc pull` or `tailfold fetch`"
        )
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
    # Constant, so that a change to params.yaml reruns only the stages that use it.
    (store.BUILD / "checked").write_bytes(b"params.yaml is valid\n")
