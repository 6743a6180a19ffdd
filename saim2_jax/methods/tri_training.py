"""What `asym` and `mt_tri` share: three heads on one encoder, which label the target by rounds.

The first two heads learn from the source and from their pseudo-labels. The third, which is the
network's usual classifier, learns from the source only until there are pseudo-labels.
"""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from saim2_jax.core.networks import Params, embedding_width, init_linear, linear
from saim2_jax.methods.contract import Stage, Terms
from saim2_jax.methods.pretraining import PretrainedMethod
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.methods.settings import (
    BELOW_ONE,
    NOT_NEGATIVE,
    POSITIVE,
    SearchSpace,
    setting,
    static,
)

HEADS = ("first_head", "second_head", "classifier")
_LEARNS_FROM_SOURCE = np.array([True, True, False])


class PseudoLabels(NamedTuple):
    """Labels for the target's M rows."""

    labels: jax.Array  # [..., M]
    accepted: jax.Array  # [..., M], whether the row has a label at all


def head_logits(params: Params, embeddings: jax.Array) -> jax.Array:
    """The logits `[3, n, k]` of the three heads.

    Args:
        params: With an entry for each of `HEADS`.
        embeddings: `[n, p]`.
    """
    return jnp.stack([linear(params[head], embeddings) for head in HEADS])


def agreement(one: jax.Array, other: jax.Array, threshold: float) -> PseudoLabels:
    """Labels the rows on which two heads agree, if either is confident.

    Args:
        one: `[M, k]`, a head's probabilities.
        other: `[M, k]`, another head's.
        threshold: The confidence to exceed.
    """
    labels = one.argmax(axis=1)
    confident = jnp.maximum(one, other).max(axis=1) > threshold
    return PseudoLabels(labels, (labels == other.argmax(axis=1)) & confident)


def _cross_entropies(logits: jax.Array, labels: jax.Array) -> jax.Array:
    return optax.softmax_cross_entropy(logits, jax.nn.one_hot(labels, logits.shape[-1]))


class _ThreeHeads(Stage, kw_only=True):
    penalty_weight: float
    penalty_power: int = static()
    batch_size: int = static()

    def penalty(self, params: Params) -> jax.Array:
        """λ Σ |W₁ᵀ W₂|^power, to make the first two heads of `params` read different units."""
        overlap = params["first_head"]["kernel"].T @ params["second_head"]["kernel"]
        return self.penalty_weight * jnp.sum(jnp.abs(overlap) ** self.penalty_power)


class HeadPretraining(_ThreeHeads, kw_only=True):
    """Trains all three heads on the source."""

    name = "pretrain"

    def terms(self, params: Params, context: None, key: jax.Array, data: Data) -> Terms:
        batch = data.draw(key, self.batch_size)
        losses = _cross_entropies(head_logits(params, data.embed(params, batch.rows)), batch.labels)
        return {"head_losses": losses.mean(axis=1).sum(), "penalty": self.penalty(params)}


class Round(_ThreeHeads, kw_only=True):
    """Labels a random share of the target afresh, then trains on those labels."""

    name = "round"
    threshold: float
    candidate_share: float

    def label(self, probabilities: jax.Array) -> PseudoLabels:
        """What each head is to learn, as pseudo-labels `[3, M]`.

        Args:
            probabilities: `[3, M, k]`, the heads' for the target.
        """
        raise NotImplementedError

    def prepare(self, key: jax.Array, params: Params, data: Data) -> PseudoLabels:
        probabilities = jax.nn.softmax(head_logits(params, data.embed(params, data.target)))
        labels, accepted = self.label(probabilities)
        rows = data.target.shape[0]
        is_candidate = jax.random.permutation(key, rows) < self.candidate_share * rows
        return PseudoLabels(labels, accepted & is_candidate)

    def terms(self, params: Params, context: PseudoLabels, key: jax.Array, data: Data) -> Terms:
        """Each head's mean loss over its own training set, plus the penalty.

        One batch serves all heads: a head counts the rows of it that are in its set.
        """
        batch = data.draw(key, self.batch_size, self.batch_size)
        source, target = batch.split(data.embed(params, batch.rows))
        labels, accepted = (array[:, batch.target_rows] for array in context)
        on_source = _cross_entropies(head_logits(params, source), batch.labels).mean(axis=1)
        on_target = jnp.mean(accepted * _cross_entropies(head_logits(params, target), labels), 1)
        source_rows = len(data.labels) * _LEARNS_FROM_SOURCE
        totals = source_rows * on_source + data.target.shape[0] * on_target
        sizes = source_rows + context.accepted.sum(axis=1)
        return {
            "head_losses": jnp.sum(totals / jnp.maximum(sizes, 1)),
            "penalty": self.penalty(params),
        }

    def warnings(self, context: PseudoLabels, classes: Sequence[str]) -> list[str]:
        if self.candidate_share < 1:  # A small early sample may well miss a class.
            return []
        labelled = set(context.labels[-1][context.accepted[-1]].tolist())
        return [
            f"In the last round no target row was labelled {name!r}, so the model may never "
            "predict it. Try a lower threshold or more pretrain_steps."
            for label, name in enumerate(classes)
            if label not in labelled
        ]


class TriTraining(PretrainedMethod, kw_only=True):
    """A method of this family names its kind of round, and the power in its penalty."""

    round: ClassVar[type[Round]]
    penalty_power: ClassVar[int]
    pretrain_steps: int = setting(300, "Steps on the source alone.", POSITIVE)
    penalty_weight: float = setting(0.01, "On the first two heads' overlap.", NOT_NEGATIVE)
    threshold: float = setting(0.7, "The confidence that a pseudo-label must exceed.", BELOW_ONE)
    rounds: int = setting(4, "Rounds of labelling; each sees more of the target.", POSITIVE)
    steps: int = setting(50, "Steps in each round.", POSITIVE)
    learning_rate: float = setting(3e-3, "Adam's rate in the rounds.", POSITIVE)
    weight_decay: float = setting(1e-4, "Encoder's L2 penalty in the rounds.", NOT_NEGATIVE)

    def init(self, key: jax.Array, features: int, classes: int) -> Params:
        network_key, first_key, second_key = jax.random.split(key, 3)
        params = super().init(network_key, features, classes)
        width = embedding_width(params)
        return {
            **params,
            "first_head": init_linear(first_key, width, classes),
            "second_head": init_linear(second_key, width, classes),
        }

    def search_space(self) -> SearchSpace:
        return {
            "threshold": [0.9, 0.5, 0.7, 0.8, 0.95],
            "penalty_weight": [0.01, 1e-3, 0.1],
            "rounds": [8, 2, 4, 16],
            "learning_rate": [1e-3, 3e-4, 3e-3, 0.01],
            "weight_decay": [1e-5, 3e-5, 1e-4],
            "pretrain_steps": [150, 50, 100, 300],
        }

    def stages(self, problem: Problem) -> Sequence[Stage]:
        pretraining = self.make_stage(
            HeadPretraining,
            steps=self.pretrain_steps,
            learning_rate=self.pretrain_learning_rate,
            weight_decay=self.pretrain_weight_decay,
            penalty_power=self.penalty_power,
        )
        rounds = [
            self.make_stage(
                self.round, penalty_power=self.penalty_power, candidate_share=number / self.rounds
            )
            for number in range(1, self.rounds + 1)
        ]
        return [pretraining, *rounds]
