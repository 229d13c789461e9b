"""The papers' ablations, as settings for `dvc exp run -S`, on whichever members params.yaml has."""

from itertools import product

from tailfold.errors import UserError
from tailfold.schema import Schema

Variants = dict[str, list[str]]


def polafusion(params: Schema) -> Variants:
    """Its Figure 3: from one model to all, then augmentation, tuning and forced argmax."""
    names, plain = _trained(params), _baseline(params) + _no_synthetic(params)
    variants = {}
    for size, single in [("one model", _single(names)), ("all folds", [])]:
        for name in names if len(names) > 1 else []:
            own = [each for each in single if f".{name}." in each]
            variants[f"{name}, {size}"] = plain + own + _only(params, [name])
        variants[f"every member, {size}"] = plain + single + _only(params, names)
    whole = _baseline(params) + _only(params, names)
    if augments(params):
        variants["+ augmentation"] = whole
    tuned = whole + [_set(f"ensemble.thresholds.{task}", "null") for task in params.tasks]
    return variants | {
        "thresholds tuned per label": [*tuned, _set("ensemble.tuning", "per_label")],
        "thresholds tuned per language": [*tuned, _set("ensemble.tuning", "per_language")],
        "+ forced argmax": [*whole, _set("ensemble.forced_argmax", "true")],
    }


def redasers(params: Schema) -> Variants:
    """Its Table 1: pooling x augmentation x ensemble."""
    names = [name for name, member in params.members.items() if hasattr(member, "pooling")]
    if not names:
        raise UserError("pooling needs a finetune member; `tailfold use redasers` has two")
    poolings = {
        kind: [_set(f"members.{name}.pooling", kind) for name in names]
        for kind in ("concat", "cls")
    }
    sizes = {"ensemble": [], "one model": _single(names)}
    return _grid(_baseline(params) + _only(params, names), poolings, _augmentation(params), sizes)


def single(params: Schema) -> Variants:
    """What PolaFusion leaves open: gating x augmentation, for one model of the last member."""
    name = _trained(params)[-1:]
    gated = [task for task, settings in params.tasks.items() if settings.gate]
    gates = {"gated": [], "not gated": [_set(f"tasks.{task}.gate", "null") for task in gated]}
    base = _baseline(params) + _only(params, name) + _single(name)
    return _grid(base, gates if gated else {"": []}, _augmentation(params))


STUDIES = {study.__name__: study for study in (polafusion, redasers, single)}


def _grid(base: list[str], *axes: Variants) -> Variants:
    return {
        ", ".join(filter(None, names)): base
        + [setting for axis, name in zip(axes, names, strict=True) for setting in axis[name]]
        for names in product(*axes)
    }


def _baseline(params: Schema) -> list[str]:
    """Both papers vote, at fixed thresholds. Pseudo-labelling is part of neither ablation."""
    loose = [task for task in params.tasks if params.ensemble.thresholds.get(task) is None]
    return [
        _set("ensemble.combine", "vote"),
        _set("ensemble.forced_argmax", "false"),
        _set("pseudo_label.enabled", "false"),
        *(_set(f"ensemble.thresholds.{task}", "0.5") for task in loose),
    ]


def _trained(params: Schema) -> list[str]:
    if names := [name for name, member in params.members.items() if member.role.portable]:
        return names
    raise UserError("every member is imported, so there is nothing to train another way")


def _only(params: Schema, names: list[str]) -> list[str]:
    return [f"~members.{name}" for name in params.members if name not in names]


def _single(names: list[str]) -> list[str]:
    sizes = {"folds": "1", "holdout": "0.2"}
    return [_set(f"members.{name}.{key}", value) for name in names for key, value in sizes.items()]


def augments(params: Schema) -> bool:
    return bool(params.augment.llm.base_url or params.augment.imported)


def _no_synthetic(params: Schema) -> list[str]:
    off = [_set("augment.llm.base_url", "null"), _set("augment.imported", "[]")]
    return off if augments(params) else []


def _augmentation(params: Schema) -> Variants:
    if augments(params):
        return {"augmented": [], "not augmented": _no_synthetic(params)}
    return {"": []}


def _set(key: str, value: str) -> str:
    return f"++{key}={value}"  # whether or not params.yaml lists the key
