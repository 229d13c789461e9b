"""What every kind of member promises."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import TOY, inputs_for, scorer, toy_posts, train_member, training_set
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score

from tailfold.data.ngrams import count_ngrams
from tailfold.errors import UserError
from tailfold.members.finetune import Finetune
from tailfold.members.frozen import Frozen
from tailfold.members.manifest import Manifest
from tailfold.members.ngram import Ngram, linear, words
from tailfold.members.ngram.features import fit_vocabulary, tfidf

POSTS, NEW = toy_posts(240), toy_posts(60, seed=1)


@pytest.fixture(scope="module", params=["ngram", "finetune", "frozen", "tokens"])
def settings(request, tiny_model):
    if request.param == "ngram":
        return Ngram(kind="ngram", folds=2)
    if request.param != "finetune":
        tokens = request.param == "tokens"
        return Frozen(
            kind="frozen",
            model=tiny_model,
            folds=2,
            epochs=60,
            dropout=0.1,
            tokens=tokens,
            token_epochs=20,
        )
    quick = {"folds": 2, "epochs": 20, "patience": None, "learning_rate": 5e-3}
    return Finetune(kind="finetune", model=tiny_model, train_embeddings=True, **quick)


def predict(folder, posts):
    return scorer(folder)(posts).probabilities


@pytest.fixture(scope="module")
def trained(settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("member")
    return folder, train_member(settings, POSTS, folder)


def test_it_learns_every_kind_of_task(trained):
    folder, oof = trained
    for posts, probabilities in [(POSTS, oof), (NEW, predict(folder, NEW))]:
        for place, column in enumerate(TOY.columns):
            rows = posts["bad:bad"] == 1 if column.startswith("colour") else posts["real"]
            assert roc_auc_score(posts[column][rows], probabilities[rows, place]) > 0.9
        np.testing.assert_allclose(probabilities[:, 3:].sum(axis=1), 1, rtol=1e-2)


def test_a_prediction_does_not_depend_on_the_posts_beside_it(trained):
    folder, _ = trained
    np.testing.assert_allclose(predict(folder, NEW[5:8]), predict(folder, NEW)[5:8], atol=0.02)


def test_it_scores_an_unseen_language_an_empty_text_and_an_empty_split(trained):
    folder, _ = trained
    np.testing.assert_equal(predict(folder, NEW.assign(language="new")), predict(folder, NEW))
    assert np.isfinite(predict(folder, NEW[:1].assign(text=""))).all()
    assert predict(folder, NEW[:0]).shape == (0, 6)


def test_it_stores_the_same_bytes_each_time_and_no_pickle(settings, trained, tmp_path):
    train_member(settings, POSTS, tmp_path)
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}
    for path in tmp_path.iterdir():
        assert path.read_bytes() == (trained[0] / path.name).read_bytes()


def test_a_held_out_posts_labels_never_reach_its_own_prediction(settings, tmp_path):
    settings = settings.model_copy(update={"epochs": 3, "patience": 1})
    data = training_set(settings, POSTS)
    manifest, inputs = Manifest(settings={}, columns=[], languages=["eng"]), inputs_for()
    before = settings.fit(data, tmp_path / "a", manifest, inputs).probabilities
    held_out = data.fold == 0
    data.targets[held_out] = data.targets[held_out][::-1]
    after = settings.fit(data, tmp_path / "b", manifest, inputs).probabilities
    np.testing.assert_equal(after[held_out], before[held_out])
    assert not np.allclose(after[~held_out], before[~held_out])


def test_a_holdout_of_one_language_scores_nothing_else(settings, tmp_path):
    changes = {"epochs": 1, "holdout": 0.25, "languages": ["English"]}
    posts = POSTS.assign(language=["eng", "tur"] * 120)
    oof = train_member(settings.model_copy(update=changes), posts, tmp_path)
    assert posts["language"][np.isfinite(oof).all(axis=1)].tolist() == ["eng"] * 30
    said = predict(tmp_path, NEW[:2].assign(language=["tr", "en"]))
    assert np.isnan(said[0]).all() and np.isfinite(said[1]).all()


def test_an_interrupted_member_goes_on_to_the_same_result(settings, tmp_path):
    settings = settings.model_copy(update={"epochs": 1, "token_epochs": 1})
    posts = POSTS.assign(language=["eng", "tur"] * 120)
    whole = train_member(settings, posts, tmp_path)
    kept, *_, lost = sorted(tmp_path.glob("[fw]*.safetensors"))
    written, content = kept.stat().st_mtime_ns, lost.read_bytes()
    lost.unlink()
    np.testing.assert_equal(train_member(settings, posts, tmp_path), whole)
    assert (kept.stat().st_mtime_ns, lost.read_bytes()) == (written, content)


def test_a_newer_format_is_refused(trained, tmp_path):
    manifest = json.loads((trained[0] / "member.json").read_text())
    (tmp_path / "member.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(UserError, match="newer tailfold"):
        predict(tmp_path, NEW)


@pytest.mark.parametrize("pattern", ["member.json", "*.safetensors"])
def test_a_truncated_file_is_named(trained, tmp_path, pattern):
    for path in shutil.copytree(trained[0], tmp_path / "member").glob(pattern):
        path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(UserError, match=r"member.* is damaged"):
        predict(tmp_path / "member", NEW)


def test_specialists_learn_from_gate_positive_posts_only():
    targets = TOY.targets(POSTS)
    np.testing.assert_equal(np.isfinite(targets[:, 1]), (POSTS["bad:bad"] == 1).to_numpy())
    assert np.isfinite(targets[:, [0, 3]]).all()


def test_ngram_features_agree_with_scikit_learn(sample):
    texts = sample["text"].tolist()
    counts = count_ngrams(texts, 4)
    vocabulary, idf = fit_vocabulary(counts)
    ours = tfidf(counts, pd.Index(vocabulary), idf)
    vectorizer = TfidfVectorizer(analyzer="char", ngram_range=(1, 4), min_df=2, sublinear_tf=True)
    theirs = vectorizer.fit_transform([f" {text} " for text in texts])
    assert ours.shape == theirs.shape
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-5)


def test_ngrams_keep_their_hashes_so_that_stored_models_still_work():
    assert count_ngrams(["é"], 2).indices.tolist() == [
        696098602,
        1697034474,
        2662679434,
        4156424580,
    ]


@pytest.mark.parametrize("characters", [5, 1000])
def test_each_post_gets_its_own_strongest_word(monkeypatch, characters):
    def score(found):
        return np.array([[word.count("a"), -len(word)] for word in found])

    monkeypatch.setattr(words, "_CHARACTERS", characters)
    texts = ["bAnana a", "", "xyz\taaaa", "a" * 30, " ", "xyz"]
    expected = [[3, -1], [0, 0], [4, -3], [12, -6], [0, 0], [0, -3]]
    assert words.strongest(texts, score).tolist() == expected


def test_one_telling_word_is_not_drowned_in_a_long_post(monkeypatch):
    rng = np.random.default_rng(0)
    mild = ["".join(rng.choice(list("abcdefghijkl"), 6)) for _ in range(300)]
    bad = np.arange(len(POSTS)) % 4 == 0
    texts = [" ".join([*rng.choice(mild, 5), "zorx" * int(each)]) for each in bad]
    settings, long = Ngram(kind="ngram", folds=2), " ".join(mild[:100])
    data = training_set(settings, POSTS.assign(text=texts, **{"bad:bad": bad * 1.0}))

    def chances():
        model = linear.fit_language(data, settings)
        return model.probabilities([long, long + " zorx"])[..., 0].mean(axis=0)

    without, with_word = chances()
    assert without < 0.5 < with_word
    monkeypatch.setattr(linear, "_WORD_WEIGHT", 0)
    assert chances()[1] < 0.5


def test_ngrams_cope_with_a_tiny_language_and_with_labels_that_it_lacks(tmp_path):
    lone = toy_posts(1, language="ita").assign(group="lone", **{"colour:red": np.nan})
    posts = pd.concat([POSTS.assign(**{"colour:blue": 0}), lone], ignore_index=True)
    train_member(Ngram(kind="ngram", folds=3), posts, tmp_path)
    english, italian = predict(tmp_path, NEW[:2].assign(language=["eng", "ita"]))
    assert english[2] < 0.05
    assert np.isfinite(italian[0]) and np.isnan(italian[1])


def test_a_few_pseudo_labelled_posts_do_not_take_over_a_new_language(tmp_path):
    extra = toy_posts(2, seed=2, language="und").assign(real=False, group=["x", "y"])
    train_member(
        Ngram(kind="ngram", folds=2), pd.concat([POSTS, extra], ignore_index=True), tmp_path
    )
    np.testing.assert_equal(predict(tmp_path, NEW.assign(language="und")), predict(tmp_path, NEW))


def test_a_post_in_another_language_goes_to_the_nearest_that_the_member_has(
    settings, sample, polar_tasks, tmp_path
):
    settings = settings.model_copy(update={"epochs": 1, "languages": ["en", "ar", "de", "fa"]})
    train_member(settings, sample, tmp_path, polar_tasks)
    score, posts = (
        scorer(tmp_path, polar_tasks, sample),
        sample.query("language in ['eng', 'arb']")[::9],
    )
    others = posts.replace({"language": {"eng": "fa", "arb": "de"}})  # the text decides
    np.testing.assert_equal(score(others).probabilities, score(posts).probabilities)
