"""From a source post to a request, by the templates in prompts.yaml."""

from html import escape
from pathlib import Path
from string import Template
from typing import Any

import pandas as pd
import yaml

from tailfold.augment.jobs import JOB, Job
from tailfold.augment.settings import Augment
from tailfold.data.languages import language
from tailfold.errors import UserError
from tailfold.tasks import Task, Tasks

_FIELDS = {"text", "language", "source_language", "labels"}
# A tokenizer that barely knows a script spends a token on each byte: three on a Khmer letter.
_TOKENS_PER_BYTE = {"paraphrase": 2, "translate": 6}
_FEWEST_TOKENS, _MOST_TOKENS = 1024, 8192
_ESTIMATE_FROM = 50  # posts of each job


class Prompts:
    def __init__(
        self, path: Path, train: pd.DataFrame, tasks: Tasks, definitions: dict[str, str]
    ) -> None:
        self._train, self._tasks, self._definitions = train, tasks, definitions
        try:
            # BaseLoader keeps a task named `no` a string.
            file = yaml.load(path.read_bytes(), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise UserError(f"{path} is not valid YAML: {error}") from None
        if not isinstance(file, dict) or not isinstance(file.get("paraphrase"), dict):
            raise UserError(f"{path} needs `paraphrase`, with a prompt per task or kind under it")
        own = file["paraphrase"]
        if unknown := set(own) - {"binary", "multilabel", "multiclass", *(t.name for t in tasks)}:
            raise UserError(f"{path}: paraphrase.{min(unknown)} names no task or kind of task")
        self._translate = _template(file.get("translate"), f"{path}: translate")
        self._paraphrase = {}
        for task in tasks:
            key = task.name if task.name in own else task.kind
            self._paraphrase[task.name] = _template(own.get(key), f"{path}: paraphrase.{key}")

    def request(self, job: Job, row: int, settings: Augment) -> dict[str, Any]:
        """The body of a chat completion request for this row of train."""
        post = self._train.loc[row]
        sampling = settings.paraphrase if job.method == "paraphrase" else settings.translate
        room = _TOKENS_PER_BYTE[job.method] * len(post["text"].encode())
        return {
            "model": settings.llm.model,
            "messages": [{"role": "user", "content": self._prompt(job, post)}],
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "max_tokens": sampling.max_tokens or min(max(room, _FEWEST_TOKENS), _MOST_TOKENS),
        }

    def estimate(self, jobs: list[Job]) -> pd.DataFrame:
        """Each job's requests and tokens, before any retry."""
        rows = []
        for job in jobs:
            posts = [self._train.loc[row] for row in job.sources[:_ESTIMATE_FROM]]
            # A translation is as long as posts in its own language are.
            native = self._train["text"][self._train["language"] == job.language]
            translated = job.method == "translate" and len(native)
            replies = native[:_ESTIMATE_FROM] if translated else [post["text"] for post in posts]
            prompts = [self._prompt(job, post) for post in posts]
            tokens = [round(job.requests * _mean_tokens(list(each))) for each in (prompts, replies)]
            rows.append([*job.key.values(), job.wanted, job.requests, *tokens])
        counts = ["planned", "requests", "prompt_tokens", "reply_tokens"]
        return pd.DataFrame(rows, columns=[*JOB, *counts])

    def _prompt(self, job: Job, post: pd.Series) -> str:
        rewrite = job.method == "paraphrase"
        tasks = [self._tasks[job.task]] if rewrite else list(self._tasks)
        return (self._paraphrase[job.task] if rewrite else self._translate).substitute(
            text=escape(post["text"], quote=False),  # so that it cannot close its tag
            language=language(job.language).name,
            source_language=language(post["language"]).name,
            labels="\n".join(line for task in tasks for line in self._describe(post, task)),
        )

    def _describe(self, post: pd.Series, task: Task) -> list[str]:
        lines = []
        for label, column in zip(task.labels, task.columns, strict=True):
            meaning = f" ({self._definitions[label]})" if label in self._definitions else ""
            if post[column] == 1:
                lines.append(f"- {label}{meaning}")
            elif post[column] == 0 and task.kind == "binary":
                lines.append(f"- free of {label}{meaning}")
        return lines


def _template(text: object, place: str) -> Template:
    if not isinstance(text, str):
        raise UserError(f"{place} is missing, or is not text")
    template = Template(text)
    fields = set(template.get_identifiers())
    if not template.is_valid() or "text" not in fields or fields - _FIELDS:
        raise UserError(
            f"{place} must hold $text, and no field but $language, $source_language and $labels "
            "beside it; write a dollar sign as $$"
        )
    return template


def _mean_tokens(texts: list[str]) -> float:
    """A rule of thumb: four ASCII characters to a token, and one token for any other."""
    joined = "".join(texts)
    plain = len(joined.encode("ascii", "ignore"))
    return (plain / 4 + len(joined) - plain) / max(len(texts), 1)
