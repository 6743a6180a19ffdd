"""MT-Tri: Ruder and Plank, "Strong Baselines for Neural Semi-supervised Learning under Domain
Shift", ACL 2018.

Compared with the authors' code on GitHub, bplank/semi-supervised-baselines.
"""

import jax
import jax.numpy as jnp

from saim2_jax.core.networks import Params
from saim2_jax.core.sparse import Rows
from saim2_jax.methods.settings import BELOW_ONE, NOT_NEGATIVE, setting
from saim2_jax.methods.tri_training import (
    PseudoLabels,
    Round,
    TriTraining,
    agreement,
    head_logits,
)


def majority_vote(probabilities: jax.Array) -> jax.Array:
    """The mean `[n, k]` over the heads that agree, or over all if none do.

    The largest of these probabilities is thus the class that the majority chose.

    Args:
        probabilities: `[3, n, k]`, of the three heads.
    """
    votes = probabilities.argmax(axis=2)
    support = jnp.sum(votes[:, None] == votes[None], axis=1)
    in_majority = support == support.max(axis=0)
    return jnp.mean(probabilities, axis=0, where=in_majority[:, :, None])


class MultiTaskRound(Round, kw_only=True):
    """A round of MT-Tri."""

    def label(self, probabilities: jax.Array) -> PseudoLabels:
        """Each head's pseudo-labels are those on which the other two agree."""
        one, other = (jnp.roll(probabilities, shift, axis=0) for shift in (1, 2))
        return jax.vmap(agreement, (0, 0, None))(one, other, self.threshold)


class MtTri(TriTraining, kw_only=True):
    """Each of three heads learns the labels on which the other two agree; the majority predicts."""

    name = "mt_tri"
    round = MultiTaskRound
    penalty_power = 2
    penalty_weight: float = setting(0.1, "On the first two heads' overlap.", NOT_NEGATIVE)
    threshold: float = setting(0.8, "The confidence that a pseudo-label must exceed.", BELOW_ONE)
    weight_decay: float = setting(1e-5, "Encoder's L2 penalty in the rounds.", NOT_NEGATIVE)

    def predict(self, params: Params, rows: Rows) -> jax.Array:
        return majority_vote(jax.nn.softmax(head_logits(params, self.embed(params, rows))))
