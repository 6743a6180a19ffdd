"""No flag that is given twice loses a value."""

from pathlib import Path

import pytest

from saim2_jax.cli.flags import Flags
from saim2_jax.cli.main import COMMANDS
from saim2_jax.errors import InputError
from tests.support import assert_refused


def parsed(*arguments):
    flags = Flags("")
    flags.add("seeds", 10, "")
    flags.add("json", False, "")
    flags.add("input", ["-"], "")
    flags.add_choice("stage", ["all", "adapt"], "")
    flags.parse(arguments)
    return flags.values


@pytest.mark.parametrize(
    "arguments",
    ["--seeds=1 --seeds=2", "--seeds 10 -seeds 2", "--json --nojson", "--stage=all --stage=adapt"],
)
def test_two_values_of_a_flag_that_takes_one_are_refused(arguments):
    with pytest.raises(InputError, match="takes one value, and was given more than once"):
        parsed(*arguments.split())


def test_the_same_value_again_and_a_list_lose_nothing():
    values = parsed("--seeds=2", "--json", "--input=a", "--seeds=2", "--json", "--input=b")
    assert (values.seeds, values.json, values.input) == (2, True, ["a", "b"])


def test_what_follows_a_flagfile_may_overrule_it_once(tmp_path):
    (file := tmp_path / "flags.txt").write_text("--seeds=3\n--json\n--input=a\n")
    values = parsed("--flagfile", str(file), "--seeds=4", "--input=b")
    assert (values.seeds, values.json, values.input) == (4, True, ["a", "b"])
    read = f"--flagfile={file}"
    for arguments in ["--seeds=4", read], [read, "--seeds=4", "--seeds=5"]:
        with pytest.raises(InputError, match="--seeds takes one value"):
            parsed(*arguments)
    file.write_text("--seeds=3\n--seeds=4\n")
    with pytest.raises(InputError, match="as 3 and as 4"):
        parsed(read)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_refuses_before_it_writes(saim2, command):
    name = "workdir" if command in ("run", "sweep", "report") else "model"
    assert_refused(saim2(command, f"--{name}=a", f"--{name}=b"), f"--{name}", "'a' and as 'b'")
    assert not list(Path().iterdir())
