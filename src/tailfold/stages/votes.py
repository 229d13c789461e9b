"""Reading the members' stored probabilities."""

import numpy as np
import pandas as pd

from tailfold.ensemble.voting import Voter, Votes
from tailfold.members.settings import Imported, Members
from tailfold.stages import store
from tailfold.tasks import Tasks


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
    voters, tables = [], []
    for name, member in sorted(members.items()):
        if isinstance(member, Imported):
            voters.append(Voter(name=name, models=member.folds, conditional=member.conditional))
            tables.append(store.read(store.IMPORTED_VOTES / name / f"{split}.parquet"))
        else:
            voters.append(Voter(name=name, models=member.folds))
            tables.append(store.read(this_round.predictions(name) / f"{split}.parquet"))
    probabilities = np.stack([table[tasks.columns].to_numpy() for table in tables])
    return tables, Votes(voters, probabilities, tables[0]["language"].to_numpy(str))
