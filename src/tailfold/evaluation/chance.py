"""Whether a task does better than guessing and, where it does not, why."""

import numpy as np
import pandas as pd

from tailfold.ensemble.decision import Decision
from tailfold.ensemble.voting import Votes
from tailfold.evaluation.scores import predicted_in
from tailfold.tasks import Task, Tasks

_Z = 2.0  # one-sided, so about one guesser in 40 passes
_FLAT = 0.02  # the spread of a collapsed model's log-odds


def beats_chance(posts: pd.DataFrame, truth: np.ndarray, scores: np.ndarray) -> bool:
    """Whether (posts, labels) of scores or flags follow the truth within each language.

    Knowing a language's base rate is no skill, and a group's posts are one piece of evidence.
    """
    known, language = np.isfinite(truth) & np.isfinite(scores), posts["language"].to_numpy()
    tables = [pd.DataFrame(np.where(known, each, np.nan)) for each in (truth, scores)]
    actual, guessed = (table - table.groupby(language).transform("mean") for table in tables)
    agreement = (actual * guessed).sum(axis="columns").groupby(posts["group"].to_numpy()).sum()
    shuffled = ((actual**2).groupby(language).sum() * (guessed**2).groupby(language).mean()).sum()
    return bool(agreement.sum() > _Z * np.sqrt(max(shuffled.sum(), (agreement**2).sum())) + 1e-9)


def collapsed_members(oof: Votes, folds: np.ndarray, task: Task, tasks: Tasks) -> list[str]:
    """Those whose fold models each give all posts of a language nearly the same probabilities."""
    names = []
    for voter, log_odds, fold in zip(oof.voters, oof.log_odds(), folds, strict=True):
        spread = pd.DataFrame(log_odds[:, tasks.span(task)]).groupby([oof.languages, fold]).std()
        if spread.max(axis="columns").median() < _FLAT:
            names.append(voter.name)
    return names


def chance_warnings(
    scored: pd.DataFrame, decision: Decision, oof: Votes, folds: np.ndarray, tasks: Tasks
) -> list[str]:
    """A line for each task whose out-of-fold labels are no better than guesses.

    `scored` is indexed by the rows of `oof`.
    """
    truth, flags = scored[tasks.columns].to_numpy(), predicted_in(scored, tasks).to_numpy()
    unreached = {column for column, found in decision.precision.items() if not found.reached}
    lines = []
    for task in tasks:
        span = tasks.span(task)
        if beats_chance(scored, truth[:, span], flags[:, span]):
            continue
        gates = _gates(task, tasks) if decision.gate == "hard" or task.kind == "multiclass" else []
        votes = np.ma.masked_invalid(oof.log_odds()[:, scored.index, span]).mean(axis=0)
        if blocked := sorted(unreached & {*task.columns, *gates}):
            advice = f"the precision target of {', '.join(blocked)} is not reached; lower it"
        elif collapsed := collapsed_members(oof, folds, task, tasks):
            advice = (
                f"the member {', '.join(collapsed)} has collapsed, and scores every post alike; "
                "change its learning_rate or epochs"
            )
        elif beats_chance(scored, truth[:, span], votes.filled(np.nan)):
            advice = "the members do rank posts better than chance; check ensemble.thresholds"
            advice += ", or label more posts"
        else:
            advice = "label more posts before using it"
        lines.append(f"{task.name} does no better than chance out of fold: {advice}.")
    return lines


def _gates(task: Task, tasks: Tasks) -> list[str]:
    return [task.gate, *_gates(tasks[task.gate.partition(":")[0]], tasks)] if task.gate else []
