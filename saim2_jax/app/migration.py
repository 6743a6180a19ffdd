"""Brings a stored model to today's format. Nothing else knows the older ones."""

import numpy as np

from saim2_jax.app.storage import Arrays, Description

_PLAIN_METHODS = ("source_only", "saim2", "saim2_plus")


def upgrade(description: Description, arrays: Arrays) -> None:
    """In place."""
    if description["format_version"] < 2:
        description |= {"prefix": None, "method_name": description["methods"]["adapted"]["name"]}
    if description["format_version"] < 3:
        _from_format_2(description, arrays)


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
        labels = findings["random_labels"] * (findings["shares_rest_on"] == "labels")
        seen["estimate"] = {"shares": shares, "low": low, "high": high}
        seen["estimate"] |= {"level": findings["share_level"], "labels": labels}
        seen["profiles"] = profiles + mean - shares @ profiles
