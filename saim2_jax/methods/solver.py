"""Self-training under a user's settings. It needs no JAX, so a default `fit` loads none."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from saim2_jax.errors import InputError
from saim2_jax.features.problem import Problem
from saim2_jax.features.token_limits import TokenLimits
from saim2_jax.linear import constants
from saim2_jax.linear.self_training import Earlier, SelfTrained, self_train
from saim2_jax.linear.thresholds import Priors
from saim2_jax.methods import priors
from saim2_jax.methods.settings import NOT_NEGATIVE, check_setting, setting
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


@dataclasses.dataclass(frozen=True, kw_only=True)
class Solver:
    """The settings of the method `self_training`, and its work outside the training loop."""

    name: ClassVar[str] = "self_training"
    learns_from_target_labels: ClassVar[bool] = True
    takes_examples: ClassVar[bool] = True
    target_prior: str = setting("estimate", priors.TARGET_PRIOR_HELP, priors.TARGET_PRIOR)
    decision_prior: str = setting("target", priors.DECISION_PRIOR_HELP, priors.DECISION_PRIOR)
    favour_rare_classes: bool = setting(True, priors.FAVOUR_HELP)
    fallback: bool = setting(True, priors.FALLBACK_HELP)
    rounds: int = setting(
        constants.TERM_ROUNDS, "Of pseudo-labels; beside an encoder, one at most.", NOT_NEGATIVE
    )

    @staticmethod
    def of(settings: Mapping[str, Any]) -> "Solver":
        """With those `settings`, which are checked."""
        fields = {field.name: field for field in dataclasses.fields(Solver)}
        for name, value in settings.items():
            if name not in fields:
                raise InputError(
                    f"{Solver.name} has no setting {name!r}. It has {', '.join(fields)}."
                    " Methods that train a network, such as saim2_plus, have others."
                )
            check_setting(fields[name], value)
        return Solver(**settings)

    def token_limits(self) -> TokenLimits | None:
        """None: it reads no words in order."""
        return None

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
