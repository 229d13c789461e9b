"""Reading the members' stored probabilities."""

import numpy as np
import pandas as pd

from tailfold.ensemble.voting import Voter, Votes
from tailfold.members.kinds import Members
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
    return tables, Votes(voters, probabilities, tables[0]["language"].to_numpy(str))
