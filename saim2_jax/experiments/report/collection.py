"""The results that a report is made of: from a sweep's folder, or from a bundle.

A bundle is one JSON Lines file, small enough to commit. Its first line holds the experiments, and
each other line a run's `result.json`.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

from saim2_jax.errors import DamagedFileError, InputError
from saim2_jax.experiments import results
from saim2_jax.experiments.paper import EXPERIMENTS
from saim2_jax.experiments.sweep.folder import FORMAT_VERSION, SweepFolder
from saim2_jax.experiments.sweep.jobs import Outline, run_names
from saim2_jax.io.files import atomic_file

_SIGNIFICANT_DIGITS = 7


class Collection(NamedTuple):
    """A sweep's experiments and their runs' results."""

    outlines: list[Outline]
    results: dict[str, dict[str, Any]]  # by the run's name
    missing: dict[str, str]  # why, by the run's name


def collect(folder: SweepFolder) -> Collection:
    """Reads a sweep's results. The named experiments come first, in their usual order.

    Args:
        folder: The sweep's folder.
    """
    ranks = {name: rank for rank, name in enumerate(EXPERIMENTS)}
    outlines = sorted(folder.outlines(), key=lambda outline: ranks.get(outline["name"], len(ranks)))
    if not outlines:
        raise InputError(f"{folder.path} holds no sweep. Run `saim2 sweep`, or set --workdir.")
    collection = Collection(outlines, {}, {})
    for name in run_names(*outlines):
        if result := folder.result(name):
            collection.results[name] = _shortened(result)
        else:
            collection.missing[name] = folder.why_unfinished(name) or "It has not been started."
    return collection


def write_bundle(collection: Collection, path: Path) -> None:
    """Writes all results to one file.

    Args:
        collection: The results.
        path: The file, whose folder is made if need be.
    """
    head = {"format_version": FORMAT_VERSION, "experiments": collection.outlines}
    lines = [head | {"missing": collection.missing}]
    lines += [{"run": name, **result} for name, result in collection.results.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(path) as file:
        file.writelines(f"{json.dumps(line, separators=(',', ':'))}\n".encode() for line in lines)


def read_bundle(path: Path) -> Collection:
    """Reads what `write_bundle` wrote, and refuses anything less.

    Args:
        path: The bundle.
    """
    try:
        first, *rest = filter(bytes.strip, path.read_bytes().splitlines())
        head = results.read_versioned(path, FORMAT_VERSION, first)
        runs = [results.parse_result(path, line) for line in rest]
        found = {result.pop("run"): result for result in runs}
        collection = Collection(head["experiments"], found, head["missing"])
        if set(run_names(*collection.outlines)) - found.keys() - collection.missing.keys():
            raise DamagedFileError
    except (ValueError, KeyError, TypeError) as error:
        if type(error) is InputError:  # It is from a newer release.
            raise
        raise InputError(f"{path} is not a whole bundle from `saim2 report --bundle`.") from error
    return collection


def _shortened(value: Any) -> Any:
    """Rounds away digits that no table shows, so that a folder and its bundle give one report."""
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_shortened, value))
    return float(f"{value:.{_SIGNIFICANT_DIGITS}g}") if isinstance(value, float) else value
