"""Scores a finished model beside the unadapted one, on the same labelled rows."""

import dataclasses
from collections.abc import Sequence
from typing import Literal

import numpy as np

from saim2_jax.stats.prediction_powered import wilson_interval

_Z_95 = 1.959964
_RESAMPLES = 2_000
# Even if one model wins them all, a sign test on fewer rows than this cannot reach 5%.
_MIN_DISAGREEMENTS = 6


@dataclasses.dataclass(frozen=True)
class ClassScores:
    precision: float
    recall: float
    f1: float
    rows: int


@dataclasses.dataclass(frozen=True)
class Scores:
    """In percent. Macro-F1 is over the classes that the labelled rows contain."""

    accuracy: float
    macro_f1: float
    accuracy_interval: tuple[float, float]  # 95%
    macro_f1_interval: tuple[float, float]
    per_class: dict[str, ClassScores]
    confusion: list[list[int]]  # [true class][predicted class]


@dataclasses.dataclass(frozen=True)
class Gain:
    """Adapted minus unadapted in percentage points, with a paired 95% interval."""

    points: float
    low: float
    high: float
    verdict: Literal["better", "worse", "undecided"]


@dataclasses.dataclass(frozen=True)
class Evaluation:
    rows: int
    classes: list[str]
    adapted: Scores
    unadapted: Scores
    accuracy_gain: Gain
    macro_f1_gain: Gain
    left_out: int = 0  # Rows whose labels the model had learnt from.
    was_adapted: bool = True  # If not, the two models are one.
    calibration_error: dict[str, float] = dataclasses.field(default_factory=dict)
    # Of the expected rating, if the classes are numbers.
    mean_absolute_error: dict[str, float] = dataclasses.field(default_factory=dict)


def evaluate(
    truth: np.ndarray, adapted: np.ndarray, unadapted: np.ndarray, classes: Sequence[str]
) -> Evaluation:
    """Scores two models' predictions, and says whether adapting helped.

    Args:
        truth: `[rows]`, the true classes, as indices into `classes`.
        adapted: `[rows]`, the adapted model's predictions, likewise.
        unadapted: `[rows]`, the unadapted model's.
        classes: The classes' names.
    """
    # Rows that agree in all three are interchangeable, so the bootstrap can resample counts.
    kinds, counts = np.unique(np.stack([truth, adapted, unadapted]), axis=1, return_counts=True)
    truth_by_kind, adapted_by_kind, unadapted_by_kind = kinds
    resamples = np.random.default_rng(0).multinomial(len(truth), counts / len(truth), _RESAMPLES)

    def confusion(predicted: np.ndarray, counts: np.ndarray) -> np.ndarray:
        matrix = np.zeros((len(classes), len(classes)), np.int64)
        np.add.at(matrix, (truth_by_kind, predicted), counts)
        return matrix

    f1_after = np.array([_macro_f1(confusion(adapted_by_kind, each)) for each in resamples])
    f1_before = np.array([_macro_f1(confusion(unadapted_by_kind, each)) for each in resamples])
    after = _scores(confusion(adapted_by_kind, counts), f1_after, classes)
    before = _scores(confusion(unadapted_by_kind, counts), f1_before, classes)

    wins = int(np.sum((adapted == truth) & (unadapted != truth)))
    losses = int(np.sum((adapted != truth) & (unadapted == truth)))
    decidable = wins + losses >= _MIN_DISAGREEMENTS
    accuracy_interval = _agresti_min(wins, losses, len(truth))
    f1_interval = np.percentile(f1_after - f1_before, [2.5, 97.5])
    return Evaluation(
        rows=len(truth),
        classes=list(classes),
        adapted=after,
        unadapted=before,
        accuracy_gain=_gain(after.accuracy - before.accuracy, accuracy_interval, decidable),
        macro_f1_gain=_gain(after.macro_f1 - before.macro_f1, f1_interval, decidable),
    )


def _agresti_min(wins: int, losses: int, rows: int) -> np.ndarray:
    """Agresti and Min's (2005) interval for paired proportions: Wald's, with 0.5 in every cell."""
    total = rows + 2
    error = np.sqrt(wins + losses + 1 - (wins - losses) ** 2 / total) / total
    return 100 * np.clip((wins - losses) / total + _Z_95 * error * np.array([-1, 1]), -1, 1)


def _gain(points: float, interval: np.ndarray, decidable: bool) -> Gain:
    low, high = map(float, interval)
    if not decidable or low <= 0 <= high:
        return Gain(points, low, high, "undecided")
    return Gain(points, low, high, "better" if low > 0 else "worse")


def _scores(confusion: np.ndarray, resampled_f1: np.ndarray, classes: Sequence[str]) -> Scores:
    correct, rows = confusion.diagonal(), confusion.sum(axis=1)
    precision, recall = _percent(correct, confusion.sum(axis=0)), _percent(correct, rows)
    f1 = _f1(confusion)
    per_class = {
        name: ClassScores(float(precision[i]), float(recall[i]), float(f1[i]), int(rows[i]))
        for i, name in enumerate(classes)
    }
    accuracy, macro_f1 = float(_percent(correct.sum(), rows.sum())), _macro_f1(confusion)
    low, high = 100 * np.array(wilson_interval(np.array(accuracy / 100), rows.sum(), 0.95))
    # A small sample may hold no mistakes to resample, and the bootstrap is then too narrow. So
    # macro-F1's interval is made at least as wide as Wilson's interval for the accuracy.
    f1_low, f1_high = np.percentile(resampled_f1, [2.5, 97.5])
    f1_low = max(0, min(f1_low, macro_f1 - (accuracy - low)))
    f1_high = min(100, max(f1_high, macro_f1 + (high - accuracy)))
    return Scores(
        accuracy=accuracy,
        macro_f1=macro_f1,
        accuracy_interval=(float(low), float(high)),
        macro_f1_interval=(float(f1_low), float(f1_high)),
        per_class=per_class,
        confusion=confusion.tolist(),
    )


def _f1(confusion: np.ndarray) -> np.ndarray:
    return _percent(2 * confusion.diagonal(), confusion.sum(axis=0) + confusion.sum(axis=1))


def _macro_f1(confusion: np.ndarray) -> float:
    return float(_f1(confusion)[confusion.sum(axis=1) > 0].mean())


def _percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return 100 * part / np.maximum(whole, 1)
