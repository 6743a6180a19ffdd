"""The paper's network once it is trained, in NumPy: it predicts with no JAX to load or compile."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.errors import InputError
from saim2_jax.features.matrices import Matrix, canonical_csr, is_mostly_zero

# The activations of `core.networks`, in NumPy. A test compares the two.
_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))),
}
_BLOCK_ROWS = 4096  # Bounds the memory of the hidden layers.


class PlainNetwork(NamedTuple):
    """Trained `Encoder`s and `Classifier`s, one for each seed."""

    params: dict[str, Any]  # as `init_network` makes them, with the seed first
    activation: str
    scale: float  # by which its rows are multiplied

    def by_seed(self, matrix: Matrix) -> np.ndarray:
        """Each seed's class probabilities, `[seeds, rows, classes]`.

        Args:
            matrix: Features `[rows, d]`, before scaling.
        """
        seeds = range(len(self.params["classifier"]["bias"]))
        return _in_blocks(lambda rows: [self._predict(rows, seed) for seed in seeds], matrix)

    def probabilities(self, matrix: Matrix) -> np.ndarray:
        """The mean of the seeds' class probabilities, `[rows, classes]`.

        Args:
            matrix: Features `[rows, d]`, before scaling.
        """
        return mean_of_seeds(self.by_seed(matrix))

    def embeddings(self, matrix: Matrix, seed: int) -> np.ndarray:
        """One seed's embeddings, `[rows, hidden units]`.

        Args:
            matrix: Features `[rows, d]`, before scaling.
            seed: The seed's index.
        """
        return _in_blocks(lambda rows: [self._embed(rows, seed)], matrix)[0]

    def _predict(self, rows: Matrix, seed: int) -> np.ndarray:
        logits = self._linear("classifier", self._embed(rows, seed), seed)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def _embed(self, rows: Matrix, seed: int) -> np.ndarray:
        rows = rows if self.scale == 1 else rows * np.float32(self.scale)
        # In double precision, a row's result does not depend on how many rows come with it.
        hidden = self._linear("encoder", rows, seed).astype(np.float64)
        activate, layer = _ACTIVATIONS[self.activation], 2
        while (name := f"encoder layer {layer}") in self.params:
            hidden = self._linear(name, activate(hidden), seed)
            layer += 1
        return activate(hidden)

    def _linear(self, name: str, rows: Matrix, seed: int) -> np.ndarray:
        return rows @ self.params[name]["kernel"][seed] + self.params[name]["bias"][seed]


def mean_of_seeds(probabilities: np.ndarray) -> np.ndarray:
    """The mean `[rows, classes]`, in double precision.

    Args:
        probabilities: `[seeds, rows, classes]`.
    """
    total = probabilities.sum(axis=0, dtype=np.float64)
    return total / total.sum(axis=1, keepdims=True)


def checked_outputs(outputs: np.ndarray) -> np.ndarray:
    """Returns the outputs, or raises `InputError` for the first row that is not finite.

    Args:
        outputs: `[seeds, rows, k]`.
    """
    if not np.isfinite(outputs).all():
        row = np.flatnonzero(~np.isfinite(outputs).all(axis=(0, 2)))[0]
        raise InputError(f"Row {row + 1} has features that are not finite, or far too large.")
    return outputs


def _in_blocks(apply: Callable[[Matrix], list[np.ndarray]], matrix: Matrix) -> np.ndarray:
    # The content decides between sparse and dense, so that the input's type changes no result.
    if isinstance(matrix, np.ndarray):
        matrix = canonical_csr(matrix) if is_mostly_zero(matrix) else matrix
    elif not is_mostly_zero(matrix):
        matrix = matrix.toarray()
    blocks: Iterable[Matrix] = [matrix]
    if matrix.shape[0] > _BLOCK_ROWS:
        starts = range(0, matrix.shape[0], _BLOCK_ROWS)
        blocks = (matrix[start : start + _BLOCK_ROWS] for start in starts)
    with np.errstate(all="ignore"):
        outputs = [np.array(apply(block), np.float32) for block in blocks]
    return checked_outputs(np.concatenate(outputs, axis=1))
