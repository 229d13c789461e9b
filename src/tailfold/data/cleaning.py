"""The cleaning steps of DetectiveReDASers, for any script."""

import re
from functools import cache
from itertools import chain, repeat

import emoji
import ftfy

from tailfold.data.disguises import in_plain_characters, in_plain_words
from tailfold.data.languages import language
from tailfold.data.lexicon import NO_LEXICON, Lexicon
from tailfold.data.settings import Cleaning

_WORTH_WORKERS, _PART, _MOST_WORKERS = 8000, 512, 4

# Full-width punctuation and curly quotes are correct spelling in many languages.
_FTFY = ftfy.TextFixerConfig(
    fix_character_width=False, uncurl_quotes=False, unescape_html=True, explain=False
)

# Handles and links end where Latin letters do: Chinese and Khmer put no space after them.
_LATIN = "A-Za-z0-9_À-ÖØ-öø-ɏ"
# A link also ends at a backslash, since many exports write a line break as \n.
_LINK, _EARLIER_LINK = (
    re.compile(
        rf"(?:https?://|(?<![{_LATIN}])www\.(?=[a-z0-9-]+\.[a-z]))[{inside}]*[a-z0-9/=#_-]"
        rf"|@URL(?![{_LATIN}])|\[URL\]",
        re.IGNORECASE,
    )
    for inside in (r"!-\[\]-~", "!-~")
)
# A letter before the @ makes it an address or a word such as "tod@s".
_MENTION = re.compile(rf"(?:@USER|(?<![{_LATIN}])@(?!(?i:URL)\b)[{_LATIN}]+)(?![{_LATIN}])")
# RT is also a broadcaster: it marks a retweet only before a mention.
_RETWEET = re.compile(r"\bRT(?=:?\s*@)", re.IGNORECASE)
# ftfy, Unicode's normalisation and the emoji package each take quadratic time on some input, so
# they get pieces. One ends at a space if it can, and else outside any emoji, entity or accent.
_CONTINUES = (
    "!-~\u0300-\u036f\u200d\u20e3\ufe0f\U0001f1e6-\U0001f1ff"
    "\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f"
)
_SOME = ".{1,2000}"
_PIECE = re.compile(
    rf"{_SOME}(?:\Z|(?<= ))|{_SOME}(?<!\u200d)(?![{_CONTINUES}])|{_SOME}", re.DOTALL
)
_EMOJI_STARTS = frozenset(next(c for c in each if not c.isascii()) for each in emoji.EMOJI_DATA)


class EarlierCleaning(Cleaning):
    """Of a model from before `disguises`. It also drops line breaks, and links pass backslashes."""

    disguises: bool = False


def clean_all(
    texts: list[str], languages: list[str], steps: Cleaning, lexicon: Lexicon = NO_LEXICON
) -> list[str]:
    """On several cores, since with n-grams alone it is most of a prediction's time."""
    if len(texts) < _WORTH_WORKERS:
        return list(map(clean, texts, languages, repeat(steps), repeat(lexicon)))
    from joblib import Parallel, cpu_count, delayed

    parts = [slice(start, start + _PART) for start in range(0, len(texts), _PART)]
    jobs = (delayed(clean_all)(texts[part], languages[part], steps, lexicon) for part in parts)
    return list(chain.from_iterable(Parallel(min(cpu_count(), _MOST_WORKERS))(jobs)))


def clean(text: str, language_code: str, steps: Cleaning, lexicon: Lexicon = NO_LEXICON) -> str:
    words, earlier = language(language_code), isinstance(steps, EarlierCleaning)
    if steps.ftfy:
        text = "".join(ftfy.fix_text(piece, _FTFY) for piece in _PIECE.findall(text))
    if steps.disguises:
        text = undisguised(text, language_code, lexicon)
    if steps.links:
        text = (_EARLIER_LINK if earlier else _LINK).sub(f"[{words.link}]", text)
    if steps.retweets:
        text = _RETWEET.sub(f"[{words.retweet}]", text)
    if steps.mentions:
        text = _MENTION.sub(f"[{words.user}]", text)
    if steps.emoji and not _EMOJI_STARTS.isdisjoint(text):
        text = "".join(
            emoji.replace_emoji(piece, lambda found, _: _emoji_words(found, words.codes[0]))
            for piece in _PIECE.findall(text)
        )
    if steps.whitespace:
        lines = [text] if earlier else text.splitlines()
        text = "\n".join(filter(None, (" ".join(line.split()) for line in lines)))
    return text


def undisguised(text: str, language_code: str, lexicon: Lexicon) -> str:
    """Links are left as they are, since they mix letters, digits and dots anyway."""
    vocabulary = lexicon.of(language_code)
    text = in_plain_characters(text, vocabulary)
    links = _LINK.findall(text) if "://" in text or "www." in text else []
    if not links:
        return in_plain_words(text, vocabulary)
    parts = (in_plain_words(part, vocabulary) for part in _LINK.split(text))
    return "".join(chain.from_iterable(zip(parts, [*links, ""], strict=True)))


def without_addresses(text: str) -> str:
    return _MENTION.sub("", _LINK.sub("", text))


@cache
def _emoji_words(symbol: str, code: str) -> str:
    if code in emoji.LANGUAGES:
        emoji.config.load_language(code)
    names = emoji.EMOJI_DATA[symbol]
    name: str = names.get(code, names["en"])
    return f" {name.strip(':').replace('_', ' ')} "
