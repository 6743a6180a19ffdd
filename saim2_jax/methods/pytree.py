"""The base of methods and stages: a dataclass whose class is part of its pytree's structure."""

import dataclasses
from typing import Any

import jax
from flax import struct


class TypedNode(struct.PyTreeNode):
    """As Flax's `PyTreeNode`, but jit never takes one subclass for another.

    JAX treats the structures of two dataclasses as equal if their fields are alike, whatever their
    classes. Its cache could then give one method the compiled code of another. A field that holds a
    function, such as a schedule, is static.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        dataclasses.dataclass(cls, **{"frozen": True} | options)
        is_traced = {f.name: f.metadata.get("pytree_node", True) for f in dataclasses.fields(cls)}

        def flatten(node: TypedNode) -> tuple[list, tuple]:
            values = {name: getattr(node, name) for name in is_traced}
            traced = tuple(
                name for name in values if is_traced[name] and not callable(values[name])
            )
            children = [(jax.tree_util.GetAttrKey(name), values.pop(name)) for name in traced]
            return children, (cls, traced, tuple(values.items()))

        def unflatten(structure: tuple, children: Any) -> TypedNode:
            _, traced, static = structure
            return cls(**dict(static), **dict(zip(traced, children, strict=True)))

        jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)
        # With this mark, Flax's `struct.dataclass` does not register the class a second time.
        cls._flax_dataclass = True  # type: ignore[attr-defined]
