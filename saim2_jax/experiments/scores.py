"""Scores of finished models, in percent."""

from typing import TypedDict

import numpy as np

from saim2_jax.stats.calibration import calibration_error


class Spread(TypedDict):
    mean: float
    std: float  # over the seeds, dividing by their number
    per_seed: list[float]


def spread(fractions: list[float] | np.ndarray) -> Spread:
    percent = 100 * np.asarray(fractions, np.float64)
    return Spread(mean=float(percent.mean()), std=float(percent.std()), per_seed=percent.tolist())


def score(
    probabilities: np.ndarray, labels: np.ndarray, repeats_pool: np.ndarray
) -> dict[str, Spread]:
    """From `[seeds, rows, classes]`. A score that these rows cannot give is left out."""
    predictions = probabilities.argmax(axis=2)
    correct = predictions == labels
    scores = {
        "accuracy": spread(correct.mean(axis=1)),
        "macro_f1": spread([macro_f1(seed, labels) for seed in predictions]),
        "calibration_error": spread([calibration_error(seed, labels) for seed in probabilities]),
    }
    if not repeats_pool.all():
        scores["accuracy_without_repeats"] = spread(correct[:, ~repeats_pool].mean(axis=1))
    classes = probabilities.shape[2]
    if len(np.unique(labels)) == classes:
        scores["auc"] = spread([mean_auc(seed, labels) for seed in probabilities])
    return scores


# These two are scikit-learn's, which would take a tenth of a run's time to import.
def macro_f1(predictions: np.ndarray, labels: np.ndarray) -> float:
    """Over the classes that occur in either."""
    classes = np.union1d(predictions, labels)[:, None]
    said, true = predictions == classes, labels == classes
    return float(np.mean(2 * (said & true).sum(axis=1) / (said.sum(axis=1) + true.sum(axis=1))))


def mean_auc(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """How often a class's row has more of its probability than another row; ties count half."""
    areas = []
    for label, column in enumerate(probabilities.T):
        own, others = column[labels == label], np.sort(column[labels != label])
        below = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
        areas.append(below.mean() / 2 / len(others))
    return float(np.mean(areas))
