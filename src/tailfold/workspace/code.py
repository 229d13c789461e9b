"""Checksums of the code that a function or class can run, found by following the names it uses.

They are of the syntax tree, so comments, docstrings, layout and messages have no effect.
"""

import ast
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from hashlib import sha256
from importlib.util import resolve_name
from itertools import chain
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

PACKAGE = Path(__file__).parents[1]
# These only start the program, report progress and errors, or move finished files.
WITHOUT_EFFECT = ("tailfold.errors", "tailfold.progress", "tailfold.files", "tailfold.startup")
_ON_IMPORT, _EVERYTHING = "<import>", "*"
_IMPORTS = ast.Import, ast.ImportFrom
_TELLING = {ast.Name, ast.Attribute, ast.Constant, *_IMPORTS}
_Place = tuple[str, str]  # a module, and a name in it


def checksums(roots: Collection[str], skipped: Collection[str] = ()) -> dict[str, str]:
    """By module. `roots` and `skipped` are dotted names, of modules or of what they define."""
    by_module: dict[str, list[object]] = defaultdict(list)
    for module, name in sorted(reached(roots, skipped)):
        by_module[module] += _contents(module, name)
    return {name: _checksum(contents) for name, contents in by_module.items() if contents}


def reached(roots: Collection[str], skipped: Collection[str] = ()) -> set[_Place]:
    """The top-level names that `roots` use, in tailfold and in the user's own modules."""
    prefixes = tuple(f"{name}." for name in (*WITHOUT_EFFECT, *skipped))
    waiting, found = [place for root in roots for place in _places(root)], set[_Place]()
    while waiting:
        module, name = place = waiting.pop()
        if place not in found and not f"{module}.{name}.".startswith(prefixes):
            found.add(place)
            waiting += _used(module, name)
    return found


@cache
def _contents(module: str, name: str) -> list[object]:
    """In short, since most stages share most of their code."""
    contents = _module(module).contents(name)
    return [_checksum(contents)] if contents else []


@cache
def _used(module: str, name: str) -> set[_Place]:
    return {place for used in set(_module(module).uses(name)) for place in _places(used)}


def _places(dotted: str) -> Iterator[_Place]:
    """What a dotted name stands for, and each module that is imported on the way to it."""
    module, *rest = dotted.split(".")
    while _path(module):
        yield module, _ON_IMPORT
        if not module.startswith("tailfold"):  # it may hook into tailfold in ways unseen
            yield module, _EVERYTHING
        if not rest or not _path(f"{module}.{rest[0]}"):
            yield module, rest[0] if rest else _EVERYTHING
            return
        module += f".{rest.pop(0)}"


@cache
def _path(module: str) -> Path | None:
    """Its source, unless it is an installed library's."""
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names:
        return None
    others = (Path(entry) for entry in sys.path if not entry.endswith("-packages"))
    for root in [PACKAGE.parent] if top == "tailfold" else others:
        base = root.joinpath(*module.split("."))
        for path in (base / "__init__.py", base.with_name(f"{base.name}.py")):
            if path.is_file():
                return path
    return None


class _Module:
    def __init__(self, name: str, path: Path) -> None:
        tree = ast.parse(path.read_bytes(), path)
        self._name = name
        self._package = name if path.stem == "__init__" else name.rpartition(".")[0]
        self._aliases: dict[str, set[str]] = defaultdict(set)
        self._nodes = {statement: _nodes(statement) for statement in tree.body}
        for node in chain.from_iterable(self._nodes.values()):
            if isinstance(node, _IMPORTS):
                for alias, target, _ in self._imports(node):
                    self._aliases[alias].add(target)
        self._statements: dict[str, list[ast.stmt]] = defaultdict(list)
        for statement in tree.body:
            for defined in _defined_by(statement):
                self._statements[defined].append(statement)

    def contents(self, name: str) -> list[object]:
        """What the name's behaviour depends on, within this module."""
        statements = [
            statement
            for statement in self._statements.get(name, [])
            if not isinstance(statement, _IMPORTS) and not _is_text(statement)
        ]
        nodes = [node for statement in statements for node in self._nodes[statement]]
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        imported = sorted((n, *sorted(self._aliases[n])) for n in names & self._aliases.keys())
        strings = {str(node.value) for node in nodes if isinstance(node, ast.Constant)}
        resources = [_resource(each) for each in sorted(strings & _resources())]
        return [*map(_canonical, statements), *imported, *resources]

    def uses(self, name: str) -> Iterator[str]:
        """Dotted names."""
        if name == _EVERYTHING:
            yield from (f"{self._name}.{each}" for each in self._statements)
        yield from self._aliases.get(name, ())
        for statement in self._statements.get(name, []):
            nodes = self._nodes[statement]
            inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
            for node in nodes:
                if node not in inner:  # of `a.b.c`, only the whole counts
                    yield from self._used_in(node)

    def _used_in(self, node: ast.AST) -> Iterator[str]:
        attributes = ""
        while isinstance(node, ast.Attribute):
            attributes, node = f".{node.attr}{attributes}", node.value
        if isinstance(node, ast.Name):
            yield from (target + attributes for target in self._aliases.get(node.id, ()))
            if node.id in self._statements:
                yield f"{self._name}.{node.id}"
        elif isinstance(node, ast.Constant) and str(node.value).startswith("tailfold."):
            yield str(node.value)  # for `import_module`
        elif isinstance(node, _IMPORTS):
            for alias, target, module in self._imports(node):
                yield target if alias == _EVERYTHING else f"{module}.{_ON_IMPORT}"

    def _imports(self, node: ast.AST) -> Iterator[tuple[str, str, str]]:
        """Each name that the node binds, what it stands for, and the module that it loads."""
        if isinstance(node, ast.Import):
            for each in node.names:
                top = each.name.partition(".")[0]
                yield each.asname or top, each.name if each.asname else top, each.name
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), self._package)
            for each in node.names:
                target = f"{module}.{each.name}"
                yield each.asname or each.name, target, target if _path(target) else module


@cache
def _module(name: str) -> _Module:
    path = _path(name)
    assert path
    return _Module(name, path)


def _nodes(statement: ast.stmt) -> list[ast.AST]:
    """Its names, constants and imports. `ast.walk` would take a second longer in each run."""
    nodes: list[Any] = [statement]
    for node in nodes:
        if type(node) is list:
            nodes += node
        elif isinstance(node, ast.AST):
            nodes += [getattr(node, field, None) for field in node._fields]
    return [node for node in nodes if type(node) in _TELLING]


def _defined_by(statement: ast.stmt) -> list[str]:
    """Any other statement, such as a call or a patch, counts wherever its module is imported."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING":
        return []
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", statement)]
    parts = [part for target in targets for part in getattr(target, "elts", [target])]
    names = [part.id for part in parts if isinstance(part, ast.Name)]
    assigns = isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign)
    return names if assigns and len(names) == len(parts) else [_ON_IMPORT]


def _canonical(node: Any) -> object:
    """Plain values that are the same in every version of Python, unlike those of `ast.dump`."""
    if type(node) is list:
        return [_canonical(each) for each in node if not _is_text(each)]
    if not isinstance(node, ast.AST):
        return node
    if type(node) is ast.Raise and isinstance(node.exc, ast.Call):
        return "Raise", _canonical(node.exc.func)
    return type(node).__name__, [
        (name, _canonical(value))
        for name in node._fields
        if (value := getattr(node, name, None)) not in (None, [])
    ]


def _is_text(node: object) -> bool:
    """A docstring, or a line that is printed."""
    if not isinstance(node, ast.Expr):
        return False
    printed = getattr(getattr(node.value, "func", None), "id", None) == "print"
    return printed or isinstance(node.value, ast.Constant)


@cache
def _resources() -> set[str]:
    paths = [*PACKAGE.glob("*/**/*.yaml"), *PACKAGE.glob("*/**/*.html")]
    return {path.relative_to(PACKAGE).as_posix() for path in paths}


@cache
def _resource(name: str) -> object:
    text = (PACKAGE / name).read_text("utf-8")  # the same with any line endings
    return YAML(typ="safe").load(text) if name.endswith(".yaml") else text


def _checksum(contents: list[object]) -> str:
    return sha256(ascii(contents).encode()).hexdigest()[:32]
