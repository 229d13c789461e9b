"""What is to be generated: for each language and label, how many posts and from which sources."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import pandas as pd

from tailfold.augment.settings import Augment, Translate
from tailfold.data.languages import respelled
from tailfold.errors import UserError
from tailfold.tasks import Tasks

JOB = ["method", "task", "label", "language"]


@dataclass(frozen=True)
class Job:
    method: str  # paraphrase or translate
    task: str
    label: str
    language: str  # of the posts to be made
    sources: np.ndarray  # rows of train, in the order in which they are used
    wanted: int

    @property
    def requests(self) -> int:
        """Before retries. A post can be rewritten many times, but is translated once."""
        return self.wanted if self.method == "paraphrase" else min(self.wanted, len(self.sources))

    @property
    def key(self) -> dict[str, str]:
        return {field: getattr(self, field) for field in JOB}


def make_jobs(
    plan: pd.DataFrame, train: pd.DataFrame, tasks: Tasks, settings: Augment, seed: int
) -> list[Job]:
    # Ordered by hash, so that a larger plan or more posts keep the requests already paid for.
    hashes = train["text"].map(lambda text: _place(text, seed)).to_numpy(str)
    order = np.argsort(hashes, kind="stable")
    posts = train.iloc[order].drop_duplicates(["language", "key"])
    languages, translate = sorted(set(train["language"])), settings.translate
    pairs = [respelled(pd.Series(pair), languages).tolist() for pair in translate.pairs or []]
    translate = translate.model_copy(update={"pairs": pairs or None})
    _check_pairs(translate, languages)
    jobs: list[Job] = []
    for line in plan[plan["generate"] > 0].to_dict("records"):
        task, label, target = tasks[line["task"]], line["label"], line["language"]
        having = posts[posts[task.columns[task.labels.index(label)]] == line["value"]]
        own, left = having.index[having["language"] == target].to_numpy(), line["generate"]
        rewriting = settings.paraphrase.enabled and len(own) > 0
        if translate.enabled and translate.posts == "rare":
            others = _sources(having, target, translate).index.to_numpy()
            # A post with two planned labels is translated once.
            for job in jobs:
                if (job.method, job.language) == ("translate", target):
                    others = others[~np.isin(others, job.sources[: job.wanted])]
            if share := min(left // 2, len(others)) if rewriting else left:
                jobs.append(Job("translate", task.name, label, target, others, share))
                left -= share
        if rewriting:
            jobs.append(Job("paraphrase", task.name, label, target, own, left))
    if translate.enabled and translate.posts == "all":
        rarest = rarest_labels(posts, tasks)
        targets = [to for _, to in translate.pairs] if translate.pairs else train["language"]
        for target in sorted(set(targets)):
            sources = rarest.loc[_sources(posts, target, translate).index]
            for (name, label), rows in sources.groupby(["task", "label"]):
                jobs.append(Job("translate", name, label, target, rows.index.to_numpy(), len(rows)))
    return jobs


def _place(text: str, seed: int) -> str:
    """A post's place in the order of sources. A change to this would leave saved replies unused."""
    folded = text.casefold().replace("ı", "i").replace("i\u0307", "i")
    digest = blake2b(folded.encode(), digest_size=8).hexdigest()
    return blake2b(f"{seed}:{digest}".encode()).hexdigest()


def rarest_labels(posts: pd.DataFrame, tasks: Tasks) -> pd.DataFrame:
    """The task and label under which a post is counted when no plan asked for it."""
    positive = posts[tasks.columns].to_numpy() == 1
    names = np.array([("", "(none)"), *((t.name, label) for t in tasks for label in t.labels)])
    sizes = np.where(positive, positive.sum(axis=0), np.inf)
    chosen = np.where(positive.any(axis=1), sizes.argmin(axis=1) + 1, 0)
    return pd.DataFrame(names[chosen], posts.index, ["task", "label"])


def _sources(posts: pd.DataFrame, target: str, translate: Translate) -> pd.DataFrame:
    if translate.pairs is None:
        return posts[posts["language"] != target]
    return posts[posts["language"].isin([source for source, to in translate.pairs if to == target])]


def _check_pairs(translate: Translate, languages: list[str]) -> None:
    if not translate.enabled:
        return
    if translate.pairs is None and len(languages) < 2:
        raise UserError("train has one language, so augment.translate.pairs must name a target")
    for source, target in translate.pairs or []:
        # Only a language of train has a plan.
        for code in [source, target] if translate.posts == "rare" else [source]:
            if code not in languages:
                raise UserError(
                    f'augment.translate.pairs names "{code}", but train has {", ".join(languages)}'
                )
