"""Lowers each method for a GPU, which needs none."""

import re

import jax
import numpy as np
import pytest

from saim2_jax.core.random_keys import root_key
from saim2_jax.methods.registry import METHODS
from saim2_jax.research import TaskSpec, load_task
from saim2_jax.training import steps
from saim2_jax.training.network import network_of
from saim2_jax.training.placement import place_problem
from saim2_jax.training.tuning import tuned_stages, with_layers, with_states
from tests.encoders import write_bert
from tests.methods.test_flax import NNX
from tests.support import quick_method, toy_problem, toy_token_problem

CPU_ONLY = r"saim2_|lapack_|.*callback"


def foreign_calls(method, path="auto", problem=None):
    """The names of all calls out of XLA in the stages of two seeds."""
    problem = problem or (toy_token_problem if method.token_limits() else toy_problem)()[0]
    shape, seeds = (
        (problem.source.shape[1], len(problem.classes)),
        steps.Seeds(np.uint32([0, 1]), root_key()),
    )
    network, programs = network_of(method, *shape), []
    data = place_problem(problem, path).replace(embed=network.embed)
    params = steps.initialise.trace(network.init, seeds).out_info
    stages = [
        stage.replace(findings=None, caveats=None, decayed=network.decayed)
        for stage in method.plan(problem).stages
    ]
    if problem.tuning:
        data, stages = with_states(problem.tuning, data), tuned_stages(problem.tuning, stages)
        params = with_layers(problem.tuning, params, seeds=2)
    for number, stage in enumerate(stages):
        begun = steps.begin.trace(stage, number, seeds, params, data)
        programs += [begun, steps.advance.trace(stage, begun.out_info, data, steps=2)]
    texts = (program.lower(lowering_platforms=("cuda",)).as_text() for program in programs)
    return {name for text in texts for name in re.findall(r"custom_call @(\w+)", text)}


@pytest.fixture(scope="module")
def forget_traces():
    """A trace remembers the device that it was made for."""
    jax.clear_caches()
    yield
    jax.clear_caches()


@pytest.mark.slow
@pytest.mark.usefixtures("forget_traces")
@pytest.mark.parametrize(
    ("name", "path"), [*((name, "auto") for name in METHODS), ("saim2", "sparse")]
)
def test_a_gpu_gets_no_call_that_only_a_cpu_has(name, path, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    calls = foreign_calls(quick_method(name), path)
    assert not [call for call in calls if re.match(CPU_ONLY, call)]


@pytest.mark.slow
@pytest.mark.usefixtures("forget_traces")
def test_nor_does_it_for_a_module_on_tuned_layers(tmp_path, monkeypatch):
    monkeypatch.setenv("SAIM2_CACHE_DIR", str(tmp_path))
    task = load_task(
        TaskSpec("synthetic", "novels:gadgets", write_bert(tmp_path / "tiny"), tune_layers=2)
    )
    exec(NNX, found := {"__name__": __name__})
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    calls = foreign_calls(found["WithNnx"](), "sparse", task.problem)
    assert not [call for call in calls if re.match(CPU_ONLY, call)]


def test_such_a_call_would_be_seen(monkeypatch):
    monkeypatch.setenv("SAIM2_NATIVE", "1")
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    method = quick_method("source_only", hidden_units=7)  # A size that no other test has traced.
    assert any(re.match(CPU_ONLY, call) for call in foreign_calls(method))
