"""A recipe is all that decides a stage's result, so equal recipes may share a checkpoint."""

import dataclasses
import hashlib
import json
from collections.abc import Sequence
from typing import Any, TypeAlias

import jax
import numpy as np

from saim2_jax.features.problem import Problem, digest_arrays
from saim2_jax.methods.contract import Method, Stage
from saim2_jax.methods.identity import identity_of, own_code, revisions
from saim2_jax.training.network import Network
from saim2_jax.training.tuning import tuned_steps

# Flat JSON, so that two recipes can be told apart by the names of the entries that differ.
Recipe: TypeAlias = dict[str, Any]


def recipes_of(
    method: Method,
    stages: Sequence[Stage],
    network: Network,
    problem: Problem,
    seeds: Sequence[int],
) -> list[Recipe]:
    """A recipe for each stage. It includes the stages before it, and none of those after.

    Args:
        method: The method that made the stages.
        stages: Without their findings and caveats.
        network: The method's.
        problem: At the scale that the network reads.
        seeds: Their numbers.
    """
    recipe = {
        "data": problem.digest(),
        "seeds": [int(seed) for seed in seeds],
        "network": jax.tree.map(lambda leaf: "x".join(map(str, leaf.shape)), network.shapes),
        **network.recipe,
        **revisions(method),
    }
    recipes, steps_tuned = [], tuned_steps(problem.tuning, stages)
    for number, (stage, steps) in enumerate(zip(stages, steps_tuned, strict=True), 1):
        recipe |= _stage_entries(f"stage {number}", stage, method)
        if problem.tuning and steps:
            recipe[f"stage {number} tuning"] = {
                "layers": digest_arrays(jax.tree.leaves(problem.tuning.params)),
                "steps": steps,
                "rate": problem.tuning.rate,
            }
        recipes.append({"name": stage.name, **recipe})
    return json.loads(json.dumps(recipes))  # As they will be read back.


def digest_recipe(recipe: Recipe) -> str:
    """The SHA-256 of a `recipe`, whatever the order of its entries."""
    return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()


def _stage_entries(prefix: str, stage: Stage, method: Method) -> Recipe:
    """The stage's class, code and fields, under names that begin with `prefix`."""
    kind = type(stage)
    entries: Recipe = {prefix: kind.__name__}
    if code := own_code(kind):
        entries[f"{prefix} code"] = f"{kind.__qualname__} {code}"
    if "<locals>" in kind.__qualname__:  # A class within a function can read the method's settings.
        entries[f"{prefix} method"] = _describe(kind, method)
    for field in dataclasses.fields(stage):
        value = getattr(stage, field.name)
        # A field at its default of None is left out, so adding one invalidates no checkpoint.
        if value is not None or field.default is not None:
            entries[f"{prefix} {field.name}"] = _describe(value, method)
    return entries


def _describe(value: Any, method: Method) -> Any:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        return digest_arrays([value])
    # Anything else, such as a schedule, cannot be inspected. It is described by the method that
    # made it, and by any numbers that it holds.
    numbers = [leaf for leaf in jax.tree.leaves(value) if np.asarray(leaf).dtype != object]
    whole = [type(method).__qualname__, identity_of(method), dataclasses.asdict(method)]
    return digest_recipe({"method": whole, "numbers": digest_arrays(numbers)})
