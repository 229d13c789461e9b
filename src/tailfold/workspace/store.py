"""Where the stages' files are, and how they are read and written."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyarrow import ArrowInvalid
from pyarrow.parquet import read_metadata

from tailfold.data.spreadsheets import defused
from tailfold.errors import damaged
from tailfold.files import atomic, working_caches, write_bytes
from tailfold.tasks import Tasks

BUILD = Path("build")
METRICS = Path("metrics")
SUBMISSIONS = Path("submissions")
MODEL = Path("model")
GUESSER = BUILD / "languages.safetensors"
AGREEMENT = BUILD / "agreement.json"  # between train's annotators
SCORED = BUILD / "scored.parquet"
DECIDED = BUILD / "decided.parquet"  # like SCORED, but of model/, and with its probabilities
WHOLE_TEST = BUILD / "whole_test.parquet"
CONTRIBUTIONS = BUILD / "contributions.csv"
DOUBTFUL = METRICS / "doubtful.csv"
WORK = "work.txt"  # in a member's model: the name of the folder where its folds waited
PROBE = BUILD / "probe.csv"
LEARNING_CURVE = BUILD / "learning_curve.csv"
AUDIT = METRICS / "audit.json"
WORDS = BUILD / "words.parquet"  # out of git, like the posts that they come from
PLAN = BUILD / "plan.csv"
REQUESTS = BUILD / "requests.csv"
PROMPTS = Path("prompts.yaml")
REPLIES = BUILD / "replies.parquet"
SYNTHETIC = BUILD / "synthetic.parquet"
PSEUDO = BUILD / "pseudo.parquet"
IMPORTED = Path("imported")
MODELS_LOCK = Path("models.lock")
SHARED_GROUP = "whose data.group is in train, still scored"
PREDICTED_SPLITS = ("dev", "test", "unlabeled")
SPLITS = ("train", *PREDICTED_SPLITS)


def posts_path(split: str) -> Path:
    return BUILD / "posts" / f"{split}.parquet"


def raw_path(split: str) -> Path:
    """The text of the posts before cleaning, row for row."""
    return BUILD / "raw" / f"{split}.parquet"


EMBEDDED = {"synthetic": SYNTHETIC} | {split: posts_path(split) for split in SPLITS}


def embeddings_path(member: str, source: str) -> Path:
    return BUILD / "embeddings" / member / f"{source}.arrow"


def member_path(member: str) -> Path:
    return BUILD / "members" / f"{member}.json"


def encoder_path(member: str) -> Path:
    return BUILD / "encoders" / f"{member}.json"


def code_path(stage: str) -> Path:
    return BUILD / "code" / f"{stage}.json"


def gold_path(split: str) -> Path:
    return BUILD / "gold" / f"{split}.parquet"


def counts_path(stage: str) -> Path:
    return BUILD / "counts" / f"{stage}.json"


def working_cache(name: str) -> Path:
    """A folder that outlives DVC's clearing of outputs, and that queued experiments share."""
    return (working_caches() / name).absolute()  # a worker may have started in another folder


@dataclass(frozen=True)
class Round:
    """Round 1 learns from real and synthetic posts; round 2 from pseudo-labelled ones too."""

    number: str

    @property
    def folder(self) -> Path:
        return BUILD / f"round{self.number}"

    @property
    def ensemble(self) -> Path:
        return self.folder / "ensemble"

    @property
    def shipped(self) -> Path:
        """The ensemble without its imported members, if it has both kinds."""
        return self.ensemble / "shipped"

    @property
    def exported(self) -> Path:
        """The ensemble that model/ holds, or else the one of imported members alone."""
        return self.shipped if self.shipped.exists() else self.ensemble

    def model(self, member: str) -> Path:
        return self.folder / "models" / member

    def predictions(self, member: str) -> Path:
        return self.folder / "predictions" / member

    @property
    def is_off(self) -> bool:
        return self.number == "2" and read_metadata(PSEUDO).num_rows == 0


def member_outputs() -> list[Path]:
    folders = ("embeddings", "round[12]/models", "round[12]/predictions")
    return [path for folder in folders for path in BUILD.glob(f"{folder}/*/")]


def final_round() -> Round:
    return Round("1") if Round("2").is_off else Round("2")


def read(path: Path) -> pd.DataFrame:
    if path.suffix == ".csv":
        as_typed = dict.fromkeys(("method", "task", "label", "language", "member"), "str")
        return pd.read_csv(path, dtype=as_typed, keep_default_na=False)
    try:
        return pd.read_parquet(path)
    except ArrowInvalid as error:
        raise damaged(path, error) from None


def write(path: Path, table: pd.DataFrame) -> None:
    with atomic(path) as unfinished:
        if path.suffix == ".csv":
            table = defused(table) if METRICS in path.parents else table
            table.to_csv(unfinished, index=False, lineterminator="\n", float_format="%.4f")
        else:
            table.to_parquet(unfinished, index=False)


def write_matrix(
    path: Path, posts: pd.DataFrame, values: np.ndarray, tasks: Tasks, **columns: np.ndarray
) -> None:
    """Probabilities or labels, with a row for each post."""
    write(path, tasks.with_labels(posts[["id", "language"]].assign(**columns), values))


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, json.dumps(value, indent=2).encode() + b"\n")


def write_counts(path: Path, by_split: dict[str, dict[str, int]]) -> None:
    """Say and store what happened to rows. `evaluate` gathers these in metrics/rows.csv."""
    write_json(path, reported(by_split))


def reported(by_split: dict[str, dict[str, int]]) -> dict[str, dict[str, int]]:
    """Prints the counts that are not zero, and returns them."""
    kept = {split: {k: n for k, n in counts.items() if n} for split, counts in by_split.items()}
    for split, counts in kept.items():
        if counts:
            print(f"{split}: " + "; ".join(f"{n:,} {what}" for what, n in counts.items()))
    return kept


def write_no_posts(path: Path, stage: str, why: str) -> None:
    """A constant output, so that DVC reruns nothing after a stage that is off."""
    print(f"no posts are added: {why}")
    write(path, pd.DataFrame())
    write_counts(counts_path(stage), {})


def skip(output: Path, why: str) -> None:
    print(f"skipped: {why}")
    write_json(output / "skipped.json", {})


def was_skipped(output: Path) -> bool:
    return (output / "skipped.json").exists()


def skip_second_round(output: Path) -> None:
    skip(output, "there are no pseudo-labelled posts")
