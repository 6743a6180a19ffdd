"""The CPU. Code that was compiled for one may crash another that shares its home."""

import hashlib
import os

from llvmlite import binding


def processor_name() -> str:
    """Its model and a digest of its features, in letters, digits and underscores."""
    features = hashlib.sha256(binding.get_host_cpu_features().flatten().encode()).hexdigest()
    return f"{binding.get_host_cpu_name().replace('-', '_')}_{features[:8]}"


def has_feature(name: str) -> bool:
    """By LLVM's name for it."""
    return binding.get_host_cpu_features().get(name, False)


def usable_cores() -> int:
    """A job on a cluster has only some of its machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
