"""`tailfold compare`: the tables, and what they come to in words."""

from collections.abc import Iterator
from functools import reduce
from typing import Literal

import pandas as pd

from tailfold.errors import UserError
from tailfold.evaluation.comparison import Comparison, compare
from tailfold.evaluation.model_card import table as markdown
from tailfold.evaluation.scores import MEAN
from tailfold.experiments.revisions import WORKSPACE, Revision, outdated_stages, runs_named
from tailfold.tasks import Tasks

Format = Literal["text", "markdown", "latex"]


def verdict(first: str, second: str, split: str | None, form: Format = "text") -> str:
    a, b = runs_named(first), runs_named(second)
    tasks = reduce(Tasks.shared_with, (run.tasks for run in reversed([*a, *b])))
    clean = not any(run.is_contaminated for run in [*a, *b])
    splits = [split] if split else ["dev", "oof"] if clean else ["dev"]
    seeds = [[run.seed for run in side] for side in (a, b)]
    paired = seeds[0] == seeds[1] == sorted(set(seeds[0]))
    found = {
        own: compare([run.posts(own) for run in a], [run.posts(own) for run in b], tasks, paired)
        for own in splits
    }
    results = {own: result for own, result in found.items() if result}
    if not results:
        raise UserError(
            f"{first} and {second} share no scored {' or '.join(splits)} posts for any task; "
            "--split chooses among dev, oof and test"
        )

    def said(text: str) -> str:
        return f"% {text}" if form == "latex" else text

    blocks = [said(f"A is {_listed(a)}, and B is {_listed(b)}. Scores are macro-F1.")]
    for own, result in results.items():
        gap = "\n\n" if form == "markdown" else "\n"
        blocks.append(said(_heading(own, result)) + gap + _table(result.table, form))
    if not clean and split != "dev":
        blocks.append(said("Pseudo-labelling contaminates out-of-fold scores: they are no guide."))
    blocks.append(said(" ".join(_method(seeds, paired))))
    if WORKSPACE in (run.name for run in [*a, *b]) and (stages := outdated_stages()):
        why = f"the workspace has changed since {stages[0]} ran; run `dvc repro` first"
        return "\n\n".join([*blocks, said(f"No verdict: {why}.")])
    # One test, on the most posts: several verdicts would raise more than 5% false alarms.
    judge = max(results, key=lambda own: results[own].posts)
    overall = results[judge].table.iloc[-1]
    words = {
        1: f"{second} is better than {first}",
        -1: f"{second} is worse than {first}",
        0: f"the difference between {first} and {second} cannot be told from noise",
    }[results[judge].sign]
    span = f"{overall['difference']:+.3f} ({overall['low']:+.3f} to {overall['high']:+.3f})"
    return "\n\n".join([*blocks, said(f"Verdict: {words}: {span} over all tasks on {judge}.")])


def _listed(runs: list[Revision]) -> str:
    names = ", ".join(run.name for run in runs)
    return f"the mean of {names}" if len(runs) > 1 else names


def _method(seeds: list[list[int]], paired: bool) -> Iterator[str]:
    yield "The 95% intervals are from a paired bootstrap over groups of posts."
    if max(map(len, seeds)) == 1:
        yield "They leave out the variance between seeds; for that, name several runs a side."
    else:
        yield "They include the variance between runs" + ", paired by seed" * paired + "."
        yield "± is its standard deviation."
    if any(len(set(side)) < len(side) for side in seeds):
        yield "Some runs of one side share a seed, so that variance is understated."
    yield "One row in twenty is starred by chance."


def _heading(split: str, result: Comparison) -> str:
    counts = {
        "only in A, left out": result.unmatched[0],
        "only in B, left out": result.unmatched[1],
        "have other true labels in A, and B's count": result.relabelled,
    }
    notes = "".join(f"; {count:,} {what}" for what, count in counts.items() if count)
    return f"{split}: {result.posts:,} shared posts{notes}"


def _table(table: pd.DataFrame, form: Format) -> str:
    if table["language"].nunique() == 2:  # one language, which is its own mean
        table = table[table["language"] == MEAN]
    if table["task"].nunique() == 2:  # and likewise one task
        table = table[:-1]
    cells = table[["task", "language"]].copy()
    for side in "AB":
        spread = table[f"{side} sd"].map(" ± {:.3f}".format, na_action="ignore")
        cells[side] = table[side].map("{:.3f}".format) + spread.astype("str").fillna("")
    for column in ("difference", "low", "high"):
        cells[column] = table[column].map("{:+.3f}".format)
    cells[" "] = ((table["low"] > 0) | (table["high"] < 0)).map({True: "*", False: ""})
    if form == "markdown":
        return markdown(list(cells), cells.to_numpy().tolist())
    if form == "latex":
        text = cells.to_latex(index=False, escape=True, column_format="llrrrrrl")
        return str(text).replace("±", r"$\pm$").rstrip()
    return str(cells.to_string(index=False))
