"""The recipes, end to end, with tiny random models in place of those that they name."""

import shutil

import numpy as np
import pandas as pd
import pytest
from dvc.utils.hydra import apply_overrides
from fake_llm import completion
from helpers import ROOT, SAMPLE
from pretend_gpu import pretend_gpu
from stand_ins import write_stand_in

import tailfold
from tailfold.errors import UserError
from tailfold.experiments.studies import STUDIES
from tailfold.params import Params
from tailfold.presets.use import use
from tailfold.schema import validate
from tailfold.stages import check

RECIPES = sorted(path.stem for path in (ROOT / "src/tailfold/presets/recipes").iterdir())


def use_stand_ins(repo, **changes):
    """A tiny model for each one that the members name, just deep enough for their settings."""
    for name, member in repo.params["members"].items():
        if "model" in member:
            layers = max([*member.get("layers", []), member.get("top_layers", 0) + 1])
            write_stand_in(member["model"], repo.path / name, layers)
            member |= {"model": name, "max_length": 8, "epochs": 2}
            member |= {"batch_size": 128} if member["kind"] == "finetune" else {}
        repo.set(f"members.{name}", member | {k: v for k, v in changes.items() if k in member})


def connect(repo, llm):
    repo.set("augment.llm.base_url", llm.url)
    repo.set("augment.llm.model", "small")


@pytest.mark.slow
def test_polafusion(fresh, llm):
    use(["polafusion"], fresh.path / "params.yaml")
    use_stand_ins(fresh)
    connect(fresh, llm)
    fresh.run_here("bundle", "evaluate")
    assert len(list(fresh.path.glob("model/members/*/fold*"))) == 24
    assert fresh.count("synthetic", "kept") > 0
    assert fresh.count("test", "pseudo-labelled") == 140
    assert fresh.scores["test"]["type"]["transductive"]
    assert len(list(fresh.path.glob("submissions/test/subtask_?.zip"))) == 3


def test_redasers_on_files_like_hsd2langs(fresh, llm):
    def look_alike(split, language):
        posts = pd.read_csv(SAMPLE / split / f"{language}.csv")
        return pd.DataFrame(
            {"ID": posts["id"], "Text": posts["text"], "Label": posts["polarization"]}
        )

    turkish = look_alike("train", "tur")
    tables = {
        f"train/tr/{topic}": turkish[n::3]
        for n, topic in enumerate(["Refugee", "Isr-Pal", "Greece"])
    }
    tables |= {
        "train/ar/train": look_alike("train", "arb"),
        "test/ar/test": look_alike("test", "arb"),
    }
    tables["test/tr/test"] = look_alike("test", "tur").drop(columns="Label")
    for name, table in tables.items():
        (path := fresh.path / f"data/hsd2lang/{name}.csv").parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(path, index=False)
    use(["hsd2lang", "redasers"], fresh.path / "params.yaml")
    use_stand_ins(fresh)
    connect(fresh, llm)
    llm.answer = lambda prompt: completion(f"Bu bir çeviri örneğidir, sayısı da {hash(prompt)}")
    fresh.run_here("bundle", "evaluate")

    assert set(pd.read_parquet(fresh.path / "build/synthetic.parquet")["language"]) == {"tr"}
    assert len({path.read_bytes() for path in fresh.path.glob("model/members/turkish/fold*")}) == 5
    scored = pd.read_csv(fresh.path / "metrics/languages.csv").set_index(["split", "language"])
    assert scored["posts"]["oof", "tr"] == pytest.approx(len(turkish) / 5, abs=1)
    submitted = pd.read_csv(fresh.path / "submissions/test/tr.csv")
    assert list(submitted) == ["ID", "Prediction"]
    assert submitted["ID"].tolist() == tables["test/tr/test"]["ID"].tolist()


@pytest.mark.parametrize(
    "recipe",
    [
        pytest.param(each, marks=[] if each == "gpu" else [pytest.mark.slow])
        for each in RECIPES
        if each != "ngram"
    ],
)
def test_every_recipe_trains_and_predicts_on_a_gpu(fresh, recipe):
    use([recipe], fresh.path / "params.yaml")
    for path in [*fresh.path.glob("data/sample/*/eng.csv"), *fresh.path.glob("data/*/*/spa.csv")]:
        path.unlink()
    fresh.drop("ngram")  # it never leaves the CPU
    fresh.set("pseudo_label.enabled", False)
    use_stand_ins(fresh, folds=2, epochs=1, batch_size=24)
    with pretend_gpu() as gpu:
        fresh.run_here("bundle", "export")
        model = tailfold.load(fresh.path / "model")
        assert np.isfinite(model.predict_proba(["Merhaba", "مرحبا"], ["tur", "arb"])).all(axis=None)
    # The host waits only between one fold model's only epoch and the next one's.
    models = len(list(fresh.path.glob("model/members/*/fold*")))
    assert len(gpu.steps) > 2 * models > 0
    assert len(gpu.waiting_steps) <= models


@pytest.mark.parametrize(("study", "size"), [("polafusion", 10), ("redasers", 8), ("single", 4)])
def test_each_variant_of_a_study_is_valid_and_differs_from_the_others(fresh, llm, study, size):
    use(["polafusion"], path := fresh.path / "params.yaml")
    connect(fresh, llm)
    seen = set()
    for settings in STUDIES[study](validate(Params(path))).values():
        apply_overrides(copy := shutil.copy(path, fresh.path / "variant.yaml"), settings)
        seen.add(validate(Params(copy)).model_dump_json())
    assert len(seen) == size


def test_posts_put_in_the_data_folder_stay_out_of_git(fresh):
    fresh.run("git", "init")
    (folder := fresh.path / "data/mine").mkdir()
    (folder / "train.csv").write_text("text\nprivate\n")
    assert "data/mine" not in fresh.run("git", "add", "--dry-run", ".")
    fresh.run("dvc", "add", "data/mine")
    assert "data/mine.dvc" in fresh.run("git", "add", "--dry-run", ".")


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("data/polar", "tailfold fetch polar"),
        ("data/hsd2lang", "dvc add data/hsd2lang"),
        ("data/shared", "dvc pull data/shared"),
    ],
)
def test_missing_data_is_met_with_the_command_that_gets_it(fresh, monkeypatch, path, advice):
    monkeypatch.chdir(fresh.path)
    (fresh.path / "data/shared.dvc").touch()
    fresh.set("data.path", path)
    with pytest.raises(UserError, match=advice):
        check.main(Params(fresh.path / "params.yaml"))
