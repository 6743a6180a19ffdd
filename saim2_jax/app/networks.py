"""A model's networks as JAX's and back, for those that NumPy alone cannot run."""

import contextlib
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from flax.serialization import from_state_dict

from saim2_jax.app.contents import Network, Runner
from saim2_jax.app.storage import from_newer_version
from saim2_jax.errors import InputError
from saim2_jax.methods import METHODS, file_of, make_method, method_class
from saim2_jax.training.fitting import Ensemble
from saim2_jax.training.network import network_of


def kept(ensemble: Ensemble) -> Network:
    method, plain = ensemble.method, ensemble.plain()
    file = None if plain else file_of(method)
    return Network(
        method.name, dataclasses.asdict(method), plain or ensemble, file and Path(file).name
    )


def restored(
    folder: str | Path,
    model: Mapping[str, Any],
    stored: Mapping[str, Any],
    params: Any,
    file: str | Path | None,
) -> Runner:
    """From a `model`'s description and that of one network. `file` is the user's method."""
    if "file" in stored and not file:
        raise InputError(
            f"The model {folder} has a network of its own, from {stored['file']}. If you trust "
            "that file, name it: --method=FILE.py, or in Python load(folder, method=...)."
        )
    if "file" not in stored and stored["name"] not in METHODS:
        raise from_newer_version(folder, f"the method {stored['name']!r}")
    name = file if file and "file" in stored else stored["name"]
    # Methods gain and lose training settings over time, which must not make old models unusable.
    known = {field.name for field in dataclasses.fields(method_class(name))}
    method = make_method(name, **{k: v for k, v in stored["settings"].items() if k in known})
    ensemble = Ensemble(method, params, model["scale"])
    if "file" not in stored:
        return ensemble.plain() or ensemble
    with contextlib.suppress(Exception):  # Another network may fail on these weights in any way.
        # Its parameters may hold lists and the like, which were stored as dictionaries.
        shapes = network_of(method, model["width"], len(model["classes"])).shapes
        ensemble = ensemble._replace(params=from_state_dict(shapes, params))
        if np.allclose(probe(ensemble, model["width"]), stored["probe"], rtol=1e-2, atol=1e-3):
            return ensemble
    raise InputError(f"{file} does not predict as the {stored['file']} that made {folder} did.")


def probe(runner: Runner, width: int) -> np.ndarray:
    """Its log-probabilities for a few fixed rows, which serve as token ids too."""
    rows = np.arange(width) % np.array([[2], [7], [61], [499]]) == 0
    return np.log(runner.probabilities(rows.astype(np.float32)) + 1e-30).round(5)
