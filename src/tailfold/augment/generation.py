"""Asking for the planned posts, and asking again for those that are rejected."""

import json
from collections import Counter, deque
from pathlib import Path

import pandas as pd

from tailfold.augment.client import Request, ask, remember
from tailfold.augment.filters import Judge
from tailfold.augment.jobs import Job
from tailfold.augment.prompts import Prompts
from tailfold.augment.responses import Reply
from tailfold.augment.settings import Augment
from tailfold.errors import UserError


def generate(
    jobs: list[Job], prompts: Prompts, judge: Judge, settings: Augment, saved: Path
) -> pd.DataFrame:
    """Every raw reply, usable or not.

    Saved replies count toward the cap too, so that running again spends nothing further.
    """
    llm, train = settings.llm, judge.train
    short = [job.requests for job in jobs]
    if sum(short) > llm.max_requests:
        raise UserError(
            f"the plan needs {sum(short):,} requests, and augment.llm.max_requests allows "
            f"{llm.max_requests:,}; raise it or plan less"
        )
    queues = [deque(job.sources.tolist()) for job in jobs]
    takes: Counter[str] = Counter()
    replies = pd.DataFrame()
    for _ in range(llm.attempts):
        picks = _pick(jobs, queues, short)[: llm.max_requests - len(replies)]
        if not picks:
            break
        requests: list[Request] = []
        for number, row in picks:
            body = prompts.request(jobs[number], row, settings)
            same = json.dumps(body)
            requests.append((body, takes[same]))
            takes[same] += 1
        by_key = ask(requests, llm, saved)
        answers = by_key.values()
        new = pd.DataFrame([{"job": number, **jobs[number].key} for number, _ in picks])
        sources = train.loc[[row for _, row in picks]].reset_index(drop=True)
        new[["source_language", "source"]] = sources[["language", "id"]]
        new["text"] = pd.array([answer.text for answer in answers], dtype="str")
        new["finish_reason"] = pd.array([answer.finish_reason for answer in answers], dtype="str")
        new["key"] = list(by_key)
        replies = pd.concat([replies, new], ignore_index=True)

        usable = judge.verdicts(replies)["fault"] == ""
        kept = Counter(replies["job"][usable])
        short = [job.wanted - kept[number] for number, job in enumerate(jobs)]
        for (number, row), fine in zip(picks, usable[-len(picks) :], strict=True):
            if not fine and jobs[number].method == "translate":
                queues[number].append(row)
    return replies.drop(columns="job")


def restore(replies: pd.DataFrame, saved: Path) -> None:
    """Save the replies of an earlier run, which may have been a teammate's."""
    rows = replies.astype(object).where(replies.notna(), None).to_dict("records")
    remember({row["key"]: Reply(**row) for row in rows}, saved)


def _pick(jobs: list[Job], queues: list[deque[int]], short: list[int]) -> list[tuple[int, int]]:
    """The next sources of each job. A post that was refused once would be again, so it waits."""
    picks = []
    for number, (job, queue, count) in enumerate(zip(jobs, queues, short, strict=True)):
        for place in range(count):
            if queue:
                picks.append((place / count, number, queue.popleft()))
                if job.method == "paraphrase":
                    queue.append(picks[-1][2])
    # In step, so that the cap leaves every job short alike.
    return [(number, row) for _, number, row in sorted(picks)]
