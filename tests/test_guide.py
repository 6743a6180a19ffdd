"""Runs what the manual tells a newcomer to type. The guide needs the real encoder."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.reviews import read_csv, skip_without_embeddings
from tests.support import ROOT

GUIDE = (ROOT / "docs" / "guide.md").read_text("utf-8")


def commands(page):
    text = (ROOT / page).read_text("utf-8").replace("\\\n", "")
    return [shlex.split(line, comments=True) for line in re.findall(r"^saim2 (.*)", text, re.M)]


def test_the_readmes_commands_are_the_guides():
    assert commands("README.md")
    assert all(command in commands("docs/guide.md") for command in commands("README.md"))


@pytest.mark.slow
def test_the_manuals_sweeps_can_be_planned(saim2, real_data):
    sweeps = [command for command in commands("docs/experiments.md") if command[0] == "sweep"]
    assert len(sweeps) > 2
    for sweep in sweeps:
        status, _, stderr = saim2(*sweep, "--dry_run", f"--data_dir={real_data}")
        assert status == 0, stderr


@pytest.mark.slow
def test_the_commands_run_and_the_python_gives_their_model(saim2, capsys):
    shutil.copytree(ROOT / "examples", "examples")
    outputs = {}
    for command in commands("docs/guide.md"):
        status, stdout, stderr = saim2(*command)
        skip_without_embeddings(stderr)
        assert status == 0, stderr
        outputs.setdefault(command[0], stdout)
    low, high = map(float, re.search(r"negative +\S+ +(\S+) to (\S+)", outputs["fit"]).groups())
    assert low < 38 < high < low + 25  # So many of the hundred complain.
    assert float(re.search(r"^accuracy +(\S+)", outputs["evaluate"], re.M)[1]) > 85
    assert len(read_csv(Path("runs/predictions.csv"))) == 100
    assert len(read_csv(Path("runs/to_label.csv"))) == 40

    [code] = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
    exec(code, {})
    assert capsys.readouterr().out == code.rpartition("# ")[2]
    by_command, by_python = (Path("runs", name) for name in ("gadgets", "gadgets-python"))
    assert (by_command / "arrays.npz").read_bytes() == (by_python / "arrays.npz").read_bytes()
