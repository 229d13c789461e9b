"""What a member is, apart from its posts. DVC and every cache go by this, and by nothing else."""

import json
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from tailfold.data.guessing import Guesser
from tailfold.members.embeddings import EmbeddingStore
from tailfold.members.kinds import AnyMember
from tailfold.members.protocol import Inputs, Member
from tailfold.params import Settings
from tailfold.workspace import code, store

# How files are read and written, where jobs run, and the other kinds of member.
WITHOUT_EFFECT = (
    "tailfold.workspace",
    "tailfold.members.workers",
    "tailfold.members.kinds.AnyMember",
)


@dataclass(frozen=True)
class Identity:
    settings: dict[str, Any]  # with the defaults filled in
    revision: str | None  # the commit or checksum of the model or file that it starts from
    code: dict[str, str]  # a checksum by module

    @classmethod
    def of(cls, kind: str, settings: Settings, revision: str | None, *used: str) -> Self:
        """For a member's settings, or its encoder's, and the code that is `used` beside theirs."""
        roots = [f"{type(settings).__module__}.{type(settings).__name__}"]
        roots += [f"tailfold.{name}" for name in used]
        values = settings.model_dump(mode="json", exclude={"revision"})
        return cls({"kind": kind, **values}, revision, code.checksums(roots, WITHOUT_EFFECT))

    @classmethod
    def read(cls, path: Path) -> Self | None:
        stored = json.loads(path.read_bytes())
        return None if stored is None else cls(**stored)

    @property
    def digest(self) -> str:
        return sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()[:32]

    def member(self) -> Member:
        member: Member = TypeAdapter(AnyMember).validate_python(self.settings)
        return member


def write_identities(name: str, member: AnyMember, revision: str | None) -> None:
    """The encoder has its own, so that a change to the rest of the member never runs it again."""
    used = ["stages.train.main", "stages.predict.main"]
    used += ["data.guessing.Guesser", "data.scripts.is_blank"]  # reached through the workspace
    whole = Identity.of(member.kind, member, revision, *used)
    store.write_json(store.member_path(name), asdict(whole))
    encoder = member.encoder and Identity.of(
        member.kind, member.encoder, revision, "stages.embed.main"
    )
    store.write_json(store.encoder_path(name), encoder and asdict(encoder))


def member_identity(name: str) -> Identity:
    identity = Identity.read(store.member_path(name))
    assert identity
    return identity


def inputs_of(name: str, embedded: list[Path]) -> Inputs:
    """What the pipeline hands to a member."""
    encoder = Identity.read(store.encoder_path(name))
    return Inputs(
        guesser=Guesser.read(store.GUESSER.read_bytes()),
        revision=member_identity(name).revision,
        imported=store.IMPORTED,
        embeddings=embedding_store(encoder, embedded) if encoder else None,
        parts=True,
    )


def embedding_store(encoder: Identity, files: list[Path]) -> EmbeddingStore:
    return EmbeddingStore(store.working_cache("embeddings"), encoder.digest, files)
