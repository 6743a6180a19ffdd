"""One contender's adaptation, in a process of its own.

python -m benchmarks.speed.contenders NAME DATASET TASK START.npz STEPS
"""

import functools
import json
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.speed.peer import Start, accuracy
from saim2_jax.datasets.tasks import TaskSpec
from saim2_jax.experiments.tasks import Task, load_task

SCAN_STEPS = 50  # Our loop compiles a scan of this length, so step counts are multiples of it.
Adapt = Callable[[Start, int], list[list[np.ndarray]]]


class Contender(NamedTuple):
    title: str
    library: str
    product: str
    together: bool  # whether the seeds are one batch, or go one after another
    plain_jax: bool = False
    compiled: bool = False  # by torch.compile


CONTENDERS = {
    "ours": Contender("saim2-jax", "jax", "auto", False),
    "ours_vmap": Contender("saim2-jax, one vmap of all seeds", "jax", "auto", True),
    "torch": Contender("PyTorch, eager and dense", "torch", "dense", False),
    "torch_batched": Contender("PyTorch, dense, seeds batched", "torch", "dense", True),
    "torch_csr": Contender("PyTorch, CSR tensors", "torch", "csr", False),
    "torch_csr_batched": Contender("PyTorch, CSR tensors, seeds batched", "torch", "csr", True),
    "torch_bag": Contender("PyTorch, embedding_bag", "torch", "bag", False),
    "torch_bag_batched": Contender("PyTorch, embedding_bag, seeds batched", "torch", "bag", True),
    "torch_compiled": Contender("torch.compile, dense", "torch", "dense", False, compiled=True),
    "torch_bag_compiled": Contender(
        "torch.compile, embedding_bag, seeds batched", "torch", "bag", True, compiled=True
    ),
    "keras": Contender("Keras on TensorFlow, dense, traced", "keras", "dense", False),
    "jax": Contender("Plain JAX, dense, a seed to a core", "jax", "dense", False, True),
    "jax_vmap": Contender("Plain JAX, dense, one vmap of all seeds", "jax", "dense", True, True),
}


def _adapter(contender: Contender, task: Task, seeds: int) -> Adapt:
    if contender.library == "jax":
        from benchmarks.speed import jax_peer

        group = seeds if contender.together else None
        return functools.partial(jax_peer.adapt, task, contender.product, group)
    if contender.library == "keras":
        from benchmarks.speed.keras_peer import KerasSaim2

        adapt: Adapt = KerasSaim2(task).adapt
    else:
        from benchmarks.speed import torch_peer

        torch_peer.set_up(contender.compiled)
        features = torch_peer.Features(
            task.problem.source, task.problem.labels, task.problem.target, contender.product
        )
        adapt = functools.partial(torch_peer.adapt, features)
    if contender.together:
        return adapt
    return lambda start, steps: [adapt(start.take(seed, 1), steps)[0] for seed in range(seeds)]


def measure(contender: Contender, task: Task, start: Start, steps: int) -> dict[str, float]:
    adapt = _adapter(contender, task, len(start.pseudo))

    def timed(count: int) -> tuple[float, list[list[np.ndarray]]]:
        started = time.perf_counter()
        weights = adapt(start, count)
        return time.perf_counter() - started, weights

    first_steps = SCAN_STEPS if contender.library == "jax" else 3
    first, (seconds, weights) = timed(first_steps)[0], timed(steps)
    return {
        "steps": steps,
        "step_ms": 1000 * seconds / steps,
        "compile_seconds": max(0, first - first_steps * seconds / steps),
        "accuracy": float(np.mean([accuracy(seed, task) for seed in weights])),
    }


if __name__ == "__main__":
    name, dataset, task_name, start_file, step_count = sys.argv[1:]
    arguments = load_task(TaskSpec(dataset, task_name)), Start(**np.load(start_file))
    print(json.dumps(measure(CONTENDERS[name], *arguments, int(step_count))))
