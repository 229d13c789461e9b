"""How many of a model's flags survive each disguise, with `preprocess.disguises` and without.

python benchmarks/disguises.py MODEL POSTS.csv [HOW_MANY]

The file has the columns `text` and `language`, and holds posts that the model was not trained on.
Only posts that a disguise changes count towards it.
"""

import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

import tailfold
from tailfold.data.cleaning import undisguised
from tailfold.data.guessing import Guesser
from tailfold.evaluation.stress import DISGUISES
from tailfold.model.card import GUESSER
from tailfold.model.classifier import Model


def swapping(letters: str, others: str) -> Callable[[str, int], str]:
    return lambda text, _: text.translate(str.maketrans(letters, others))


# Cruder than the report's: they spare no letter, handle or link.
WHOLE_POST = {
    "a zero-width space everywhere": lambda text, _: "\u200b".join(text),
    "tatweel everywhere": lambda text, _: re.sub("(?<=[ء-ي])(?=[ء-ي])", "ـ", text),
    "every look-alike": swapping("aeopcxyаеорсухكيه", "аеорсхуaeopcyxکیھ"),
    "Greek look-alikes": swapping("aoviktu", "αονικτυ"),
    "every digit": swapping("aeiostоез", "431057033"),
    "@ $ 1 for a s l": swapping("asl", "@$1"),
    "every long word spaced": lambda text, _: re.sub(r"\S{4,}", lambda w: " ".join(w[0]), text),
    "the post spaced": lambda text, _: " ".join(text),
    "the post spaced, without word breaks": lambda text, _: " ".join(text.replace(" ", "")),
}


def flagged(model: Model, posts: pd.DataFrame) -> pd.Series:
    return model.predict(posts["text"], posts["language"]).iloc[:, 0] == 1


def main(folder: str, path: str, most: str = "300") -> None:
    model, without = tailfold.load(folder), tailfold.load(folder)
    without.card.cleaning = model.card.cleaning.model_copy(update={"disguises": False})
    posts = pd.read_csv(path, keep_default_na=False).sample(frac=1, random_state=0)
    flagged(model, posts[:50])  # loads the encoder and Unicode's tables
    lexicon, start = Guesser.read(Path(folder, GUESSER).read_bytes()).lexicon, time.process_time()
    touched = sum(undisguised(p.text, p.language, lexicon) != p.text for p in posts.itertuples())
    middle = time.process_time()
    caught = posts[flagged(model, posts)][: int(most)]
    share = (middle - start) / (time.process_time() - middle)
    print(f"the step changes {touched} of {len(posts)} posts, in {share:.1%} of predicting's time")
    print(f"{len(caught)} posts caught as {model.labels[0]}")
    for name, disguise in (DISGUISES | WHOLE_POST).items():
        changed = caught.assign(text=[disguise(text, 0) for text in caught["text"]])
        changed = changed[changed["text"] != caught["text"]]
        if len(changed):
            off = f"{flagged(without, changed).mean():.0%}" if name in DISGUISES else "–"
            print(f"{name}: {flagged(model, changed).mean():.1%} of {len(changed)}; without, {off}")


if __name__ == "__main__":
    main(*sys.argv[1:])
