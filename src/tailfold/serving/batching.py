"""One bounded queue in front of the model, from which requests are scored together."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from tailfold.serving.refusals import Refusal, busy

T = TypeVar("T")


class Post(NamedTuple):
    text: str
    language: str | None = None


class Size(NamedTuple):
    posts: int = 0
    characters: int = 0

    @classmethod
    def of(cls, posts: Sequence[Post]) -> "Size":
        return cls(len(posts), sum(len(post.text) for post in posts))

    def plus(self, other: "Size", times: int = 1) -> "Size":
        return Size(self.posts + times * other.posts, self.characters + times * other.characters)

    def exceeds(self, limit: "Size") -> bool:
        return self.posts > limit.posts or self.characters > limit.characters


REQUEST, BATCH, QUEUE = Size(256, 100_000), Size(128, 25_000), Size(512, 200_000)
_PAUSE, _MOST_PAUSES = 0.002, 10  # seconds to wait for more requests, while they keep coming

Work = Callable[[list[Post]], Sequence[T]]  # a result for each post


@dataclass
class _Job:
    work: Work[Any]
    posts: list[Post]
    size: Size
    result: asyncio.Future[list[Any]]


class Batcher:
    def __init__(self) -> None:
        self._waiting, self._held = deque[_Job](), Size()
        self._thread = ThreadPoolExecutor(1, "model")  # a model is not safe for two at once
        self._worker: asyncio.Task[None] | None = None

    @property
    def is_full(self) -> bool:
        return self._held.plus(Size(1, 1)).exceeds(QUEUE)

    async def run(self, work: Work[T], posts: list[Post]) -> list[T]:
        """`work(posts)`, in one call with the posts of other requests."""
        if (size := Size.of(posts)).exceeds(REQUEST):
            limit = f"{REQUEST.posts} posts and {REQUEST.characters:,} characters"
            raise Refusal(413, f"A request takes up to {limit}.", errorType="COMMENT_TOO_LONG")
        if self._held.plus(size).exceeds(QUEUE):
            raise busy()
        if not posts:
            return []
        job = _Job(work, posts, size, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        self._held = self._held.plus(size)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._drain())
        return await asyncio.shield(job.result)

    async def _drain(self) -> None:
        while self._waiting:
            for _ in range(_MOST_PAUSES):
                waiting = len(self._waiting)
                await asyncio.sleep(0 if self._held.exceeds(BATCH) else _PAUSE)
                if len(self._waiting) == waiting:
                    break
            jobs, size = [first := self._waiting.popleft()], first.size
            while self._waiting and not size.plus(self._waiting[0].size).exceeds(BATCH):
                jobs.append(self._waiting.popleft())
                size = size.plus(jobs[-1].size)
            for work in dict.fromkeys(job.work for job in jobs):
                await self._finish([job for job in jobs if job.work == work])
            self._held = self._held.plus(size, -1)

    async def _finish(self, jobs: list[_Job]) -> None:
        posts = [post for job in jobs for post in job.posts]
        try:
            results = iter(await asyncio.wrap_future(self._thread.submit(jobs[0].work, posts)))
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].result.set_exception(error)
            else:  # one request's fault must not fail the others
                for job in jobs:
                    await self._finish([job])
        else:
            for job in jobs:
                job.result.set_result(list(islice(results, len(job.posts))))
