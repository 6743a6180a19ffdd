"""The whole job in eager, dense PyTorch: `python -m benchmarks.speed.torch_job SEEDS TASK ...`."""

import sys

import numpy as np
import torch

from benchmarks.speed.peer import Settings, accuracy
from benchmarks.speed.torch_peer import Features, set_up, train_one_seed
from saim2_jax.datasets.tasks import TaskSpec
from saim2_jax.experiments.tasks import load_task


def main(seeds: int, names: list[str]) -> None:
    set_up()
    accuracies = []
    for task in (load_task(TaskSpec("amazon5k", name)) for name in names):
        features = Features(task.problem.source, task.problem.labels, task.problem.target, "dense")
        for seed in range(seeds):
            torch.manual_seed(seed)
            weights = train_one_seed(features, len(task.problem.classes), Settings())
            accuracies.append(accuracy(weights, task))
    print(np.mean(accuracies))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
