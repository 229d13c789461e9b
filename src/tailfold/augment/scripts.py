"""Whether a text is in the script that its language's real posts use."""

from collections import Counter

from tailfold.data.scripts import letters_by_script, sampled_letters, seen_scripts

_USUAL = 0.2  # the share of posts that a script must lead, to be one of the language's


def _leading(letters: Counter[str]) -> set[str]:
    return {script for script, _ in letters.most_common(1)}


class Scripts:
    def __init__(self, real_posts: list[str]) -> None:
        posts = sampled_letters(real_posts)
        leading = Counter(script for post in posts for script in _leading(post))
        self._usual = {script for script, n in leading.items() if n >= _USUAL * len(posts)}
        self._seen = {"LATIN", *seen_scripts(posts)}

    def fit(self, text: str, source: str, translated: bool) -> bool:
        """A rewrite may also follow its source, such as Hindi typed in Latin letters."""
        if not self._usual:
            return True  # no real posts to compare with
        own, original = letters_by_script(text), letters_by_script(source)
        may_lead = self._usual if translated else self._usual | _leading(original)
        # Emoji words and hashtags are often Latin, and can outnumber a short post's own letters.
        native = sum(own[script] for script in may_lead)
        return native >= own.total() / 4 and set(own) <= self._seen | set(original)
