import re

import numpy as np
import pandas as pd
import pytest
from helpers import sentences

from tailfold.data.posts import prepared
from tailfold.data.settings import GIVEN_GROUP, Cleaning

POSTS = sentences(200)
CHINESE = sentences(200, letters=[chr(0x4E00 + n) for n in range(500)], space="")
NEIGHBOURS = "The people who moved into our neighbourhood are"
COPIES = {
    "retweet": lambda text: f"RT @bob33: {text}",
    "case and punctuation": lambda text: f"“{text.upper()}”!",
    "emoji": lambda text: f"{text} 😂❤️",
    "link": lambda text: f"{text} https://t.co/abc123",
    "typed placeholders": lambda text: f"<user> [usuario] {text} HTTPURL &amp;",
    "hashtags": lambda text: f"{text} #SomethingRatherLong #AndAnotherOne",
    "changed word": lambda text: text[:10] + "zz" + text[12:],
    "other word": lambda text: re.sub(r" \w+ ", " something ", text, count=1),
    "added word": lambda text: f"wow {text}",
}


def grouping(texts, groups="", language="en", steps=None):
    posts = pd.DataFrame({"text": texts, "language": language, GIVEN_GROUP: groups})
    return prepared(posts, steps or Cleaning())[1]


def largest(found):
    return pd.Series(found.groups).value_counts().max()


@pytest.mark.parametrize("posts", [POSTS, CHINESE], ids=["spaces", "no spaces"])
@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_copies_share_a_group_and_other_posts_do_not(posts, copy):
    copies = list(map(copy, posts))
    groups = grouping(posts + copies, language=["en"] * 200 + ["es"] * 200).groups
    assert (groups[:200] == groups[200:]).mean() >= 0.99
    assert len(set(groups[:200])) == 200
    matches = grouping(copies).matches(train := grouping(posts[:100]))
    assert matches.copy[:100].mean() >= 0.99 and not matches.copy[100:].any()
    assert (matches.group[:100] == train.groups).mean() >= 0.99


def test_turkish_case_and_broken_encodings_make_no_new_post():
    long = "café and crème brûlée for déjeuner"
    groups = grouping(["İYİ  KIZ", "iyi kız", long, long.encode().decode("cp1252")]).groups
    assert groups[0] == groups[1] != groups[2] == groups[3]


def test_groups_depend_on_neither_the_order_nor_the_cleaning():
    texts = np.array([*POSTS, *(copy(text) for copy in COPIES.values() for text in POSTS[:9])])
    order, plain = np.random.default_rng(0).permutation(len(texts)), Cleaning(emoji=False)
    assert (grouping(texts[order], steps=plain).groups == grouping(texts).groups[order]).all()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("I love you", "I hate you"),
        ("😂😂", "🔪"),
        ("ok 😂", "ok 🔪"),
        ("@ana https://t.co/1", "@bob https://t.co/2"),
        ("so true #BuildTheWall", "so true #RefugeesWelcome"),
        (f"{NEIGHBOURS} filthy vermin", f"{NEIGHBOURS} really lovely"),
        (
            "今天在地铁上遇到的那个河南人真是让人恶心想吐",
            "今天在地铁上遇到的那个河南人真是帮了我大忙",
        ),
        ("Time to send military aid to Ukraine", "We send military aid to Ukraine too"),
    ],
)
def test_a_dev_post_that_says_something_else_is_no_copy(first, second):
    assert not grouping([first]).matches(grouping([second])).copy[0]


@pytest.mark.parametrize("share", [0.1, 1])
def test_posts_that_share_a_template_are_no_copies_and_fill_no_fold(share):
    frame = "This comment was reported by a member of the gardening forum, and it reads: {}"
    count = int(200 * share)
    train = grouping([*map(frame.format, sentences(count, 1, words=2)), *POSTS[count:]])
    dev = grouping([*map(frame.format, sentences(50, 2, words=2))])
    assert largest(train) <= 40
    assert not dev.matches(train, np.arange(200)[:, None] % 2).copy.any()


def test_a_chain_of_look_alikes_is_cut():
    words = sentences(1, words=400)[0].split()
    assert largest(grouping([" ".join(words[at : at + 12]) for at in range(0, 380, 2)])) <= 38


def test_a_given_group_stays_together_and_thanks_joins_none():
    threads = [f"t{n % 20}" for n in range(220)]
    train = grouping([*POSTS, *["Thanks!"] * 20], threads)
    assert pd.crosstab(train.groups, np.array(threads)).to_numpy().max(axis=1).tolist() == [11] * 20
    matches = grouping(sentences(3, 1), ["t1", "new", ""]).matches(train)
    assert matches.shared_group.tolist() == [True, False, False]
    assert matches.group[0] == train.groups[1] and not matches.copy.any()


def test_a_copy_joins_the_groups_that_it_stands_in():
    groups = grouping([*POSTS[:3], f"RT @a: {POSTS[0]}"], ["a", "b", "c", "b"]).groups
    assert groups[0] == groups[1] == groups[3] != groups[2]
