"""Whether a text is in the script that its language's real posts use."""

import re
import unicodedata
from collections import Counter
from functools import cache

_ONE_SYSTEM = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "IDEOGRAPHIC": "CJK"}
_PLACEHOLDER = re.compile(r"\[[^\[\]]{1,30}\]")
_SAMPLE = 1000  # posts
_USUAL = 0.2  # the share of posts that a script must lead, to be one of the language's
_SEEN = 0.01  # the share of posts that must hold a script, for a few letters of it to be normal


@cache
def _script(character: str) -> str | None:
    plain = unicodedata.normalize("NFKC", character)[0]
    if unicodedata.category(plain) not in ("Ll", "Lu", "Lo"):
        return None
    word = unicodedata.name(plain, "UNNAMED").split()[0]
    return _ONE_SYSTEM.get(word, word)


def _letters(text: str) -> Counter[str]:
    return Counter(script for script in map(_script, _PLACEHOLDER.sub("", text)) if script)


def _leading(letters: Counter[str]) -> set[str]:
    return {script for script, _ in letters.most_common(1)}


class Scripts:
    def __init__(self, real_posts: list[str]) -> None:
        posts = [_letters(text) for text in real_posts[:: len(real_posts) // _SAMPLE + 1]]
        leading = Counter(script for post in posts for script in _leading(post))
        holding = Counter(script for post in posts for script in post)
        self._usual = {script for script, n in leading.items() if n >= _USUAL * len(posts)}
        self._seen = {"LATIN", *(s for s, n in holding.items() if n >= _SEEN * len(posts))}

    def fit(self, text: str, source: str, translated: bool) -> bool:
        """A rewrite may also follow its source, such as Hindi typed in Latin letters."""
        if not self._usual:
            return True  # no real posts to compare with
        own, original = _letters(text), _letters(source)
        may_lead = self._usual if translated else self._usual | _leading(original)
        # Emoji words and hashtags are often Latin, and can outnumber a short post's own letters.
        native = sum(own[script] for script in may_lead)
        return native >= own.total() / 4 and set(own) <= self._seen | set(original)
