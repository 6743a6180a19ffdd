"""SAIM² for a target whose class shares are unknown. docs/saim2-plus.md explains each part.

Once for all seeds, the shares are estimated and a linear teacher labels the target. Each seed then
pretrains, adapts to a mixture with those shares under the teacher's guidance, and is calibrated.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax

from saim2_jax.core.networks import Params, classify
from saim2_jax.core.optimizers import annealed_adam
from saim2_jax.features.matrices import padded
from saim2_jax.features.problem import TargetLabels
from saim2_jax.methods.contract import Stage, Terms
from saim2_jax.methods.priors import (
    TARGET_PRIOR,
    TARGET_PRIOR_HELP,
    by_class,
    prior_range,
    resolve_prior,
)
from saim2_jax.methods.problem import Batch, Data, Problem
from saim2_jax.methods.saim2 import Adaptation, Anchor, Saim2
from saim2_jax.methods.settings import NOT_NEGATIVE, POSITIVE, setting
from saim2_jax.methods.teacher.calibration import shares_for_macro_f1
from saim2_jax.methods.teacher.diagnostics import diagnose
from saim2_jax.methods.teacher.few_labels import best_estimate, shares_to_train_with
from saim2_jax.methods.teacher.findings import model_findings, share_findings
from saim2_jax.methods.teacher.guidance import weights_of_sources
from saim2_jax.methods.teacher.readings import memberships
from saim2_jax.methods.teacher.teachers import teacher_of

_DECISION_PRIOR = prior_range("target", "balanced", "source")
_FEWEST_CALIBRATION_ROWS, _CALIBRATION_ROWS = 50, 2048
_GIVEN_WEIGHT = 3.0  # Enough for the network to agree with nearly all the labels that were given.
_TERM_POWER = 3  # 2 would be the teacher's own penalty; the network does a little better with 3.


class GuidedAdaptation(Adaptation, kw_only=True):
    teacher_weight: float
    teacher_labels: np.ndarray  # [M, k]
    source_weight: float

    def objective(
        self, params: Params, anchor: Anchor, keys: jax.Array, batch: Batch, embeddings: jax.Array
    ) -> Terms:
        """Eq. 6, with the source's two terms weighted, + γ L(target, the teacher's labels)."""
        assert self.target_shares is not None
        # The classifier has the source's class shares, and the labels have the target's.
        shift = jnp.log(self.target_shares / anchor.mixture.weights)
        logits = classify(params, batch.split(embeddings)[1]) + shift
        labels = jnp.asarray(self.teacher_labels)[batch.target_rows]
        guidance = optax.softmax_cross_entropy(logits, labels).mean()
        equation_6 = super().objective(params, anchor, keys, batch, embeddings)
        for name in equation_6:
            if name in ("source_loss", "source_swd"):
                equation_6[name] *= self.source_weight
        return equation_6 | {"teacher_loss": self.teacher_weight * guidance}

    def target_loss(self, params: Params, anchor: Anchor, key: jax.Array, data: Data) -> jax.Array:
        return _GIVEN_WEIGHT * super().target_loss(params, anchor, key, data)

    def for_padded_data(self) -> Stage:
        return self.replace(teacher_labels=padded(self.teacher_labels))

    def warnings(self, context: Anchor, classes: Sequence[str]) -> list[str]:
        """The teacher's labels make up for a poor pseudo-dataset, so only the source matters."""
        unlearnt = [repr(name) for c, name in enumerate(classes) if not context.recognised[c]]
        if not unlearnt:
            return []
        return [
            f"The source's rows of {' and '.join(unlearnt)} could not be told from the others. "
            "Check their labels, or add more such rows."
        ]


class Calibration(Stage, kw_only=True):
    """Refits the softmax layer to the teacher's probabilities.

    Eq. 6 puts every row beyond τ, so without this the network is sure even of its mistakes.
    """

    name = "calibrate"
    rows: np.ndarray  # [n], places within the target
    probabilities: np.ndarray  # [n, k]

    def prepare(self, key: jax.Array, params: Params, data: Data) -> jax.Array:
        return data.embed(params, data.target[jnp.asarray(self.rows)])

    def terms(self, params: Params, context: jax.Array, key: jax.Array, data: Data) -> Terms:
        logits = classify(params, context)
        return {"teacher_loss": optax.softmax_cross_entropy(logits, self.probabilities).mean()}

    def for_padded_data(self) -> Stage:
        """A row of zeros adds no loss, and the others make up for it in the mean."""
        rows = padded(self.rows)
        weight = len(rows) / len(self.rows)
        return self.replace(rows=rows, probabilities=weight * padded(self.probabilities))

    def optimizer(self) -> optax.GradientTransformation:
        adam = annealed_adam(self.learning_rate, self.steps)
        rules = {False: optax.set_to_zero(), True: adam}
        return optax.partition(rules, lambda params: {n: n == "classifier" for n in params})


class Saim2Plus(Saim2, kw_only=True):
    """SAIM² with estimated class shares, a self-trained teacher and calibrated probabilities."""

    name = "saim2_plus"
    revision = 2
    target_prior: str = setting("estimate", TARGET_PRIOR_HELP, TARGET_PRIOR)
    decision_prior: str = setting(
        "target",
        f"The class shares of the rows to be predicted: {_DECISION_PRIOR.description}.",
        _DECISION_PRIOR,
    )
    favour_rare_classes: bool = setting(
        True,
        "Decide for the best macro-F1, where rare classes would be lost.",
        added=True,
    )
    steps: int = setting(500, "Adaptation steps.", POSITIVE)
    weight_decay: float = setting(2e-4, "Encoder's L2 penalty, on a typical term.", NOT_NEGATIVE)
    teacher_rounds: int = setting(3, "Rounds of the teacher's self-training.", NOT_NEGATIVE)
    teacher_weight: float = setting(10.0, "γ, on the teacher's labels.", NOT_NEGATIVE)
    weigh_terms: bool = setting(True, "Let terms that differ between the classes weigh more.")
    calibration_steps: int = setting(200, "Steps that calibrate; 0 for none.", NOT_NEGATIVE)
    fallback: bool = setting(
        True, "Do not adapt if the data contradict target_prior=source or balanced."
    )

    def stages(self, problem: Problem) -> Sequence[Stage]:
        teacher, given = teacher_of(problem, self.weigh_terms), problem.target_labels
        from_texts = teacher.estimate_shares()
        estimated = shares_to_train_with(from_texts, given)
        shares = resolve_prior(self.target_prior, problem, {"estimate": estimated})
        guidance = teacher.guidance(shares, self.teacher_rounds, given)
        estimate = best_estimate(from_texts, given, guidance.probabilities)
        seen = diagnose(teacher, estimate, shares, is_estimated=self.target_prior == "estimate")
        # Shares given as numbers are knowledge, which beats an estimate; a keyword is a guess.
        falls_back = self.fallback and seen.show_harm and "=" not in self.target_prior
        if falls_back:
            shares, guidance = estimated, teacher.guidance(estimated, 0, given)

        decisions = self._decisions(guidance.probabilities, shares, problem)
        findings = {
            "target_shares": by_class(shares, problem.classes),
            **share_findings(estimate, problem.classes),
            **model_findings(estimate, guidance, decisions, given),
            "signs": seen._asdict(),
            "fell_back": falls_back,
        }
        if problem.domains is not None:
            findings["source_weights"] = weights_of_sources(problem).round(3).tolist()
        adaptation = self.make_stage(
            GuidedAdaptation,
            weight_decay=self.weight_decay / guidance.term_scale[:, None] ** _TERM_POWER,
            swd_weight=0.0 if falls_back else self.swd_weight,
            target_shares=shares.astype(np.float32),
            teacher_labels=guidance.labels,
            source_weight=guidance.source_weight,
            without=self.without or None,
            findings=findings,
            caveats=seen.warnings(problem, falls_back),
        )
        calibration = [self._calibration(decisions, given)] if self.calibration_steps else []
        return [*self.adapting_stages(adaptation, decisions, given), *calibration]

    def adapting_stages(
        self, adaptation: GuidedAdaptation, decisions: np.ndarray, given: TargetLabels | None
    ) -> list[Stage]:
        return [self.pretraining(), adaptation]

    def _decisions(
        self, probabilities: np.ndarray, shares: np.ndarray, problem: Problem
    ) -> np.ndarray:
        """Probabilities `[M, k]` for the class shares of `decision_prior`, by Bayes' rule."""
        # Without labels, an estimate's shares have been drawn towards even ones already. But the
        # teacher of embeddings may be sure of no row of a middle class.
        may_have_middle = problem.kind != "terms" and len(shares) > 2 and not problem.lacking
        favour = self.favour_rare_classes and (problem.target_labels or may_have_middle)
        softened = shares_for_macro_f1(probabilities, shares) if favour else shares
        wanted = resolve_prior(self.decision_prior, problem, {"target": softened}, "decision_prior")
        return memberships(probabilities, wanted / shares).astype(np.float32)

    def _calibration(self, decisions: np.ndarray, given: TargetLabels | None) -> Calibration:
        rows = np.random.default_rng(0).permutation(len(decisions))
        # The network knows its labelled rows by heart, so they say nothing of how sure it may be.
        if given and len(rows) - len(given.rows) >= _FEWEST_CALIBRATION_ROWS:
            rows = rows[~np.isin(rows, given.rows)]
        rows = rows[:_CALIBRATION_ROWS]
        return self.make_stage(
            Calibration,
            steps=self.calibration_steps,
            learning_rate=0.03,
            weight_decay=0.0,
            rows=rows.astype(np.int32),
            probabilities=decisions[rows],
        )
