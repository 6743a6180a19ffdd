"""The paper's network f = h ∘ φ: in section 6.1, one sigmoid layer and then a softmax layer."""

from typing import Any, ClassVar, TypeAlias

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from saim2_jax.core.sparse import Rows, matmul

Params: TypeAlias = dict[str, Any]
ACTIVATIONS = ("sigmoid", "tanh", "relu", "gelu")  # Of `jax.nn`.


class Linear(nn.Module):
    """`nn.Dense` that takes sparse rows too, with Keras's initial values as in the paper."""

    features: int

    @nn.compact
    def __call__(self, rows: Rows) -> jax.Array:
        """x W + b: `rows` `[n, d]` to `[n, features]`."""
        shape = rows.shape[1], self.features
        kernel = self.param("kernel", nn.initializers.glorot_uniform(), shape, jnp.float32)
        bias = self.param("bias", nn.initializers.zeros, self.features, jnp.float32)
        return matmul(rows, kernel) + bias


class FlatEncoder(nn.Module):
    """A shipped encoder. It takes sparse rows, and its layers are top-level entries of `params`."""

    takes_sparse_rows: ClassVar[bool] = True

    @nn.nowrap
    def first_params(self, key: jax.Array, features: int, classes: int) -> Params:
        """The initial parameters of the encoder and the classifier.

        Each layer's key is split by hand, so that renaming a layer does not change its weights.

        Args:
            key: The source of randomness.
            features: The width of a row.
            classes: The number of classes.
        """
        raise NotImplementedError


class Encoder(FlatEncoder):
    """φ_v: features `[n, d]` to embeddings `[n, units]`."""

    units: int = 50
    depth: int = 1
    activation: str = "sigmoid"
    initial_gain: float = 1.0  # on the first layer's weights in `first_params`

    @nn.compact
    def __call__(self, rows: Rows, train: bool = False) -> jax.Array:
        activate = getattr(jax.nn, self.activation)
        hidden = Linear(self.units, name="encoder")(rows)
        for layer in range(2, self.depth + 1):
            hidden = Linear(self.units, name=f"encoder layer {layer}")(activate(hidden))
        return activate(hidden)

    @nn.nowrap
    def first_params(self, key: jax.Array, features: int, classes: int) -> Params:
        params = init_network(key, features, self.units, classes, self.depth)
        params["encoder"]["kernel"] *= self.initial_gain
        return params


class Classifier(nn.Module):
    """h_w before its softmax: embeddings `[n, p]` to logits `[n, classes]`."""

    classes: int

    @nn.compact
    def __call__(self, embeddings: jax.Array) -> jax.Array:
        return Linear(self.classes, name="classifier")(embeddings)


class Logits(FlatEncoder):
    """Logistic regression's one layer, which starts at zero: `[n, d]` to `[n, classes]`."""

    @nn.compact
    def __call__(self, rows: Rows, train: bool = False) -> jax.Array:
        return Linear(len(self.get_variable("params", "encoder")["bias"]), name="encoder")(rows)

    @nn.nowrap
    def first_params(self, key: jax.Array, features: int, classes: int) -> Params:
        return {"encoder": jax.tree.map(jnp.zeros_like, init_linear(key, features, classes))}


def run(module: nn.Module, params: Params, *inputs: Any) -> Any:
    """Applies a module that has no state.

    Args:
        module: A linen module.
        params: It reads its own layers of these, and ignores the others.
        *inputs: The module's arguments.
    """
    return module.apply({"params": params}, *inputs)


def init_linear(key: jax.Array, inputs: int, outputs: int) -> Params:
    """A new layer's `kernel` `[inputs, outputs]` and `bias` `[outputs]`.

    Args:
        key: The source of randomness.
        inputs: The width that it reads.
        outputs: The width that it gives.
    """
    return Linear(outputs).init(key, jnp.zeros((1, inputs)))["params"]


def linear(layer: Params, rows: Rows) -> jax.Array:
    """x W + b, `[n, outputs]`.

    Args:
        layer: From `init_linear`.
        rows: `[n, inputs]`, dense or sparse.
    """
    return run(Linear(len(layer["bias"])), layer, rows)


def init_network(
    key: jax.Array, features: int, hidden_units: int, classes: int, depth: int = 1
) -> Params:
    """The initial parameters of an `Encoder` and a `Classifier`.

    Args:
        key: The source of randomness.
        features: The width of a row.
        hidden_units: The width of each layer of the encoder.
        classes: The number of classes.
        depth: The encoder's number of layers.
    """
    encoder_key, classifier_key = jax.random.split(key)
    params = {
        "encoder": init_linear(encoder_key, features, hidden_units),
        "classifier": init_linear(classifier_key, hidden_units, classes),
    }
    for layer in range(2, depth + 1):
        layer_key = jax.random.fold_in(encoder_key, layer)
        params[f"encoder layer {layer}"] = init_linear(layer_key, hidden_units, hidden_units)
    return params


def encode(params: Params, rows: Rows, activation: str = "sigmoid") -> jax.Array:
    """φ_v: the embeddings `[n, p]`, by the `Encoder` whose sizes are those of `params`.

    Args:
        params: From `init_network`.
        rows: `[n, d]`, dense or sparse.
        activation: One of `ACTIVATIONS`.
    """
    depth = 1 + sum(name.startswith("encoder layer ") for name in params)
    return run(Encoder(len(params["encoder"]["bias"]), depth, activation), params, rows)


def finish_encoding(params: Params, hidden: jax.Array, activation: str) -> jax.Array:
    """The rest of φ_v, after the product of its first layer: the embeddings `[n, p]`.

    Args:
        params: From `init_network`.
        hidden: `[n, p]`, the first layer's output before its activation.
        activation: One of `ACTIVATIONS`.
    """
    activate, layer = getattr(jax.nn, activation), 2
    while f"encoder layer {layer}" in params:
        hidden = linear(params[f"encoder layer {layer}"], activate(hidden))
        layer += 1
    return activate(hidden)


def embedding_width(params: Params) -> int:
    """p, the width that the classifier in `params` reads."""
    return len(params["classifier"]["kernel"])


def classify(params: Params, embeddings: jax.Array) -> jax.Array:
    """h_w before its softmax: the logits `[n, k]`.

    Args:
        params: With an entry `classifier`.
        embeddings: `[n, p]`.
    """
    return run(Classifier(len(params["classifier"]["bias"])), params, embeddings)


def classification_loss(params: Params, embeddings: jax.Array, labels: jax.Array) -> jax.Array:
    """(1/n) Σ_i L(h_w(z_i), y_i), with L the cross-entropy.

    Args:
        params: With an entry `classifier`.
        embeddings: `[n, p]`, the z.
        labels: `[n]`, the y.
    """
    logits = classify(params, embeddings)
    return optax.softmax_cross_entropy(logits, jax.nn.one_hot(labels, logits.shape[1])).mean()
