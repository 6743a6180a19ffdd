"""Random search, and scorers of the user's own."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from saim2_jax.errors import InputError
from saim2_jax.experiments.definitions import grid_rows, random_settings
from saim2_jax.methods.registry import METHODS, make_method
from tests.support import ROOT, assert_refused, quick_flags

SWEEP = "sweep", "--dataset=synthetic", "--task=novels:gadgets", "--seeds=1", "--name=mine"
RANGED = """
from saim2_jax.methods.saim2 import Saim2
from saim2_jax.methods.settings import LogUniform

class Ranged(Saim2, kw_only=True):
    def search_space(self):
        return {SPACE}
"""


def method_with(space, folder):
    (folder / "ranged.py").write_text(RANGED.replace("SPACE", space))
    return str(folder / "ranged.py")


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"self_training"}))
def test_a_search_begins_at_the_defaults_and_can_be_extended(name):
    few, more = random_settings(name, 4), random_settings(name, 8)
    assert few[0] == {} and more[:4] == few
    assert len({make_method(name, **settings) for settings in more}) == 8


def test_given_settings_are_not_drawn_and_a_small_space_ends(tmp_path):
    rows = grid_rows(["saim2", "dann"], {"steps": [7, 9]}, trials=3)
    assert [row.method for row in rows] == ["saim2"] * 6 + ["dann"] * 6
    assert {row.options["steps"] for row in rows} == {7, 9}
    assert len({row.label for row in rows}) == 12
    assert len(random_settings(method_with("'tau': [0.5, 0.99]", tmp_path), 20)) == 2


def test_a_log_uniform_range_fills_each_order_of_magnitude(tmp_path):
    space = "'swd_weight': LogUniform(0.1, 1000.0), 'steps': LogUniform(10, 1000)"
    _, *drawn = random_settings(method_with(space, tmp_path), 401)
    counts, _ = np.histogram([each["swd_weight"] for each in drawn], [0.1, 1, 10, 100, 1000])
    assert counts.sum() == 400 and counts.min() > 70
    assert all(type(each["steps"]) is int and 10 <= each["steps"] <= 1000 for each in drawn)


@pytest.mark.parametrize(
    "space", ["'tau': LogUniform(0, 1)", "'tau': 0.5", "'tau': [2.0]", "'x': [1]"]
)
def test_a_bad_search_space_is_refused(space, tmp_path):
    with pytest.raises(InputError, match=r"tau|'x'"):
        random_settings(method_with(space, tmp_path), 3)


def test_the_manuals_scorer_chooses_among_random_settings_and_an_edit_scores_anew(saim2):
    manual = (ROOT / "docs/experiments.md").read_text("utf-8")
    [code] = (c for c in re.findall("```python\n(.*?)```", manual, re.DOTALL) if "def score" in c)
    Path("margin.py").write_text(code)
    sweep = *SWEEP, "--random_search=3", "--scorer=margin.py", *quick_flags()
    assert "3 done" in saim2(*sweep)[1]
    results = [json.loads(path.read_text()) for path in Path("runs").rglob("result.json")]
    best = max(results, key=lambda result: result["selection"]["margin"])
    assert len({result["selection"]["margin"] for result in results}) == 3
    chosen = saim2("report", "--select=margin", "--nofigures")[1].splitlines()[2]
    assert chosen.endswith(f"{best['accuracy']['mean']:.2f}")

    Path("margin.py").write_text(f"# A remark.\n{code}")
    assert "3 finished" in saim2(*sweep, "--dry_run")[1]
    Path("margin.py").write_text("def score(outputs):\n    return outputs.source_labels\n")
    assert "margin.py: score must give one finite number" in saim2(*sweep)[1]


def test_bad_scorers_and_searches_are_refused_before_any_run(saim2):
    for name in "empty.py", "entropy.py":
        Path(name).write_text("")
    assert_refused(saim2(*SWEEP, "--scorer=empty.py"), "must define a function score")
    assert_refused(saim2(*SWEEP, "--scorer=entropy.py"), "is taken")
    assert_refused(saim2(*SWEEP, "--scorer=absent.py"), "Cannot read the scorer")
    assert_refused(saim2(*SWEEP, "--scorer=entropy"), "FILE.py")
    assert_refused(saim2(*SWEEP, "--random_search=0"), "from 1 to")
    assert_refused(saim2("sweep", "--experiment=tau", "--random_search=2"), "makes a grid")
    assert not Path("runs").exists()
