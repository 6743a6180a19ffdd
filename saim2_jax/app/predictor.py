"""A model's classifier: a linear head, a trained network, or a network that a head has adapted."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import softmax

from saim2_jax.features.matrices import Matrix
from saim2_jax.linear.heads import Head
from saim2_jax.stats.calibration import logits_of


class Runner(Protocol):
    """Networks from several seeds: a `PlainNetwork` in NumPy, or an `Ensemble` in JAX."""

    @property
    def params(self) -> Any: ...

    @property
    def scale(self) -> float: ...

    def probabilities(self, matrix: Matrix) -> np.ndarray: ...

    def embeddings(self, matrix: Matrix, seed: int) -> np.ndarray: ...


class TrainedNetwork(NamedTuple):
    """The networks that one method trained."""

    method: str
    settings: Mapping[str, Any]
    runner: Runner
    width: int  # It reads only so many columns. Adapting adds more.
    file: str | None = None  # the name of the user's file, if predicting needs that


class Predictor(NamedTuple):
    """Its logits are the head's, plus `network_weight` times the network's. Either may be None."""

    method: str  # the name of the one that made it last
    classes: int
    head: Head | None = None
    network: TrainedNetwork | None = None
    network_weight: float = 1.0

    def logits(self, features: Matrix) -> np.ndarray:
        """`[n, k]`.

        Args:
            features: `[n, d]`.
        """
        logits = np.zeros((features.shape[0], self.classes))
        if self.head:
            logits += self.head.logits(features)
        if self.network:
            of_network = logits_of(self.network.runner.probabilities(self._columns(features)))
            # These sum to zero, so a class that the network lacks never wins by them.
            logits[:, : of_network.shape[1]] += self.network_weight * of_network
        return logits

    def probabilities(self, features: Matrix) -> np.ndarray:
        """`[n, k]`.

        Args:
            features: `[n, d]`.
        """
        return softmax(self.logits(features), axis=1)

    def embeddings(self, features: Matrix) -> np.ndarray:
        """The first network's hidden layer, `[n, units]`; or the logits, if there is no network.

        Args:
            features: `[n, d]`.
        """
        if not self.network:
            return self.logits(features)
        return self.network.runner.embeddings(self._columns(features), 0)

    def grown(self, width: int, classes: int) -> "Predictor":
        """The classifier that predicts as this one, from more features and among more classes.

        Args:
            width: The new d.
            classes: The new k.
        """
        return self._replace(classes=classes, head=self.head and self.head.grown(width, classes))

    def plus(self, weight: float, head: Head, method: str) -> "Predictor":
        """The classifier whose logits are `weight` times its own, plus a head's.

        Args:
            weight: Of its own logits.
            head: With the same features and classes.
            method: The name of the one that made the head.
        """
        if self.head:
            own = self.head.times(weight)
            head = Head(own.weights + head.weights, own.bias + head.bias)
        return Predictor(method, self.classes, head, self.network, weight * self.network_weight)

    def _columns(self, features: Matrix) -> Matrix:
        assert self.network is not None
        width = self.network.width
        return features if features.shape[1] == width else features[:, :width]
