"""What tells a method from every other, so that stored work is reused only by its like.

A shipped method counts by its `revision`. A user's counts by the syntax trees of its files and of
the files that they import, so that comments, docstrings and layout do not matter.
"""

import ast
import contextlib
import dataclasses
import hashlib
import importlib.util
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from saim2_jax.methods.contract import Method

_DOCUMENTED = ast.Module, ast.ClassDef, ast.FunctionDef


class UserModule(NamedTuple):
    """One module of the user's, as it was when first read."""

    spec: Any  # The module's `__spec__`, which changes when it is reloaded.
    path: Path | None
    digest: str
    imports: list[str]


_SOURCES: dict[str, UserModule] = {}  # Read once, since a file may be edited while its code runs.


def identity_of(method: Method) -> dict[str, Any]:
    """What identifies `method` beside its name and settings. Empty if it is as first released."""
    return {k: v for k, v in {"code": own_code(type(method)), **revisions(method)}.items() if v}


def revisions(method: Method) -> dict[str, int]:
    """The revisions of the classes and parts of `method`, leaving out those that are still 1."""
    own = {cls.__name__: vars(cls).get("revision", 1) for cls in type(method).__mro__}
    own |= method.revised_parts()
    return {f"revision of {name}": number for name, number in own.items() if number != 1}


def naming_settings(method: Method) -> dict[str, Any]:
    """The settings of `method` that name its stored work: all but added ones at their defaults."""
    return {
        field.name: getattr(method, field.name)
        for field in dataclasses.fields(method)
        if not field.metadata.get("added") or getattr(method, field.name) != field.default
    }


def own_code(*classes: type) -> str | None:
    """A digest of the user's code in these `classes`; None if all of it is shipped."""
    return digest_of(sources) if (sources := own_sources(*classes)) else None


def digest_of(sources: dict[str, UserModule]) -> str:
    """One digest of the user's modules `sources`, whatever their names."""
    own = sorted({source.digest for source in sources.values()})
    return hashlib.sha256(" ".join(own).encode()).hexdigest()[:16]


def own_sources(*classes: type) -> dict[str, UserModule]:
    """The user's modules that define these `classes`, and then those that they import, by name."""
    modules = (base.__module__ for cls in classes for base in cls.__mro__)
    shipped = "builtins", "flax.", "saim2_jax."
    return with_imports(*(name for name in modules if not name.startswith(shipped)))


def with_imports(*modules: str) -> dict[str, UserModule]:
    """The user's `modules`, and then those of the user's that they import, by name."""
    names = list(dict.fromkeys(modules))
    for name in names:  # A breadth-first search: the list grows as imports are found.
        names += [other for other in dict.fromkeys(_source_of(name).imports) if other not in names]
    return {name: _source_of(name) for name in names}


def forget_if_edited(cls: type) -> bool:
    """If any of a method's files has changed, makes the next import read them all again.

    Args:
        cls: The method's class.

    Returns:
        Whether one had changed.
    """
    sources = {name: source for name, source in own_sources(cls).items() if source.path}
    if all(s.path and s.path.is_file() and _digest(s.path) == s.digest for s in sources.values()):
        return False
    for name in sources.keys() - {cls.__module__}:
        del _SOURCES[name]
        sys.modules.pop(name, None)
    return True


def _digest(path: Path) -> str:
    content = path.read_bytes()
    with contextlib.suppress(SyntaxError, ValueError):  # A compiled module counts by its bytes.
        tree = ast.parse(content)
        for node in ast.walk(tree):
            if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
                del node.body[0]
        content = ast.unparse(tree).encode()
    return hashlib.sha256(content).hexdigest()


def _source_of(name: str) -> UserModule:
    module = sys.modules.get(name)
    spec = module.__spec__ if module else importlib.util.find_spec(name)
    if name not in _SOURCES or (module and _SOURCES[name].spec is not spec):
        path = Path(getattr(module, "__file__", None) or getattr(spec, "origin", None) or "")
        if not path.is_file():  # As in a notebook. A random digest keeps it from reusing work.
            return UserModule(spec, None, uuid.uuid4().hex, [])
        content = path.read_bytes() if path.suffix == ".py" else b""
        imports = _imports(content, name, getattr(spec, "parent", None))
        _SOURCES[name] = UserModule(spec, path, _digest(path), list(imports))
    return _SOURCES[name]


def _imports(content: bytes, importer: str, package: str | None) -> Iterator[str]:
    """The modules that it imports anywhere, without installed libraries."""
    nodes: list[ast.AST] = [ast.parse(content)]
    for node in nodes:  # The list grows as we go. Expressions are skipped, as they import nothing.
        nodes += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
        if isinstance(node, ast.Import):
            yield from (
                alias.name for alias in node.names if _is_users_module(alias.name, importer)
            )
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = (base, *(f"{base}.{alias.name}" for alias in node.names))
            yield from (name for name in names if _is_users_module(name, importer))


def _is_users_module(name: str, importer: str) -> bool:
    """Whether an imported name is a module of the user's, and not of an installed library."""
    top, parent = name.partition(".")[0], name.rpartition(".")[0]
    if top == "saim2_jax" or top in sys.stdlib_module_names:
        return False
    found = importlib.util.find_spec(top)
    if found is None:
        return False
    place = Path(found.origin or next(iter(found.submodule_search_locations or ()), ""))
    if {"site-packages", "dist-packages"} & set(place.parts) and top != importer.partition(".")[0]:
        return False
    # Only a package has submodules, and `find_spec` would run a plain module to look for one.
    if parent and not getattr(importlib.util.find_spec(parent), "submodule_search_locations", None):
        return False
    found = importlib.util.find_spec(name)
    return found is not None and bool(found.origin)
