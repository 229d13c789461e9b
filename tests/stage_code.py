"""Which source files a stage runs, found by following its imports."""

import ast
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"
# These only report progress and errors, or move finished files.
WITHOUT_EFFECT = {"errors.py", "progress.py", "files.py"}


def imported_files(module, seen=None):
    seen = set() if seen is None else seen
    base = SOURCE.joinpath(*module.split("."))
    path = base / "__init__.py" if base.is_dir() else base.with_suffix(".py")
    if path.exists() and path not in seen:
        seen.add(path)
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("tailfold"):
                for name in [node.module, *(f"{node.module}.{each.name}" for each in node.names)]:
                    imported_files(name, seen)
    return seen


def code_of(*modules):
    paths = set().union(*map(imported_files, modules))
    return {
        path.relative_to(SOURCE.parent).as_posix()
        for path in paths
        if path.name not in {*WITHOUT_EFFECT, "__init__.py"}
    }
