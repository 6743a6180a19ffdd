"""The least time that this CPU needs for one step, from the bytes moved and the operations.

Exact Adam reads and writes every weight and both of its moments. If the gradient never left the
registers and all else were free, a step would take the longer of two times: those bytes at the
bandwidth that arrays of their size get, and the operations at the rate of a large matrix product.
"""

import concurrent.futures
import time
from collections.abc import Callable

import numba
import numpy as np

from benchmarks.speed.peer import Settings, both_domains
from saim2_jax.experiments.tasks import Task
from saim2_jax.processor import usable_cores

_ADAM_OPERATIONS = 14  # For each weight, with the penalty.


def step_limit(task: Task, seeds: int) -> dict[str, float]:
    settings, rows = Settings(), both_domains(task.problem.source, task.problem.target)
    units, batch = settings.hidden_units, 2 * settings.batch_size
    weights, entries = rows.shape[1] * units, batch * rows.nnz / rows.shape[0]
    # The batch's columns and values are read twice, and the forward product reads its weights.
    touched = np.sum(1 - (1 - rows.getnnz(axis=0) / rows.shape[0]) ** batch)
    moved = seeds * 4 * (6 * weights + touched * units + 4 * entries)
    projections = 2 * 5 * settings.projections * settings.batch_size * units  # 3 forward, 2 back
    operations = seeds * (_ADAM_OPERATIONS * weights + 4 * entries * units + projections)
    bandwidth, rate = _bandwidth(weights), _operation_rate()
    return {
        "entries": entries,
        "megabytes": moved / 1e6,
        "mega_operations": operations / 1e6,
        "gigabytes_a_second": bandwidth / 1e9,
        "giga_operations_a_second": rate / 1e9,
        "limit_ms": 1000 * max(moved / bandwidth, operations / rate),
    }


@numba.njit(nogil=True)
def _touch(a: np.ndarray, b: np.ndarray, c: np.ndarray, times: int) -> None:
    for _ in range(times):
        for i in range(len(a)):
            a[i], b[i], c[i] = b[i] + np.float32(1), c[i], a[i]


def _bandwidth(size: int) -> float:
    """Bytes a second, with every core reading and writing three arrays of its own."""
    cores, times = usable_cores(), 100
    arrays = [[np.ones(size, np.float32) for _ in range(3)] for _ in range(cores)]
    with concurrent.futures.ThreadPoolExecutor(cores) as pool:
        seconds = _fastest(lambda: list(pool.map(lambda own: _touch(*own, times), arrays)))
    return cores * times * 6 * 4 * size / seconds


def _operation_rate(size: int = 2048) -> float:
    square = np.ones((size, size), np.float32)
    return 2 * size**3 / _fastest(lambda: square @ square)


def _fastest(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(8):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds)
