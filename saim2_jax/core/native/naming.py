"""The names under which numba caches compiled kernels."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from saim2_jax.processor import processor_name


def named_for_cache(function: Callable) -> Callable:
    """numba's cache watches only a function's own file, so its name stands for the whole folder.

    With the processor in it too, unlike machines never write to one file.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    function.__qualname__ += f"_{hashlib.sha256(sources).hexdigest()[:12]}_{processor_name()}"
    return function
