"""Train one member's fold models, and store their out-of-fold probabilities."""

import shutil
from hashlib import file_digest, sha256
from pathlib import Path

import pandas as pd
from filelock import FileLock

from tailfold.files import UNFINISHED, write_bytes
from tailfold.params import Params, Seed
from tailfold.tasks import Tasks
from tailfold.workspace import store
from tailfold.workspace.identity import inputs_of, member_identity
from tailfold.workspace.votes import write_votes


def main(params: Params, member: str, round_number: str) -> None:
    this_round = store.Round(round_number)
    output = this_round.model(member)
    if this_round.is_off:
        store.skip_second_round(output)
        return
    tasks, identity = Tasks.of(params), member_identity(member)
    seed: int = params.get("seed", Seed)
    sources = {"train": store.posts_path("train"), "synthetic": store.SYNTHETIC}
    if round_number == "2":
        sources[params.get("pseudo_label.source", str)] = store.PSEUDO
    parts = [store.read(path).assign(real=name == "train") for name, path in sources.items()]
    posts = pd.concat([part for part in parts if len(part)], ignore_index=True)
    embedded = [store.embeddings_path(member, name) for name in sources]

    # DVC clears an output before its stage runs, so finished folds wait somewhere else. They stay
    # until the next stage, since DVC may yet be killed or find the disk full.
    files = [*sources.values(), *embedded, store.GUESSER]
    work = store.working_cache("folds") / _key(files, member, identity.digest, list(tasks), seed)
    with FileLock(work.with_suffix(".lock")):
        work.mkdir(exist_ok=True)
        oof, fold = identity.member().train(posts, tasks, seed, work, inputs_of(member, embedded))
        shutil.rmtree(output, ignore_errors=True)
        shutil.copytree(work, output, ignore=shutil.ignore_patterns(UNFINISHED))
    write_votes(output, "oof", parts[0], oof, tasks, fold=fold[: len(parts[0])])
    store.write_counts(output / "counts.json", {"train": oof.counts})
    write_bytes(output / store.WORK, work.name.encode())


def _key(files: list[Path], *settings: object) -> str:
    """Changes with anything that would make a finished fold out of date."""
    digest = sha256(repr(settings).encode())
    for path in files:
        with path.open("rb") as file:
            digest.update(file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]
