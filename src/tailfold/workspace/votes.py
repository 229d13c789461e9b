"""The members' stored probabilities."""

from pathlib import Path

import numpy as np
import pandas as pd

from tailfold.data.scripts import is_blank
from tailfold.ensemble.voting import Voter, Votes
from tailfold.members.kinds import Members
from tailfold.members.protocol import Scored, ScoredParts
from tailfold.tasks import Tasks
from tailfold.workspace import store


def votes_on(
    this_round: store.Round, members: Members, split: str, tasks: Tasks
) -> tuple[pd.DataFrame, Votes]:
    """The split's ids and languages, and the votes on them."""
    tables, votes = _read(this_round, members, split, tasks)
    return tables[0], votes


def oof_votes(this_round: store.Round, members: Members, tasks: Tasks) -> tuple[Votes, np.ndarray]:
    """The votes on train, and each member's folds as (members, posts)."""
    tables, votes = _read(this_round, members, "oof", tasks)
    return votes, np.stack([table["fold"].to_numpy() for table in tables])


def _read(
    this_round: store.Round, members: Members, split: str, tasks: Tasks
) -> tuple[list[pd.DataFrame], Votes]:
    names = sorted(members)
    roles = [members[name].role for name in names]
    voters = [
        Voter(name=name, models=role.models, conditional=role.conditional)
        for name, role in zip(names, roles, strict=True)
    ]
    tables = [store.read(this_round.predictions(name) / f"{split}.parquet") for name in names]
    probabilities = np.stack([table[tasks.columns].to_numpy() for table in tables])
    languages, blank = (tables[0][column].to_numpy() for column in ("language", "blank"))
    votes = Votes(voters, probabilities, languages.astype(str), blank=blank)
    parts = [this_round.predictions(name) / f"{split}_parts.parquet" for name in names]
    return tables, votes.with_parts([_read_parts(path, tasks) for path in parts])


def write_votes(
    folder: Path,
    split: str,
    posts: pd.DataFrame,
    scored: Scored,
    tasks: Tasks,
    **columns: np.ndarray,
) -> None:
    """One member's probabilities for these posts, which come first among those that it scored."""
    columns["blank"] = np.array(list(map(is_blank, posts["text"])), bool)
    probabilities = scored.probabilities[: len(posts)]
    store.write_matrix(folder / f"{split}.parquet", posts, probabilities, tasks, **columns)
    if scored.parts:
        about = pd.DataFrame({"post": scored.parts.post, "kind": scored.parts.kind})
        table = tasks.with_labels(about, scored.parts.probabilities)
        store.write(folder / f"{split}_parts.parquet", table)


def _read_parts(path: Path, tasks: Tasks) -> ScoredParts | None:
    if not path.exists():  # an imported member has none
        return None
    table = store.read(path)
    return ScoredParts(*(table[columns].to_numpy() for columns in ("post", "kind", tasks.columns)))
