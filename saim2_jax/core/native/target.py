"""The CPU that numba compiles for, and the names under which it caches kernels for it."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numba
from numba.core.codegen import get_host_cpu_features

from saim2_jax.processor import processor_name


def has_feature(name: str) -> bool:
    """Whether numba may use the instructions that LLVM knows by that name.

    The CPU may have more: numba turns AVX off on some virtual machines, and users can too. LLVM
    aborts the process on an instruction that is turned off.
    """
    return f"+{name}" in _features().split(",")


def named_for_cache(function: Callable) -> Callable:
    """Renames a kernel after this folder's code and the CPU that it is compiled for.

    numba's cache watches only a function's own file, and numbers its files without a lock. With
    this name, a change to any kernel recompiles all, and unlike machines never write to one file.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    digest = hashlib.sha256(sources + _features().encode()).hexdigest()
    function.__qualname__ += f"_{digest[:12]}_{processor_name()}"
    return function


def _features() -> str:
    chosen = numba.config.CPU_FEATURES
    return get_host_cpu_features() if chosen is None else chosen
