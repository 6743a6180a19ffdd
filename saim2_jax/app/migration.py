"""Brings a stored model to today's format. Nothing else knows the older ones."""

from pathlib import Path

import numpy as np

from saim2_jax.app.annotations import Annotations
from saim2_jax.app.storage import Arrays, Description
from saim2_jax.features.pretrained.presets import E5_PREFIX

_PLAIN_METHODS = ("source_only", "saim2", "saim2_plus")


def upgrade(description: Description, arrays: Arrays) -> None:
    """Changes a stored model in place.

    Args:
        description: Its JSON.
        arrays: Its arrays.
    """
    if description["format_version"] < 2:
        description |= {"prefix": None, "method_name": description["methods"]["adapted"]["name"]}
    if description["format_version"] < 3:
        _from_format_2(description, arrays)
    if description["format_version"] < 4:
        _from_format_3(description, arrays)


def _from_format_2(description: Description, arrays: Arrays) -> None:
    methods, findings = description["methods"], description["findings"]
    description["parameters"] |= {key: description.pop(key) for key in ("features", "prefix")}
    description["kind"] = description["parameters"].get("kind")
    for stored in methods.values():
        if stored["name"] in _PLAIN_METHODS and "file" not in stored:
            stored["activation"] = stored["settings"].get("activation", "sigmoid")
    if activation := description.get("plain_activation"):
        # A user's method with the paper's network stood there as source_only.
        methods["adapted"] |= {"name": description["method_name"], "activation": activation}
    if not (seen := arrays.get("seen")):
        return
    for unused in "mixtures", "labels_checksum":
        seen.pop(unused, None)
    mean = seen.pop("mean")
    profiles = seen.pop("profiles")
    seen["rows"] = findings.get("target_rows", 0)
    if "share_intervals" in findings:
        names = list(map(str, description["classes"]))
        shares = np.array([findings["estimated_shares"][name] for name in names])
        low, high = np.transpose([findings["share_intervals"][name] for name in names])
        labels = findings["random_labels"] if findings["shares_rest_on"] == "labels" else 0
        seen["estimate"] = {"shares": shares, "low": low, "high": high}
        seen["estimate"] |= {"level": findings["share_level"], "labels": labels}
        seen["profiles"] = profiles + mean - shares @ profiles


def _from_format_3(description: Description, arrays: Arrays) -> None:
    """Its two networks become classifiers without a head, which count by their confusion matrix."""
    sizes = {"width": description["width"], "scale": description.pop("scale")}
    description["classifiers"] = {}
    for role, network in description.pop("methods").items():
        classifier = {"method": network["name"], "network_weight": 1.0, "network": network | sizes}
        description["classifiers"][role], arrays[role] = classifier, {"network": arrays[role]}
    if "shortcut" in arrays:
        arrays["cascade"] = arrays.pop("shortcut") | {"heeds_negation": False}
    description["screen"] = None
    findings, classes = description["findings"], description["classes"]
    if offsets := findings.get("rating_offsets"):  # Only a model that was of format 2 has any.
        arrays["rating_weights"] = np.exp([offsets.get(str(name), 0) for name in classes])
    _upgrade_encoders(description["featurizer"])
    arrays["record"] = _record(arrays.pop("seen", {}), len(classes))
    arrays["record"]["needs_labels"] = "needs_labels" in findings


def _upgrade_encoders(featurizer: Description) -> None:
    """Spells out how each encoder was run, which earlier formats left to their version."""
    fields = featurizer["fields"]
    for part in fields.get("parts", ()):
        _upgrade_encoders(part)
    if featurizer["kind"] != "embeddings":
        return
    from saim2_jax.features.pretrained import encoders, hub  # Slow to import.

    if fields.get("prefix") is None:
        fields["prefix"] = E5_PREFIX if encoders.is_named_e5(fields["model"]) else ""
    is_format_3 = fields.pop("rules", 1) > 1
    fields["truncates"] = fields["upcasts"] = is_format_3
    folder = Path(fields["model"])
    if not is_format_3 and fields.get("revision") and folder.is_dir():
        # Format 2 took the digest of more files than the encoder reads.
        suffixes = ".json", ".txt", ".safetensors", ".bin", ".model"
        paths = [path for path in folder.rglob("*.*") if path.is_file() and path.suffix in suffixes]
        if fields["revision"] == hub.digest_of(folder, paths):
            fields["revision"] = hub.locate(str(folder), None).revision


def _record(seen: Arrays, classes: int) -> Arrays:
    """From what format 3 calls `seen`. A model of format 1 has none of it."""
    none = np.zeros(0, np.uint64)
    annotations = Annotations.none(classes)._asdict()
    if sample := seen.get("sample"):
        size = len(sample["prints"])
        annotations = {
            "rows": np.full(size, -1),
            "hashes": sample["prints"],
            "is_counted": np.isin(sample["prints"], seen["target"]),
            "draws": np.zeros(size, int),
            **{
                name: sample[name] for name in ("labels", "is_random", "is_sifted", "probabilities")
            },
        }
    taught = np.setdiff1d(seen.get("taught", none), annotations["hashes"])
    record = {
        "learnt": np.union1d(seen.get("source", none), taught),
        "target": seen.get("target", none),
        "rows": seen.get("rows", 0),
        "annotations": annotations,
    }
    new_names = {"profile": "centroid", "estimate": "estimate", "profiles": "confusion"}
    return record | {new: seen[old] for old, new in new_names.items() if old in seen}
