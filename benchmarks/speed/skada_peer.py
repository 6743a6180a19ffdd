"""skada's nearest method, for time against accuracy.

DeepJDOT also aligns embeddings by optimal transport. It gets the paper's network, and settings from
30 trials on development tasks: `python -m benchmarks.speed.skada_peer`.
"""

import collections
import json
import time
import warnings
from typing import Any

import numpy as np
import torch
from skada.deep import DeepJDOT

from benchmarks import tune
from benchmarks.development import PAIRS, development_task
from saim2_jax.datasets.tasks import TaskSpec
from saim2_jax.experiments.tasks import load_task
from saim2_jax.methods.problem import Problem
from saim2_jax.methods.saim2 import Saim2
from saim2_jax.training.inference import predict
from saim2_jax.training.loop import train

TASKS = ("B2D", "D2K", "E2B", "K2E")
TRIALS = tune.RESULTS / "skada_deepjdot.json"
_TRIAL_COUNT = 30  # The best of the first 20 lay at an edge of the space, which was then widened.
_SPACE: tune.SearchSpace = {
    "reg_dist": [0.1, 0.01, 0.03, 0.3, 1.0, 3.0],
    "reg_cl": [0.1, 0.001, 0.01, 0.3, 1.0],
    "lr": [1e-2, 3e-3],
    "max_epochs": [10, 5, 20, 50, 100],
    "optimizer__weight_decay": [2e-5, 2e-6, 6e-5, 2e-4],
}


class _Network(torch.nn.Sequential):
    def __init__(self, features: int, classes: int) -> None:
        layers = {"linear": torch.nn.Linear(features, 50), "embedding": torch.nn.Sigmoid()}
        super().__init__(collections.OrderedDict(layers, classifier=torch.nn.Linear(50, classes)))

    def forward(self, rows: torch.Tensor, sample_weight: None = None) -> torch.Tensor:
        return super().forward(rows)


def deepjdot(problem: Problem, test: Any, settings: tune.Settings) -> np.ndarray:
    """The test rows' classes."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    matrices: Any = problem.source, problem.target, test
    source, target, test = (matrix.toarray().astype(np.float32) for matrix in matrices)
    network = _Network(source.shape[1], len(problem.classes))
    fixed = {"batch_size": 128, "optimizer": torch.optim.Adam, "train_split": None, "verbose": 0}
    labels = np.concatenate([problem.labels, np.full(len(target), -1)]).astype(np.int64)
    domains = np.repeat([1, -1], [len(source), len(target)])
    with warnings.catch_warnings(action="ignore"):
        model = DeepJDOT(network, "embedding", **fixed, **settings)
        model.fit(np.vstack([source, target]), labels, sample_domain=domains)
    with torch.no_grad():
        return network(torch.from_numpy(test)).argmax(1).numpy()


def time_against_accuracy() -> list[dict[str, Any]]:
    """One seed on each task in turn. The first task's time includes any compilation."""
    best = max(json.loads(TRIALS.read_text()), key=lambda trial: trial["score"])["settings"]
    methods = {
        "skada's DeepJDOT": lambda problem, test: deepjdot(problem, test, best),
        "saim2-jax": lambda problem, test: predict(
            Saim2(), train(Saim2(), problem, [0]).params, test
        )[0].argmax(axis=1),
    }
    results = []
    for task in (load_task(TaskSpec("amazon5k", name)) for name in TASKS):
        for title, method in methods.items():
            started = time.perf_counter()
            predicted = method(task.problem, task.test)
            result = {"method": title, "task": task.name, "seconds": time.perf_counter() - started}
            results.append(result | {"accuracy": 100 * np.mean(predicted == task.test_labels)})
    return results


def _development_score(settings: tune.Settings) -> float:
    """On the pools of three development tasks: all seven would take it half an hour."""
    tasks = (development_task(*pair) for pair in PAIRS[:3])
    correct = [deepjdot(t.problem, t.problem.target, settings) == t.pool_labels for t in tasks]
    return 100 * float(np.mean(correct))


if __name__ == "__main__":
    tune.search(TRIALS, _SPACE, _development_score, _TRIAL_COUNT, random_trials=10)
