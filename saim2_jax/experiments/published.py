"""Accuracies as published by Rostami and Galstyan, for 5,000 features. None was measured here."""

from saim2_jax.data.benchmarks.tasks import AMAZON_TASKS

_ROWS = {
    # Table 1
    "source_only": (81.7, 74.0, 76.4, 74.5, 75.6, 79.5, 72.3, 74.2, 85.6, 73.1, 75.2, 85.4),
    "saim2": (83.2, 83.9, 85.9, 80.3, 84.2, 87.3, 78.6, 79.7, 89.2, 76.7, 79.1, 87.0),
    # Table 1's other methods, copied there from their own papers. TAT's has 30,000 features.
    "dsn": (82.8, 81.9, 84.4, 80.1, 81.4, 83.3, 75.1, 77.1, 87.2, 76.4, 78.0, 86.7),
    "cmd": (82.6, 81.5, 84.4, 80.7, 82.2, 84.8, 74.9, 77.4, 86.4, 75.8, 77.7, 86.7),
    "asym": (80.7, 79.8, 82.5, 73.2, 77.0, 82.5, 73.2, 72.9, 86.9, 72.5, 74.9, 84.6),
    "pblm": (84.2, 77.6, 82.5, 82.5, 79.6, 83.2, 71.4, 75.0, 87.8, 74.2, 79.8, 87.1),
    "mt_tri": (81.2, 78.0, 78.8, 77.1, 81.0, 79.5, 73.5, 75.4, 87.2, 73.8, 77.8, 86.0),
    "tat": (84.5, 80.1, 83.6, 81.9, 81.9, 84.0, 83.2, 77.9, 90.0, 75.8, 77.7, 88.2),
    # Table 3, whose last block repeats earlier numbers, so that the three K tasks are missing.
    "alignment_only": (81.9, 80.9, 83.2, 74.0, 80.9, 83.4, 74.1, 74.0, 87.8),
}
# By method, then by task.
PUBLISHED = {method: dict(zip(AMAZON_TASKS, row, strict=False)) for method, row in _ROWS.items()}
PUBLISHED["trl"] = {"B2D": 82.2, "B2K": 82.7, "E2D": 75.8, "K2B": 72.1}
