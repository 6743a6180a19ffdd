"""Self-training with linear heads, as a method. `linear/self_training.py` has the algorithm."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from flax import nnx

from saim2_jax.core.networks import Logits, Params
from saim2_jax.core.sparse import Rows
from saim2_jax.linear import constants
from saim2_jax.linear.self_training import Earlier, SelfTrained, self_train
from saim2_jax.linear.thresholds import Priors
from saim2_jax.methods import priors
from saim2_jax.methods.contract import Method, Stage, Terms
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.methods.settings import NOT_NEGATIVE, setting
from saim2_jax.stats.prediction_powered import FEWEST_RANDOM_LABELS

_TOLERATED_CONFLICT = 0.25  # Between the shares that were given and those estimated.
_VAGUE_ERROR = 0.16  # With this standard error of every share, a model has learnt next to nothing.


class Solution(NamedTuple):
    """A linear classifier of a problem, with what the user should hear of it."""

    trained: SelfTrained
    fell_back: bool  # The data contradict the shares that were given, so it was not adapted.
    warnings: list[str]

    def findings(self, classes: Sequence[str]) -> dict[str, Any]:
        """What was estimated, as JSON.

        Args:
            classes: Their names.
        """
        found = priors.share_findings(self.trained.estimate, classes)
        found["target_shares"] = priors.by_class(self.trained.shares, classes)
        found["fell_back"] = self.fell_back
        if len(self.trained.source_weights):
            found["source_weights"] = self.trained.source_weights.round(3).tolist()
        return found


class Solved(Stage, kw_only=True):
    """Hands the solution to the loop, whose one step only reports its loss."""

    name = "self_train"
    kernel: np.ndarray  # [d, k]
    bias: np.ndarray  # [k]

    def terms(self, params: Params, context: None, key: jax.Array, data: Data) -> Terms:
        logits = data.embed(self.finish(params, context), data.source)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, data.labels)
        return {"source_loss": losses.mean()}

    def finish(self, params: Params, context: None) -> Params:
        return {"encoder": {"kernel": self.kernel, "bias": self.bias}}


class SelfTraining(Method, kw_only=True):
    """Linear heads on the labels, and then on the target's pseudo-labels. It trains no network."""

    name = "self_training"
    learns_from_target_labels = True
    takes_examples = True
    target_prior: str = setting("estimate", priors.TARGET_PRIOR_HELP, priors.TARGET_PRIOR)
    decision_prior: str = setting("target", priors.DECISION_PRIOR_HELP, priors.DECISION_PRIOR)
    favour_rare_classes: bool = setting(True, priors.FAVOUR_HELP)
    fallback: bool = setting(True, priors.FALLBACK_HELP)
    rounds: int = setting(
        constants.TERM_ROUNDS, "Of pseudo-labels; beside an encoder, one at most.", NOT_NEGATIVE
    )

    def encoder(self, features: int, rngs: nnx.Rngs) -> Logits:
        return Logits()

    def predict(self, params: Params, rows: Rows) -> jax.Array:
        return jax.nn.softmax(self.embed(params, rows))

    def stages(self, problem: Problem) -> Sequence[Stage]:
        solution = self.solve(problem)
        kernel, bias = (array.astype(np.float32) for array in solution.trained.head)
        stage = Solved(steps=1, learning_rate=0.0, weight_decay=0.0, kernel=kernel, bias=bias)
        return [
            stage.replace(findings=solution.findings(problem.classes), caveats=solution.warnings)
        ]

    def solve(self, problem: Problem, earlier: Earlier | None = None) -> Solution:
        """Self-trains under these settings, without the training loop.

        Args:
            problem: Its source may have no rows, if there are target labels or an earlier model.
            earlier: The model that is being adapted.
        """
        given = Priors(favour_rare_classes=self.favour_rare_classes)
        if self.target_prior != "estimate":
            given = given._replace(target=priors.resolve_prior(self.target_prior, problem))
        if self.decision_prior != "target":
            decision = priors.resolve_prior(self.decision_prior, problem, "decision_prior")
            given = given._replace(decision=decision)
        trained = self_train(problem, given, self.rounds, earlier)

        conflict = np.abs(trained.shares - trained.estimate.shares).sum() / 2
        if given.target is None or conflict <= _TOLERATED_CONFLICT:
            return Solution(trained, False, _warnings(trained, problem))
        # Shares given as numbers are knowledge, which beats an estimate. A word is a guess.
        falls_back = self.fallback and "=" not in self.target_prior
        if falls_back:
            trained = self_train(problem, given._replace(target=None), 0, earlier)
        warnings = [_conflict_warning(conflict, falls_back), *_warnings(trained, problem)]
        return Solution(trained, falls_back, warnings)


def _warnings(trained: SelfTrained, problem: Problem) -> list[str]:
    given, found = problem.target_labels, []
    if given is None:
        if trained.estimate.errors.min() > _VAGUE_ERROR:
            found.append(
                "Little carries over to the target, so this model and the unadapted one may both "
                "be poor. Label about 200 target rows: they show how good the model is, and make "
                "it better."
            )
        return found
    if lacking := [repr(name) for c, name in enumerate(problem.classes) if c not in given.labels]:
        found.append(
            f"No labelled target row is {' or '.join(lacking)}, so what the model knows of that is "
            "unchecked."
        )
    if given.is_random.sum() < FEWEST_RANDOM_LABELS:
        found.append(
            f"Fewer than {FEWEST_RANDOM_LABELS} of the labelled target rows were drawn at random, "
            "so the class shares rest on the texts alone. Label a random sample to measure them."
        )
    return found


def _conflict_warning(conflict: float, fell_back: bool) -> str:
    outcome = (
        "So the model was not adapted. Set target_prior=estimate, or give the shares as "
        "numbers if you are sure of them."
        if fell_back
        else "They were used all the same: unless you are sure, set target_prior=estimate."
    )
    return (
        f"The class shares of target_prior are {100 * conflict:.0f} points from those estimated, "
        f"and wrong shares do more harm than not adapting. {outcome}"
    )
