"""What the loop has to know of a method's network."""

import dataclasses
import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from saim2_jax.core import modules
from saim2_jax.core.networks import Encoder, Params
from saim2_jax.errors import InputError
from saim2_jax.methods.contract import Method
from saim2_jax.methods.identity import own_code

_ENCODER_DEFAULTS = {
    "depth": Encoder.depth,
    "activation": Encoder.activation,
    "initial_gain": Encoder.initial_gain,
}
_NETWORK_ATTRIBUTES = {"encoder", "init", "embed", "undecayed"}  # Those of a `Method`.


@dataclasses.dataclass(frozen=True)
class Function:
    """A function that jit compares by an identity, so that like networks share a compilation."""

    identity: Any  # hashable; equal only for functions that compute the same
    call: Callable = dataclasses.field(compare=False)

    def __call__(self, *arguments: Any, train: bool = False) -> Any:
        """Calls it on the `arguments`. `train` is ignored, as only a step has a training mode."""
        return self.call(*arguments)


class Network(NamedTuple):
    """A method's network, for rows of one width and one number of classes."""

    shapes: Params
    init: Function  # of a key
    embed: Function
    shipped: modules.Module | None  # as by `shipped_encoder`
    decayed: tuple[str, ...]  # the matrices that the encoder reads
    recipe: dict[str, Any]  # what decides it, beside its shapes


def network_of(method: Method, features: int, classes: int) -> Network:
    """Traces a method's network, and refuses a setting that it would ignore. Computes nothing.

    Args:
        method: Defines the network.
        features: The width of a row.
        classes: The number of classes.
    """

    def init(key: jax.Array) -> Params:
        return method.init(key, features, classes)

    shapes = jax.eval_shape(init, jax.random.key(0))
    decayed = _decayed(method, shapes, features)
    shipped, changed = shipped_encoder(method, features), _changed_settings(method)
    identity: Any
    if _has_users_network(method):
        identity = _digest(method, features, classes)
        recipe = {"network program": identity, "network decayed": decayed}
        _require_settings_used(method, identity, features, classes)
    elif changed and not isinstance(shipped, Encoder):
        raise _unused_setting(method, next(iter(changed)))
    else:
        identity = shipped
        recipe = {f"network {name}": value for name, value in changed.items()}
    of_init = Function((type(method), identity, features, str(shapes)), init)
    return Network(shapes, of_init, Function(identity, method.embed), shipped, decayed, recipe)


def shipped_encoder(method: Method, features: int) -> modules.Module | None:
    """The module that is the whole of a method's `embed`, or None if that is not the package's.

    Args:
        method: Defines the network.
        features: The width of a row.
    """
    if type(method).embed is not Method.embed:
        return None
    built = []
    # Built under `eval_shape`, so that an NNX module does not compute its initial weights.
    jax.eval_shape(lambda: built.append(method.encoder(features, nnx.Rngs(0))))
    return built[0] if modules.is_shipped(built[0]) else None


def _decayed(method: Method, shapes: Params, features: int) -> tuple[str, ...]:
    """The names of the matrices that `embed` reads, found in the program that it traces to."""
    rows = jnp.zeros((2, features))
    program = jax.make_jaxpr(lambda params: method.embed(params, rows))(shapes).jaxpr
    used = {id(value) for equation in program.eqns for value in equation.invars}
    leaves = zip(jax.tree.leaves_with_path(shapes), program.invars, strict=True)
    return tuple(
        jax.tree_util.keystr(path)
        for (path, leaf), value in leaves
        if leaf.ndim > 1 and id(value) in used and path[0].key not in method.undecayed
    )


def _has_users_network(method: Method) -> bool:
    """Whether a class of the user's defines any part of the network."""
    classes = [cls for cls in type(method).__mro__ if _NETWORK_ATTRIBUTES & vars(cls).keys()]
    return own_code(*classes) is not None


def _changed_settings(method: Method) -> dict[str, Any]:
    """The settings of the paper's encoder that are not at their defaults."""
    settings = dataclasses.asdict(method)
    return {
        name: settings[name]
        for name, default in _ENCODER_DEFAULTS.items()
        if settings.get(name, default) != default
    }


def _digest(method: Method, features: int, classes: int) -> str:
    """A hash of the traced network, which holds just the code and settings that matter."""

    def network(key: jax.Array, rows: jax.Array) -> Any:
        def size(params: Params) -> tuple[jax.Array, Params]:
            updates = modules.StateUpdates(params)
            if modules.STATE in params:
                params = modules.in_training(params, key, updates)
            return jnp.sum(method.embed(params, rows) ** 2), updates.changed_params()

        params = method.init(key, features, classes)
        embeddings = method.embed(params, rows)
        (value, new_state), gradient = jax.value_and_grad(size, has_aux=True)(params)
        return params, embeddings, (value, gradient), new_state

    traced = jax.jit(network).trace(jax.random.key(0), jnp.zeros((2, features)))
    text = traced.lower(lowering_platforms=("cpu",)).as_text()
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _require_settings_used(method: Method, digest: str, features: int, classes: int) -> None:
    """Refuses a changed setting of the paper's encoder that leaves the user's network the same."""
    defaults = {field.name: field.default for field in dataclasses.fields(method)}
    for name in _changed_settings(method):
        at_default = method.replace(**{name: defaults[name]})
        if at_default != method and _digest(at_default, features, classes) == digest:
            raise _unused_setting(method, name)


def _unused_setting(method: Method, name: str) -> InputError:
    return InputError(f"{method.name} has an encoder of its own, which takes no {name}.")
