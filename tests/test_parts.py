"""Reading the whole post, and flagging nothing that cannot be read."""

from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from helpers import NAN, TOY, inputs_for, sentences, toy_frame, toy_posts
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

from tailfold.data.languages import FOREIGN
from tailfold.data.sentences import Part, parts_of, spans, word_spans
from tailfold.data.settings import PLAIN, Cleaning
from tailfold.ensemble.decision import Decision
from tailfold.ensemble.parts import strongest
from tailfold.ensemble.settings import Ensemble
from tailfold.ensemble.voting import Voter, Votes
from tailfold.members.frozen import Frozen
from tailfold.members.frozen.embedding import Embedder
from tailfold.members.frozen.parts import embedded_with_parts
from tailfold.members.ngram import Ngram
from tailfold.members.parts import with_parts
from tailfold.model.card import FORMAT, GUESSER, Card
from tailfold.model.classifier import Model
from tailfold.model.explaining import explanations
from tailfold.model.labelling import label_file
from tailfold.tasks import Tasks, TaskSettings

RUDE = {"rude": TaskSettings(kind="binary", labels=["rude"])}
HARMLESS = [f"{text}." for text in sentences(900, words=6)]
INSULTS = ["you stupid idiot", "what a moron", "shut up clown"]


def pieces(text, find=spans):
    return [text[start:end] for start, end in find(text)]


@pytest.mark.parametrize(
    "text, expected",
    [
        ('He said "go." Fine!  Why?No', ['He said "go."', "Fine!", "Why?", "No"]),
        ("It costs 3.50 at shop.example\n\n then", ["It costs 3.50 at shop.example", "then"]),
        ("好。真的吗？是", ["好。", "真的吗？", "是"]),
        ("لماذا؟ نعم", ["لماذا؟", "نعم"]),
        ("ठीक है। हाँ", ["ठीक है।", "हाँ"]),
        (" \n ", []),
        ("Mr. X of the U.S. at http://a.b?c=d. No", ["Mr. X of the U.S. at http://a.b?c=d.", "No"]),
    ],
)
def test_sentences_end_at_each_scripts_stops_and_at_line_breaks(text, expected):
    assert pieces(text) == expected


@given(
    st.lists(st.sampled_from(["ab", "字", "ភា", " ", " x", ".", "\n"]), max_size=300).map("".join)
)
def test_parts_are_short_and_hold_every_letter(text):
    found = [*parts_of(text)] or spans(text)
    covered = {at for start, end in found for at in range(start, end)}
    assert covered >= {at for at, character in enumerate(text) if character.isalpha()}
    assert all(len(word_spans(text, *span)) <= 100 for span in found)


def test_a_long_post_is_read_in_sentences_pairs_and_windows():
    first, second = "aa bb cc dd ee ff gg.", " ".join(f"w{n}" for n in range(17)) + "."
    run_on = " ".join(["zz"] * 51)
    text = f"{first} {second} {run_on}"
    assert {text[start:end]: kind for (start, end), kind in parts_of(text).items()} == {
        **dict.fromkeys([first, second, run_on], Part.SENTENCE),
        f"{first} {second}": Part.PAIR,
        **dict.fromkeys(
            ["aa bb cc dd ee", "w0 w1 w2 w3 w4", run_on[:14], run_on[:29]], Part.CLAUSE
        ),
        **dict.fromkeys([" ".join(second.split()[n : n + 10]) for n in (0, 7)], Part.WINDOW),
    }


def exported(folder, **settings):
    """An n-gram model that flags insults, by the steps of the pipeline."""
    tasks = Tasks(RUDE)
    texts = [
        *HARMLESS[:400],
        *(f"{t[:14]} {INSULTS[n % 3]}." for n, t in enumerate(HARMLESS[400:520])),
    ]
    posts = toy_frame(np.zeros((len(texts), 6)), text=texts)
    posts["rude:rude"] = np.arange(len(texts)) >= 400
    inputs, member = replace(inputs_for(posts), parts=True), folder / "members/ngram"
    oof = Ngram(kind="ngram", folds=2).train(posts, tasks, 0, member, inputs).scored
    votes = Votes(
        [Voter(name="ngram", models=2)], oof.probabilities[None], posts["language"].to_numpy()
    )
    card = Card(
        format=FORMAT,
        tasks=RUDE,
        files=PLAIN,
        cleaning=Cleaning(),
        languages=["eng"],
        decision=Decision.fit(Ensemble(**settings), votes.with_parts([oof.parts]), posts, tasks),
        left_out=[],
    )
    (folder / "model.json").write_text(card.model_dump_json())
    (folder / GUESSER).write_bytes(inputs.guesser.serialised())
    return Model(folder)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("model"))


PADDED = " ".join([*HARMLESS[600:618], "You are such a moron.", *HARMLESS[618:620]])


def test_an_insult_stays_flagged_among_harmless_sentences_unless_the_label_is_of_the_whole(
    model, tmp_path
):
    texts = [PADDED, PADDED.replace(".", ""), " ".join(HARMLESS[600:900])]
    assert model.predict(texts)["rude"][[0, 2]].tolist() == [1, 0]
    whole = exported(tmp_path, whole_post=["rude"]).predict_proba(texts)["rude"]
    assert (whole < model.predict_proba(texts)["rude"] / 3)[:2].all()


def test_a_part_counts_by_its_joint_probability_and_never_changes_a_class():
    whole = np.array([[0.2, 0.5, 0.1, 0.6, 0.3, 0.1]] * 2)
    parts = np.array([[0.9, 0.1, 0.8, 0, 0, 1], [0.01, 0.99, 0.99, 0, 1, 0], [NAN] * 6])
    result = strongest(
        whole, parts, np.zeros(3, int), np.full(3, Part.SENTENCE), TOY, TOY.columns[:3]
    )
    bad, _, blue = expit(logit(parts[0, :3]) - 0.1)
    expected = [bad, 0.2 * 0.5, bad * blue, 0.6, 0.3, 0.1]
    np.testing.assert_allclose(TOY.unconditional(result)[0], expected)
    np.testing.assert_equal(result[1], whole[1])


def test_the_odds_of_a_sentence_are_shared_out_in_a_very_long_post():
    def among(count):
        parts, zeros = np.full((count, 1), 0.8), np.zeros(count, int)
        return strongest(np.zeros((1, 1)), parts, zeros, zeros, Tasks(RUDE), ["rude:rude"])

    assert among(2) == among(100)
    assert logit(among(2)) - logit(among(1280)) == pytest.approx(np.log(10))


def test_votes_keep_their_parts_when_posts_or_members_are_picked():
    voters = [Voter(name=name, models=1) for name in "abc"]
    votes = Votes(voters, np.full((3, 3, 1), 0.5), np.full(3, "eng")).with_parts(
        [
            (np.array([0, 0, 2]), np.array([0, 1, 2]), np.array([[0.1], [0.2], [0.3]])),
            (np.array([2]), np.array([2]), np.array([[0.9]])),  # it covers one language
            None,
        ]
    )
    picked = votes.posts(np.array([False, True, True])).only(["c", "b", "a"])
    assert (picked.parts.post.tolist(), picked.parts.kind.tolist()) == ([1], [Part.CLAUSE])
    np.testing.assert_allclose(picked.on_parts().probabilities.ravel(), [0.5, 0.9, 0.3], 1e-6)


def test_parts_are_scored_out_of_fold_and_change_no_weights(tmp_path):
    posts = toy_posts(60)
    posts["text"] = [
        f"{text} a. {other}" for text, other in zip(posts["text"], HARMLESS, strict=False)
    ]
    settings, inputs = Ngram(kind="ngram", folds=2), inputs_for(posts)
    plain, read = (
        settings.train(posts, TOY, 0, tmp_path / str(parts), replace(inputs, parts=parts)).scored
        for parts in (False, True)
    )
    np.testing.assert_equal(plain.probabilities, read.probabilities)
    assert read.parts.post.tolist() == np.arange(60).repeat(2).tolist()
    # The first sentence names the labels, which only a model that saw the post finds in the second.
    right = (read.parts.probabilities[:, 0] > 0.5).reshape(-1, 2) == posts[["bad:bad"]].to_numpy()
    assert right[:, 0].mean() > 0.9 > 0.7 > right[:, 1].mean()


def test_a_short_posts_parts_are_cut_from_its_states_and_any_others_are_read_apart(tiny_model):
    settings = Frozen(kind="frozen", model=tiny_model, tokens=True, max_length=12, prefix="fox ")
    embed = Embedder(settings.encoder, None)
    texts = ["bad red. cat", "a. b. c. d. cat", "bad red blue dog dog dog dog dog dog. cat"]
    rows = with_parts(pd.DataFrame({"text": texts}))
    embedded, cut_out = embedded_with_parts(rows, embed, tokens=True)
    assert rows["text"][cut_out].tolist() == ["bad red.", "cat"]
    cats = [embedded.states[row] for row in np.flatnonzero(rows["text"] == "cat")]
    np.testing.assert_equal(cats[0], embedded.states[0][[0, 1, 5, 6]])  # [CLS] fox cat [SEP]
    np.testing.assert_equal(cats[1:], [embed(["cat"]).states[0]] * 2)


def test_a_blank_post_gets_no_label_whatever_the_threshold(tmp_path):
    model = exported(tmp_path, thresholds={"rude": 0.0})
    posts = pd.DataFrame({"text": ["", " \n", "\u200b", "... @kim https://a.example", "[hello]"]})
    posts["language"] = "eng"
    found = model.score(posts)
    assert found.labels["rude"].tolist() == [0, 0, 0, 0, 1]
    assert found.counts["without text, and so without a label"] == 4


@pytest.mark.parametrize("language", ["", "ko", "eng"])
def test_ngrams_abstain_on_a_script_that_train_lacks(model, language):
    texts = ["안녕하세요 @kim", "안녕하세요. what a moron"]
    found = model.score(pd.DataFrame({"text": texts, "language": language}))
    assert found.labels["rude"].tolist() == [0, 1]
    assert found.probabilities["rude"].isna().tolist() == [True, False]
    assert found.counts["in a script that train lacks"] == 1


def test_harmless_text_in_another_language_hides_nothing(tmp_path):
    greek = str.maketrans("abcdefghijklmnopqrstuvwxyz", "αβγδεζηθικλμνξοπρστυφχψωάέ")
    english = toy_posts(100)
    other = toy_frame([[0, 0, 0, 1, 0, 0]] * 100, text=[t.translate(greek) for t in HARMLESS[:100]])
    posts = pd.concat([english, other.assign(language="ell")], ignore_index=True)
    settings, inputs = Ngram(kind="ngram", folds=2), replace(inputs_for(posts), parts=True)
    settings.train(posts, TOY, 0, tmp_path, inputs)
    bad = english["text"][english["bad:bad"] == 1].iloc[0]
    new = pd.DataFrame({"text": [f"{other['text'][0]} {bad}"], "language": "ell"})
    scored = settings.scorer(tmp_path, TOY, inputs)(new)
    assert (scored.parts.probabilities[:, 0] > 0.5).tolist() == [False, True]


def test_a_frozen_member_gives_a_foreign_post_no_one_languages_base_rate(tiny_model, tmp_path):
    rare = toy_frame([[n < 4, 0, 0, 1, 0, 0] for n in range(80)], text=HARMLESS[:80])
    usual = toy_frame([[n > 3, 0, 0, 0, 1, 0] for n in range(80)], text=HARMLESS[80:160])
    posts = pd.concat([rare, usual.assign(language="tur")], ignore_index=True)
    settings = Frozen(kind="frozen", model=tiny_model, folds=2, hidden=4, learning_rate=1e-6)
    settings.train(posts, TOY, 0, tmp_path, inputs := inputs_for(posts))
    new = pd.DataFrame(
        {"text": ["ab", "ab", "안녕", "안녕"], "language": ["eng", "tur", FOREIGN, "ko"]}
    )
    low, high, *foreign = settings.scorer(tmp_path, TOY, inputs)(new).probabilities[:, 0]
    assert low < 0.3 < foreign[0] == foreign[1] < 0.7 < high


def test_an_explanation_quotes_the_sentence_and_words_as_they_were_written(model):
    text = PADDED.replace("moron", "ＭＯＲＯＮ")
    found = model.explain([HARMLESS[700], text, ""])
    assert found[["post", "label"]].to_numpy().tolist() == [[1, "rude"]]
    reason = found.iloc[0]
    assert (
        reason["sentence"] == text[reason["start"] : reason["end"]] == "You are such a ＭＯＲＯＮ."
    )
    assert reason["words"][0] == "ＭＯＲＯＮ"
    assert model.explain(["You m o r o n, go."])["words"][0][0] == "m o r o n"
    assert model.explain([]).columns.equals(found.columns)


def test_an_explanation_quotes_a_short_post_whose_sentences_offend_only_together():
    def score(texts, _):
        return np.array([[0.1 + 0.4 * ("they" in t) + 0.4 * ("rats" in t)] for t in texts])

    posts = pd.DataFrame({"text": ["Here they come. All rats."], "language": "eng"})
    found = explanations(posts, pd.DataFrame({"a": [1]}), pd.DataFrame({"a": [0.9]}), score)
    assert (found["sentence"][0], found["words"][0]) == (posts["text"][0], ["they", "rats"])


def test_a_file_gets_a_reason_for_each_flag_that_stays_text(model, tmp_path):
    pd.DataFrame({"text": [HARMLESS[700], "=stupid idiot"]}).to_csv(
        tmp_path / "in.csv", index=False
    )
    label_file(model, tmp_path / "in.csv", tmp_path / "out.csv", PLAIN, None, explain=True)
    assert pd.read_csv(tmp_path / "out.csv")["why_rude"].fillna("").tolist() == [
        "",
        "'=stupid, idiot | =stupid idiot",
    ]


@pytest.mark.pipeline
def test_a_test_post_that_no_member_can_read_is_scored_and_submitted_without_a_flag(fresh):
    path = fresh.path / "data/sample/test/eng.csv"
    posts = pd.read_csv(path)
    posts.loc[:1, "text"] = ["안녕하세요", "..."]
    posts.to_csv(path, index=False)
    fresh.run_here("evaluate")
    with ZipFile(fresh.path / "submissions/test/subtask_1.zip") as archive:
        submitted = pd.read_csv(archive.open("subtask_1/pred_eng.csv"))
    assert submitted["id"].tolist() == posts["id"].tolist()
    assert submitted["polarization"][:2].tolist() == [0, 0]
