"""What the teacher found out about the target: as values, and as JSON for results and reports."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from saim2_jax.features.problem import Problem, TargetLabels
from saim2_jax.methods.teacher.teacher import Teacher
from saim2_jax.stats.calibration import class_means, logits_of, with_shares
from saim2_jax.stats.prediction_powered import (
    FEWEST_RANDOM_LABELS,
    Moments,
    prediction_powered_shares,
)
from saim2_jax.stats.shares import Estimate

VERDICT = "verdict"  # Its name among a stage's findings.
_VAGUE_ERROR = 0.16  # Of a share, if little carries over to the target.
_DIGITS = 4


class Verdict(NamedTuple):
    estimate: Estimate
    probabilities: np.ndarray  # [M, k]: out of fold, and calibrated
    decisions: np.ndarray  # [M, k]: the same, as the model is to give them

    @classmethod
    def of(
        cls,
        from_texts: Estimate,
        given: TargetLabels | None,
        logits: np.ndarray,
        decisions: np.ndarray,
    ) -> "Verdict":
        """The estimate rests on the random labels, if there are enough."""
        probabilities = softmax(logits, axis=1)
        if given is None or given.is_random.sum() < FEWEST_RANDOM_LABELS:
            return cls(from_texts, probabilities, decisions)
        rows, labels = given.rows[given.is_random], given.labels[given.is_random]
        estimate = prediction_powered_shares(probabilities[rows], labels, Moments.of(probabilities))
        return cls(estimate, probabilities, decisions)

    @classmethod
    def on(cls, problem: Problem) -> "Verdict":
        """For a method that has no teacher of its own."""
        teacher = Teacher(problem)
        logits = teacher.teach(teacher.shares_to_train_with(), 1).logits[len(problem.labels) :]
        return cls.of(teacher.estimate, problem.target_labels, logits, softmax(logits, axis=1))

    def warnings(self, problem: Problem) -> list[str]:
        given, found = problem.target_labels, []
        if given is None:
            return [
                "Little carries over to the target, so this model and the unadapted one may both "
                "be poor. Label about 200 target rows: they show how good the model is, and make "
                "it better."
            ] * bool(self.estimate.errors.min() > _VAGUE_ERROR)
        if lacking := [
            repr(name) for c, name in enumerate(problem.classes) if c not in given.labels
        ]:
            found.append(
                f"No labelled target row is {' or '.join(lacking)}, so what the model knows of "
                "that is unchecked."
            )
        if given.is_random.sum() < FEWEST_RANDOM_LABELS:
            found.append(
                f"Fewer than {FEWEST_RANDOM_LABELS} of the labelled target rows were drawn at "
                "random, so the class shares rest on the texts alone. Label a random sample to "
                "measure them."
            )
        return found

    def profiles(self, predicted: np.ndarray) -> np.ndarray:
        """`[k, k]`: for each true class, the mean of a model's probabilities `[M, k]` on its rows.

        A row counts by its calibrated probability of the class, so shares @ profiles is their mean.
        """
        shares = np.maximum(self.estimate.shares, 1e-3)
        return class_means(predicted, with_shares(logits_of(self.probabilities), shares))


def share_findings(estimate: Estimate, classes: Sequence[str]) -> dict[str, Any]:
    """The one figure for each class's share that users are shown."""
    return {
        "estimated_shares": by_class(estimate.shares, classes),
        "share_intervals": by_class(np.column_stack([estimate.low, estimate.high]), classes),
        "share_level": estimate.level,
        "shares_rest_on": "labels" if estimate.labels else "texts",
    }


def by_class(values: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    return dict(zip(classes, np.round(np.asarray(values, float), _DIGITS).tolist(), strict=True))
