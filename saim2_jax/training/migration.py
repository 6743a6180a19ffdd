"""Brings stored checkpoints and results to today's formats. Nothing else knows the older ones."""

from collections.abc import Callable
from typing import Any

_NO_SCALE = "It does not record the scale of its features, so 1 is assumed, as for tf-idf."


def upgrade_checkpoint(manifest: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Brings a checkpoint to today's format, in place.

    Format 1 has no scale and is given 1. A run at another scale saves the stage again.

    Args:
        manifest: The content of `checkpoint.json`.
        arrays: What Orbax has loaded.
    """
    if manifest["format_version"] < 2:
        manifest["origin"] = _origin_of(manifest["recipe"])
        arrays.setdefault("terms", {})
        arrays.setdefault("kept", None)  # `upgrade_stage` fills this in.
        arrays.setdefault("scale", 1.0)


def upgrade_stage(result: Any, prepare_again: Callable[[], dict[str, Any]]) -> Any:
    """Adds what only a running trainer can supply: the earliest checkpoints have no `kept` arrays.

    Args:
        result: A `StageResult` that was loaded.
        prepare_again: Prepares that stage again, and gives its `kept_arrays`.
    """
    return result._replace(kept=prepare_again()) if result.kept is None else result


def _origin_of(recipe: dict[str, Any]) -> dict[str, Any] | None:
    """Format 1 names no method. Its recipe shows whether the network is the paper's."""
    layers = recipe["network"]
    depth = sum(name.startswith("encoder") for name in layers)
    if "network code" in recipe or "classifier" not in layers or len(layers) != depth + 1:
        return None
    settings = {"hidden_units": int(layers["encoder"]["bias"]), "depth": depth}
    settings["activation"] = recipe.get("network activation", "sigmoid")
    return {"method": "source_only", "settings": settings, "caveat": _NO_SCALE}


def upgrade_result(result: dict[str, Any]) -> None:
    """Brings a run's result to today's format, in place. What format 1 did not measure is empty.

    Args:
        result: The content of `result.json`.
    """
    if result["format_version"] < 2:
        result |= {"format_version": 2, "control": None, "selection": {}, "scale": None}
