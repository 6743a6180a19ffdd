"""The limits of containers and of Slurm."""

import pytest

from saim2_jax import InputError, processor
from saim2_jax.training.loop import train
from tests.support import quick_method, toy_problem


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "5000"}),
        ("0::/", {"memory.max": "5000"}),
        ("4:memory:/docker/1\n3:cpu:/", {"memory/memory.limit_in_bytes": "5000"}),
    ],
)
def test_a_control_groups_memory_limit_holds(own, files, tmp_path, monkeypatch):
    for name, content in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    monkeypatch.setattr(processor, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(processor, "_CGROUPS", tmp_path)
    assert processor.usable_memory() == 5000


def test_slurms_memory_limit_refuses_a_run_that_cannot_fit(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "0")  # Slurm's way of saying all of it.
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "3")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    assert processor.usable_memory() == 6 * 2**20
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1")
    with pytest.raises(InputError, match="this job may use"):
        train(quick_method("saim2", hidden_units=4000), toy_problem()[0], range(2))


def test_the_cores_are_joblibs_which_reads_the_quota(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert processor.usable_cores() == 1
