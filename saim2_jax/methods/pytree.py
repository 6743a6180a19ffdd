"""The base of methods and stages: a dataclass whose class is part of its pytree's structure."""

import dataclasses
from typing import Any

import jax
from flax import serialization, struct


class TypedNode(struct.PyTreeNode):
    """As flax's `PyTreeNode`, but jit never takes one subclass for another.

    JAX holds the structures of two dataclasses equal if their fields are alike, whatever their
    classes. Now and then its cache would so give one method the compiled code of another.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        dataclasses.dataclass(cls, **{"frozen": True} | options)
        is_traced = {f.name: f.metadata.get("pytree_node", True) for f in dataclasses.fields(cls)}
        traced = [name for name in is_traced if is_traced[name]]
        static = [name for name in is_traced if not is_traced[name]]

        def flatten(node: TypedNode) -> tuple[list, tuple]:
            children = [(jax.tree_util.GetAttrKey(name), getattr(node, name)) for name in traced]
            return children, (cls, *(getattr(node, name) for name in static))

        def unflatten(structure: tuple, children: Any) -> TypedNode:
            return cls(**dict(zip(static + traced, (*structure[1:], *children), strict=True)))

        def fields_of(node: TypedNode) -> dict[str, Any]:
            return {name: getattr(node, name) for name in traced}

        jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)
        serialization.register_serialization_state(
            cls,
            lambda node: serialization.to_state_dict(fields_of(node)),
            lambda node, old: node.replace(**serialization.from_state_dict(fields_of(node), old)),
        )
        cls._flax_dataclass = True  # type: ignore[attr-defined]  # `struct.dataclass` then passes.
