"""Two methods share a stage's result only if they compute the same."""

import dataclasses
import sys

import numpy as np
import pytest

from saim2_jax.features.contract import View
from saim2_jax.features.problem import Examples, TargetLabels
from saim2_jax.methods.identity import identity_of
from saim2_jax.methods.registry import METHODS, make_method
from saim2_jax.training.network import network_of
from saim2_jax.training.recipes import recipes_of
from tests.support import python, toy_problem

PROBLEM, _ = toy_problem()
SCALED = """
import functools, jax
from saim2_jax.methods.saim2 import Saim2
from saim2_jax.methods.settings import setting
class Scaled(Saim2, kw_only=True):
    spread: float = setting(1.0, "")
    def init(self, *arguments):
        return jax.tree.map(lambda leaf: self.spread * leaf, super().init(*arguments))
"""


def recipes(method):
    stages = [stage.replace(findings=None) for stage in method.stages(PROBLEM)]
    return recipes_of(method, stages, network_of(method, 64, 3), PROBLEM, [0])


@pytest.fixture
def method_of(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def method_of(code, **settings):
        (tmp_path / "mine.py").write_text(code)
        return make_method(tmp_path / "mine.py", **settings)

    return method_of


def test_pretraining_is_shared_unless_init_or_a_setting_that_it_reads_differs(method_of):
    first = recipes(method_of(SCALED))[0]
    assert first != recipes(make_method("saim2"))[0]
    assert first != recipes(method_of(SCALED.replace("* leaf", "+ leaf")))[0]
    assert first != recipes(method_of(SCALED, spread=2.0))[0]
    assert first == recipes(method_of(SCALED, tau=0.5))[0]
    assert recipes(method_of(SCALED.partition("    def")[0])) == recipes(make_method("saim2"))


def test_the_activation_and_the_revision_are_in_a_recipe(monkeypatch):
    plain = recipes(make_method("saim2"))[0]
    assert recipes(make_method("saim2", activation="relu"))[0] != plain
    monkeypatch.setattr(METHODS["saim2"], "revision", 99, raising=False)
    assert recipes(make_method("saim2"))[0] != plain
    assert 99 in identity_of(make_method("saim2_plus")).values()


def test_a_function_in_a_stage_does_not_hide_a_setting(method_of):
    code = SCALED.partition("    def")[0] + (
        "    def stages(self, problem):\n"
        "        return [self.pretraining().replace(weight_decay=lambda: self.spread)]"
    )
    assert recipes(method_of(code)) == recipes(method_of(code))
    assert recipes(method_of(code)) != recipes(method_of(code, spread=2.0))


@pytest.mark.slow
def test_an_edit_to_an_imported_file_is_seen_unless_it_is_a_comment(tmp_path):
    (tmp_path / "mine.py").write_text(SCALED + "        from helper import FACTOR")
    script = (
        "from saim2_jax.methods.registry import method_class\n"
        "from saim2_jax.methods.identity import own_code\n"
        "print(*(own_code(method_class(name)) for name in ('mine.py', 'saim2', 'cmd')))"
    )

    def digests(file, addition):
        with (tmp_path / file).open("a") as edited:
            edited.write(addition)
        return python("-c", script, cwd=tmp_path).stdout.split()

    before, after = digests("helper.py", "FACTOR = 1"), digests("helper.py", "0")
    assert before[0] != after[0] and before[1:] == after[1:] == ["None", "None"]
    assert digests("helper.py", "  # Ten.") == after


def test_every_field_that_training_can_read_is_in_a_problems_digest():
    changes = {
        "source": 2 * PROBLEM.source,
        "labels": PROBLEM.labels[::-1],
        "target": PROBLEM.target[::-1],
        "other_views": {"more": View("terms", PROBLEM.source, PROBLEM.target)},
        "domains": PROBLEM.labels,
        "target_labels": TargetLabels(np.array([0]), np.array([1]), np.array([True])),
        "lacking": (1,),
        "uncounted": PROBLEM.labels == 0,
        "examples": Examples(9, np.arange(3)),
    }
    names_only = {"classes", "kind", "view_name", "tuning"}  # A recipe has the last apart.
    assert changes.keys() | names_only == {field.name for field in dataclasses.fields(PROBLEM)}
    digests = {PROBLEM.replace(**{name: value}).digest() for name, value in changes.items()}
    assert len(digests - {PROBLEM.digest()}) == len(changes)


def test_a_stage_that_is_defined_within_stages_does_not_hide_a_setting(method_of):
    code = SCALED.partition("    def")[0] + (
        "    def stages(self, problem):\n"
        "        class Inner(type(self.pretraining())): spread = self.spread\n"
        "        return [self.make_stage(Inner)]"
    )
    assert recipes(method_of(code)) != recipes(method_of(code, spread=2.0))
