"""The exports of Label Studio, Argilla, Prodigy and doccano, as tables of labels.

Where a tool keeps a post's answers together, a question's cell becomes {"votes": [...]}.
"""

from collections import Counter
from pathlib import PurePath
from typing import Any

import pandas as pd

from tailfold.data.cells import parsed, text_of
from tailfold.data.formats.table import key

VOTES = "votes"
# Columns that show that a row is one person's answer.
_ANNOTATORS = (
    *("_annotator_id", "_session_id", "_worker_id", "workerid", "completed_by"),
    *(who + end for who in ("annotator", "rater", "worker", "coder") for end in ("_id", "")),
)
_WITHDRAWN = ("discarded", "draft")  # Argilla's statuses
SET_ASIDE = "skipped or discarded answers, not used"


def unpacked(name: str, table: pd.DataFrame, counts: Counter[str]) -> pd.DataFrame:
    """With a column for each question. A plain table stays as it is."""
    columns = _label_studio(table, counts) | _argilla(table, counts) | _prodigy(table)
    if {"id", "text", "label", "comments"} <= set(table):
        # doccano gives each user a file of all posts, with [] for those that they have not seen.
        columns |= {"label": table["label"].replace("[]", ""), "annotator": PurePath(name).stem}
    counts[SET_ASIDE] += int(skipped(table).sum())
    return table.assign(**columns) if columns else table


def annotators(table: pd.DataFrame) -> pd.Series | None:
    """Who gave each row's answer, in a table that says so."""
    return next((table[name].str.strip() for name in _ANNOTATORS if name in table), None)


def skipped(table: pd.DataFrame) -> pd.Series:
    """The rows that hold no answer, even where an empty cell means no."""
    rows = pd.Series(False, table.index)
    if "annotation_id" in table and "annotator" in table:  # Label Studio's CSV and JSON-MIN
        rows |= table["annotation_id"] == ""
    if "was_cancelled" in table:
        rows |= table["was_cancelled"].str.lower() == "true"
    if _is_prodigy(table):
        rows |= table["answer"].isin(["ignore", "reject"] if "accept" in table else ["ignore"])
    if "annotation_agent" in table and "status" in table:  # Argilla 1
        rows |= table["status"] == "Discarded"
    return rows


def choice(value: Any) -> Any:
    """One of Label Studio's values, without the wrapping that names its kind."""
    inner = value[0] if isinstance(value, list) and len(value) == 1 else value
    match inner:
        case {"choices": list(chosen)}:
            return chosen
        case {"taxonomy": list(paths)}:
            return [path[-1] if isinstance(path, list) and path else path for path in paths]
        case {"rating": number} | {"number": number} if len(inner) == 1:
            return number
    return value


def _label_studio(table: pd.DataFrame, counts: Counter[str]) -> dict[str, Any]:
    column = next((name for name in ("annotations", "completions") if name in table), None)
    if not column or not table[column].str.contains('"from_name"', regex=False).any():
        return {}
    answers = []  # for each post and annotation, the values by question
    for annotations in map(_objects, table[column]):
        given = [each for each in annotations if not each.get("was_cancelled")]
        counts[SET_ASIDE] += len(annotations) - len(given)
        given = [each for each in given if each.get("ground_truth")] or given
        results = [_objects(each.get("result")) for each in given]
        answers.append(
            [{key(r.get("from_name")): choice(r.get("value")) for r in each} for each in results]
        )
    questions = dict.fromkeys(name for post in answers for each in post for name in each)
    return {
        name: _votes(table, [[each.get(name) for each in post] for post in answers])
        for name in questions
        if name not in ("id", "text")
    }


def _argilla(table: pd.DataFrame, counts: Counter[str]) -> dict[str, Any]:
    """From `to_datasets` and the Hub, from `to_json`, and from Argilla 1's feedback data sets."""
    responses: dict[str, list[list[dict[str, Any]]]] = {}
    for name in table.columns:
        if name.endswith(".responses"):
            statuses = map(_list, table.get(f"{name}.status", [""] * len(table)))
            responses[name] = responses[name.removesuffix(".responses")] = [
                [{"value": v, "status": next(iter(s[n:]), None)} for n, v in enumerate(values)]
                for values, s in zip(map(_list, table[name]), statuses, strict=True)
            ]
        elif name == "responses" and "fields" in table:
            rows = [each if isinstance(each, dict) else {} for each in map(parsed, table[name])]
            for question in dict.fromkeys(question for row in rows for question in row):
                responses[key(question)] = [_objects(row.get(question)) for row in rows]
        elif f"{name}-suggestion" in table and table[name].str.contains("user_id").any():
            responses[name] = list(map(_objects, table[name]))
    columns, withdrawn = {}, 0
    for name, posts in responses.items():
        kept = [[r.get("value") for r in p if r.get("status") not in _WITHDRAWN] for p in posts]
        withdrawn = max(withdrawn, sum(map(len, posts)) - sum(map(len, kept)))
        columns[name] = _votes(table, kept)
    counts[SET_ASIDE] += withdrawn
    return columns


def _is_prodigy(table: pd.DataFrame) -> bool:
    verdicts = ("accept", "reject", "ignore")
    return "answer" in table and bool(table["answer"].isin(verdicts).all())


def _prodigy(table: pd.DataFrame) -> dict[str, Any]:
    """A row may ask about one `label` alone, and then says nothing of the others."""
    if not _is_prodigy(table):
        return {}
    columns: dict[str, Any] = {} if annotators(table) is not None else {"annotator": "prodigy"}
    if "label" in table and "accept" not in table:
        pairs = zip(table["label"], table["answer"] == "accept", strict=True)
        cells = [label and text_of({label: int(accepted)}) for label, accepted in pairs]
        columns["label"] = pd.Series(cells, table.index, "str")
    return columns


def _votes(table: pd.DataFrame, posts: list[list[Any]]) -> pd.Series:
    return pd.Series([text_of({VOTES: votes}) for votes in posts], table.index, "str")


def _list(value: Any) -> list[Any]:
    value = parsed(value) if isinstance(value, str) else value
    return value if isinstance(value, list) else [value] if value else []


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in _list(value) if isinstance(each, dict)]
