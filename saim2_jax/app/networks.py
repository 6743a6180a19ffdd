"""Trains a model's networks, and restores those that NumPy alone cannot run."""

import contextlib
import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from flax.serialization import from_state_dict

from saim2_jax.app.predictor import Predictor, Runner, TrainedNetwork
from saim2_jax.app.storage import from_newer_version
from saim2_jax.errors import InputError
from saim2_jax.features.mixup import with_labels_as_source, with_mixup_rows
from saim2_jax.features.problem import Problem
from saim2_jax.methods.contract import Method
from saim2_jax.methods.registry import METHODS, baseline_of, file_of, make_method, method_class
from saim2_jax.progress import Progress
from saim2_jax.training.fitting import Ensemble, Fitted, fit_beside_baseline
from saim2_jax.training.network import network_of

_log = logging.getLogger(__name__)


def fit_networks(
    method: Method, problem: Problem, seeds: range, hindrance: str | None, progress: Progress
) -> tuple[Predictor, Predictor, Fitted]:
    """The method's classifier, its baseline's, and all that training gave.

    Args:
        method: One that trains a network.
        problem: Its source may lack some classes, or all rows.
        seeds: One for each network of an ensemble.
        hindrance: Any reason not to adapt, as the end of a sentence.
        progress: Is told how the work goes.
    """
    problem, warnings = with_mixup_rows(with_labels_as_source(problem)), []
    if hindrance and method is not (baseline := baseline_of(method)):
        warnings.append(f"The classifier was not adapted: {hindrance}.")
        _log.warning("%s", warnings[0])
        method, problem = baseline, problem.without_examples().replace(target_labels=None)
    fitted = fit_beside_baseline(method, problem, seeds, progress=progress)
    adapted, unadapted = (_classifier(each, problem) for each in (fitted.adapted, fitted.unadapted))
    return adapted, unadapted, fitted._replace(warnings=warnings + fitted.warnings)


def restored(
    folder: str | Path, stored: Mapping[str, Any], params: Any, file: str | Path | None
) -> Runner:
    """A stored network that needs JAX.

    Args:
        folder: The model's, for messages.
        stored: The network's description.
        params: Its arrays.
        file: The user's method, if the user has named one.
    """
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
    ensemble = Ensemble(method, params, stored["scale"])
    if "file" not in stored:
        return ensemble.plain() or ensemble
    with contextlib.suppress(Exception):  # Another network may fail on these weights in any way.
        # Its parameters may hold lists and the like, which were stored as dictionaries.
        shapes = network_of(method, stored["width"], len(stored["probe"][0])).shapes
        ensemble = ensemble._replace(params=from_state_dict(shapes, params))
        if np.allclose(probe(ensemble, stored["width"]), stored["probe"], rtol=1e-2, atol=1e-3):
            return ensemble
    raise InputError(f"{file} does not predict as the {stored['file']} that made {folder} did.")


def probe(runner: Runner, width: int) -> np.ndarray:
    """A network's log-probabilities for a few fixed rows, which serve as token ids too.

    Args:
        runner: The network.
        width: Of its rows.
    """
    rows = np.arange(width) % np.array([[2], [7], [61], [499]]) == 0
    return np.log(runner.probabilities(rows.astype(np.float32)) + 1e-30).round(5)


def _classifier(ensemble: Ensemble, problem: Problem) -> Predictor:
    method, plain = ensemble.method, ensemble.plain()
    file = None if plain else file_of(method)
    network = TrainedNetwork(
        method=method.name,
        settings=dataclasses.asdict(method),
        runner=plain or ensemble,
        width=problem.source.shape[1],
        file=Path(file).name if file else None,
    )
    return Predictor(method.name, len(problem.classes), network=network)
