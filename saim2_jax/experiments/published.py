"""Accuracies as published by Rostami and Galstyan, for 5,000 features. None was measured here."""

from saim2_jax.data.benchmarks.tasks import AMAZON_TASKS

_ROWS = {
    # Table 1
    "source_only": (81.7, 74.0, 76.4, 74.5, 75.6, 79.5, 72.3, 74.2, 85.6, 73.1, 75.2, 85.4),
    "saim2": (83.2, 83.9, 85.9, 80.3, 84.2, 87.3, 78.6, 79.7, 89.2, 76.7, 79.1, 87.0),
    # Table 3, whose last block repeats earlier numbers, so that the three K tasks are missing.
    "alignment_only": (81.9, 80.9, 83.2, 74.0, 80.9, 83.4, 74.1, 74.0, 87.8),
}
# By method, then by task.
PUBLISHED = {method: dict(zip(AMAZON_TASKS, row, strict=False)) for method, row in _ROWS.items()}
