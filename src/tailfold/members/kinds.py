"""The kinds of member that params.yaml may name, and opening a stored one."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from tailfold.errors import damaged
from tailfold.members.finetune import Finetune
from tailfold.members.frozen import Frozen
from tailfold.members.imported import Imported
from tailfold.members.manifest import Manifest
from tailfold.members.ngram import Ngram
from tailfold.members.protocol import Inputs, Member, Scorer
from tailfold.members.sources import PRETRAINED
from tailfold.params import Name
from tailfold.tasks import Tasks

AnyMember = Annotated[Ngram | Finetune | Frozen | Imported, Field(discriminator="kind")]
Members = Annotated[dict[Name, AnyMember], Field(min_length=1)]


def read(folder: Path) -> AnyMember:
    """An exported member's settings, with the pretrained model that it was trained with."""
    moved = {"model": str(folder / PRETRAINED)} if (folder / PRETRAINED).is_dir() else {}
    try:
        return TypeAdapter(AnyMember).validate_python(Manifest.read(folder).settings | moved)
    except ValidationError as error:
        raise damaged(folder / "member.json", error) from None


def load(folder: Path, tasks: Tasks, inputs: Inputs) -> Scorer:
    member: Member = read(folder)
    return member.scorer(folder, tasks, replace(inputs, revision=Manifest.read(folder).revision))
