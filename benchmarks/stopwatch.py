"""Times a new Python process, and says on what machine."""

import contextlib
import importlib.metadata
import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from saim2_jax.experiments.results import environment

# A child's peak memory starts at its parent's, so a small process stands between the two.
_BETWEEN = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:])
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(status)
"""


class Timed(NamedTuple):
    figures: dict[str, float]  # seconds, cpu_seconds and peak_gb
    output: list[str]


def run_python(*arguments: object, **variables: str) -> Timed:
    """From its start to its exit, by default with nothing compiled by XLA beforehand."""
    command = [sys.executable, "-c", _BETWEEN, sys.executable, *map(str, arguments)]
    usual = {"JAX_ENABLE_COMPILATION_CACHE": "false", "PYTHONDONTWRITEBYTECODE": ""}
    variables = {**os.environ, **usual, **variables}
    process = subprocess.run(command, env=variables, capture_output=True, text=True)
    if process.returncode:
        raise SystemExit(f"python {' '.join(command[4:])} failed:\n{process.stderr}")
    *output, last = process.stdout.splitlines()
    seconds, cpu_seconds, peak = map(float, last.split())
    peak_bytes = peak if sys.platform == "darwin" else 1024 * peak
    figures = {"seconds": seconds, "cpu_seconds": cpu_seconds, "peak_gb": peak_bytes / 1e9}
    return Timed({name: round(figure, 3) for name, figure in figures.items()}, output)


def cache_kernels() -> None:
    """numba compiles them once after an install, which no timing should include."""
    run_python("-c", "from saim2_jax.core import native; native.available()")


def machine(peers: Sequence[str] = ()) -> dict[str, Any]:
    found = environment()
    for package in peers:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found["versions"][package] = importlib.metadata.version(package)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return found | {"memory_gb": round(memory / 1e9)}


def describe(machine: dict[str, Any]) -> str:
    """The JSON file beside it has the version of every library."""
    hardware = "{processor}, {cores} cores".format(**machine["device"])
    jax = f"JAX {machine['versions']['jax']} on {machine['device']['kind']}"
    return f"{hardware}, {machine['memory_gb']} GB, {jax}."
