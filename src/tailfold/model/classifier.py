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
from tailfold.data.languages import UNDETERMINED, respelled
from tailfold.ensemble.voting import Votes
from tailfold.errors import UserError, damaged
from tailfold.members import kinds
from tailfold.members.protocol import Inputs
from tailfold.model.card import GUESSER, Card
from tailfold.tasks import Tasks

_AT_ONCE = 8192  # posts


class Prediction(NamedTuple):
    """Posts x labels. Both are missing where no member covers the post's language."""

    labels: pd.DataFrame
    probabilities: pd.DataFrame
    counts: Counter[str]  # what happened to posts on the way
    languages: pd.Series  # as train spells them, and guessed where a post names none


class Model:
    """An exported model. `languages` is one ISO code or name for all texts, or one for each."""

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
        inputs = Inputs(self._guesser)
        self._members = {
            voter.name: kinds.load(folder / "members" / voter.name, self.tasks, inputs)
            for voter in self._decision.voters
        }

    def predict(self, texts: Iterable[str], languages: Iterable[str] | None = None) -> pd.DataFrame:
        """A row per text, and a 0/1 column per label."""
        return self._in_chunks(texts, languages)[0]

    def predict_proba(
        self, texts: Iterable[str], languages: Iterable[str] | None = None
    ) -> pd.DataFrame:
        """The probability of each label. That of a gated label includes its gate's."""
        return self._in_chunks(texts, languages)[1]

    def _in_chunks(
        self, texts: Iterable[str], languages: Iterable[str] | None
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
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
        parts = [
            self.score(posts[at : at + _AT_ONCE]) for at in range(0, len(strings) or 1, _AT_ONCE)
        ]
        index = texts.index if isinstance(texts, pd.Series) else strings.index
        return (
            pd.concat(part.labels for part in parts).set_axis(index),
            pd.concat(part.probabilities for part in parts).set_axis(index),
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
        votes = Votes(self._decision.voters, stacked, languages.to_numpy(str))
        conditional = self._decision.probabilities(votes, self.tasks)
        labels = self._decision.labels(conditional, votes.languages, self.tasks)
        joint = pd.DataFrame(self.tasks.unconditional(conditional), posts.index, self.labels)

        counts = Counter(
            {
                "without text": int((cleaned["text"].str.strip() == "").sum()),
                "given the likeliest of train's languages": int((languages != given).sum()),
                "in a language that train lacks": int((~languages.isin(trained)).sum()),
                "in a language that no member covers": int(joint.isna().all(axis=1).sum()),
            }
        )
        for name, each in scored.items():
            counts.update({f"{what} of {name}": n for what, n in each.counts.items()})
        flags = pd.DataFrame(labels, posts.index, self.labels).astype("Int8")
        return Prediction(flags.mask(joint.isna()), joint, counts, languages)
