"""Where a post's sentences begin and end."""

import re

# A full stop needs a space after it, as links and decimals have none. Other scripts' stops do not.
_SENTENCE = re.compile(
    r"\S.*?(?:[.!?…][\"'”’»)]*(?=\s)|[。！？؟۔।॥።፧။។]+[”」』]?|(?=[^\S\n]*(?:\n|\Z)))"
)


def spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence, in characters. A line break ends one too."""
    return [found.span() for found in _SENTENCE.finditer(text)]
