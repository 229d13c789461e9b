"""Queueing a study's experiments with DVC, and gathering their scores."""

import re
import subprocess
import sys
from pathlib import Path
from secrets import token_hex

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tailfold.errors import UserError
from tailfold.experiments.revisions import Revision
from tailfold.experiments.studies import STUDIES, augments
from tailfold.schema import Schema
from tailfold.workspace import store

FOLDER = Path("ablations")


def ablate(study: str, params: Schema, seeds: int) -> None:
    if study not in STUDIES:
        raise UserError(f'there is no study "{study}"; choose from {", ".join(STUDIES)}')
    variants, run = STUDIES[study](params), token_hex(2)
    if len(variants) < 2:
        raise UserError(
            "params.yaml has neither a gate nor synthetic posts, so nothing to leave out"
        )
    queued = {}
    for seed in range(params.seed, params.seed + seeds):
        for variant, settings in variants.items():
            name = "-".join([*re.findall("[A-Za-z0-9]+", variant), str(seed), run])
            flags = [f"--set-param={setting}" for setting in [*settings, f"seed={seed}"]]
            _dvc("exp", "run", "--queue", "--name", name, *flags, "evaluate")
            queued[name] = variant, seed
    _dvc("exp", "run", "--run-all")

    table = _scores(queued)
    store.write(FOLDER / f"{study}.csv", table)
    split = "dev" if (table["split"] == "dev").any() else "oof"
    own = table[table["split"] == split]
    _draw(own, f"{study}: macro-F1 on {split}", FOLDER / f"{study}.png")
    means = own.pivot_table("macro_f1", "variant", "task", sort=False)
    print(f"\nMacro-F1 on {split}, the mean of {seeds} seed{'s' * (seeds > 1)}")
    print(means.rename_axis(index=None, columns=None).to_string(float_format="%.3f"))
    print(f"Each experiment's name and scores are in {FOLDER / study}.csv, beside a plot.")
    if not augments(params):
        print("Augmentation is left out: neither augment.llm nor augment.imported is set.")
    if failed := [name for name in queued if name not in set(table["experiment"])]:
        raise UserError(f"{', '.join(failed)} failed; `dvc queue logs NAME` says why")


def _dvc(*arguments: str) -> None:
    done = subprocess.run([sys.executable, "-m", "dvc", *arguments], check=False)
    if done.returncode and "--queue" in arguments:
        raise UserError("DVC could not queue an experiment, for the reason above")


def _scores(queued: dict[str, tuple[str, int]]) -> pd.DataFrame:
    """Test scores stay out, so that an ablation cannot wear them out."""
    rows = []
    for name, (variant, seed) in queued.items():
        try:
            scores = Revision.read(name).scores
        except UserError:
            continue
        rows += [
            (variant, seed, name, split, task, figures["macro_f1"])
            for split in ("oof", "dev")
            for task, figures in scores.get(split, {}).items()
        ]
    if not rows:
        raise UserError(f"no experiment finished; `dvc queue logs {next(iter(queued))}` says why")
    return pd.DataFrame(
        rows, columns=["variant", "seed", "experiment", "split", "task", "macro_f1"]
    )


def _draw(table: pd.DataFrame, title: str, path: Path) -> None:
    variants, tasks = table["variant"].unique().tolist(), table.groupby("task", sort=False)
    figure = Figure((3 + 2.6 * tasks.ngroups, 1.4 + 0.35 * len(variants)), layout="constrained")
    axes = figure.subplots(1, tasks.ngroups, sharey=True, squeeze=False)[0]
    for axis, (task, rows) in zip(axes, tasks, strict=True):
        places = rows["variant"].map(variants.index)
        means = rows["macro_f1"].groupby(places).mean()
        axis.plot(rows["macro_f1"], places, ".", color="0.6")
        axis.plot(means, means.index, "o", color="firebrick")
        axis.set(title=str(task), yticks=range(len(variants)), yticklabels=variants)
        axis.grid(axis="y", color="0.92")
    width = max(np.ptp(axis.get_xlim()) for axis in axes)  # so that equal gaps look equal
    for axis in axes:
        axis.set_xlim(np.mean(axis.get_xlim()) + np.array([-0.5, 0.5]) * width)
    axes[0].invert_yaxis()
    figure.suptitle(title + "; grey dots are single seeds" * (table["seed"].nunique() > 1))
    figure.savefig(path, dpi=110)
