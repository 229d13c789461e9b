"""Train one member's fold models, and store their out-of-fold probabilities."""

import shutil
from hashlib import sha256
from importlib.resources import files
from pathlib import Path

import pandas as pd
from filelock import FileLock

from tailfold.files import UNFINISHED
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
    data = TrainingSet.of(posts, tasks, settings.folds, seed)
    embedded = ["train", "synthetic"]
    if store.PSEUDO in sources:
        embedded.append(params.get("pseudo_label.source", str))
    embeddings = Embeddings([store.embeddings_path(member, source) for source in embedded])

    # DVC clears an output before its stage runs, so finished folds wait somewhere else.
    work = store.working_cache("folds") / _fingerprint(sources, settings, list(tasks), seed)
    with FileLock(work.with_suffix(".lock")):
        oof, counts = kinds.train(settings, data, work, embeddings)
        for leftover in work.glob(UNFINISHED):
            leftover.unlink()
        store.write_matrix(work / "oof.parquet", parts[0], oof[: len(parts[0])], tasks)
        store.write_counts(work / "counts.json", {"train": counts})
        shutil.rmtree(output, ignore_errors=True)
        output.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(work, output)


def _fingerprint(sources: list[Path], *settings: object) -> str:
    """Changes with anything that would make a finished fold out of date."""
    package = Path(str(files("tailfold")))
    code = [*package.glob("members/**/*.py")]
    code += [package / name for name in ("tasks.py", "data/folds.py", "evaluation/f1.py")]
    digest = sha256(repr(settings).encode())
    for path in [*sources, *sorted(code)]:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:32]
