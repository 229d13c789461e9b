"""Posts and labels that are published as two text files, matched by line, as TweetEval's are."""

import csv
from pathlib import Path

from tailfold.data.formats.delimited import opened
from tailfold.errors import UserError


def pairs_in(folder: Path) -> dict[Path, Path]:
    """Each NAME_text.txt, and the NAME_labels.txt beside it."""
    found = {
        texts: texts.with_name(texts.name.removesuffix("text.txt") + "labels.txt")
        for texts in sorted(folder.rglob("*_text.txt"))
    }
    return {texts: labels for texts, labels in found.items() if labels.is_file()}


def join_pairs(folder: Path, encoding: str) -> None:
    """Replaces each pair by NAME.csv, with the classes' names if a mapping.txt has them."""
    pairs = pairs_in(folder)
    for texts, labels in pairs.items():
        posts, given = _lines(texts, encoding), _lines(labels, encoding)
        if len(posts) != len(given):
            raise UserError(
                f"{texts.name} has {len(posts):,} lines and {labels.name} has {len(given):,}, "
                "so they cannot be matched by line"
            )
        mapping = texts.with_name("mapping.txt")
        entries = _lines(mapping, encoding) if mapping.exists() else []
        names = dict(entry.partition("\t")[::2] for entry in entries)
        table = texts.with_name(texts.name.removesuffix("_text.txt") + ".csv")
        if table.exists():
            raise UserError(f"{table.name} may repeat {texts.name}; move one of them away")
        with table.open("w", encoding=encoding, newline="") as file:
            rows = zip(posts, (names.get(each) or each for each in given), strict=True)
            csv.writer(file).writerows([("text", "label"), *rows])
        print(f"{texts.name} and {labels.name} are matched by line, as `text` and `label`.")
    for texts, labels in pairs.items():
        for path in texts, labels, texts.with_name("mapping.txt"):
            path.unlink(missing_ok=True)


def _lines(path: Path, encoding: str) -> list[str]:
    with opened(path, encoding) as file:
        return [line.strip() for line in file.read().rstrip().split("\n")]
