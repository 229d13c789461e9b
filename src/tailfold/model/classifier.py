"""From texts to labels, with the same cleaning, members and decision as in the pipeline."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from ftfy.fixes import fix_surrogates
from safetensors import SafetensorError

from tailfold.data.cleaning import clean_all
from tailfold.data.formats.table import MAX_CELL
from tailfold.data.guessing import Guesser
from tailfold.data.languages import FOREIGN, UNDETERMINED, respelled
from tailfold.data.scripts import is_blank
from tailfold.ensemble.voting import Votes
from tailfold.errors import UserError, damaged
from tailfold.members import kinds
from tailfold.members.protocol import Inputs
from tailfold.model.card import GUESSER, Card
from tailfold.model.explaining import explanations
from tailfold.tasks import Tasks

_AT_ONCE = 8192  # posts


class Prediction(NamedTuple):
    """Posts x labels. Both are missing where no member covers the post's language."""

    labels: pd.DataFrame
    probabilities: pd.DataFrame
    counts: Counter[str]  # what happened to posts on the way
    languages: pd.Series  # as train spells them, and guessed where a post names none


class Model:
    """A trained model, as `tailfold.load` gives it. `labels` has the names of its labels."""

    def __init__(self, folder: Path) -> None:
        self.card = Card.read(folder)
        if self.card.decision is None:
            raise UserError(f"{folder} cannot score new text, since all its members were imported")
        self.tasks, self._decision = Tasks(self.card.tasks), self.card.decision
        self.labels: list[str] = self.tasks.names
        try:
            self._guesser = Guesser.read((folder / GUESSER).read_bytes())
        except SafetensorError as error:
            raise damaged(folder / GUESSER, error) from None
        inputs = Inputs(self._guesser, parts=bool(self._decision.by_part))
        self._members = {
            voter.name: kinds.load(folder / "members" / voter.name, self.tasks, inputs)
            for voter in self._decision.voters
        }

    def predict(self, texts: Iterable[str], languages: Iterable[str] | None = None) -> pd.DataFrame:
        """Label posts.

        Args:
            texts: The posts, as they were written. A Series keeps its index.
            languages: An ISO code or name for all of them, or one for each. By default, guessed.

        Returns:
            A row for each post, and a 0/1 column for each label.

        Example:
            >>> tailfold.load("model").predict(["Some post", "Bir gönderi"], ["en", "tr"])
        """
        return self._in_chunks(_posts(texts, languages)).labels

    def predict_proba(
        self, texts: Iterable[str], languages: Iterable[str] | None = None
    ) -> pd.DataFrame:
        """Score posts. The arguments are those of `predict`.

        Returns:
            A row for each post, and a column of probabilities for each label. A gated label's
            includes its gate's. Thresholds are seldom 0.5, so take decisions from `predict`.

        Example:
            >>> tailfold.load("model").predict_proba(["Some post"], "en")
        """
        return self._in_chunks(_posts(texts, languages)).probabilities

    def explain(self, texts: Iterable[str], languages: Iterable[str] | None = None) -> pd.DataFrame:
        """The sentence and the words behind each flag. The arguments are those of `predict`.

        Returns:
            A row for each flag: `post` (its position in `texts`), `label`, `probability`,
            `sentence`, its `start` and `end` in the post, and up to three `words`, strongest first.

        Example:
            >>> tailfold.load("model").explain(["Nice day. Shut up, idiot."])[["sentence", "words"]]
        """
        posts = _posts(texts, languages)
        return self.reasons(posts, self._in_chunks(posts))

    def reasons(self, posts: pd.DataFrame, prediction: Prediction) -> pd.DataFrame:
        """`explain`, for posts that `score` has seen."""
        return explanations(
            posts.assign(language=prediction.languages.to_numpy()),
            prediction.labels,
            prediction.probabilities,
            lambda texts, languages: self.predict_proba(texts, languages).to_numpy(),
        )

    def _in_chunks(self, posts: pd.DataFrame) -> Prediction:
        numbered = posts.reset_index(drop=True)
        chunks = [numbered[at : at + _AT_ONCE] for at in range(0, len(posts) or 1, _AT_ONCE)]
        labels, probabilities, counts, languages = zip(*map(self.score, chunks), strict=True)
        return Prediction(
            pd.concat(labels).set_axis(posts.index),
            pd.concat(probabilities).set_axis(posts.index),
            sum(counts, Counter()),
            pd.concat(languages).set_axis(posts.index),
        )

    def score(self, posts: pd.DataFrame) -> Prediction:
        """For a chunk of posts with `text` and `language`."""
        trained = self.card.languages
        usual = self.card.files.default_language or UNDETERMINED
        given = posts["language"].fillna("").str.strip().replace("", usual)
        given = respelled(given.str.lower(), trained)
        languages = self._guesser.filled(posts.assign(language=given))
        texts = clean_all(
            posts["text"].tolist(), languages.tolist(), self.card.cleaning, self._guesser.lexicon
        )
        cleaned = pd.DataFrame(
            {"text": pd.Series(texts, posts.index, "str"), "language": languages}
        )
        scored = {name: member(cleaned) for name, member in self._members.items()}
        stacked = np.stack([each.probabilities for each in scored.values()])
        blank = np.array(list(map(is_blank, texts)), bool)
        votes = Votes(self._decision.voters, stacked, languages.to_numpy(str), blank=blank)
        votes = votes.with_parts([each.parts for each in scored.values()])
        conditional = self._decision.probabilities(votes, self.tasks)
        labels = self._decision.labels(conditional, votes.languages, self.tasks)
        joint = pd.DataFrame(self.tasks.unconditional(conditional), posts.index, self.labels)

        foreign = (languages == FOREIGN) | self._guesser.foreign(texts)
        counts = Counter(
            {
                "without text, and so without a label": int(blank.sum()),
                "given the likeliest of train's languages": int(
                    ((languages != given) & ~foreign).sum()
                ),
                "in a script that train lacks": int(foreign.sum()),
                "in a language that train lacks": int((~languages.isin(trained) & ~foreign).sum()),
                "in a language that no member covers": int(
                    (joint.isna().all(axis=1) & ~foreign).sum()
                ),
            }
        )
        for name, each in scored.items():
            counts.update({f"{what} of {name}": n for what, n in each.counts.items()})
        flags = pd.DataFrame(labels, posts.index, self.labels).astype("Int8")
        uncovered = joint.isna() & ~foreign.to_numpy()[:, None]  # what none can read has no flag
        return Prediction(flags.mask(uncovered), joint, counts, languages)


def _posts(texts: Iterable[str], languages: Iterable[str] | None) -> pd.DataFrame:
    if isinstance(texts, str | pd.DataFrame):
        raise TypeError("texts must be a list of strings")
    # A post that was cut short may end in half an emoji.
    mended = [fix_surrogates(text) if isinstance(text, str) else text for text in texts]
    strings = pd.Series(mended, dtype="str").fillna("")
    if (strings.str.len() > MAX_CELL).any():
        raise ValueError(f"a text is over the limit of {MAX_CELL:,} characters")
    given = languages if languages is None or isinstance(languages, str) else list(languages)
    if isinstance(given, list) and len(given) != len(strings):
        raise ValueError(f"there are {len(strings):,} texts, but {len(given):,} languages")
    posts = pd.DataFrame({"text": strings}).assign(language=given).astype("str")
    return posts.set_axis(texts.index) if isinstance(texts, pd.Series) else posts
