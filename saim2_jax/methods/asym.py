"""ASYM: Saito, Ushiku and Harada, "Asymmetric Tri-training for Unsupervised Domain Adaptation",
ICML 2017.

Compared with the authors' code on GitHub, ksaito-ut/atda.
"""

import jax
import jax.numpy as jnp

from saim2_jax.methods.tri_training import PseudoLabels, Round, TriTraining, agreement


class AsymmetricRound(Round, kw_only=True):
    """A round of ASYM."""

    def label(self, probabilities: jax.Array) -> PseudoLabels:
        """The first two heads label the target for all three."""
        first, second, _ = probabilities
        agreed = agreement(first, second, self.threshold)
        return jax.tree.map(lambda array: jnp.stack([array] * 3), agreed)


class Asym(TriTraining, kw_only=True):
    """Two heads label the target, and a third, which learns from their labels alone, predicts."""

    name = "asym"
    round = AsymmetricRound
    penalty_power = 1
