"""From the plan to one request per synthetic post."""

from hashlib import blake2b
from html import escape
from importlib.resources import files
from itertools import cycle, islice
from typing import Any

import pandas as pd
import yaml

from tailfold.data.languages import language
from tailfold.tasks import Task, Tasks


def paraphrase_requests(
    plan: pd.DataFrame, train: pd.DataFrame, tasks: Tasks, definitions: dict[str, str], seed: int
) -> pd.DataFrame:
    """Each row names its source post. `take` numbers the uses of one prompt, which then differ."""
    template = yaml.safe_load((files("tailfold") / "augment/prompts.yaml").read_bytes())
    rows = []
    for line in plan[plan["generate"] > 0].to_dict("records"):
        task = tasks[line["task"]]
        column = task.columns[task.labels.index(line["label"])]
        own = train[(train["language"] == line["language"]) & (train[column] == line["value"])]
        # Ordered by hash, so that a larger plan or more posts keep the requests already paid for.
        sources = sorted(own.to_dict("records"), key=lambda post: _hash(seed, post["group"]))
        for post in islice(cycle(sources), line["generate"]):
            prompt = template["paraphrase"].format(
                language=language(post["language"]).name,
                labels=_describe(post, task, definitions),
                text=escape(post["text"], quote=False),  # so that it cannot close its tag
            )
            rows.append((task.name, line["label"], post["language"], post["id"], prompt))
    requests = pd.DataFrame(rows, columns=["task", "label", "language", "source", "prompt"])
    return requests.assign(take=requests.groupby("prompt").cumcount())


def _hash(seed: int, group: str) -> bytes:
    return blake2b(f"{seed}:{group}".encode()).digest()


def _describe(post: dict[Any, Any], task: Task, definitions: dict[str, str]) -> str:
    lines = []
    for label, column in zip(task.labels, task.columns, strict=True):
        meaning = f" ({definitions[label]})" if label in definitions else ""
        if post[column] == 1:
            lines.append(f"- {label}{meaning}")
        elif task.kind == "binary":
            lines.append(f"- free of {label}{meaning}")
    return "\n".join(lines)
