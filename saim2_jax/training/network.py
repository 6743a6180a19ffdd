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

_OF_THE_PAPERS_ENCODER = "depth", "activation", "initial_gain"  # Settings, beside its width.
_OF_THE_NETWORK = {"encoder", "init", "embed", "undecayed"}


@dataclasses.dataclass(frozen=True)
class Function:
    """Equal to another of the same meaning, so that their methods share a compilation."""

    meaning: Any  # hashable
    call: Callable = dataclasses.field(compare=False)

    def __call__(self, *arguments: Any, train: bool = False) -> Any:
        """Nothing trains outside a step."""
        return self.call(*arguments)


class Network(NamedTuple):
    shapes: Params
    init: Function  # of a key
    embed: Function
    shipped: modules.Module | None  # as by `shipped_encoder`
    decayed: tuple[str, ...]  # the matrices that the encoder reads
    recipe: dict[str, Any]  # what decides it, beside its shapes


def network_of(method: Method, features: int, classes: int) -> Network:
    def init(key: jax.Array) -> Params:
        return method.init(key, features, classes)

    shapes, rows = jax.eval_shape(init, jax.random.key(0)), jnp.zeros((2, features))
    program = jax.make_jaxpr(lambda params: method.embed(params, rows))(shapes).jaxpr
    used = {id(value) for equation in program.eqns for value in equation.invars}
    leaves = zip(jax.tree.leaves_with_path(shapes), program.invars, strict=True)
    decayed = tuple(
        jax.tree_util.keystr(path)
        for (path, leaf), value in leaves
        if leaf.ndim > 1 and id(value) in used and path[0].key not in method.undecayed
    )
    shipped = shipped_encoder(method, features)
    meaning: Any = shipped
    if own_code(*(cls for cls in type(method).__mro__ if _OF_THE_NETWORK & vars(cls).keys())):
        meaning = _digest(method, features, classes)
        recipe = {"network program": meaning, "network decayed": decayed}
        _require_settings_used(method, meaning, features, classes)
    else:
        recipe = {f"network {name}": value for name, value in _changed_settings(method).items()}
        for name in () if isinstance(shipped, Encoder) else _changed_settings(method):
            raise InputError(f"{method.name} has an encoder of its own, which takes no {name}.")
    of_init = Function((type(method), meaning, features, str(shapes)), init)
    return Network(shapes, of_init, Function(meaning, method.embed), shipped, decayed, recipe)


def shipped_encoder(method: Method, features: int) -> modules.Module | None:
    """The module that is the whole of its `embed`, if that is one of the package's."""
    found = []

    def build() -> None:  # An NNX module would draw its weights.
        found.append(method.encoder(features, nnx.Rngs(0)))

    if type(method).embed is Method.embed:
        jax.eval_shape(build)
    return next(filter(modules.is_shipped, found), None)


def _changed_settings(method: Method) -> dict[str, Any]:
    usual = {name: getattr(Encoder, name) for name in _OF_THE_PAPERS_ENCODER}
    return {n: getattr(method, n) for n in usual if getattr(method, n, usual[n]) != usual[n]}


def _digest(method: Method, features: int, classes: int) -> str:
    """Of the program that it traces to, which has in it just the code and settings that matter."""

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
    for name in _changed_settings(method):
        usual = method.replace(**{name: getattr(type(method), name)})
        if usual != method and _digest(usual, features, classes) == digest:
            raise InputError(f"{method.name} has an encoder of its own, which takes no {name}.")
