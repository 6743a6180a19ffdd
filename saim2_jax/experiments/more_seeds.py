"""Joins the records of one run's seeds, so that seeds can be added without training the others."""

import collections
import re
from typing import Any

import numpy as np

from saim2_jax.experiments.results import Record
from saim2_jax.experiments.scores import spread

_PER_SEED_ARRAYS = "probabilities", "source_only_probabilities", "seeds"
_OF_SOME_SEEDS = re.compile(r"(.*) \((\d+) of \d+ seeds\)", re.DOTALL)


def joined(first: Record, later: Record) -> Record:
    """The record that one run of all their seeds would have given.

    Args:
        first: Of the earlier seeds.
        later: Of the added seeds. The versions and the device are taken from this one.
    """
    a, b = first.result, later.result
    counts = a["config"]["seeds"], b["config"]["seeds"]

    def mean(x: Any, y: Any) -> Any:
        return np.average([x, y], axis=0, weights=counts).tolist()

    by_seed = "accuracy", "source_only", "control", "scores", "geometry"
    result = b | {key: _side_by_side(a[key], b[key]) for key in by_seed if key in a}
    result |= {
        "config": a["config"] | {"seeds": sum(counts)},
        "selection": {k: mean(v, b["selection"].get(k, v)) for k, v in a["selection"].items()},
        "losses": [
            x | {"mean": mean(x["mean"], y["mean"])}
            for x, y in zip(a["losses"], b["losses"], strict=True)
        ],
        "warnings": _recounted(a["warnings"] + b["warnings"], sum(counts)),
        "seconds": round(a["seconds"] + b["seconds"], 2),
        **({"umap": a["umap"]} if "umap" in a else {}),  # It shows the first seed.
    }
    arrays = {k: np.concatenate([first.arrays[k], later.arrays[k]]) for k in _PER_SEED_ARRAYS}
    return Record(result, later.arrays | arrays, first.losses + later.losses)


def _side_by_side(a: Any, b: Any) -> Any:
    """Joins two results' values for each seed, however deeply they are nested."""
    if isinstance(a, dict) and "per_seed" in a:
        return spread(np.divide(a["per_seed"] + b["per_seed"], 100))
    if isinstance(a, dict):
        return {key: _side_by_side(a[key], b[key]) for key in a}
    return None if a is None else a + b


def _recounted(warnings: list[str], seeds: int) -> list[str]:
    """Each warning once, with its count of seeds summed over both records."""
    counts = collections.Counter[str]()
    for text in warnings:
        found = _OF_SOME_SEEDS.fullmatch(text)
        counts[found[1] if found else text] += int(found[2]) if found else 0
    return [f"{text} ({n} of {seeds} seeds)" if n else text for text, n in counts.items()]
