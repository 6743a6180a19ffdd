"""Scores of finished models, in percent."""

from typing import TypedDict

import numpy as np

from saim2_jax.stats.calibration import calibration_error


class Spread(TypedDict):
    """One score over the seeds, in percent."""

    mean: float
    std: float  # over the seeds, dividing by their number
    per_seed: list[float]


def spread(fractions: list[float] | np.ndarray) -> Spread:
    """The seeds' scores in percent, with their mean and standard deviation.

    Args:
        fractions: `[seeds]`, each from 0 to 1.
    """
    percent = 100 * np.asarray(fractions, np.float64)
    return Spread(mean=float(percent.mean()), std=float(percent.std()), per_seed=percent.tolist())


def score(
    probabilities: np.ndarray, labels: np.ndarray, repeats_pool: np.ndarray
) -> dict[str, Spread]:
    """Every score that these rows can give, by name.

    Args:
        probabilities: `[seeds, rows, classes]`.
        labels: `[rows]`, the true classes.
        repeats_pool: `[rows]`, whether a row is also in the unlabelled pool.
    """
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


# These two equal scikit-learn's. Importing that would take a tenth of a run's time.
def macro_f1(predictions: np.ndarray, labels: np.ndarray) -> float:
    """The mean F1 of the classes that occur in either argument.

    Args:
        predictions: `[rows]`, the predicted classes.
        labels: `[rows]`, the true classes.
    """
    classes = np.union1d(predictions, labels)[:, None]
    predicted, true = predictions == classes, labels == classes
    return float(
        np.mean(2 * (predicted & true).sum(axis=1) / (predicted.sum(axis=1) + true.sum(axis=1)))
    )


def mean_auc(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The mean over classes of the one-against-rest area under the ROC curve. Ties count half.

    Args:
        probabilities: `[rows, classes]`.
        labels: `[rows]`, in which every class occurs.
    """
    areas = []
    for label, column in enumerate(probabilities.T):
        own, others = column[labels == label], np.sort(column[labels != label])
        below = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
        areas.append(below.mean() / 2 / len(others))
    return float(np.mean(areas))
