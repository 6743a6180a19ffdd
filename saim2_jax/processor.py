"""What this process may use of its machine: the kind of CPU, its cores and its memory."""

import contextlib
import hashlib
import math
import os
from pathlib import Path

import joblib
from llvmlite import binding

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def processor_name() -> str:
    """The CPU's model and a digest of its features, in letters, digits and underscores.

    Code that was compiled for one CPU may crash another that shares its home folder.
    """
    features = hashlib.sha256(binding.get_host_cpu_features().flatten().encode()).hexdigest()
    return f"{binding.get_host_cpu_name().replace('-', '_')}_{features[:8]}"


def usable_cores() -> int:
    """The cores that the job's affinity and its container's CPU quota allow."""
    return joblib.cpu_count()


def usable_threads() -> int:
    """For predicting. Dask, Ray and Spark tell a worker its share of cores by OMP_NUM_THREADS."""
    allowed = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(int(allowed) or 1, usable_cores()) if allowed.isdecimal() else usable_cores()


def usable_memory() -> float:
    """The least of the machine's, the container's and the Slurm job's bytes; inf if unknown."""
    limits = [*_cgroup_limits(), *_slurm_limits()]
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    return min(limits, default=math.inf)


def _cgroup_limits() -> list[int]:
    """The limit of each control group that holds this process, in version 1 or 2."""
    limits = []
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = Path(path.lstrip("/"))
        for folder in group, *group.parents:
            with contextlib.suppress(OSError, ValueError):  # No such file, or the word "max".
                limits.append(int((_CGROUPS / controllers / folder / name).read_text()))
    return limits


def _slurm_limits() -> list[int]:
    """From --mem or --mem-per-cpu, which not every cluster enforces through a control group."""
    cores = int(os.environ.get("SLURM_CPUS_ON_NODE") or 0)
    of_node = int(os.environ.get("SLURM_MEM_PER_NODE") or 0)
    of_cores = int(os.environ.get("SLURM_MEM_PER_CPU") or 0) * cores
    return [megabytes * 2**20 for megabytes in (of_node, of_cores) if megabytes]
