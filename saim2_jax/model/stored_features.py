"""A fitted featurizer as JSON and named arrays, and back."""

import dataclasses
from pathlib import Path

import numpy as np

from saim2_jax.data import tokens
from saim2_jax.features.contract import Featurizer
from saim2_jax.features.registry import FEATURIZERS
from saim2_jax.model.storage import Arrays, Description, from_newer_version


def store_featurizer(featurizer: Featurizer) -> tuple[Description, Arrays]:
    """Its entries of a model's description and arrays."""
    stored, arrays = _store(featurizer)
    return {"tokens_version": tokens.VERSION, "featurizer": stored}, {"featurizer": arrays}


def load_featurizer(folder: str | Path, description: Description, arrays: Arrays) -> Featurizer:
    """From a model's description and arrays. `folder` is for messages."""
    if description["tokens_version"] > tokens.VERSION:
        raise from_newer_version(folder, "other rules for splitting words")
    return _load(folder, description["featurizer"], arrays.get("featurizer", {}))


def _store(featurizer: Featurizer) -> tuple[Description, Arrays]:
    fields = {f.name: getattr(featurizer, f.name) for f in dataclasses.fields(featurizer)}
    arrays: Arrays = {
        name: fields.pop(name) for name in [*fields] if isinstance(fields[name], np.ndarray)
    }
    if "parts" in fields:
        fields["parts"], of_parts = zip(*map(_store, fields["parts"]), strict=True)
        arrays["parts"] = {str(number): part for number, part in enumerate(of_parts)}
    return {"kind": featurizer.name, "fields": fields}, arrays


def _load(folder: str | Path, stored: Description, arrays: Arrays) -> Featurizer:
    if stored["kind"] not in FEATURIZERS:
        raise from_newer_version(folder, f"features of the kind {stored['kind']!r}")
    fields = {
        k: tuple(v) if isinstance(v, list) else v for k, v in stored["fields"].items()
    } | arrays
    if "parts" in fields:
        parts = enumerate(stored["fields"]["parts"])
        fields["parts"] = tuple(_load(folder, part, arrays["parts"][str(n)]) for n, part in parts)
    return FEATURIZERS[stored["kind"]](**fields)
