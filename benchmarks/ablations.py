"""The two papers' conclusions, tried on POLAR with stand-in models over three seeds.

    python benchmarks/ablations.py POLAR REWRITES WORK [SEED...]

REWRITES holds PolaFusion's synthetic_*.csv. A quarter of train is set aside, and scored with dev.
The stages run in this process, since 60 DVC experiments would mostly wait for Python to start.
Finished variants are kept in WORK.
"""

import shutil
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from inputs import POLAR

from tailfold.evaluation.bootstrap import by_task, interval, resampled
from tailfold.evaluation.scores import predicted_in
from tailfold.params import Params
from tailfold.presets.use import as_yaml
from tailfold.stages import run
from tailfold.workspace import store

ROOT = Path(__file__).resolve().parents[1]
SEEDS = (42, 43, 44)
LANGUAGES = ["amh", "arb", "eng", "fas", "khm", "ori", "tur"]
LABSE = {"kind": "frozen", "model": "sentence-transformers/LaBSE", "layers": [6, 9]}
MINILM = {
    "kind": "finetune",
    "model": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
MINILM |= {"folds": 1, "holdout": 0.05, "epochs": 1, "top_layers": 2, "int8": True}
MINILM |= {"learning_rate": 3e-4, "loss": "cross_entropy", "languages": ["tur", "arb"]}
MEMBERS = {
    "ngram": {"kind": "ngram", "folds": 3},
    "labse": LABSE | {"folds": 3},
    "one": LABSE | {"folds": 1, "holdout": 0.2},
    "seeds": LABSE | {"folds": 5, "holdout": 0.2},
    "cls": MINILM | {"pooling": "cls"},
    "concat": MINILM | {"pooling": "concat"},
}
PAPER = {"combine": "vote", "gate": "hard"}
FIXED = PAPER | {"thresholds": {"polarization": 0.5, "type": 0.35, "manifestation": 0.3}}
BOTH = ["ngram", "labse"]
SIZES = {"ensemble": (BOTH, FIXED), "one": (["one"], FIXED)}
# By what is trained on: each variant's members and decision.
VARIANTS = {
    "plain": SIZES
    | {name: ([name], FIXED) for name in ("seeds", "cls", "concat")}
    | {name: (BOTH, PAPER | {"tuning": name}) for name in ("per_label", "per_language")}
    | {"argmax": (BOTH, FIXED | {"forced_argmax": True}), "ours": (BOTH, {"gate": "hard"})},
    "ungated": SIZES,
    "rewrites": SIZES,
}
CHANGES = {
    "One model to the ensemble": ("plain-one", "plain-ensemble"),
    "Gating, ensemble": ("ungated-ensemble", "plain-ensemble"),
    "Gating, one model": ("ungated-one", "plain-one"),
    "Rewrites, ensemble": ("plain-ensemble", "rewrites-ensemble"),
    "Rewrites, one model": ("plain-one", "rewrites-one"),
    "Thresholds tuned per label": ("plain-ensemble", "plain-per_label"),
    "Thresholds tuned per language": ("plain-ensemble", "plain-per_language"),
    "Forced argmax": ("plain-ensemble", "plain-argmax"),
    "The stacker and expected F1": ("plain-ensemble", "plain-ours"),
    "cls to concat pooling": ("plain-cls", "plain-concat"),
    "One seed to five": ("plain-one", "plain-seeds"),
}


def prepare(polar: Path, rewrites: Path) -> None:
    for language in LANGUAGES:
        train, dev = (pd.read_csv(polar / split / f"{language}.csv") for split in ("train", "dev"))
        aside = train.sample(frac=0.25, random_state=0)
        store.write(Path(f"data/train/{language}.csv"), train.drop(aside.index))
        store.write(Path(f"data/dev/{language}.csv"), pd.concat([dev, aside]).convert_dtypes())
    shutil.copytree(rewrites, "imported", dirs_exist_ok=True, copy_function=shutil.copyfile)
    shutil.copyfile(ROOT / "prompts.yaml", "prompts.yaml")


def configure(seed: int, training: str, members: list[str], ensemble: dict) -> None:
    params = Params(ROOT / "params.yaml").values | {"seed": seed, "data": {"path": "data"}}
    params |= {"members": {name: MEMBERS[name] for name in members}, "ensemble": ensemble}
    params["pseudo_label"] = {"enabled": False}
    if training == "rewrites":
        params["augment"]["imported"] = sorted(p.name for p in store.IMPORTED.glob("synthetic_*"))
    for task in params["tasks"].values() if training == "ungated" else []:
        task.pop("gate", None)
    Path("params.yaml").write_text(as_yaml(params, 1))


def measure(seed: int, training: str, results: Path) -> None:
    variants = VARIANTS[training]
    members = sorted({name for own, _ in variants.values() for name in own})
    configure(seed, training, members, FIXED)
    for stage in ("check", "preprocess", "generate"):
        run(stage)
    store.write(
        store.REQUESTS, pd.DataFrame(columns=["method", "task", "label", "language", "planned"])
    )
    run("filter")
    for name in members:
        run("embed", name)
        run("train", name, "1")
        run("predict", name, "1")
    for variant, (own, ensemble) in variants.items():
        configure(seed, training, own, ensemble)
        run("ensemble", "1")
        run("pseudo_label")
        run("evaluate")
        store.write(results / f"{training}-{variant}-{seed}.parquet", store.read(store.SCORED))


def summarise(results: Path) -> None:
    print("| change | " + " | ".join(task.name for task in POLAR) + " |")
    for title, pair in CHANGES.items():
        runs = [store.read(results / f"{name}-{seed}.parquet") for name in pair for seed in SEEDS]
        runs = [scored[scored["split"] == "dev"] for scored in runs]
        draws = resampled(runs[0], [predicted_in(each, POLAR) for each in runs], POLAR)
        cells = []
        for scores in by_task(draws, POLAR).values():
            before, after = np.split(scores, 2)
            mean, low, high = interval((after - before).mean(axis=0))
            agree = len(set(np.sign(after - before)[:, 0])) == 1 and low * high > 0
            cells.append(f"{before[:, 0].mean():.3f} {mean:+.3f} ±{high - mean:.3f}{'*' * agree}")
        print(f"| {title} | {' | '.join(cells)} |")


def main(polar: Path, rewrites: Path, work: Path, seeds: list[int]) -> None:
    for seed in seeds:
        (work / str(seed)).mkdir(parents=True, exist_ok=True)
        with chdir(work / str(seed)):
            prepare(polar, rewrites)
            for training, variants in VARIANTS.items():
                if not (work / f"{training}-{list(variants)[-1]}-{seed}.parquet").exists():
                    measure(seed, training, work)
    if len(list(work.glob("rewrites-one-*.parquet"))) == len(SEEDS):
        summarise(work)


if __name__ == "__main__":
    folders = (Path(name).resolve() for name in sys.argv[1:4])
    main(*folders, [*map(int, sys.argv[4:])] or list(SEEDS))
