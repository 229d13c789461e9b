"""Copying what the user named into the new repo's data folder."""

import filecmp
import re
import shutil
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tailfold.data.layout import LABELS, SPLITS, parts, split_in, tables_in, tables_of
from tailfold.data.naming import languages_named
from tailfold.data.tables import FORMATS, is_table
from tailfold.errors import UserError
from tailfold.project.line_files import join_pairs, pairs_in

HUB = "hf:"
_HUB_SPLITS = {"dev": "validation"}


def copy_source(source: str, split: str, data: Path, encoding: str) -> None:
    """A file, a folder or zip of files or of splits, or a Hugging Face data set."""
    path = Path(source).expanduser()
    if (
        source.startswith(HUB)
        or (path / "state.json").exists()
        or (path / "dataset_dict.json").exists()
    ):
        _save_data_set(source, split, data / split / "posts.parquet")
        return
    if not path.exists():
        raise UserError(f"{source} does not exist")
    if pairs_in(path) or (path.is_file() and path.suffix.lower() == ".zip"):
        with TemporaryDirectory() as scratch:
            copy = shutil.copytree if path.is_dir() else _unpacked
            join_pairs(folder := copy(path, Path(scratch, "copy")), encoding)
            _copy_tables(folder, source, split, data)
        return
    if path.is_file() and not is_table(Path("file").with_suffix(path.suffix)):
        raise UserError(f"{source} is not {FORMATS}; save it as one, or rename it")
    _copy_tables(path, source, split, data)


def _unpacked(path: Path, folder: Path) -> Path:
    try:
        with zipfile.ZipFile(path) as archive:
            folder.mkdir()
            if sum(each.file_size for each in archive.infolist()) > shutil.disk_usage(folder).free:
                raise UserError(f"{path} is too large to unpack into {folder.parent}")
            archive.extractall(folder)
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise UserError(f"cannot unpack {path} ({error})") from None
    return folder


def _copy_tables(path: Path, source: str, split: str, data: Path) -> None:
    if not (tables := tables_in(path)):
        raise UserError(f"{source} holds no {FORMATS.removeprefix('a ')}")
    places = {t: Path(split, t.relative_to(path) if path.is_dir() else t.name) for t in tables}
    if path.is_dir() and split == "train":
        places = _by_split(path, tables)
    for table, place in places.items():
        if (data / place).exists() and not filecmp.cmp(table, data / place, shallow=False):
            raise UserError(f"--train holds a {split} split already")
        (data / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(table, data / place)


def _by_split(folder: Path, tables: list[Path]) -> dict[Path, Path]:
    """Where each table goes in the data folder. Names such as posts_test.csv keep their split."""
    # en/train.csv and de/train.csv are two languages' posts, and not two tasks' labels.
    roots = parts(folder)
    if folder not in roots and all(languages_named(Path(r.name, "a") for r in roots).values()):
        roots = []
    names = [name for split in SPLITS for name in (split, split + LABELS)]
    in_place = {table for root in roots for name in names for table in tables_of(root, name)}
    inside = {table: table.relative_to(folder) for table in tables}
    splits = {t: next(filter(None, map(split_in, inside[t].parts[::-1])), None) for t in tables}
    if not roots and not {"train", None} & set(splits.values()):
        splits = dict.fromkeys(tables)
    # Published labels that stand apart without naming their split are the test posts'.
    loose = [t for t in tables if not splits[t] and re.search("(?i)label(?!l?ed)|gold", t.stem)]
    if len(loose) == 1 and {"train", "test"} <= set(splits.values()):
        splits[loose[0]] = "test" + LABELS
    places = {}
    for table, split in splits.items():
        root = next((root for root in roots if root in table.parents), None)
        if table in in_place or (roots and not (root and split)):
            places[table] = inside[table]
            continue
        # posts_test_labels.csv, beside posts_test.csv
        texts = re.sub(r"(?i)[-_. ]?(gold[-_ ]?)?labels?(?![a-z])", "", table.stem)
        is_apart = split in SPLITS and texts != table.stem and any(t.stem == texts for t in tables)
        named = (split or "train") + LABELS * is_apart
        places[table] = (
            (root or folder).relative_to(folder) / named / table.relative_to(root or folder)
        )
        if named != "train":
            print(f"{inside[table]} is named after a split, and goes to {named}.")
    return places


def _save_data_set(source: str, split: str, path: Path) -> None:
    """`hf:NAME[:CONFIG][@SPLIT]`, or a folder from `save_to_disk`."""
    import datasets

    datasets.disable_progress_bars()
    address, _, chosen = source.removeprefix(HUB).partition("@")
    chosen = chosen or _HUB_SPLITS.get(split, split)
    try:
        if source.startswith(HUB):
            name, _, config = address.partition(":")
            posts = datasets.load_dataset(name, config or None, split=chosen)
        else:
            posts = datasets.load_from_disk(source)
            posts = posts[chosen] if isinstance(posts, datasets.DatasetDict) else posts
    except Exception as error:  # it has a dozen kinds, with nothing else in common
        raise UserError(f"cannot load the {chosen} split of {source} ({error})") from None
    table = posts.to_pandas()
    for column, feature in posts.features.items():
        if isinstance(classes := getattr(feature, "feature", feature), datasets.ClassLabel):
            table[column] = [_named(cell, classes.names) for cell in posts[column]]
    path.parent.mkdir(parents=True)
    table.to_parquet(path, index=False)


def _named(cell: Any, names: list[str]) -> Any:
    if isinstance(cell, list):
        return [names[each] for each in cell]
    return None if cell is None or cell < 0 else names[cell]  # -1 marks a post without a label
