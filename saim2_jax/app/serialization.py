"""A model's contents as JSON and named arrays, and back. Only a network of JAX's loads JAX.

A change to what is stored needs a new `storage.FORMAT_VERSION`, and a step in `migration.py`.
"""

import dataclasses
import numbers
from pathlib import Path
from typing import Any

import numpy as np

from saim2_jax.app.contents import Contents, Network, Options
from saim2_jax.app.sample import Sample
from saim2_jax.app.seen import Seen
from saim2_jax.app.shortcut import Shortcut, words_beside_encoder
from saim2_jax.app.storage import Arrays, Description, damaged, from_newer_version
from saim2_jax.features.contract import Featurizer
from saim2_jax.features.profile import Profile
from saim2_jax.features.registry import FEATURIZERS
from saim2_jax.io import tokens
from saim2_jax.stats.shares import Estimate
from saim2_jax.training.plain_network import PlainNetwork


def to_stored(model: Contents) -> tuple[Description, Arrays]:
    assert model.featurizer is not None
    featurizer, of_featurizer = _stored_featurizer(model.featurizer)
    methods, arrays, options = {}, {"featurizer": of_featurizer}, model.options
    for role, network in ("adapted", model.adapted), ("unadapted", model.baseline):
        methods[role], arrays[role] = _stored_network(network, model.width)
    options = options._replace(
        # Never a path: fitting a loaded model again must not run a file that it names.
        method=model.adapted.method if str(options.method).endswith(".py") else options.method,
        random_state=options.random_state
        if isinstance(options.random_state, numbers.Integral)
        else None,
    )
    description = {
        "parameters": _plain(options),
        "classes": list(model.classes),
        "methods": methods,
        "kind": model.kind,
        "width": model.width,
        "scale": model.adapted.runner.scale,
        "warnings": model.warnings,
        "findings": model.findings,
        "metadata": model.metadata,
        "tokens_version": tokens.VERSION,
        "featurizer": featurizer,
    }
    if model.shortcut:
        names = (field.name for field in dataclasses.fields(Shortcut)[1:])
        arrays["shortcut"] = {name: np.asarray(vars(model.shortcut)[name]) for name in names}
    return description, arrays | {"seen": _present(model.seen)}


def from_stored(
    folder: str | Path, description: Description, arrays: Arrays, file: str | Path | None
) -> Contents:
    """The inverse of `to_stored`. `file` is the user's method, and `folder` is for messages."""
    if description["tokens_version"] > tokens.VERSION:
        raise from_newer_version(folder, "other rules for splitting words")
    options = Options(**description["parameters"])
    if str(options.method).endswith(".py"):
        raise damaged(folder, "it names a file of code")

    def network(role: str) -> Network:
        stored = description["methods"][role]
        if "activation" in stored:
            runner: Any = PlainNetwork(arrays[role], stored["activation"], description["scale"])
        else:
            from saim2_jax.app.networks import restored

            runner = restored(folder, description, stored, arrays[role], file)
        return Network(stored["name"], stored["settings"], runner, stored.get("file"))

    featurizer = _featurizer(folder, description["featurizer"], arrays.get("featurizer", {}))
    words = words_beside_encoder(featurizer) if "shortcut" in arrays else None
    return Contents(
        options=options._replace(method=file or options.method),
        featurizer=featurizer,
        shortcut=Shortcut(words, **arrays["shortcut"]) if words else None,
        classes=tuple(description["classes"]),
        adapted=network("adapted"),
        baseline=network("unadapted"),
        seen=_seen(arrays.get("seen", {}), len(description["classes"])),
        **{key: description[key] for key in ("kind", "width", "findings", "warnings", "metadata")},
    )


def _stored_network(network: Network, width: int) -> tuple[Description, Arrays]:
    from flax.serialization import to_state_dict

    from saim2_jax.app.networks import probe

    stored: Description = {"name": network.method, "settings": network.settings}
    if isinstance(network.runner, PlainNetwork):
        stored["activation"] = network.runner.activation
    elif network.file:
        stored |= {"file": network.file, "probe": probe(network.runner, width).tolist()}
    return stored, to_state_dict(network.runner.params)


def _stored_featurizer(featurizer: Featurizer) -> tuple[Description, Arrays]:
    fields = {f.name: getattr(featurizer, f.name) for f in dataclasses.fields(featurizer)}
    arrays: Arrays = {
        name: fields.pop(name) for name in [*fields] if isinstance(fields[name], np.ndarray)
    }
    if "parts" in fields:
        fields["parts"], of_parts = zip(*map(_stored_featurizer, fields["parts"]), strict=True)
        arrays["parts"] = {str(number): part for number, part in enumerate(of_parts)}
    return {"kind": featurizer.name, "fields": fields}, arrays


def _featurizer(folder: str | Path, stored: Description, arrays: Arrays) -> Featurizer:
    if stored["kind"] not in FEATURIZERS:
        raise from_newer_version(folder, f"features of the kind {stored['kind']!r}")
    fields = {k: tuple(v) if isinstance(v, list) else v for k, v in stored["fields"].items()}
    fields |= arrays
    if "parts" in fields:
        parts = enumerate(stored["fields"]["parts"])
        fields["parts"] = tuple(_featurizer(folder, p, arrays["parts"][str(n)]) for n, p in parts)
    return FEATURIZERS[stored["kind"]](**fields)


def _seen(arrays: Arrays, classes: int) -> Seen:
    seen = Seen.nothing(classes)._replace(**arrays)
    estimate = seen.estimate and Estimate(**arrays["estimate"])
    return seen._replace(
        rows=int(seen.rows),
        sample=Sample(**arrays["sample"]) if "sample" in arrays else seen.sample,
        profile=seen.profile and Profile(**arrays["profile"]),
        estimate=estimate
        and estimate._replace(level=float(estimate.level), labels=int(estimate.labels)),
    )


def _present(value: Any) -> Any:
    """Named tuples as dictionaries, without what is None."""
    if not isinstance(value, Seen | Sample | Profile | Estimate):
        return value
    return {name: _present(item) for name, item in value._asdict().items() if item is not None}


def _plain(value: Any) -> Any:
    """Without NumPy's scalars, which a grid search puts in settings and JSON does not take."""
    value = value._asdict() if isinstance(value, Options) else value
    if hasattr(value, "items"):
        return {key: _plain(item) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value
