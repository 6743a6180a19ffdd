"""PBLM-CNN: Ziser and Reichart, "Pivot Based Language Modeling for Improved Neural Domain
Adaptation", NAACL 2018.

Compared with the authors' code on GitHub, yftah89/PBLM-Domain-Adaptation. Ours differs so:
- A pivot must be twice as common in one class, or words such as "the" crowd out the telling ones.
- A class's pivots share softmax weights, so that rare ones teach the LSTM together.
- The LSTM starts with long memories, learns with word dropout from random stretches of text, and
  lets Adam's rate fall to 0.

These flags give their sizes. They also took up to ten passes over the text: see --pivot_steps.

    --lstm_units=256 --word_units=256 --hidden_units=250 --filter_width=3 --vocabulary=10000
    --max_length=500 --pivots=500 --pivot_threshold=10 --pivot_odds=1 --class_sharing=0
    --word_dropout=0 --pivot_batch_size=16 --window=500
"""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax

from saim2_jax.core.networks import Params, classification_loss
from saim2_jax.core.sequences import LstmCnnEncoder, convolve_and_pool, lstm_states, token_ids
from saim2_jax.features.contract import UNLABELLED
from saim2_jax.features.pivots import Pivots, choose_pivots, join_texts, next_pivots
from saim2_jax.methods.contract import Stage, Terms
from saim2_jax.methods.lstm_cnn import Annealed, LstmCnn
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.methods.settings import NOT_NEGATIVE, POSITIVE, SearchSpace, setting, static

_MOST_KEPT_STATES = 2**25  # 128 MB a seed.


def pivot_outputs(pivots: Pivots, exposure: float, classes: int) -> np.ndarray:
    """The softmax's output `[1 + P]` for no pivot, and then for each of the P pivots.

    Output 0 is no pivot, the next k are a pivot's class, and the rest are single pivots.

    Args:
        pivots: In the order of their rank.
        exposure: The share of them that have an output of their own. The others get their class's.
        classes: k, the number of classes.
    """
    ranks = np.arange(len(pivots.words))
    outputs = np.where(ranks < round(exposure * len(ranks)), classes + ranks, pivots.classes)
    return np.concatenate([[0], 1 + outputs]).astype(np.int32)


class PivotModelling(Annealed, kw_only=True):
    """The LSTM reads both domains and says, at each word, what kind of pivot comes next."""

    name = "pivots"
    ids: jax.Array  # [W]: all texts joined, so that no step is spent on padding
    following: jax.Array  # [W]: the pivot after each word, or 0 for none
    outputs: np.ndarray  # [1 + P]: the softmax's output that stands for none, and for each pivot
    kinds: np.ndarray  # [1 + P]: the same if every pivot is predicted only by its class
    head: int  # which of the softmax layers
    class_sharing: float
    word_dropout: float
    window: int = static()
    batch_size: int = static()
    earlier_outputs: np.ndarray | None = None  # [layers, 1 + P]: each stage's `outputs`, for TRL

    def prepare(self, key: jax.Array, params: Params, data: Data) -> jax.Array:
        """The log-frequency of each output, which is added to its logit; -inf if it is unused.

        Nearly every label is none. Left to learn that, the LSTM saturates and forgets the words.
        """
        counts = 1 + jnp.bincount(self.following, length=len(self.outputs))
        zeros = jnp.zeros(params["pivot_heads"]["bias"].shape[1])
        return jnp.log(zeros.at[self.outputs].add(counts))

    def logits(self, heads: Params, states: jax.Array) -> jax.Array:
        """The logits `[n, outputs]`. An output's weights are its own plus those of its class.

        The model is still a plain softmax. Each pivot is rare, so alone it teaches the LSTM only
        the words just before it, while those of a class together teach it the text's sentiment.

        Args:
            heads: The softmax layers of all stages, stacked.
            states: `[n, h]`, the LSTM's.
        """
        head = jax.tree.map(lambda leaf: leaf[self.head], heads)
        if self.earlier_outputs is not None:
            head = jax.tree.map(jnp.add, head, self._inherited(jax.lax.stop_gradient(heads)))
        kinds = jnp.zeros((head["shared"].shape[1], len(head["bias"])))
        kinds = kinds.at[self.kinds, self.outputs].set(1)
        kernel = head["kernel"] + self.class_sharing * head["shared"] @ kinds
        return states @ kernel + head["bias"]

    def _inherited(self, heads: Params) -> Params:
        """Where the stage before left off. A pivot that is newly named has its class's weights.

        Each layer holds only what its own stage added, so that is the sum of the earlier layers.
        """
        is_earlier = jnp.arange(len(heads["bias"])) < self.head

        def carried(leaf: jax.Array) -> jax.Array:
            by_pivot = jax.vmap(lambda layer, old: layer[..., old])(leaf, self.earlier_outputs)
            total = jnp.tensordot(is_earlier.astype(leaf.dtype), by_pivot, 1)
            return jnp.zeros_like(leaf[0]).at[..., self.outputs].set(total)

        shared = jnp.tensordot(is_earlier.astype(heads["shared"].dtype), heads["shared"], 1)
        return {name: carried(heads[name]) for name in ("kernel", "bias")} | {"shared": shared}

    def terms(self, params: Params, context: jax.Array, key: jax.Array, data: Data) -> Terms:
        """The mean cross-entropy over random stretches of the joined texts."""
        starts_key, dropout_key = jax.random.split(key)
        starts = jax.random.randint(starts_key, (self.batch_size, 1), 0, len(self.ids))
        places = (starts + jnp.arange(self.window)) % len(self.ids)
        dropped = jax.random.bernoulli(dropout_key, self.word_dropout, places.shape)
        states = lstm_states(params["lstm"], self.ids[places], dropped)
        logits = self.logits(params["pivot_heads"], states.reshape(places.size, -1)) + context
        labels = jnp.asarray(self.outputs)[self.following[places.ravel()]]
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
        return {"pivot_loss": losses.mean()}


class FrozenClassification(Annealed, kw_only=True):
    """The CNN learns the source's labels from the states of the LSTM, which no longer changes."""

    name = "classify"
    builds_on = LstmCnnEncoder  # It keeps the LSTM's states.
    batch_size: int = static()

    def prepare(self, key: jax.Array, params: Params, data: Data) -> jax.Array | None:
        """The states `[N, T, h]` of the whole source, unless they would take too much memory."""
        if math.prod(data.source.shape) * len(params["lstm"]["recurrent"]) > _MOST_KEPT_STATES:
            return None
        return lstm_states(params["lstm"], token_ids(data.source))

    def terms(self, params: Params, context: jax.Array | None, key: jax.Array, data: Data) -> Terms:
        rows = jax.random.randint(key, (self.batch_size,), 0, len(data.labels))
        ids = token_ids(data.features[rows])
        # Adam starts anew in each stage, so weights that get no gradient stay as they are.
        lstm = jax.lax.stop_gradient(params["lstm"])
        states = lstm_states(lstm, ids) if context is None else context[rows]
        embeddings = convolve_and_pool(params["encoder"], states, ids)
        return {"source_loss": classification_loss(params, embeddings, data.labels[rows])}


class Pblm(LstmCnn, kw_only=True):
    """An LSTM learns to predict pivots in both domains; a CNN classifies its frozen states."""

    name = "pblm"
    weight_decay: float = setting(1e-3, "The filters' L2 penalty.", NOT_NEGATIVE)
    pivots: int = setting(200, "The most pivots to predict. Published: 500.", POSITIVE)
    pivot_threshold: int = setting(10, "Texts of each domain that must hold a pivot.", POSITIVE)
    pivot_odds: float = setting(
        2.0, "How many times as common a pivot is in one class. Published: 1.", POSITIVE
    )
    class_sharing: float = setting(
        3.0, "On the softmax weights that a class's pivots share. Published: 0.", NOT_NEGATIVE
    )
    window: int = setting(128, "Words in a stretch of text. Published: 500.", POSITIVE)
    pivot_batch_size: int = setting(16, "Stretches in a pivot step.", POSITIVE)
    pivot_steps: int = setting(4200, "Steps of pivot prediction.", POSITIVE)
    pivot_learning_rate: float = setting(1e-2, "Adam's first rate in pivot steps.", POSITIVE)

    def exposures(self) -> Sequence[float]:
        """For each stage of pivot prediction, the share of pivots that have their own output."""
        return [1.0]

    def init(self, key: jax.Array, features: int, classes: int) -> Params:
        count, outputs = len(self.exposures()), 1 + classes + self.pivots
        heads = {
            "kernel": jnp.zeros((count, self.lstm_units, outputs), jnp.float32),
            "shared": jnp.zeros((count, self.lstm_units, 1 + classes), jnp.float32),
            "bias": jnp.zeros((count, outputs), jnp.float32),
        }
        return {**super().init(key, features, classes), "pivot_heads": heads}

    def search_space(self) -> SearchSpace:
        return {
            "pivots": [200, 400],
            "pivot_odds": [2.0, 1.7, 2.5],
            "pivot_steps": [2100, 4200],
            "pivot_learning_rate": [0.01, 0.02],
            "word_dropout": [0.3, 0.5],
            "steps": [400, 800],
            "learning_rate": [3e-3, 0.01],
            "weight_decay": [1e-3, 0.01],
        }

    def stages(self, problem: Problem) -> Sequence[Stage]:
        source, labels, target = problem.source, problem.labels, problem.target
        pivots = choose_pivots(
            source, labels, target, self.pivots, self.pivot_threshold, self.pivot_odds
        )
        unlabelled = [view.source for name, view in problem.views.items() if name == UNLABELLED]
        joined = join_texts(np.vstack([source, *unlabelled, target]))
        ids, following = jax.device_put((joined, next_pivots(joined, pivots.words)))
        exposures = self.exposures()
        modelling = [
            self.make_stage(
                PivotModelling,
                steps=max(1, self.pivot_steps // len(exposures)),
                learning_rate=self.pivot_learning_rate,
                weight_decay=0.0,
                ids=ids,
                following=following,
                outputs=pivot_outputs(pivots, exposure, len(problem.classes)),
                kinds=pivot_outputs(pivots, 0, len(problem.classes)),
                head=head,
                batch_size=self.pivot_batch_size,
            )
            for head, exposure in enumerate(exposures)
        ]
        return [*modelling, self.make_stage(FrozenClassification)]
