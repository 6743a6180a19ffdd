"""CPU kernels for what XLA does slowly, compiled by numba so that users need no C compiler.

Each has a twin in plain JAX, which runs on other devices, wherever the kernels cannot be loaded,
and when `SAIM2_NATIVE=0` is set. They are called through `jax.ffi`, whose C structs `call_frame`
decodes by hand, so a new major version of that interface turns them off.

The sparse products and Adam wait on memory. Fusing the gradient with Adam saves little, and rules
out `jax.grad`. Padding the weights to a cache line, sorting a batch by column and huge pages save
nothing.
"""

from __future__ import annotations

import ctypes
import functools
import importlib.metadata
import importlib.util
import logging
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import jax

_log = logging.getLogger(__name__)
# The versions of XLA's C interface whose layout `call_frame` was checked against.
_KNOWN_MAJOR_VERSION = 0


def available() -> bool:
    """Whether the kernels serve the default device. Loads them on first use."""
    return is_wanted() and _register()


def is_wanted() -> bool:
    """Whether the default device is a CPU, and the user has not turned the kernels off."""
    if os.environ.get("SAIM2_NATIVE") == "0":
        return False
    # The encoder's kernels need no JAX, which is slow to import. So nothing here does at the top.
    if "jax" not in sys.modules and not _has_plugins():
        return True
    import jax

    return jax.default_backend() == "cpu"


@functools.cache
def _has_plugins() -> bool:
    """Whether JAX could find any other device than the CPU, in the three places that it looks."""
    packages = map(importlib.util.find_spec, ("jax_plugins", "libtpu"))
    return any(packages) or bool(importlib.metadata.entry_points(group="jax_plugins"))


def call(name: str, shape: tuple[int, ...], dtype: type, *operands: jax.Array) -> jax.Array:
    """Runs a kernel. Under vmap it is still called once, and loops over the new axes itself.

    Args:
        name: A key of `handlers.HANDLERS`.
        shape: Of the result.
        dtype: Of the result.
        *operands: The kernel's inputs. Every element must have four bytes.
    """
    import jax

    result = jax.ShapeDtypeStruct(shape, dtype)
    return jax.ffi.ffi_call(f"saim2_{name}", result, vmap_method="expand_dims")(*operands)


def update(name: str, arrays: Sequence[jax.Array], *operands: jax.Array) -> tuple[jax.Array, ...]:
    """Runs a kernel that changes arrays in place. XLA first copies those that are still needed.

    Args:
        name: A key of `handlers.HANDLERS`.
        arrays: The inputs that it changes.
        *operands: The inputs that it only reads.

    Returns:
        The changed `arrays`.
    """
    import jax

    results = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in arrays]
    aliases = {position: position for position in range(len(arrays))}
    kernel = jax.ffi.ffi_call(
        f"saim2_{name}", results, vmap_method="broadcast_all", input_output_aliases=aliases
    )
    return tuple(kernel(*arrays, *operands))


@functools.cache
def _register() -> bool:
    import jax

    try:
        header = (Path(jax.ffi.include_dir()) / "xla/ffi/api/c_api.h").read_text()
        if not re.search(rf"#define XLA_FFI_API_MAJOR {_KNOWN_MAJOR_VERSION}\b", header):
            raise RuntimeError("this JAX has a newer foreign function interface")
        from saim2_jax.core.native.handlers import HANDLERS

        for name, handler in HANDLERS.items():
            address = ctypes.c_void_p(handler.address)
            jax.ffi.register_ffi_target(f"saim2_{name}", jax.ffi.pycapsule(address), "cpu")
    except Exception as error:  # Whatever went wrong, plain JAX gives the same result.
        _log.warning("The fast CPU kernels cannot be loaded, so training is slower: %s", error)
        return False
    return True
