"""Train one member's fold models, and store their out-of-fold probabilities."""

import shutil
from hashlib import file_digest, sha256
from pathlib import Path

import pandas as pd
from filelock import FileLock

from tailfold.files import UNFINISHED, write_bytes
from tailfold.members import kinds
from tailfold.members.embeddings import Embeddings
from tailfold.members.settings import Member
from tailfold.members.training_set import TrainingSet
from tailfold.params import Params, Seed
from tailfold.stages import store
from tailfold.tasks import Tasks


def main(params: Params, member: str, round_number: str) -> None:
    this_round = store.Round(round_number)
    output = this_round.model(member)
    if this_round.is_off:
        store.skip_second_round(output)
        return
    tasks = Tasks.of(params)
    settings: Member = params.get(f"members.{member}", Member)
    if settings.kind == "imported":
        store.skip(output, "an imported member was trained elsewhere")
        return
    seed: int = params.get("seed", Seed)
    sources = this_round.sources
    parts = [store.read(path).assign(real=path == sources[0]) for path in sources]
    posts = pd.concat([part for part in parts if len(part)], ignore_index=True)
    data = TrainingSet.of(posts, tasks, settings, seed)
    embedded = ["train", "synthetic"]
    if store.PSEUDO in sources:
        embedded.append(params.get("pseudo_label.source", str))
    embedded_paths = [store.embeddings_path(member, source) for source in embedded]

    # DVC clears an output before its stage runs, so finished folds wait somewhere else. They stay
    # until the next stage, since DVC may yet be killed or find the disk full.
    inputs = [store.code_path(f"train-{settings.kind}"), *sources, *embedded_paths]
    work = store.working_cache("folds") / _fingerprint(inputs, member, settings, list(tasks), seed)
    with FileLock(work.with_suffix(".lock")):
        oof, counts = kinds.train(settings, data, work, Embeddings(embedded_paths))
        shutil.rmtree(output, ignore_errors=True)
        shutil.copytree(work, output, ignore=shutil.ignore_patterns(UNFINISHED))
    real = len(parts[0])
    store.write_matrix(output / "oof.parquet", parts[0], oof[:real], tasks, fold=data.fold[:real])
    store.write_counts(output / "counts.json", {"train": counts})
    write_bytes(output / store.WORK, work.name.encode())


def _fingerprint(inputs: list[Path], *settings: object) -> str:
    """Changes with anything that would make a finished fold out of date."""
    digest = sha256(repr(settings).encode())
    for path in inputs:
        with path.open("rb") as file:
            digest.update(file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]
