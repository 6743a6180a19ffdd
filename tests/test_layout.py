import ast
import graphlib

import pytest

from tests.support import PACKAGE, python

LAYERS = ["core", "stats", "io", "datasets", "features", "linear", "methods", "training"]
LAYERS += ["experiments", "app", "cli"]


def imports_of(layer):
    for path in (PACKAGE / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}." for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from (f"{alias.name}." for alias in node.names)


def test_a_folder_imports_only_from_those_before_it():
    for number, layer in enumerate(LAYERS):
        later = ("launch.", *(f"saim2_jax.{name}." for name in LAYERS[number + 1 :]))
        assert [name for name in imports_of(layer) if name.startswith(later)] == []


@pytest.mark.parametrize("layer", ["stats", "io", "datasets", "linear"])
def test_it_does_not_import_jax(layer):
    with_jax = ("jax.", "flax.", "saim2_jax.core.")
    assert [name for name in imports_of(layer) if name.startswith(with_jax)] == []


def test_top_level_help_imports_nothing_heavy():
    script = "import sys, saim2_jax.cli.main as m; m.main(['--help']); print(*sys.modules)"
    words = python("-c", script).stdout.split()
    assert "Usage:" in words
    assert not {"jax", "numpy", "sklearn"} & set(words)


def test_no_files_import_each_other_in_a_circle():
    """An import within a function counts too, and a package stands for its `__init__.py`."""
    files = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in PACKAGE.rglob("*.py")
    }

    def imported(path):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import."
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (name if name in files else node.module for name in names)
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)

    graph = {name: set(imported(path)) for name, path in files.items()}
    graph["saim2_jax"] = set()  # It loads the estimators only when they are asked for.
    order = graphlib.TopologicalSorter(graph).static_order()  # It raises on a circle.
    assert {"saim2_jax.features.joined", "saim2_jax.methods"} <= set(order)
