"""Runs what docs/guide.md tells a newcomer to type. It needs the real encoder."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.reviews import read_csv, skip_without_embeddings
from tests.support import ROOT

GUIDE = (ROOT / "docs" / "guide.md").read_text("utf-8")


@pytest.mark.slow
def test_the_commands_run_and_the_python_gives_their_model(saim2, capsys):
    shutil.copytree(ROOT / "examples", "examples")
    outputs = {}
    for line in re.findall(r"^saim2 (.*)", GUIDE.replace("\\\n", ""), re.M):
        status, stdout, stderr = saim2(*shlex.split(line))
        skip_without_embeddings(stderr)
        assert status == 0, stderr
        outputs.setdefault(line.split()[0], stdout)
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
