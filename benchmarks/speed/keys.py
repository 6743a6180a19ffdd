"""What our own key type saves of an adaptation step: `python -m benchmarks.speed.keys`."""

import time

import jax
import numpy as np

from saim2_jax.core.random_keys import root_key
from saim2_jax.data.datasets.tasks import TaskSpec
from saim2_jax.experiments.tasks import load_task
from saim2_jax.methods.saim2 import Saim2
from saim2_jax.training import steps
from saim2_jax.training.loop import train
from saim2_jax.training.placement import place_problem

if __name__ == "__main__":
    problem = load_task(TaskSpec("amazon5k", "D2K")).problem
    trained, data = train(Saim2(), problem, [0], phase="pretrain"), place_problem(problem)

    def seconds(with_ours: bool) -> float:
        seeds = steps.Seeds(np.zeros(1, "u4"), root_key(with_ours))
        state = steps.begin(trained.planned[1], 1, seeds, trained.params, data, None)
        started = time.perf_counter()
        for _ in range(16):
            state, _ = jax.block_until_ready(steps.advance(trained.planned[1], state, data, 50))
        return time.perf_counter() - started

    savings = [100 * (1 - seconds(True) / seconds(False)) for _ in range(42)][1:]
    print("Percent saved, quartiles of 41 pairs:", np.percentile(savings, [25, 50, 75]).round(1))
