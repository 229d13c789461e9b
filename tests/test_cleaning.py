import time
import unicodedata

import emoji
import ftfy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailfold.data.cleaning import EarlierCleaning, clean, clean_all
from tailfold.data.posts import prepared
from tailfold.data.reading import read_split
from tailfold.data.settings import Cleaning

NOTHING = Cleaning(**dict.fromkeys(Cleaning.model_fields, False))
MESSY = "RT @ana:  cafÃ©\n👍 https://example.org/a?b=1."


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("eng", MESSY, "[retweet] [user]: café\nthumbs up [link]."),
        ("tur", "@USER harika👍 @URL", "[Kullanıcı] harika baş parmak yukarıda [Bağlantı]"),
        ("tr", "@Müller_7 [URL]", "[Kullanıcı] [Bağlantı]"),
        ("arb", "@USER شكرا 🌹", "[مستخدم] شكرا وردة"),
        ("zho", "@bob你好https://example.org/x再见", "[用户]你好[链接]再见"),
        ("hin", "@USER नमस्ते 👍", "[उपयोगकर्ता] नमस्ते thumbs up"),
        ("xyz", "@USER &amp; www.example.org", "[user] & [link]"),
    ],
)
def test_placeholders_and_emoji_are_in_the_posts_language(language, text, expected):
    assert clean(text, language, Cleaning()) == expected


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("fas", "نمی\u200cخواهم کتاب\u200cها"),
        ("hin", "क्\u200dष और क्\u200cष"),
        ("ben", "র\u200d্যাব"),
        ("zho", "真的吗？！（是的），“好”"),
        ("khm", "សួស្តី\u200bពិភពលោក"),
        ("amh", "ሰላም፡ነው።"),
        ("spa", "¡Hola a tod@s y niñ@s! ana@example.org"),
        ("eng", "RT is a broadcaster, awww.so cute"),
    ],
)
def test_correct_spelling_is_left_alone(language, text):
    assert clean(text, language, Cleaning()) == text


@pytest.mark.parametrize(
    ("step", "before", "after"),
    [
        ("ftfy", "cafÃ©", "café"),
        ("whitespace", "  cafÃ©", " cafÃ©"),
        ("mentions", "@ana", "[user]"),
        ("links", "https://example.org/a?b=1", "[link]"),
        ("retweets", "RT", "[retweet]"),
    ],
)
def test_each_step_is_a_setting(step, before, after):
    only = NOTHING.model_copy(update={step: True})
    assert clean(MESSY, "eng", only) == MESSY.replace(before, after)


def test_line_breaks_stay_and_a_link_ends_at_a_backslash_except_for_earlier_models():
    text = "\n one \r\n\n\t two\u2028see https://example.org/a\\nidiot\n"
    assert clean(text, "eng", Cleaning()) == "one\ntwo\nsee [link]\\nidiot"
    assert clean(text, "eng", EarlierCleaning()) == "one two see [link]"


@given(st.text())
def test_with_every_step_off_nothing_changes(text):
    assert clean(text, "eng", NOTHING) == text


def test_no_script_of_polar_loses_a_character(published, polar_tasks):
    posts = read_split(published / "polar", "dev", polar_tasks)
    posts = posts[[not emoji.emoji_count(t) and ftfy.fix_encoding(t) == t for t in posts["text"]]]
    assert posts["language"].nunique() == 22
    cleaned = prepared(posts, Cleaning(disguises=False))[0]["text"]
    for before, after in zip(posts["text"], cleaned, strict=True):
        rest = iter(after)
        kept = [c for c in unicodedata.normalize("NFC", before) if not (c.isascii() or c.isspace())]
        assert all(character in rest for character in kept if character != "\ufeff"), before


def test_many_posts_are_cleaned_in_order_on_several_cores():
    texts, languages = [f"@you  {n}" for n in range(8001)], ["tr", "es", "en"] * 2667
    words = ["Kullanıcı", "usuario", "user"]
    expected = [f"[{words[n % 3]}] {n}" for n in range(8001)]
    assert clean_all(texts, languages, Cleaning()) == expected


@pytest.mark.parametrize(
    "unit", ["😀\u200d", "👍🏽\u200d", "\u0301\u0316", "amp;", "Ã\x83Â", "www.a-", " RT", "@a"]
)
def test_the_longest_post_of_any_kind_is_cleaned_in_seconds(unit):
    start = time.process_time()
    clean(f"&{unit * 100_000}"[:100_000], "eng", Cleaning())
    assert time.process_time() - start < 4


@pytest.mark.parametrize("unit", ["cafÃ© &amp; 👨\u200d👩\u200d👧 ", "你好👍🏽&amp;🇩🇪e\u0301"])
def test_a_long_post_is_cleaned_like_its_parts(unit):
    whole, part = (clean(unit * count, "eng", Cleaning()) for count in (3000, 1))
    assert whole.replace(" ", "") == part.replace(" ", "") * 3000
