"""A fitted featurizer and classifier as JSON and named arrays, and back.

A change to what is stored needs a new `storage.FORMAT_VERSION`.
"""

import contextlib
import dataclasses
import numbers
from pathlib import Path
from typing import Any

import numpy as np
from flax.serialization import from_state_dict, to_state_dict

from saim2_jax.errors import InputError
from saim2_jax.features.contract import Featurizer
from saim2_jax.methods import METHODS, file_of, is_file, make_method, method_class
from saim2_jax.methods.contract import Method
from saim2_jax.methods.source_only import SourceOnly
from saim2_jax.model.estimator import SAIM2Classifier
from saim2_jax.model.seen import Seen
from saim2_jax.model.storage import Arrays, Description, complaining_of, damaged, from_newer_version
from saim2_jax.model.stored_features import load_featurizer, store_featurizer
from saim2_jax.training.fitting import Ensemble, Fitted, has_plain_network
from saim2_jax.training.network import network_of


def to_stored(featurizer: Featurizer, classifier: SAIM2Classifier) -> tuple[Description, Arrays]:
    fitted = classifier.fitted_
    of_features, arrays = store_featurizer(featurizer)
    plain = fitted.adapted.plain()
    ensembles = {"adapted": fitted.adapted, "unadapted": fitted.unadapted}
    seeded = isinstance(classifier.random_state, numbers.Integral)
    description = {
        "classes": list(fitted.classes),
        "parameters": {
            # Never a path: fitting a loaded model again must not run a file that it names.
            "method": fitted.method_name if is_file(classifier.method) else classifier.method,
            "settings": _plain(classifier.settings),
            "seeds": int(classifier.seeds),
            "random_state": _plain(classifier.random_state) if seeded else None,
            "kind": classifier.kind,
            "middle_class": _plain(classifier.middle_class),
        },
        "method_name": fitted.method_name,
        "methods": {role: _describe(e, fitted.width) for role, e in ensembles.items()},
        "width": fitted.width,
        "scale": fitted.adapted.scale,
        "warnings": fitted.warnings,
        "findings": fitted.findings,
        "plain_activation": plain and plain.activation,  # None if it takes JAX to predict.
        **of_features,
    }
    arrays |= {role: to_state_dict(e.params) for role, e in ensembles.items()}
    arrays |= {"seen": classifier.seen_.to_arrays()} if classifier.seen_ else {}
    return description, arrays


def from_stored(
    folder: str | Path, description: Description, arrays: Arrays, file: str | Path | None
) -> tuple[Featurizer, SAIM2Classifier]:
    """The inverse of `to_stored`. `file` is the user's method, and `folder` is for messages."""
    if file:
        method_class(file)  # A wrong name is no less wrong for not being needed.
    with complaining_of(folder):
        featurizer, methods = load_featurizer(folder, description, arrays), description["methods"]
        adapted, unadapted = (
            _ensemble(folder, description, methods[role], arrays[role], file)
            for role in ("adapted", "unadapted")
        )
        fitted = Fitted(
            method_name=description.get("method_name", adapted.method.name),
            adapted=adapted,
            unadapted=unadapted,
            **{key: description[key] for key in ("classes", "width", "findings", "warnings")},
        )
        seen = Seen.from_arrays(arrays["seen"]) if "seen" in arrays else None
        classifier = SAIM2Classifier(**description["parameters"])
        classifier.with_fitted(fitted, seen, classifier.kind)
        if is_file(classifier.method):
            raise damaged(folder, "it names a file of code")
    return featurizer, classifier.set_params(method=file) if file else classifier


def needs_its_file(method: Method) -> bool:
    """To predict. One that has only its own training does not."""
    return bool(file_of(method)) and not has_plain_network(method)


def _describe(ensemble: Ensemble, width: int) -> Description:
    method, file = ensemble.method, file_of(ensemble.method)
    if file and not needs_its_file(method):
        return {
            "name": SourceOnly.name,
            "settings": {"activation": method.of_encoder("activation")},
        }
    stored = {"name": method.name, "settings": dataclasses.asdict(method)}
    return stored | (
        {"file": Path(file).name, "probe": _probe(ensemble, width).tolist()} if file else {}
    )


def _ensemble(
    folder: str | Path,
    model: Description,
    stored: Description,
    params: Arrays,
    file: str | Path | None,
) -> Ensemble:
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
    if "file" in stored:
        with contextlib.suppress(
            Exception
        ):  # Another network may fail on these weights in any way.
            # Its parameters may hold lists and the like, which were stored as dictionaries.
            shapes = network_of(method, model["width"], len(model["classes"])).shapes
            ensemble = ensemble._replace(params=from_state_dict(shapes, params))
            if np.allclose(_probe(ensemble, model["width"]), stored["probe"], rtol=1e-2, atol=1e-3):
                return ensemble
        raise InputError(f"{file} does not predict as the {stored['file']} that made {folder} did.")
    return ensemble


def _probe(ensemble: Ensemble, width: int) -> np.ndarray:
    """Its log-probabilities for a few fixed rows, which serve as token ids too."""
    rows = np.arange(width) % np.array([[2], [7], [61], [499]]) == 0
    return np.log(ensemble.probabilities(rows.astype(np.float32)) + 1e-30).round(5)


def _plain(value: Any) -> Any:
    """Without NumPy's scalars, which a grid search puts in settings and JSON does not take."""
    if hasattr(value, "items"):
        return {key: _plain(item) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value
