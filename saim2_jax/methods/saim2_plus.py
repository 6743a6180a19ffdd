"""SAIM² for a target whose class shares are unknown. docs/methods.md explains each part.

Once for all seeds, a linear teacher estimates the shares and labels the target. Each seed then
pretrains, adapts to a mixture with those shares under the teacher's guidance, and is calibrated.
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
from saim2_jax.features.problem import TargetLabels
from saim2_jax.methods.contract import Stage, Terms
from saim2_jax.methods.priors import TARGET_PRIOR, TARGET_PRIOR_HELP, prior_range, resolve_prior
from saim2_jax.methods.problem import Batch, Data, Problem
from saim2_jax.methods.saim2 import Adaptation, Anchor, Saim2
from saim2_jax.methods.settings import NOT_NEGATIVE, POSITIVE, setting, static
from saim2_jax.methods.teacher.readings import usual_shares
from saim2_jax.methods.teacher.teacher import Lesson, Teacher
from saim2_jax.methods.teacher.verdict import VERDICT, Verdict, by_class
from saim2_jax.stats.calibration import boost_for_macro_f1

_DECISION_PRIOR = prior_range("target", "balanced", "source")
_GIVEN_WEIGHT = 3.0  # In Eq. 6.
_SAY_OF_A_LABEL = 0.75  # Enough for the network to agree with nearly all those that were given.
_TERM_POWER = 3  # 2 would be the teacher's own penalty; the network does a little better with 3.
# Without labels, how far decisions lean from the estimated shares to the usual ones.
_LEANING = 0.2
_TOLERATED_CONFLICT = 0.25  # Between the shares that were given and those estimated.
_CALIBRATION_RATE, _CALIBRATION_DECAY = 0.01, 0.05  # The second is a share of the usual decay.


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
    """Fits the network to the teacher's probabilities, on both domains.

    Eq. 6 puts every row beyond τ, so without this the network is sure even of its mistakes.
    """

    name = "calibrate"
    of_source: np.ndarray  # [N, k]
    of_target: np.ndarray  # [M, k]
    batch_size: int = static()

    def prepare(self, key: jax.Array, params: Params, data: Data) -> jax.Array | None:
        return None if len(self.of_source) else params["encoder"]["kernel"]

    def terms(self, params: Params, context: jax.Array | None, key: jax.Array, data: Data) -> Terms:
        """With no source, the weights decay towards where they began, and keep what they knew."""
        batch = data.draw(key, self.batch_size if context is None else 0, self.batch_size)
        wanted, terms = jnp.asarray(self.of_target)[batch.target_rows], {}
        if context is None:
            wanted = jnp.vstack([jnp.asarray(self.of_source)[batch.source_rows], wanted])
        else:  # The optimiser adds decay · w². With this, that is decay · (w - w₀)².
            change = context * (context - 2 * params["encoder"]["kernel"])
            terms["decay"] = jnp.sum(self.weight_decay * change)
        logits = classify(params, data.embed(params, batch.rows))
        return terms | {"teacher_loss": optax.softmax_cross_entropy(logits, wanted).mean()}

    def for_padded_data(self) -> Stage:
        return self.replace(of_source=padded(self.of_source), of_target=padded(self.of_target))

    def descent(self) -> optax.GradientTransformation:
        return annealed_adam(self.learning_rate, self.steps)


class Saim2Plus(Saim2, kw_only=True):
    """SAIM² with estimated class shares, a self-trained teacher and calibrated probabilities."""

    name = "saim2_plus"
    revision = 4
    takes_examples = True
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
        """A problem that is inherited has no source, and so the last stage alone."""
        teacher, first = Teacher(problem, self.weigh_terms), len(problem.labels)
        estimated = teacher.shares_to_train_with()
        shares = resolve_prior(self.target_prior, problem, {"estimate": estimated})
        conflict = np.abs(shares - teacher.estimate.shares).sum() / 2
        conflicts = self.target_prior != "estimate" and conflict > _TOLERATED_CONFLICT
        # Shares given as numbers are knowledge, which beats an estimate; a keyword is a guess.
        falls_back = bool(conflicts and self.fallback and "=" not in self.target_prior)
        shares = estimated if falls_back else shares
        lesson = teacher.teach(shares, 0 if falls_back else self.teacher_rounds)
        decisions = self._decisions(teacher, lesson, shares, problem)
        verdict = Verdict.of(
            teacher.estimate, problem.target_labels, lesson.logits[first:], decisions[first:]
        )
        findings = {
            VERDICT: verdict,
            "target_shares": by_class(shares, problem.classes),
            "fell_back": falls_back,
        }
        if len(lesson.source_weights):
            findings["source_weights"] = lesson.source_weights.round(3).tolist()
        caveats = [_conflict_warning(conflict, falls_back)] * bool(conflicts)

        decay = self.weight_decay / lesson.term_scale[:, None] ** _TERM_POWER
        calibration = self.make_stage(
            Calibration,
            learning_rate=_CALIBRATION_RATE,
            steps=self.calibration_steps or self.steps,
            weight_decay=_CALIBRATION_DECAY * decay,
            of_source=decisions[:first],
            of_target=_agreeing(decisions[first:], problem.target_labels),
        )
        adaptation = self.make_stage(
            GuidedAdaptation,
            weight_decay=decay,
            swd_weight=0.0 if falls_back else self.swd_weight,
            target_shares=shares.astype(np.float32),
            teacher_labels=lesson.labels,
            source_weight=lesson.source_factor,
            without=self.without or None,
        )
        stages = [self.pretraining(), adaptation] if first else []
        *earlier, last = stages + [calibration] * bool(self.calibration_steps or not first)
        caveats += verdict.warnings(problem)
        return [*earlier, last.replace(findings=findings, caveats=caveats)]

    def _decisions(
        self, teacher: Teacher, lesson: Lesson, shares: np.ndarray, problem: Problem
    ) -> np.ndarray:
        """Probabilities `[N + M, k]` for the class shares of `decision_prior`, by Bayes' rule."""
        boost = np.ones(len(shares))
        if self.favour_rare_classes and (given := problem.target_labels):
            of_target = softmax(lesson.logits[len(problem.labels) :], axis=1)
            boost = boost_for_macro_f1(of_target, np.isin(range(len(shares)), given.labels))
        elif self.favour_rare_classes and self.target_prior == "estimate" and _may_lean(problem):
            boost = (usual_shares(problem) / shares) ** _LEANING
            may_be_absent = teacher.estimate.low == 0
            boost[may_be_absent] = np.minimum(boost[may_be_absent], boost[shares.argmax()])
        known = {"target": boost * shares}
        wanted = resolve_prior(self.decision_prior, problem, known, "decision_prior")
        return softmax(lesson.logits + np.log(wanted / shares), axis=1).astype(np.float32)


def _agreeing(decisions: np.ndarray, given: TargetLabels | None) -> np.ndarray:
    """`[M, k]`, mended where a label says otherwise.

    Were all labelled rows made certain, the network would become too sure of the others as well.
    """
    decisions = decisions.copy()
    if given:
        is_wrong = decisions[given.rows].argmax(axis=1) != given.labels
        decisions[given.rows[is_wrong]] *= 1 - _SAY_OF_A_LABEL
        decisions[given.rows[is_wrong], given.labels[is_wrong]] += _SAY_OF_A_LABEL
    return decisions


def _may_lean(problem: Problem) -> bool:
    """The shares of terms are hedged enough, and those of many classes have no usual values."""
    return problem.kind != "terms" and len(problem.classes) <= (3 if problem.examples else 2)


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
