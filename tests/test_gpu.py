"""A GPU trains what a CPU does. `python -m benchmarks.gpu` runs these."""

import jax
import numpy as np
import pytest

from saim2_jax.methods import METHODS
from saim2_jax.training.inference import predict
from saim2_jax.training.loop import train
from tests.support import python, quick_method, toy_problem, toy_token_problem

pytestmark = pytest.mark.skipif(jax.default_backend() != "gpu", reason="needs a GPU")
ON_A_CPU = (
    "import sys, numpy, tests.test_gpu as t; numpy.save(sys.argv[1], t.trained(*sys.argv[2:]))"
)


def trained(name, path):
    """The target's probabilities under two seeds."""
    method = quick_method(name)
    problem, _ = (toy_token_problem if method.token_limits() else toy_problem)()
    params = train(method, problem, range(2), path=path).params
    return predict(method, params, problem.target, path)


@pytest.mark.parametrize(
    ("name", "path"), [*((name, "auto") for name in METHODS), ("saim2", "sparse")]
)
def test_a_method_predicts_as_if_a_cpu_had_trained_it(name, path, tmp_path):
    done = python("-c", ON_A_CPU, tmp_path / "cpu.npy", name, path, JAX_PLATFORMS="cpu")
    assert done.returncode == 0, done.stderr
    on_cpu, on_gpu = np.load(tmp_path / "cpu.npy"), trained(name, path)
    # Training magnifies rounding, so single probabilities may differ.
    assert np.abs(on_gpu - on_cpu).mean() < 0.03
    assert np.mean(on_gpu.argmax(axis=2) == on_cpu.argmax(axis=2)) > 0.9
