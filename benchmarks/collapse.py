"""Searches the settings that the paper leaves open, on the development pairs.

    python -m benchmarks.collapse

`saim2-scaled` seeks the best accuracy once the idf may have a power. `saim2-spread` seeks it for an
embedding that keeps several dimensions: a trial loses 2 points for each that its effective rank,
after adaptation, lacks of 3. Trials are drawn and kept as in `benchmarks.tune`.
"""

import functools

import numpy as np

from benchmarks.development import PAIRS, development_task
from benchmarks.tune import RESULTS, TRIALS, Settings, accuracies_on, search
from saim2_jax.experiments.geometry import effective_rank
from saim2_jax.methods.registry import make_method
from saim2_jax.methods.settings import SearchSpace
from saim2_jax.training.inference import embed
from saim2_jax.training.loop import train

_OPEN: SearchSpace = {
    "idf_power": [1.5, 2.0],
    "swd_weight": [100.0, 30.0, 300.0],
    "batch_size": [128, 64],
    "steps": [800, 400, 1200],
    "learning_rate": [3e-3, 1e-2],
    "weight_decay": [1e-4, 5e-5, 2e-4],
    "pretrain_steps": [500, 1000],
}
_SCALED: SearchSpace = {"pretrain_weight_decay": [1e-5, 3e-6, 1e-6]}
_SPREAD: SearchSpace = {
    "initial_gain": [30.0, 20.0, 45.0],
    "pretrain_weight_decay": [0.0, 1e-7, 1e-6],
}
_POINTS_PER_DIMENSION = 2


def score(wanted_rank: float, settings: Settings) -> float:
    method = make_method("saim2", **{k: v for k, v in settings.items() if k != "idf_power"})
    accuracies, ranks = [], []
    for pair in PAIRS:
        task = development_task(*pair, idf_power=settings["idf_power"])
        params = train(method, task.problem, seeds=[0]).params
        accuracies += accuracies_on(task, method, params)
        ranks.append(effective_rank(embed(method, params, task.problem.target)[0]))
    accuracy, rank = 100 * float(np.mean(accuracies)), float(np.mean(ranks))
    print(f"Accuracy {accuracy:.2f} at an effective rank of {rank:.2f}")
    return accuracy - _POINTS_PER_DIMENSION * max(0, wanted_rank - rank)


if __name__ == "__main__":
    for name, space, rank in ("scaled", _SCALED, 0), ("spread", _SPREAD, 3):
        path = RESULTS / f"saim2-{name}.json"
        search(path, _OPEN | space, functools.partial(score, rank), TRIALS, TRIALS // 2)
