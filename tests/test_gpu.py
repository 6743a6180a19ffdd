"""A GPU trains what a CPU does. `python -m benchmarks.gpu` runs these."""

import json
import os
import tempfile
from pathlib import Path

import jax
import numpy as np
import pytest

from benchmarks.many_classes import write_domains
from saim2_jax.experiments.control import by_classifier, has_classifier, train_control
from saim2_jax.methods.registry import METHODS, make_method
from saim2_jax.research import TaskSpec, load_task
from saim2_jax.training.fitting import Ensemble
from saim2_jax.training.loop import TrainOptions, train
from tests.encoders import write_bert
from tests.methods.test_flax import LINEN, MEAN_TEACHER, NNX
from tests.support import (
    python,
    quick_flags,
    quick_method,
    quick_settings,
    toy_problem,
    toy_token_problem,
)

# A rehearsal compares a CPU with itself, which shows only that the tests can run.
pytestmark = pytest.mark.skipif(
    jax.default_backend() != "gpu" and not os.environ.get("SAIM2_REHEARSE"), reason="needs a GPU"
)
FROM_THE_GUIDE = {"linen": LINEN, "with_nnx": NNX, "mean_teacher": MEAN_TEACHER}
ON_A_CPU = (
    "import sys, numpy, tests.test_gpu as t; numpy.save(sys.argv[1], t.trained(*sys.argv[2:]))"
)


def method_and_task(name, folder):
    if name == "all_layers":
        features = write_bert(folder / "tiny")
        task = load_task(TaskSpec("synthetic", "novels:gadgets", features, tune_layers=2))
        return quick_method("saim2", steps=20, pretrain_steps=50), task.problem, task.test
    if name in FROM_THE_GUIDE:
        (file := folder / f"{name}.py").write_text(FROM_THE_GUIDE[name])
        method = make_method(file, **{} if name == "mean_teacher" else quick_settings("saim2"))
    else:
        method = quick_method(name)
    problem, _ = (toy_token_problem if method.token_limits() else toy_problem)()
    return method, problem, problem.target


def trained(name, path):
    """The target's probabilities under two seeds: the method's, and then its control's."""
    with tempfile.TemporaryDirectory() as folder:
        method, problem, rows = method_and_task(name, Path(folder))
    found = train(method, problem, range(2), TrainOptions(path=path))
    model = Ensemble(method, found.params, 1.0)
    probabilities = [model.by_seed(rows, path)]
    if has_classifier(model, problem):
        control = train_control(found, problem, TrainOptions(path))
        probabilities.append(by_classifier(control, rows, path))
    return np.concatenate(probabilities)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        *((name, "auto") for name in (*METHODS, *FROM_THE_GUIDE, "all_layers")),
        *((name, "sparse") for name in ("saim2", "linen")),
    ],
)
def test_a_method_predicts_as_if_a_cpu_had_trained_it(name, path, tmp_path, monkeypatch):
    monkeypatch.setenv("SAIM2_CACHE_DIR", str(tmp_path))
    done = python("-c", ON_A_CPU, tmp_path / "cpu.npy", name, path, JAX_PLATFORMS="cpu")
    assert done.returncode == 0, done.stderr
    on_cpu, on_gpu = np.load(tmp_path / "cpu.npy"), trained(name, path)
    # Training magnifies rounding, so single probabilities may differ.
    assert np.abs(on_gpu - on_cpu).mean() < 0.03
    assert np.mean(on_gpu.argmax(axis=2) == on_cpu.argmax(axis=2)) > 0.9


def test_a_run_on_arrays_scores_and_selects_as_on_a_cpu(saim2):
    write_domains(Path("gaussians"), classes=5, rows=500)
    run = "run", "--dataset=gaussians", "--task=source:target", "--seeds=2", *quick_flags()
    done = python("-m", "saim2_jax", *run, "--workdir=cpu", cwd=Path.cwd(), JAX_PLATFORMS="cpu")
    assert done.returncode == saim2(*run, "--workdir=gpu")[0] == 0, done.stderr
    on_cpu, on_gpu = (json.loads(Path(f, "result.json").read_text()) for f in ("cpu", "gpu"))
    assert on_gpu["selection"] == pytest.approx(on_cpu["selection"], rel=0.2)
    for model in ("accuracy", "source_only", "control"):
        assert on_gpu[model]["mean"] == pytest.approx(on_cpu[model]["mean"], abs=3)
