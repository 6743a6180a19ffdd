"""PBLM-CNN: Ziser and Reichart, "Pivot Based Language Modeling for Improved Neural Domain
Adaptation", NAACL 2018."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax

from saim2_jax.core.networks import Params, classification_loss, init_linear, linear
from saim2_jax.core.sequences import convolve_and_pool, lstm_states, token_ids
from saim2_jax.data.pivots import Pivots, choose_pivots
from saim2_jax.methods.contract import Stage
from saim2_jax.methods.lstm_cnn import LstmCnn
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.methods.settings import POSITIVE, setting, static

_COUNTED_TEXTS = 1024
_MOST_KEPT_STATES = 2**25  # 128 MB a seed.


def next_pivots(ids: jax.Array, pivots: jax.Array | np.ndarray) -> jax.Array:
    """For each word `[n, T]`, which of the pivots `[P, 2]` comes next: 1 to P, or 0 for none.

    A pair wins over its first word, and its second word is not announced again.
    """

    def pivot_at(first: jax.Array, second: jax.Array | int) -> jax.Array:
        matches = (first[..., None] == pivots[:, 0]) & (jnp.expand_dims(second, -1) == pivots[:, 1])
        return jnp.max(matches * jnp.arange(1, len(pivots) + 1), axis=-1)

    padded = jnp.pad(ids, ((0, 0), (0, 2)))
    following = padded[:, 1:-1]
    pair_here = pivot_at(padded[:, :-1], padded[:, 1:])
    pair_next = pair_here[:, 1:]
    word_next = jnp.where(pair_here[:, :-1] > 0, 0, pivot_at(following, 0))
    return jnp.where((pair_next > 0) & (padded[:, 2:] > 0), pair_next, word_next)


def pivot_outputs(pivots: Pivots, exposure: float, classes: int) -> np.ndarray:
    """`[1 + P]`: output 0 is none, the next k a pivot's class, and the rest a pivot by name."""
    ranks = np.arange(len(pivots.words))
    outputs = np.where(ranks < round(exposure * len(ranks)), classes + ranks, pivots.classes)
    return np.concatenate([[0], 1 + outputs]).astype(np.int32)


class PivotModelling(Stage, kw_only=True):
    """The LSTM reads both domains and says, at each word, what kind of pivot comes next."""

    name = "pivots"
    pivots: np.ndarray  # [P, 2]
    outputs: np.ndarray  # [1 + P]: the softmax's output that stands for none, and for each pivot
    head: int  # which of the softmax layers
    window: int = static()
    batch_size: int = static()

    def prepare(self, key: jax.Array, params: Params, data: Data) -> jax.Array:
        """The log-frequency of each output, which is added to its logit; -inf if it is unused.

        Nearly every label is none. Left to learn that, the LSTM saturates and forgets the words.
        """
        ids, labels = self.draw(key, data, _COUNTED_TEXTS)
        ones = jnp.zeros(params["pivot_heads"]["bias"].shape[1]).at[self.outputs].set(1)
        return jnp.log(ones.at[labels].add(ids > 0))

    def draw(self, key: jax.Array, data: Data, size: int) -> tuple[jax.Array, jax.Array]:
        """Random stretches of random texts: their ids, and the right outputs, `[size, window]`."""
        rows_key, start_key = jax.random.split(key)
        rows = jax.random.randint(rows_key, (size,), 0, data.features.shape[0])
        texts = token_ids(data.features[rows])
        last_starts = jnp.maximum(jnp.sum(texts > 0, axis=1) - self.window, 0)
        starts = jax.random.randint(start_key, (size,), 0, last_starts + 1)
        # The two words after a stretch decide its last labels.
        places = starts[:, None] + jnp.arange(self.window + 2)
        stretches = jnp.take_along_axis(texts, places, axis=1, mode="fill", fill_value=0)
        return stretches[:, :-2], self.outputs[next_pivots(stretches, self.pivots)[:, :-2]]

    def loss(self, params: Params, context: jax.Array, key: jax.Array, data: Data) -> jax.Array:
        """The mean cross-entropy over the words of a batch."""
        ids, labels = self.draw(key, data, self.batch_size)
        head = jax.tree.map(lambda heads: heads[self.head], params["pivot_heads"])
        logits = linear(head, lstm_states(params["lstm"], ids).reshape(ids.size, -1)) + context
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, labels.ravel())
        return jnp.sum(losses, where=ids.ravel() > 0) / jnp.maximum(jnp.sum(ids > 0), 1)


class FrozenClassification(Stage, kw_only=True):
    """The CNN learns the source's labels from the states of the LSTM, which no longer changes."""

    name = "classify"
    batch_size: int = static()

    def prepare(self, key: jax.Array, params: Params, data: Data) -> jax.Array | None:
        """The states `[N, T, h]` of the whole source, unless they would take too much memory."""
        if math.prod(data.source.shape) * len(params["lstm"]["recurrent"]) > _MOST_KEPT_STATES:
            return None
        return lstm_states(params["lstm"], token_ids(data.source))

    def loss(
        self, params: Params, context: jax.Array | None, key: jax.Array, data: Data
    ) -> jax.Array:
        rows = jax.random.randint(key, (self.batch_size,), 0, len(data.labels))
        ids = token_ids(data.features[rows])
        # Under a fresh Adam, what has no gradient does not move.
        lstm = jax.lax.stop_gradient(params["lstm"])
        states = lstm_states(lstm, ids) if context is None else context[rows]
        embeddings = convolve_and_pool(params["encoder"], states, ids)
        return classification_loss(params, embeddings, data.labels[rows])


class Pblm(LstmCnn, kw_only=True):
    """An LSTM learns to predict pivots in both domains; a CNN classifies its frozen states."""

    name = "pblm"
    steps: int = setting(800, "Steps of the classifier.", POSITIVE)
    learning_rate: float = setting(3e-3, "Adam's rate in those steps.", POSITIVE)
    pivots: int = setting(100, "The most pivots to predict. Published: 500.", POSITIVE)
    pivot_threshold: int = setting(10, "Texts of each domain that must hold a pivot.", POSITIVE)
    window: int = setting(24, "Words of a text read in a pivot step. Published: 500.", POSITIVE)
    pivot_batch_size: int = setting(64, "Texts in a pivot step. Published: 16.", POSITIVE)
    pivot_steps: int = setting(900, "Steps of pivot prediction.", POSITIVE)
    pivot_learning_rate: float = setting(2e-2, "Adam's rate in those steps.", POSITIVE)

    def exposures(self) -> Sequence[float]:
        """For each stage of pivot prediction, the share of the pivots that it must name."""
        return [1.0]

    def init(self, key: jax.Array, features: int, classes: int) -> Params:
        keys = jax.random.split(key, 1 + len(self.exposures()))
        outputs = 1 + classes + self.pivots
        heads = jax.vmap(lambda key: init_linear(key, self.lstm_units, outputs))(keys[1:])
        return {**super().init(keys[0], features, classes), "pivot_heads": heads}

    def stages(self, problem: Problem) -> Sequence[Stage]:
        source, labels, target, classes = problem
        pivots = choose_pivots(source, labels, target, self.pivots, self.pivot_threshold)
        exposures = self.exposures()
        modelling = [
            PivotModelling(
                steps=max(1, self.pivot_steps // len(exposures)),
                learning_rate=self.pivot_learning_rate,
                weight_decay=0.0,
                pivots=pivots.words,
                outputs=pivot_outputs(pivots, exposure, len(classes)),
                head=head,
                window=min(self.window, source.shape[1]),
                batch_size=self.pivot_batch_size,
            )
            for head, exposure in enumerate(exposures)
        ]
        classification = FrozenClassification(
            steps=self.steps,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            batch_size=self.batch_size,
        )
        return [*modelling, classification]
