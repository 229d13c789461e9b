"""`tailfold compare`: the tables, and what they come to in words."""

from tailfold.errors import UserError
from tailfold.evaluation.comparison import Comparison, compare
from tailfold.evaluation.scores import MEAN
from tailfold.experiments.revisions import Revision

_CAVEAT = (
    "The 95% intervals are from a paired bootstrap over groups of posts. They leave out the "
    "variance between seeds, so repeat a close call with another seed. One row in twenty is "
    "starred by chance."
)


def verdict(a: Revision, b: Revision, split: str | None) -> str:
    tasks = b.tasks.shared_with(a.tasks)
    clean = not (a.is_contaminated or b.is_contaminated)
    splits = [split] if split else ["dev", "oof"] if clean else ["dev"]
    found = {own: compare(a.posts(own), b.posts(own), tasks) for own in splits}
    results = {own: result for own, result in found.items() if result}
    if not results:
        raise UserError(
            f"{a.name} and {b.name} share no scored {' or '.join(splits)} posts for any task; "
            "--split chooses among dev, oof and test"
        )
    lines = [f"A is {a.name}, and B is {b.name}. Scores are macro-F1.\n"]
    lines += [_table(own, result) for own, result in results.items()]
    if not clean and split != "dev":
        lines.append("Pseudo-labelling contaminates the out-of-fold scores, so they are no guide.")
    # One test, on the most posts: several verdicts would raise more than 5% false alarms.
    judge = max(results, key=lambda own: results[own].posts)
    overall = results[judge].table.iloc[-1]
    words = {
        1: f"{b.name} is better than {a.name}",
        -1: f"{b.name} is worse than {a.name}",
        0: f"the difference between {a.name} and {b.name} cannot be told from noise",
    }[results[judge].sign]
    span = f"{overall['difference']:+.3f} ({overall['low']:+.3f} to {overall['high']:+.3f})"
    return "\n".join([*lines, _CAVEAT, f"\nVerdict: {words}: {span} over all tasks on {judge}."])


def _table(split: str, result: Comparison) -> str:
    table = result.table
    if table["language"].nunique() == 2:  # one language, which is its own mean
        table = table[table["language"] == MEAN]
    signed = dict.fromkeys(["difference", "low", "high"], "{:+.3f}".format)
    stars = ((table["low"] > 0) | (table["high"] < 0)).map({True: "*", False: ""})
    text = table.assign(**{" ": stars}).to_string(
        index=False, formatters=signed, float_format="%.3f"
    )
    counts = {
        "only in A, left out": result.unmatched[0],
        "only in B, left out": result.unmatched[1],
        "have other true labels in A, and B's count": result.relabelled,
    }
    notes = "".join(f"; {count:,} {what}" for what, count in counts.items() if count)
    return f"{split}: {result.posts:,} shared posts{notes}\n{text}\n"
