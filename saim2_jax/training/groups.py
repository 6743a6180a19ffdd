"""Spreads seeds over the machine: a group is vmapped, and groups run side by side.

Each seed draws its own batches. Sharing them would be faster, but the seeds would be dependent.
"""

import concurrent.futures
import math
import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from saim2_jax.errors import InputError
from saim2_jax.processor import usable_cores, usable_memory

Output = TypeVar("Output")
# An accelerator takes as many seeds at once as have this many bytes of parameters and contexts.
_GROUP_BYTES = 2**29


class SeedGroup(NamedTuple):
    """Seeds that are vmapped together on one device."""

    places: np.ndarray  # in the run's list of seeds; the last group repeats one to keep its shape
    device: Any


def make_groups(seeds: int, bytes_per_seed: int, group_size: int | None = None) -> list[SeedGroup]:
    """Groups of one size, so that they share one compilation, dealt out over the local devices.

    On a CPU a group is one seed. A step there is bound by memory, and one seed's weights and Adam
    moments stay in a core's cache from step to step, where those of ten do not.

    Args:
        seeds: How many there are.
        bytes_per_seed: The size of one seed's parameters and context.
        group_size: The seeds in a group; by default as suits the device.
    """
    devices = jax.local_devices()
    if group_size is None:
        fitting = 1 if jax.default_backend() == "cpu" else max(1, _GROUP_BYTES // bytes_per_seed)
        group_size = min(fitting, math.ceil(seeds / len(devices)))
    if group_size < 1:
        raise InputError(f"seeds_per_group must be 1 or more, and is {group_size}.")
    group_size = min(group_size, seeds)
    return [
        SeedGroup(
            np.minimum(start + np.arange(group_size), seeds - 1), devices[number % len(devices)]
        )
        for number, start in enumerate(range(0, seeds, group_size))
    ]


def require_memory(
    seeds: int, stages: int, bytes_per_seed: int, groups: Sequence[SeedGroup]
) -> None:
    """Refuses a run that cannot fit, before the system has to kill it.

    Args:
        seeds: How many there are.
        stages: How many there are.
        bytes_per_seed: The size of one seed's parameters.
        groups: From `make_groups`.
    """
    copies = seeds * stages  # Every stage's weights are kept.
    if jax.default_backend() == "cpu":  # A seed in training also has a gradient and two moments.
        copies += 3 * min(len(groups), usable_cores()) * len(groups[0].places)
    needed = copies * bytes_per_seed
    if needed > (memory := usable_memory()):
        raise InputError(
            f"These networks need {needed / 1e9:,.1f} GB or more, and this job may use "
            f"{memory / 1e9:.1f}. Use fewer seeds or smaller networks."
        )


def map_groups(
    work: Callable[[SeedGroup, threading.Event], Output], groups: Sequence[SeedGroup]
) -> list[Output]:
    """Runs a function on every group, on a core or a device each.

    Args:
        work: Takes a group, and an event that is set when it should give up early.
        groups: From `make_groups`.
    """
    abandoned = threading.Event()
    workers = usable_cores() if jax.default_backend() == "cpu" else jax.local_device_count()
    with concurrent.futures.ThreadPoolExecutor(workers) as pool:
        try:
            futures = [pool.submit(work, group, abandoned) for group in groups]
            return [future.result() for future in futures]
        finally:  # After an error or Ctrl-C, do not wait for the other seeds.
            abandoned.set()
            pool.shutdown(cancel_futures=True)


def join_groups(outputs: Sequence[Any], seeds: int) -> Any:
    """The groups' pytrees as one over all seeds, on the host and without the padding.

    Args:
        outputs: A pytree for each group, with the seed first.
        seeds: The true number of seeds.
    """
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:seeds], *outputs)


def unstack(tree: Any, seeds: int) -> list[Any]:
    """A pytree with the seed first, as one pytree for each seed.

    Args:
        tree: With the seed first.
        seeds: The length of that axis.
    """
    return [jax.tree.map(operator.itemgetter(seed), tree) for seed in range(seeds)]
