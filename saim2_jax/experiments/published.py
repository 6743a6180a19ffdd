"""Accuracies as published by Rostami and Galstyan. None was measured here."""

import math
from collections.abc import Iterable, Mapping

from saim2_jax.datasets.catalogue import AMAZON_TASKS

_ROWS = {
    # Table 1
    "source_only": (81.7, 74.0, 76.4, 74.5, 75.6, 79.5, 72.3, 74.2, 85.6, 73.1, 75.2, 85.4),
    "saim2": (83.2, 83.9, 85.9, 80.3, 84.2, 87.3, 78.6, 79.7, 89.2, 76.7, 79.1, 87.0),
    "saim2 30k": (86.2, 85.1, 87.6, 80.9, 85.2, 88.6, 78.8, 78.9, 90.1, 78.1, 78.8, 88.1),
    # Table 1's other methods, copied there from their own papers. TAT's has 30,000 features.
    "dsn": (82.8, 81.9, 84.4, 80.1, 81.4, 83.3, 75.1, 77.1, 87.2, 76.4, 78.0, 86.7),
    "cmd": (82.6, 81.5, 84.4, 80.7, 82.2, 84.8, 74.9, 77.4, 86.4, 75.8, 77.7, 86.7),
    "asym": (80.7, 79.8, 82.5, 73.2, 77.0, 82.5, 73.2, 72.9, 86.9, 72.5, 74.9, 84.6),
    "pblm": (84.2, 77.6, 82.5, 82.5, 79.6, 83.2, 71.4, 75.0, 87.8, 74.2, 79.8, 87.1),
    "mt_tri": (81.2, 78.0, 78.8, 77.1, 81.0, 79.5, 73.5, 75.4, 87.2, 73.8, 77.8, 86.0),
    "tat": (84.5, 80.1, 83.6, 81.9, 81.9, 84.0, 83.2, 77.9, 90.0, 75.8, 77.7, 88.2),
    # Table 2
    "saim2 80/20": (82.8, 83.2, 85.5, 78.7, 83.3, 86.8, 78.7, 78.5, 88.6, 76.3, 77.9, 86.6),
    "saim2 90/10": (82.9, 83.4, 85.8, 78.5, 83.3, 86.8, 78.7, 78.0, 88.0, 76.5, 77.3, 86.7),
    # Table 3, whose last block repeats earlier numbers, so that the three K tasks are missing.
    "alignment_only": (81.9, 80.9, 83.2, 74.0, 80.9, 83.4, 74.1, 74.0, 87.8),
}
_STANDARD_DEVIATIONS = {
    "source_only": (0.2, 0.6, 1.0, 0.3, 0.7, 0.4, 1.5, 0.6, 0.6, 0.1, 0.7, 1.0),
    "saim2": (0.2, 0.3, 0.3, 0.4, 0.3, 0.2, 0.4, 0.2, 0.2, 0.4, 0.4, 0.1),
    "saim2 30k": (0.2, 0.2, 0.2, 0.5, 0.2, 0.2, 0.3, 0.3, 0.2, 0.2, 0.4, 0.1),
    "dsn": (0.4, 0.5, 0.6, 1.3, 1.1, 0.7, 0.4, 0.3, 0.7, 0.5, 1.4, 0.7),
    "cmd": (0.3, 0.6, 0.3, 0.6, 0.5, 0.2, 0.6, 0.3, 0.9, 0.3, 0.4, 0.6),
    "saim2 80/20": (0.3, 0.5, 0.3, 0.2, 0.2, 0.2, 0.2, 0.5, 0.1, 0.6, 0.4, 0.1),
    "saim2 90/10": (0.5, 0.3, 0.2, 0.4, 0.4, 0.3, 0.2, 0.4, 0.2, 0.5, 0.3, 0.2),
    "alignment_only": (0.5, 0.8, 0.8, 0.9, 0.7, 0.6, 0.6, 0.3, 0.9),
}


def _by_task(rows: Mapping[str, tuple[float, ...]]) -> dict[str, dict[str, float]]:
    return {name: dict(zip(AMAZON_TASKS, row, strict=False)) for name, row in rows.items()}


# By row, then by task.
PUBLISHED = _by_task(_ROWS)
PUBLISHED_STD = _by_task(_STANDARD_DEVIATIONS)
PUBLISHED["trl"] = {"B2D": 82.2, "B2K": 82.7, "E2D": 75.8, "K2B": 72.1}


def published_mean(name: str, tasks: Iterable[str] = AMAZON_TASKS) -> float:
    """A row's mean to two places, with halves rounded up, whatever the order of the sum.

    Args:
        name: A key of `PUBLISHED`.
        tasks: The tasks to average over.
    """
    tenths = [round(10 * PUBLISHED[name][task]) for task in tasks]
    return math.floor(10 * sum(tenths) / len(tenths) + 0.5) / 100
