"""A `Problem` as a stage sees it: on the device, and with the method's own encoder."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from saim2_jax.core.networks import encode
from saim2_jax.core.sparse import Rows
from saim2_jax.features.problem import Problem, TargetLabels

__all__ = ["Batch", "Data", "Problem"]


class Data(struct.PyTreeNode):
    """The two domains, on the device. They share one matrix so that a step needs one product."""

    features: Rows  # [N + M, d]: the source's rows, then the target's
    labels: jax.Array  # [N]
    domains: jax.Array | None = None
    target_labels: TargetLabels | None = None
    # (params, rows). Within a step it applies dropout and the like, unless given train=False.
    embed: Callable[..., jax.Array] = struct.field(pytree_node=False, default=encode)
    # [2]: each domain's true number of rows, if it ends in padding. Your own stages get none.
    sizes: jax.Array | None = None
    step: jax.Array | None = None  # The number of this step within its stage, from 0.

    @property
    def source(self) -> Rows:
        """The source's features, `[N, d]`."""
        return self.features[: len(self.labels)]

    @property
    def target(self) -> Rows:
        """The target's features, `[M, d]`."""
        return self.features[len(self.labels) :]

    def draw(self, key: jax.Array, source_size: int, target_size: int = 0) -> "Batch":
        """A batch of each domain, drawn with replacement.

        Args:
            key: The source of randomness.
            source_size: The number of source rows.
            target_size: The number of target rows.
        """
        sizes = [source_size, target_size]
        first = np.repeat([0, len(self.labels)], sizes)
        stored = np.array([len(self.labels), self.features.shape[0] - len(self.labels)], np.uint32)
        counts = (stored if self.sizes is None else self.sizes)[np.repeat([0, 1], sizes)]
        # This needs half as many random bits as `randint`, at a bias of at most rows / 2³².
        rows = first + (jax.random.bits(key, first.shape, jnp.uint32) % counts).astype(jnp.int32)
        target_rows = rows[source_size:] - len(self.labels)
        return Batch(
            self.features[rows], self.labels[rows[:source_size]], target_rows, rows[:source_size]
        )


class Batch(NamedTuple):
    """Rows of both domains in one matrix."""

    rows: Rows  # [n + m, d]: source rows, then target rows
    labels: jax.Array  # [n], of the source rows
    target_rows: jax.Array  # [m], the places of the target rows within the target
    source_rows: jax.Array | None = None  # [n], and those of the source rows within the source

    def split(self, outputs: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The source's part and the target's part of what was computed from `rows`.

        Args:
            outputs: `[n + m, ...]`.
        """
        return outputs[: len(self.labels)], outputs[len(self.labels) :]
