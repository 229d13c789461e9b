"""Copying a stored member with its pretrained model, so that it needs no network."""

import shutil
from pathlib import Path

from tailfold.members import kinds
from tailfold.members.encoder.settings import FromPretrained
from tailfold.members.encoder.tokenizer import save_tokenizer
from tailfold.members.frozen import Frozen
from tailfold.members.manifest import Manifest
from tailfold.members.protocol import Source
from tailfold.members.sources import PRETRAINED, current_revision

_DONE = "exported"  # an empty file beside an encoder that lacks the weights which never run


def export_member(source: Path, target: Path) -> None:
    member = kinds.read(source)
    if not isinstance(member, FromPretrained) or (source / PRETRAINED / _DONE).exists():
        shutil.copytree(source, target, copy_function=shutil.copyfile)
        return
    from safetensors.torch import load_file

    from tailfold.members.encoder.pretrained import Pretrained
    from tailfold.members.frozen import states

    without = shutil.ignore_patterns(PRETRAINED)
    shutil.copytree(source, target, ignore=without, copy_function=shutil.copyfile)
    manifest, folder = Manifest.read(source), target / PRETRAINED
    pretrained = Pretrained.find(member.model, manifest.revision)
    folder.mkdir()
    save_tokenizer(pretrained.tokenizer(), folder)
    if isinstance(member, Frozen):
        manifest.settings["layers"] = states.export(pretrained, member.encoder, folder)
    else:
        folds = [set(load_file(path)) for path in source.glob("fold*.safetensors")]
        trained = set.intersection(*folds) if folds else set()  # these replace the pretrained ones
        pretrained.save(
            folder,
            lambda encoder: (v for k, v in encoder.named_parameters("encoder") if k in trained),
        )
    (folder / _DONE).touch()
    manifest.revision = current_revision(Source(str(folder)))
    manifest.write(target)
