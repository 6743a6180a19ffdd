"""Fits a method beside its baseline, for `run`, `sweep`, `fit` and the estimators alike."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from saim2_jax.core.modules import STATE
from saim2_jax.core.networks import Encoder, Params
from saim2_jax.features.matrices import Matrix, values_of
from saim2_jax.features.problem import MIN_TARGET_ROWS, Problem
from saim2_jax.methods.contract import Method
from saim2_jax.methods.registry import baseline_of
from saim2_jax.methods.source_only import SourceOnly
from saim2_jax.progress import Progress, silent
from saim2_jax.training import inference
from saim2_jax.training.checkpoints import StageStore
from saim2_jax.training.groups import unstack
from saim2_jax.training.loop import DEFAULT_OPTIONS, Trained, TrainOptions, scaled, train
from saim2_jax.training.network import shipped_encoder
from saim2_jax.training.plain_network import PlainNetwork, mean_of_seeds
from saim2_jax.training.tuning import TUNED, RowsWithStates, frozen_features

_log = logging.getLogger(__name__)


class Ensemble(NamedTuple):
    """Networks of one method, trained from different seeds."""

    method: Method
    params: Params  # NumPy arrays with the seed first
    scale: float  # by which its rows are multiplied

    def plain(self) -> PlainNetwork | None:
        """The same networks in NumPy, or None if they are not the paper's network."""
        if type(self.method).predict is not Method.predict or STATE in self.params:
            return None
        encoder = shipped_encoder(self.method, 1)
        if not isinstance(encoder, Encoder):
            return None
        return PlainNetwork(self.params, encoder.activation, self.scale)

    def by_seed(self, matrix: Matrix, path: str = "auto") -> np.ndarray:
        """Each seed's class probabilities, `[seeds, rows, classes]`.

        Args:
            matrix: Features `[rows, d]` before scaling, or a task's rows.
            path: One of `placement.PATHS`.
        """
        return self._apply(Ensemble._predict, matrix, path)

    def probabilities(self, matrix: Matrix) -> np.ndarray:
        """The mean of `by_seed` over the seeds, `[rows, classes]`, for the features `matrix`."""
        return mean_of_seeds(self.by_seed(matrix))

    def embeddings_by_seed(self, matrix: Matrix, path: str = "auto") -> np.ndarray:
        """Each seed's embeddings, `[seeds, rows, hidden units]`. Seeds' units are not comparable.

        Args:
            matrix: As for `by_seed`.
            path: As for `by_seed`.
        """
        return self._apply(Ensemble._embed, matrix, path)

    def embeddings(self, matrix: Matrix, seed: int = 0, path: str = "auto") -> np.ndarray:
        """One seed's embeddings, `[rows, hidden units]`.

        Args:
            matrix: As for `by_seed`.
            seed: The seed's index in the ensemble.
            path: As for `by_seed`.
        """
        return self._only(seed).embeddings_by_seed(matrix, path)[0]

    def _apply(self, function: Callable[..., np.ndarray], rows: Matrix, path: str) -> np.ndarray:
        """Calls `_predict` or `_embed`. A seed that tuned the encoder has features of its own."""
        if not (isinstance(rows, RowsWithStates) and TUNED in self.params):
            return function(self, frozen_features(rows), path)
        outputs = []
        for seed, layers in enumerate(unstack(self.params[TUNED], len(self._seeds()))):
            outputs.append(function(self._only(seed), rows.features(layers), path))
        return np.concatenate(outputs)

    def _predict(self, matrix: Matrix, path: str) -> np.ndarray:
        if plain := self.plain():
            return plain.by_seed(matrix)
        return inference.predict(self.method, self.params, scaled(matrix, self.scale), path)

    def _embed(self, matrix: Matrix, path: str) -> np.ndarray:
        if plain := self.plain():
            return np.stack([plain.embeddings(matrix, seed) for seed in self._seeds()])
        return inference.embed(self.method, self.params, scaled(matrix, self.scale), path)

    def _seeds(self) -> range:
        return range(len(jax.tree.leaves(self.params)[0]))

    def _only(self, seed: int) -> "Ensemble":
        return self._replace(params=jax.tree.map(lambda leaf: leaf[seed][None], self.params))


class Fitted(NamedTuple):
    """A method's networks, and those of its baseline. A baseline is both `adapted` and not."""

    method_name: str  # the baseline's, if there was too little to adapt to
    adapted: Ensemble
    unadapted: Ensemble
    unadapted_steps: int
    findings: dict[str, Any]  # JSON
    warnings: list[str]
    trained: Trained


def fit_beside_baseline(
    method: Method,
    problem: Problem,
    seeds: Sequence[int],
    options: TrainOptions = DEFAULT_OPTIONS,
    *,
    baseline_checkpoints: StageStore | None = None,
    progress: Progress = silent,
) -> Fitted:
    """Trains a method and its baseline, on rows that are scaled to about unit length.

    The baseline learns from the user's source alone, if there is one.

    Args:
        method: The method to train.
        problem: Its target may have few rows or none, and then only the baseline is trained.
        seeds: Their numbers, such as `range(10)`.
        options: As for `train`. Their checkpoints and phase are the method's.
        baseline_checkpoints: Where the baseline's stages are stored.
        progress: Is told of each stage's steps.
    """
    baseline, warnings, rows = baseline_of(method), [], problem.target.shape[0]
    if isinstance(baseline, SourceOnly):
        sized = baseline.sized_for(len(problem.classes))
        method, baseline = sized if method is baseline else method, sized
    if method is not baseline and rows < MIN_TARGET_ROWS:
        warnings.append(
            f"The classifier was not adapted: that takes {MIN_TARGET_ROWS} target rows or more, "
            f"and there are {rows}."
        )
        method, problem = baseline, problem.without_examples().replace(tuning=None)
    elif problem.target_labels and not method.learns_from_target_labels:
        warnings.append(f"{method.name} does not learn from target labels. self_training does.")
    scale = 1.0 if method.token_limits() else unit_scale(problem.source)
    if rows == 0:  # The baseline never reads the target, but a problem must have one.
        problem = problem.replace(target=problem.source[:1])

    trained = train(method, problem, seeds, options, scale=scale, progress=progress)
    warnings += trained.warnings
    for warning in warnings:
        _log.warning("%s", warning)
    adapted = Ensemble(method, trained.params, scale)

    unadapted, of_baseline = adapted, trained
    if method is not baseline:
        problem = problem.without_examples().replace(target_labels=None, tuning=None)
        options = options.for_other_model(baseline_checkpoints)
        of_baseline = train(baseline, problem, seeds, options, scale=scale, progress=progress)
        unadapted = Ensemble(baseline, of_baseline.params, scale)
    steps = sum(stage.steps for stage in of_baseline.planned)
    return Fitted(method.name, adapted, unadapted, steps, trained.findings, warnings, trained)


def unit_scale(source: Matrix) -> float:
    """The power of two that brings rows nearest to unit length, which the defaults are tuned for.

    One factor for the whole matrix keeps it sparse, and a power of two rounds nothing.

    Args:
        source: `[N, d]`, dense or sparse.
    """
    values = values_of(source).ravel()
    mean_square = np.einsum("i,i", values, values, dtype=np.float64) / source.shape[0]
    if mean_square == 0:
        return 1.0
    return 2.0 ** -int(np.clip(np.log2(mean_square) / 2, -100, 100).round())
