"""SAIM² for a target whose class shares are unknown: Eq. 6 on top of self-training.

Once for all seeds, linear heads estimate the shares and give the target pseudo-labels. Each seed
then pretrains, adapts to a mixture with those shares, and distils the heads' probabilities.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.special import softmax

from saim2_jax.core.networks import Params, classify
from saim2_jax.core.optimizers import annealed_adam
from saim2_jax.features.matrices import padded
from saim2_jax.linear import constants
from saim2_jax.linear.self_training import feature_scale
from saim2_jax.methods import priors
from saim2_jax.methods.contract import Stage, Terms
from saim2_jax.methods.problem import Batch, Data, Problem
from saim2_jax.methods.saim2 import Adaptation, Anchor, Saim2
from saim2_jax.methods.settings import NOT_NEGATIVE, POSITIVE, SearchSpace, setting, static
from saim2_jax.methods.solver import Solver

_DISTILLATION_RATE = 0.01
_DISTILLATION_DECAY = 0.05  # As a share of the usual decay, which would keep the network unsure.


class GuidedAdaptation(Adaptation, kw_only=True):
    teacher_weight: float
    pseudo_labels: np.ndarray  # [M, k]
    source_weight: float

    def objective(
        self, params: Params, anchor: Anchor, keys: jax.Array, batch: Batch, embeddings: jax.Array
    ) -> Terms:
        """Eq. 6, with the source's two terms weighted, + γ L(target, its pseudo-labels)."""
        assert self.target_shares is not None
        # The classifier has the source's class shares, and the labels have the target's.
        shift = jnp.log(self.target_shares / anchor.mixture.weights)
        logits = classify(params, batch.split(embeddings)[1]) + shift
        labels = jnp.asarray(self.pseudo_labels)[batch.target_rows]
        guidance = optax.softmax_cross_entropy(logits, labels).mean()
        equation_6 = super().objective(params, anchor, keys, batch, embeddings)
        for name in equation_6:
            if name in ("source_loss", "source_swd"):
                equation_6[name] *= self.source_weight
        return equation_6 | {"pseudo_label_loss": self.teacher_weight * guidance}

    def target_loss(self, params: Params, anchor: Anchor, key: jax.Array, data: Data) -> jax.Array:
        return constants.LABEL_WEIGHT * super().target_loss(params, anchor, key, data)

    def for_padded_data(self) -> Stage:
        return self.replace(pseudo_labels=padded(self.pseudo_labels))

    def warnings(self, context: Anchor, classes: Sequence[str]) -> list[str]:
        """The pseudo-labels make up for a poor pseudo-dataset, so only the source matters."""
        unlearnt = [repr(name) for c, name in enumerate(classes) if not context.recognised[c]]
        if not unlearnt:
            return []
        return [
            f"The source's rows of {' and '.join(unlearnt)} could not be told from the others. "
            "Check their labels, or add more such rows."
        ]


class Distillation(Stage, kw_only=True):
    """Fits the network to the linear heads' probabilities, on both domains.

    Eq. 6 puts every row beyond τ, so without this the network is sure even of its mistakes.
    """

    name = "distil"
    of_source: np.ndarray  # [N, k]
    of_target: np.ndarray  # [M, k]
    batch_size: int = static()

    def terms(self, params: Params, context: None, key: jax.Array, data: Data) -> Terms:
        batch = data.draw(key, self.batch_size, self.batch_size)
        of_source = jnp.asarray(self.of_source)[batch.source_rows]
        wanted = jnp.vstack([of_source, jnp.asarray(self.of_target)[batch.target_rows]])
        logits = classify(params, data.embed(params, batch.rows))
        return {"distillation_loss": optax.softmax_cross_entropy(logits, wanted).mean()}

    def for_padded_data(self) -> Stage:
        return self.replace(of_source=padded(self.of_source), of_target=padded(self.of_target))

    def descent(self) -> optax.GradientTransformation:
        return annealed_adam(self.learning_rate, self.steps)


class Saim2Plus(Saim2, kw_only=True):
    """SAIM² with estimated class shares, pseudo-labels and calibrated probabilities."""

    name = "saim2_plus"
    revision = 5
    takes_examples = True
    target_prior: str = setting("estimate", priors.TARGET_PRIOR_HELP, priors.TARGET_PRIOR)
    decision_prior: str = setting("target", priors.DECISION_PRIOR_HELP, priors.DECISION_PRIOR)
    favour_rare_classes: bool = setting(True, priors.FAVOUR_HELP, added=True)
    steps: int = setting(500, "Adaptation steps.", POSITIVE)
    weight_decay: float = setting(2e-4, "Encoder's L2 penalty, on a typical term.", NOT_NEGATIVE)
    teacher_rounds: int = setting(constants.TERM_ROUNDS, "Of self-training.", NOT_NEGATIVE)
    teacher_weight: float = setting(10.0, "γ, on the pseudo-labels.", NOT_NEGATIVE)
    weigh_terms: bool = setting(True, "Decay a term less if it differs between the classes.")
    calibration_steps: int = setting(200, "Steps of distillation; 0 for none.", NOT_NEGATIVE)
    fallback: bool = setting(True, priors.FALLBACK_HELP)

    def self_training(self) -> Solver:
        """The linear method that it builds on."""
        return Solver(
            target_prior=self.target_prior,
            decision_prior=self.decision_prior,
            favour_rare_classes=self.favour_rare_classes,
            fallback=self.fallback,
            rounds=self.teacher_rounds,
        )

    def search_space(self) -> SearchSpace:
        return super().search_space() | {"teacher_weight": [10.0, 1.0, 3.0, 30.0]}

    def stages(self, problem: Problem) -> Sequence[Stage]:
        solution = self.self_training().solve(problem)
        linear, scale = solution.trained, np.ones(problem.source.shape[1])
        if self.weigh_terms:
            scale = feature_scale(problem, linear.pseudo_labels)
        decay = np.float32(self.weight_decay / scale[:, None] ** 2)
        adaptation = self.make_stage(
            GuidedAdaptation,
            weight_decay=decay,
            swd_weight=0.0 if solution.fell_back else self.swd_weight,
            target_shares=np.float32(linear.shares),
            pseudo_labels=np.float32(linear.pseudo_labels),
            source_weight=linear.source_factor,
            without=self.without or None,
            findings=solution.findings(problem.classes),
            caveats=solution.warnings,
        )
        if not self.calibration_steps:
            return [self.pretraining(), adaptation]
        distillation = self.make_stage(
            Distillation,
            learning_rate=_DISTILLATION_RATE,
            steps=self.calibration_steps,
            weight_decay=_DISTILLATION_DECAY * decay,
            of_source=np.float32(softmax(linear.head.logits(problem.source), axis=1)),
            of_target=np.float32(softmax(linear.head.logits(problem.target), axis=1)),
        )
        return [self.pretraining(), adaptation, distillation]
