"""The CPU that numba compiles for, and the names under which it caches kernels for it."""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path

import numba
from numba.core.codegen import get_host_cpu_features

from saim2_jax.processor import processor_name

# For a function that only other kernels call. Wrappers for Python would double its compiling time.
kernel = functools.partial(
    numba.njit, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)


def has_feature(name: str) -> bool:
    """Whether numba may use a set of instructions.

    The CPU may have more: numba turns AVX off on some virtual machines, and users can too. LLVM
    aborts the process on an instruction that is turned off.

    Args:
        name: LLVM's name for the set, such as `avx2`.
    """
    return f"+{name}" in _features().split(",")


def named_for_cache(function: Callable) -> Callable:
    """Renames a kernel after its source code and the CPU that it is compiled for.

    numba's cache watches only a function's own file, and numbers its files without a lock. With
    this name, a change to any file of this folder or of the kernel's own recompiles it, and
    different machines never write to one file.

    Args:
        function: A kernel, before numba compiles it. It is renamed in place.
    """
    folders = {Path(__file__).parent, Path(inspect.getfile(function)).parent}
    files = sorted(file for folder in folders for file in folder.glob("*.py"))
    sources = b"".join(file.read_bytes() for file in files)
    digest = hashlib.sha256(sources + _features().encode()).hexdigest()
    function.__qualname__ += f"_{digest[:12]}_{processor_name()}"
    return function


def _features() -> str:
    chosen = numba.config.CPU_FEATURES
    return get_host_cpu_features() if chosen is None else chosen
