"""A run's folder: `result.json` and `predictions.npz`."""

import contextlib
import importlib.metadata
import json
import platform
import re
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

import saim2_jax
from saim2_jax.errors import DamagedFileError, InputError
from saim2_jax.io.files import atomic_file
from saim2_jax.processor import usable_cores
from saim2_jax.training.migration import upgrade_result

FORMAT_VERSION = 2
RESULT, PREDICTIONS = "result.json", "predictions.npz"
_PACKAGES = "jax jaxlib flax optax orbax-checkpoint numba numpy scipy scikit-learn"


class Record(NamedTuple):
    """All that a run writes of its seeds."""

    result: dict[str, Any]
    arrays: dict[str, Any]
    losses: list[tuple]  # the rows of `losses.csv`


def environment() -> dict[str, Any]:
    """What a result may depend on besides its settings and data."""
    versions = {"python": platform.python_version(), "saim2-jax": saim2_jax.__version__}
    for package in _PACKAGES.split():
        try:
            versions[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            versions[package] = "absent"
    device = {
        "platform": jax.default_backend(),
        "kind": jax.local_devices()[0].device_kind,
        "count": jax.local_device_count(),
        "machine": platform.machine(),
        "processor": _processor(),
        "cores": usable_cores(),
    }
    return {"versions": versions, "device": device}


def _processor() -> str:
    with contextlib.suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()


def write_result(workdir: Path, result: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Writes both files. Even a kill never leaves a result beside another run's predictions.

    Args:
        workdir: The run's folder.
        result: The content of `result.json`.
        arrays: The content of `predictions.npz`.
    """
    with atomic_file(workdir / RESULT) as result_file:
        text = json.dumps({"format_version": FORMAT_VERSION, **result}, indent=1, allow_nan=False)
        result_file.write(f"{text}\n".encode())
        result_file.flush()
        with atomic_file(workdir / PREDICTIONS) as file:
            np.savez(file, allow_pickle=False, **{"format_version": FORMAT_VERSION} | arrays)
            file.flush()
            (workdir / RESULT).unlink(missing_ok=True)


def read_result(workdir: Path) -> dict[str, Any]:
    """The result in the run's folder `workdir`, in today's format."""
    return parse_result(workdir / RESULT)


def parse_result(path: Path, content: bytes | None = None) -> dict[str, Any]:
    """A result, in today's format.

    Args:
        path: The file, which messages name.
        content: The result's JSON, if it is only a part of that file.
    """
    upgrade_result(result := read_versioned(path, FORMAT_VERSION, content))
    return result


def read_versioned(path: Path, newest: int, content: bytes | None = None) -> dict[str, Any]:
    """A JSON object with a `format_version`. Refuses one that is damaged or too new.

    Args:
        path: The file, which messages name.
        newest: The highest version that is known.
        content: The object's JSON, if it is only a part of that file.
    """
    try:
        found = json.loads(path.read_bytes() if content is None else content)
        is_newer = found["format_version"] > newest
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedFileError(f"{path} is damaged. Delete it and run again.") from error
    if is_newer:
        raise InputError(f"{path} is from a newer saim2-jax. Upgrade to read it.")
    return found
