"""What a method receives. It holds no target labels, so no method can leak them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from saim2_jax.core.sparse import Rows
from saim2_jax.data.features import Matrix
from saim2_jax.errors import InputError


class Problem(NamedTuple):
    """The two domains, on the host."""

    source: Matrix  # [N, d]
    labels: np.ndarray  # [N], indices into `classes`
    target: Matrix  # [M, d]
    classes: tuple[str, ...]

    @property
    def source_shares(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(self.classes)) / len(self.labels)

    def check_token_ids(self, words: int) -> None:
        """Raises `InputError` unless the rows are ids from a vocabulary of that many words."""
        for rows in (self.source, self.target):
            if not (isinstance(rows, np.ndarray) and np.isin(rows, np.arange(words + 1)).all()):
                raise InputError(
                    "This method reads words in order, so it needs texts, or a dense matrix of "
                    f"token ids from 0 to {words}. Give the texts to SAIM2TextClassifier."
                )

    def check(self) -> None:
        """Raises `InputError` if no method could learn from this."""
        if len(self.labels) != self.source.shape[0]:
            raise InputError(f"{self.source.shape[0]} source rows have {len(self.labels)} labels.")
        if self.source.shape[1] != self.target.shape[1]:
            widths = f"{self.source.shape[1]} features and the target {self.target.shape[1]}"
            raise InputError(f"The source has {widths}.")
        if len(self.classes) < 2 or not np.isin(self.labels, range(len(self.classes))).all():
            raise InputError("The labels must be indices into two classes or more.")
        for name, share in zip(self.classes, self.source_shares, strict=True):
            if share == 0:
                raise InputError(f"The source has no row of class {name!r}.")
        for domain, matrix in (("source", self.source), ("target", self.target)):
            if matrix.shape[0] == 0:
                raise InputError(f"The {domain} has no rows.")
            if not np.isfinite(matrix if isinstance(matrix, np.ndarray) else matrix.data).all():
                raise InputError(f"The {domain} has a feature that is not a finite number.")


class Data(struct.PyTreeNode):
    """The two domains, on the device. They share one matrix so that a step needs one product."""

    features: Rows  # [N + M, d]: the source's rows, then the target's
    labels: jax.Array  # [N]

    @property
    def source(self) -> Rows:
        return self.features[: len(self.labels)]

    @property
    def target(self) -> Rows:
        return self.features[len(self.labels) :]

    def draw(self, key: jax.Array, source_size: int, target_size: int = 0) -> "Batch":
        """A batch of each domain, drawn with replacement."""
        sizes = [source_size, target_size]
        first = np.repeat([0, len(self.labels)], sizes)
        counts = np.repeat([len(self.labels), self.target.shape[0]], sizes).astype(np.uint32)
        # Half the random bits of `randint`, for a bias of at most rows / 2³².
        rows = first + (jax.random.bits(key, first.shape, jnp.uint32) % counts).astype(jnp.int32)
        target_rows = rows[source_size:] - len(self.labels)
        return Batch(self.features[rows], self.labels[rows[:source_size]], target_rows)


class Batch(NamedTuple):
    rows: Rows  # [n + m, d]: source rows, then target rows
    labels: jax.Array  # [n], of the source rows
    target_rows: jax.Array  # [m], the places of the target rows within the target

    def split(self, outputs: jax.Array) -> tuple[jax.Array, jax.Array]:
        """What was computed from `rows`, as its source part and its target part."""
        return outputs[: len(self.labels)], outputs[len(self.labels) :]
