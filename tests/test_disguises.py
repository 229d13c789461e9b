from functools import partial

import pandas as pd
import pytest
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st

import tailfold
from tailfold.data.cleaning import clean, undisguised
from tailfold.data.guessing import Guesser
from tailfold.data.lexicon import NO_LEXICON, Lexicon
from tailfold.data.settings import Cleaning
from tailfold.evaluation.stress import DISGUISES

POSTS = {
    "eng": "you are all silly idiots and i hate you , asshole , like a pest on the rail",
    "tur": "şerefsiz salak pislik aptal kılıksız herifler",
    "rus": "ты тупой козел и сука а я с ними в ссоре",
    "ell": "είσαι κακος και χαζος",
    "arb": "يا كلب يا حمار عليك لعنة",
    "fas": "نمی\u200cخواهم کتاب\u200cها",
    "hin": "ये है कि वो भी कमीना है",
}
OTHER_WORDS = {"fas": "پانی", "eng": "covid19 mp3 mpe rai rai ist look", "arb": "3la ela"}
TRAIN = pd.DataFrame([*POSTS.items(), *OTHER_WORDS.items()] * 3, columns=["language", "text"])
GUESSER = Guesser.read(Guesser.fit(TRAIN).serialised())


def plain(text, language="eng"):
    return undisguised(text, language, GUESSER.lexicon)


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("eng", "id\u200biot\u00ads \u2060h\u200da\u200ct\ufe0fe\U000e0041", "idiots hate"),
        ("eng", "𝐡𝐚𝐭𝐞 𝓱𝓪𝓽𝓮 ⓗⓐⓣⓔ ʜᴀᴛᴇ 🅷🅰🆃🅴 ʰᵃᵗᵉ h̶a̶t̶e̶ ｈａｔｅ！", "hate " * 7 + "hate!"),
        ("eng", "іdіоts ΗΑΤΕ ρεsτ hɑte", "idiots HATE pest hate"),
        ("eng", "I hаte уоυ", "I hate you"),
        ("eng", "s1lly si11y 1d10t5 H4T3", "silly silly idiots HATE"),
        ("eng", "@$$hole p3$t, !d!ots! @ana", "asshole pest, idiots! @ana"),
        ("eng", "1 h4te covid19 and 2016", "i hate covid19 and 2016"),
        ("eng", "a h.a.t.e p-e-s-t, y_o_u s - i - l - l - y", "a hate pest, you silly"),
        ("eng", "like a p e s t", "like a pest"),
        ("eng", "i   h a t e   y o u   o n", "i   hate   you   on"),
        ("eng", "y o u a r e a l l i d i o t s", "you are all idiots"),
        ("eng", "h 4 t 3 you p e s t", "hate you pest"),
        ("eng", "h4te https://t.co/h4te/a.b.c.d", "hate https://t.co/h4te/a.b.c.d"),
        ("tur", "5a1ak p1sl1k k1l1ks1z ap7a11ar", "salak pislik kılıksız aptallar"),
        ("tur", "ş.е.r.е.f.s.i.z 𝐬\u0327erefsiz", "şerefsiz şerefsiz"),
        ("rus", "тyпoй к0зел cyka", "тупой козел сука"),
        ("ell", "κakoς", "κακος"),
        ("arb", "يا كـــلـب ﺣﻤﺎﺭ ك\u200cلب", "يا كلب حمار كلب"),
        ("arb", "یا کلب علیک 7مار ل3نة", "يا كلب عليك حمار لعنة"),
        ("arb", "يا ح م ا ر", "يا حمار"),
        ("fas", "\u200c".join("کتابها"), "کتابها"),
        ("hin", " ".join("कमीना"), "कमीना"),
        ("zho", "你 是 大 笨 蛋", "你是大笨蛋"),
    ],
)
def test_a_disguise_is_undone(language, text, expected):
    assert plain(text, language) == expected


@pytest.mark.parametrize(
    ("language", "text"),
    [
        (
            "eng",
            "covid19 mp3 1st 4th $100 100k 5min Rai1 B2B 3.1.4 1 2 3 4 U.S.A. x² ½ Brand™ nº 1",
        ),
        ("eng", "👨\u200d👩\u200d👧 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3 🅰\ufe0f Ⓜ\ufe0f"),
        ("eng", "he said так не надо, привет"),
        ("arb", "ya 7abibi ana 3la tool ma3ak الـ ﷺ"),
        ("fas", POSTS["fas"]),
        ("fas", "ثانی"),
        ("arb", "كلبي\u200cهنا"),
        ("hin", "है कि वो भी क्\u200dष"),
        ("rus", "а я и с iPhone в Apple"),
        ("tha", "น้ำ\u200bคำ"),
        ("kor", "ㅋㅋㅋ 그 게 뭐 야"),
        ("hau", "ɗan ƙasa ɓarawo ƴanci"),
    ],
)
def test_ordinary_writing_is_no_disguise(language, text):
    assert plain(text, language) == text


@pytest.mark.parametrize("name", DISGUISES)
@pytest.mark.parametrize("language", ["eng", "tur"])
def test_the_reports_disguises_are_seeded_and_undone_and_hide_no_language(name, language):
    text, disguise = POSTS[language], DISGUISES[name]
    assert text != disguise(text, 1) == disguise(text, 1)
    assert plain(disguise(text, 1), language).replace(" ", "") == text.replace(" ", "")
    posts = pd.DataFrame({"text": [disguise(text, seed) for seed in range(5)], "language": "und"})
    assert set(GUESSER.filled(posts)) == {language}


@given(st.text("aeо1@$!|. -\n\u200b\u200d\u0301ـكی𝐚") | st.text(), st.sampled_from([*POSTS]))
def test_any_text_keeps_its_line_breaks(text, language):
    assert plain(text, language).count("\n") == text.count("\n")


def test_without_a_lexicon_only_what_is_certain_is_undone():
    assert undisguised("𝐚 hаte p e s t h4te", "eng", NO_LEXICON) == "a hate pest h4te"


def test_the_lexicon_holds_no_readable_word():
    assert b"idiots" not in GUESSER.serialised()


def test_a_released_model_keeps_its_cleaning():
    steps = tailfold.load(ROOT / "tests/released/0.2.0/model").card.cleaning
    assert clean("𝐚\nb", "eng", steps) == "𝐚 b"
    assert clean("𝐚\nb", "eng", Cleaning()) == "a\nb"


def test_few_ordinary_posts_of_polar_change(published):
    for path in sorted((published / "polar/dev").glob("*.csv")):
        train = pd.read_csv(published / "polar/train" / path.name).assign(language=path.stem)
        lexicon, texts = Lexicon.fit(train), pd.read_csv(path)["text"]
        after = texts.map(partial(undisguised, language_code=path.stem, lexicon=lexicon))
        assert (after != texts).mean() <= 0.04, path.stem
        joiners = [each.str.count("\\S[\u200b-\u200d]\\S").sum() for each in (texts, after)]
        assert joiners[1] >= 0.98 * joiners[0] - 3, path.stem
