"""Put the members' weights in the exported model. Kept apart, so a new threshold copies nothing."""

import shutil
from pathlib import Path

from tailfold.members.kinds import Members
from tailfold.members.manifest import Manifest
from tailfold.members.protocol import Source
from tailfold.members.sources import PRETRAINED, current_revision
from tailfold.params import Params
from tailfold.workspace import store


def main(params: Params) -> None:
    final, output = store.final_round(), store.MODEL / "members"
    output.mkdir(parents=True, exist_ok=True)
    members: Members = params.get("members", Members)
    for name, member in members.items():
        if not member.role.portable:
            continue
        # Out-of-fold scores name the training posts, and prediction does not need them.
        others = shutil.ignore_patterns("oof*.parquet", "counts.json", store.WORK)
        folder = Path(shutil.copytree(final.model(name), output / name, ignore=others))
        source = member.source(store.IMPORTED)
        if source and Path(source.name).is_dir():  # no other machine could download it
            from tailfold.members.encoder.pretrained import Pretrained

            manifest = Manifest.read(folder)
            Pretrained.find(source.name, manifest.revision).copy_to(folder / PRETRAINED)
            manifest.revision = current_revision(Source(str(folder / PRETRAINED)))
            manifest.write(folder)
