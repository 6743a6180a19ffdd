"""How a command sets its process up. A program that imports the package keeps its own settings."""

import atexit
import contextlib
import functools
import gc
import importlib
import os
import warnings
from types import ModuleType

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
    """For the next command."""
    import jax  # Slow to import, and `predict` mostly does without.

    if jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        return
    folder = cache_dir() / "compiled" / processor_name()
    # JAX writes an entry and then its time. One that a kill left without would block every write.
    with contextlib.suppress(OSError):
        for entry in list(folder.glob("*-cache")):
            if not entry.with_name(entry.name.removesuffix("cache") + "atime").exists():
                entry.unlink(missing_ok=True)
    # Not through the environment, which a Slurm job would inherit on another kind of processor.
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_compilation_cache_max_size", _MOST_CACHE_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # On a GPU, XLA would keep its autotuning there too: beyond the cap, with fatal write errors.
    if "JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES" not in os.environ:
        jax.config.update("jax_persistent_cache_enable_xla_caches", "none")
    # A cache that is read-only, full or damaged costs only the time to compile.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
