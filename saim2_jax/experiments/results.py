"""A run's folder: `result.json` and `predictions.npz`."""

import importlib.metadata
import json
import platform
from pathlib import Path
from typing import Any

import jax
import numpy as np

import saim2_jax
from saim2_jax.errors import InputError
from saim2_jax.files import atomic_file

FORMAT_VERSION = 1
RESULT, PREDICTIONS = "result.json", "predictions.npz"
_PACKAGES = "jax jaxlib flax optax orbax-checkpoint numba numpy scipy scikit-learn"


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
    }
    return {"versions": versions, "device": device}


def write_result(workdir: Path, result: dict[str, Any], arrays: dict[str, Any]) -> None:
    """`result.json` never stands beside the predictions of another run, even after a kill."""
    with atomic_file(workdir / RESULT) as result_file:
        text = json.dumps({"format_version": FORMAT_VERSION, **result}, indent=1, allow_nan=False)
        result_file.write(f"{text}\n".encode())
        result_file.flush()
        with atomic_file(workdir / PREDICTIONS) as file:
            np.savez(file, format_version=FORMAT_VERSION, **arrays)
            file.flush()
            (workdir / RESULT).unlink(missing_ok=True)


def read_result(workdir: Path) -> dict[str, Any]:
    path = workdir / RESULT
    try:
        result = json.loads(path.read_text("utf-8"))
        is_newer = result["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged. Delete it and run again.") from error
    if is_newer:
        raise InputError(f"{path} is from a newer saim2-jax. Upgrade to read it.")
    return result
