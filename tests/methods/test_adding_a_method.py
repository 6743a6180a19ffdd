"""The example of docs/adding-a-method.md, run as the page says."""

import json
import re
import sys

import pytest

from saim2_jax import methods
from saim2_jax.errors import InputError
from tests.support import ROOT

PAGE = (ROOT / "docs" / "adding-a-method.md").read_text("utf-8")
CODE, COMMAND = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def new_file(tmp_path, monkeypatch):
    """As if it stood in saim2_jax/methods/."""
    monkeypatch.setattr(methods, "__path__", [*methods.__path__, str(tmp_path)])
    yield tmp_path / "from_the_guide.py"
    sys.modules.pop("saim2_jax.methods.from_the_guide", None)


def test_the_example_runs_from_the_command_line(new_file, saim2, monkeypatch, tmp_path):
    new_file.write_text(CODE)
    monkeypatch.setitem(methods.METHODS, "coral", methods.find_methods()["coral"])
    status, _, stderr = saim2(*COMMAND.split()[1:], "--workdir=run")
    assert status == 0, stderr
    result = json.loads((tmp_path / "run" / "result.json").read_text())
    assert (result["method"], result["config"]["coral_weight"]) == ("coral", 10)
    assert result["accuracy"]["mean"] > result["source_only"]["mean"]


def test_a_copied_file_cannot_take_another_methods_name(new_file):
    new_file.write_text(CODE.replace('name = "coral"', 'name = "cmd"'))
    with pytest.raises(InputError, match="Two methods are named 'cmd'"):
        methods.find_methods()
