"""A copy of a model with its encoders inside, for a machine without a network."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from tailfold.errors import UserError
from tailfold.files import share_weights
from tailfold.members.exporting import export_member
from tailfold.model.card import Card


def export_model(source: Path, target: Path) -> None:
    """`target` appears only once it is complete."""
    decision = Card.read(source).decision
    if decision is None:
        raise UserError(f"{source} cannot score new text, since all its members were imported")
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise UserError(f"{target} exists already; remove it, or name a new folder")
    if (target := target.resolve()).is_relative_to(source.resolve()):
        raise UserError(f"{target} is inside {source}; name a folder outside it")
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".unfinished", ".", target.parent) as scratch:
        (folder := Path(scratch) / "model").mkdir()
        for file in filter(Path.is_file, source.iterdir()):
            shutil.copyfile(file, folder / file.name)
        for voter in decision.voters:
            export_member(source / "members" / voter.name, folder / "members" / voter.name)
        share_weights(folder)
        folder.replace(target)
