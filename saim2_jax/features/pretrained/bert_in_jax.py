"""Runs a BERT's layers in JAX: on an accelerator, and wherever the native kernels cannot."""

import concurrent.futures
from collections.abc import Callable, Sequence

import jax
import jax.flatten_util
import numpy as np

from saim2_jax.core.networks import Params
from saim2_jax.errors import InputError
from saim2_jax.features.pretrained import bert
from saim2_jax.features.pretrained.packing import batches
from saim2_jax.features.pretrained.top_layers import TopLayers
from saim2_jax.processor import usable_threads

# Tokens in a batch. On a CPU so few stay in a core's cache.
_CPU_TOKENS, _ACCELERATOR_TOKENS = 512, 16_384

_embed_tokens = jax.jit(bert.embed_tokens)
_apply_layer = jax.jit(bert.apply_layer, static_argnames="layer")
_pool = jax.jit(bert.pool, static_argnames=("count", "pooling"))


class BertInJax:
    """A BERT's weights on the device.

    Args:
        inputs: The embedding layer's parameters.
        layers: The parameters of each `BertLayer`.
        sizes: That module's fields.
        pooling: "mean", "cls" or "max".
    """

    def __init__(
        self, inputs: Params, layers: Sequence[Params], sizes: tuple[int, int, float], pooling: str
    ) -> None:
        self._inputs, self._layers = jax.device_put((inputs, list(layers)))
        self._layer, self._pooling = bert.BertLayer(*sizes), pooling

    def pooled(self, ids: Sequence[list[int]]) -> np.ndarray:
        """The vectors `[texts, h]` of the texts with those token `ids`."""
        pooled = np.zeros((len(ids), len(self._inputs["type"])), np.float32)

        def run(batch: tuple[np.ndarray, np.ndarray]) -> None:
            packed, places = bert.Packed(*jax.device_put(list(batch[0]))), batch[1]
            is_text = places >= 0
            states = self._states(packed, self._layers)
            with jax.default_matmul_precision("highest"):
                vectors = _pool(states, packed.texts, places.shape[1], self._pooling)
            pooled[places[is_text]] = np.asarray(vectors)[is_text]

        _in_batches(run, ids)
        return pooled

    def _states(self, packed: bert.Packed, layers: Sequence[Params]) -> jax.Array:
        """`[rows, T, h]`, after those layers."""
        # A recent GPU would otherwise round too coarsely to give a CPU's vectors.
        with jax.default_matmul_precision("highest"):
            states = _embed_tokens(self._inputs, packed, self._layer.epsilon)
            for params in layers:
                states = _apply_layer(self._layer, params, states, packed.texts)
        return states

    def top(self, count: int) -> tuple[TopLayers, Params]:
        """The last `count` layers as a Flax module, and their weights."""
        if count > len(self._layers):
            raise InputError(f"tune_layers is {count}, and the encoder has {len(self._layers)}.")
        params = {f"layer {n}": layer for n, layer in enumerate(self._layers[-count:])}
        return TopLayers(self._layer, count, self._pooling), params

    def layers_with_top(self, count: int, weights: np.ndarray) -> list[Params]:
        """All layers' parameters on the host, with other weights in the last ones.

        Args:
            count: How many layers.
            weights: The leaves of the weights that `top` gives, flattened and concatenated.
        """
        _, unravel = jax.flatten_util.ravel_pytree(self.top(count)[1])
        params = unravel(jax.device_put(weights))
        return jax.device_get(
            [*self._layers[:-count], *(params[f"layer {n}"] for n in range(count))]
        )

    def write_states(self, ids: Sequence[list[int]], count: int, out: np.ndarray) -> None:
        """Runs the layers below the top, and writes each text's token states.

        Args:
            ids: From `token_ids`.
            count: How many layers the top has.
            out: `[texts, T, h]`. What lies after a text's end is left as it is.
        """

        def run(batch: tuple[np.ndarray, np.ndarray]) -> None:
            packed, places = bert.Packed(*jax.device_put(list(batch[0]))), batch[1]
            states = np.asarray(self._states(packed, self._layers[:-count]))
            texts = np.asarray(packed.texts)
            for row, number in np.argwhere(places >= 0):
                of_text = states[row, texts[row] == number]
                out[places[row, number], : len(of_text)] = of_text

        _in_batches(run, ids)


def _in_batches(run: Callable, ids: Sequence[list[int]]) -> None:
    tokens = _CPU_TOKENS if jax.default_backend() == "cpu" else _ACCELERATOR_TOKENS
    # Between its products a batch leaves cores idle, which another batch can use.
    with concurrent.futures.ThreadPoolExecutor(min(usable_threads(), 4)) as threads:
        list(threads.map(run, batches(ids, tokens)))
