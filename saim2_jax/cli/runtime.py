"""How a command sets its process up. A program that imports the package keeps its own settings."""

import atexit
import contextlib
import functools
import gc
import importlib
import os
import sys
import warnings
from types import ModuleType
from typing import Any

from saim2_jax.io.files import cache_dir
from saim2_jax.processor import processor_name, usable_cores

_MOST_CACHE_BYTES = 200 * 2**20
_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # Tracing and late imports make many more that live on.


@functools.cache
def load(command: str) -> ModuleType:
    """The command's module. A GPU's memory is left to other workers.

    Args:
        command: Its name.
    """
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("PJRT_NPROC", str(usable_cores()))  # XLA's threads ignore a CPU quota.
    # The libraries make a million objects that live as long as the process. Python would search
    # them for garbage again and again, and once more as it exits.
    gc.disable()
    try:
        return importlib.import_module(f"saim2_jax.cli.{command}")
    finally:
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()
        atexit.register(gc.freeze)


def keep_compilations() -> None:
    """For the next command. JAX is slow to import, so it is not imported for this."""
    jax: Any = sys.modules.get("jax")
    if jax.config.jax_compilation_cache_dir if jax else os.environ.get("JAX_COMPILATION_CACHE_DIR"):
        return
    folder = cache_dir() / "compiled" / processor_name()
    # JAX writes an entry and then its time. One that a kill left without would block every write.
    with contextlib.suppress(OSError):
        for entry in list(folder.glob("*-cache")):
            if not entry.with_name(entry.name.removesuffix("cache") + "atime").exists():
                entry.unlink(missing_ok=True)
    settings = {
        "jax_compilation_cache_dir": str(folder),
        "jax_compilation_cache_max_size": _MOST_CACHE_BYTES,
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    # On a GPU, XLA would keep its autotuning there too: beyond the cap, with fatal write errors.
    if "JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES" not in os.environ:
        settings["jax_persistent_cache_enable_xla_caches"] = "none"
    for name, value in settings.items():
        # A sweep has imported JAX. Its Slurm jobs must not inherit this processor's folder.
        if jax:
            jax.config.update(name, value)
        else:
            os.environ[name.upper()] = str(value)
    # A cache that is read-only, full or damaged costs only the time to compile.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
