"""Fits a method beside its baseline: the one road of `run`, `sweep`, `fit` and the estimators."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from saim2_jax.core.modules import STATE
from saim2_jax.core.networks import Encoder, Params
from saim2_jax.features.matrices import Matrix, values_of
from saim2_jax.features.pretrained.top_layers import TUNED
from saim2_jax.features.problem import Problem
from saim2_jax.methods import baseline_of
from saim2_jax.methods.contract import Method
from saim2_jax.methods.teacher.verdict import VERDICT, Verdict, share_findings
from saim2_jax.training import inference
from saim2_jax.training.checkpoints import StageStore
from saim2_jax.training.inference import TunableRows
from saim2_jax.training.loop import Trained, train
from saim2_jax.training.network import shipped_encoder
from saim2_jax.training.plain_network import PlainNetwork, mean_of_seeds

# Adaptation matches distributions. With fewer rows it would force chance onto the classes.
MIN_TARGET_ROWS = 20

_log = logging.getLogger(__name__)


class Ensemble(NamedTuple):
    """Networks of one method, trained from different seeds."""

    method: Method
    params: Params  # NumPy arrays with the seed first
    scale: float  # by which its rows are multiplied

    def plain(self) -> PlainNetwork | None:
        """The same without JAX, if it is the paper's network."""
        if type(self.method).predict is not Method.predict or STATE in self.params:
            return None
        if not isinstance(encoder := shipped_encoder(self.method, 1), Encoder):
            return None
        return PlainNetwork(self.params, encoder.activation, self.scale)

    def by_seed(self, matrix: Matrix, path: str = "auto") -> np.ndarray:
        """Probabilities `[seeds, rows, classes]`."""
        if isinstance(matrix, TunableRows):
            return np.concatenate([part.by_seed(rows, path) for part, rows in self._tuned(matrix)])
        if plain := self.plain():
            return plain.by_seed(matrix)
        return inference.predict(self.method, self.params, _scaled(matrix, self.scale), path)

    def probabilities(self, matrix: Matrix) -> np.ndarray:
        """`[rows, classes]`: the mean over seeds."""
        return mean_of_seeds(self.by_seed(matrix))

    def embeddings_by_seed(self, matrix: Matrix, path: str = "auto") -> np.ndarray:
        """`[seeds, rows, hidden units]`. Two seeds' units have nothing in common."""
        if isinstance(matrix, TunableRows):
            parts = self._tuned(matrix)
            return np.concatenate([part.embeddings_by_seed(rows, path) for part, rows in parts])
        if plain := self.plain():
            return np.stack([plain.embeddings(matrix, seed) for seed in self._seeds()])
        return inference.embed(self.method, self.params, _scaled(matrix, self.scale), path)

    def embeddings(self, matrix: Matrix, seed: int = 0, path: str = "auto") -> np.ndarray:
        return self._only(seed).embeddings_by_seed(matrix, path)[0]

    def _seeds(self) -> range:
        return range(len(jax.tree.leaves(self.params)[0]))

    def _only(self, seed: int) -> "Ensemble":
        return self._replace(params=jax.tree.map(lambda leaf: leaf[seed][None], self.params))

    def _tuned(self, rows: TunableRows) -> Iterator[tuple["Ensemble", Matrix]]:
        """Its networks, each with the features that it reads."""
        if TUNED not in self.params:
            yield self, rows.frozen
        else:
            yield from ((one, rows.under(one.params)) for one in map(self._only, self._seeds()))


class Fitted(NamedTuple):
    method_name: str  # the baseline's, if there was too little to adapt to
    adapted: Ensemble
    unadapted: Ensemble
    unadapted_steps: int
    findings: dict[str, Any]  # JSON
    warnings: list[str]
    trained: Trained
    verdict: Verdict | None  # of the method's teacher, if it has one


def fit_beside_baseline(
    method: Method,
    problem: Problem,
    seeds: Sequence[int],
    *,
    baseline_checkpoints: StageStore | None = None,
    start: Ensemble | None = None,
    hindrance: str | None = None,
    **options: Any,
) -> Fitted:
    """The other arguments are those of `train`. The target may have no rows.

    The baseline learns from the user's source alone, if there is one. A problem that is inherited
    needs the networks to `start` from, which move only as far as its say, and are its baseline.
    A `hindrance` is a reason not to adapt.
    """
    baseline, warnings, rows = baseline_of(method), [], problem.target.shape[0]
    if rows < MIN_TARGET_ROWS and not hindrance:
        hindrance = f"that takes {MIN_TARGET_ROWS} target rows or more, and there are {rows}"
    if method is not baseline and hindrance:
        warnings.append(f"The classifier was not adapted: {hindrance}.")
        method, problem = baseline, problem.without_examples().replace(tuning=None)
    elif problem.target_labels and not method.learns_from_target_labels:
        warnings.append(f"{method.name} does not learn from target labels. saim2_plus does.")
    scale = start.scale if start else 1.0 if method.token_limits() else unit_scale(problem.source)
    problem = at_scale(problem, scale)
    trained = train(method, problem, seeds, scale=scale, start=start and start.params, **options)
    for warning in (warnings := warnings + trained.warnings):
        _log.warning("%s", warning)
    adapted, of_baseline = Ensemble(method, trained.params, scale), trained
    if start and problem.inherited:
        adapted = adapted._replace(
            params=jax.tree.map(problem.inherited.moved, start.params, trained.params)
        )
    elif method is not baseline:
        problem = problem.without_examples().replace(target_labels=None, tuning=None)
        options |= {"checkpoints": baseline_checkpoints, "phase": "all"}
        of_baseline = train(baseline, problem, seeds, scale=scale, **options)
        start = Ensemble(baseline, of_baseline.params, scale)
    findings = dict(trained.findings)
    if verdict := findings.pop(VERDICT, None):
        findings |= share_findings(verdict.estimate, problem.classes)
    steps = sum(stage.steps for stage in of_baseline.planned)
    return Fitted(
        method.name, adapted, start or adapted, steps, findings, warnings, trained, verdict
    )


def train_like(model: Ensemble, problem: Problem, seeds: Sequence[int], **options: Any) -> Trained:
    """The same method at the same scale on another problem, with no baseline."""
    return train(model.method, at_scale(problem, model.scale), seeds, scale=model.scale, **options)


def at_scale(problem: Problem, scale: float) -> Problem:
    # An empty target is never read, but the loop takes none.
    target = problem.target if problem.target.shape[0] else problem.source[:1]
    if tuning := problem.tuning:
        top = tuning.top.replace(factor=scale * tuning.top.factor)
        problem = problem.replace(tuning=tuning._replace(top=top))
    return problem.replace(source=_scaled(problem.source, scale), target=_scaled(target, scale))


def _scaled(matrix: Matrix, scale: float) -> Matrix:
    return matrix if scale == 1 else matrix * np.float32(scale)


def unit_scale(source: Matrix) -> float:
    """The power of two that brings rows nearest to unit length, which the defaults are tuned for.

    One factor for the whole matrix keeps it sparse, and a power of two rounds nothing.
    """
    values = values_of(source).ravel()
    mean_square = np.einsum("i,i", values, values, dtype=np.float64) / source.shape[0]
    return 2.0 ** -int(np.clip(np.log2(mean_square) / 2, -100, 100).round()) if mean_square else 1.0
