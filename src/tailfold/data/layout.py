"""Which files of the data folder belong to which split."""

import re
from pathlib import Path

from tailfold.data.tables import FORMATS, is_hidden, is_note, is_table
from tailfold.errors import UserError

SPLITS = ("train", "dev", "test", "unlabeled")
LABELS = "_labels"  # as in test_labels.csv, for labels that are published apart from the posts
ADDED = "added"  # the folder of `tailfold add`
_OTHER_NAMES = {"unlabelled": "unlabeled", "validation": "dev", "valid": "dev", "val": "dev"}
_WORDS = {
    "train": "train|training|trn",
    "test": "test|testing|tst|holdout|heldout",
    "dev": "dev|devel|development|val|valid|validation|eval",
    "unlabeled": "unlabell?ed",
}


def split_named(name: str) -> str:
    return _OTHER_NAMES.get(name.lower(), name.lower())


def split_in(name: str) -> str | None:
    """The split that a word of a name or cell stands for, as in olid-training-v1 or TestSet."""
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    for split, names in _WORDS.items():
        if any(re.fullmatch(f"(?:{names})(?:set|data)?", word) for word in words):
            return split
    return None


def _split_of(entry: Path) -> str:
    return split_named(entry.name if entry.is_dir() else entry.stem)


def _entries(folder: Path) -> list[Path]:
    return [entry for entry in sorted(folder.iterdir()) if not is_hidden(entry)]


def parts(folder: Path) -> list[Path]:
    """The folder itself or, where each task has its own `train`, those tasks' folders."""

    def has_train(inside: Path) -> bool:
        return inside.is_dir() and any(_split_of(entry) == "train" for entry in _entries(inside))

    return [folder] if has_train(folder) else list(filter(has_train, _entries(folder)))


def unread(folder: Path) -> list[str]:
    """Tables and folders that belong to no split."""
    roots = parts(folder)
    entries = {entry for inside in [folder, *roots] for entry in _entries(inside)} - set(roots)
    entries.discard(folder / ADDED)
    others = [e for e in sorted(entries) if _split_of(e).removesuffix(LABELS) not in SPLITS]
    return [e.relative_to(folder).as_posix() for e in others if is_table(e) or e.is_dir()]


def tables_of(part: Path, split: str) -> list[Path]:
    """`SPLIT.csv` in any format, and all that is under `SPLIT/`."""
    return [path for e in _entries(part) if _split_of(e) == split for path in tables_in(e)]


def tables_in(entry: Path) -> list[Path]:
    if entry.is_dir():
        return [path for inner in _entries(entry) for path in tables_in(inner)]
    if not is_table(entry) and not is_note(entry):
        raise UserError(f"{entry} is not {FORMATS}; save it as one, or move it away")
    return [entry] if is_table(entry) else []
