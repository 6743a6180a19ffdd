"""A recipe is all that decides a stage's result, so equal recipes may share a checkpoint."""

import dataclasses
import hashlib
import json
from collections.abc import Sequence
from typing import Any, TypeAlias

import jax
import numpy as np

from saim2_jax.core.networks import Params
from saim2_jax.features.problem import Problem, Tuning, digest_arrays
from saim2_jax.methods.contract import Method, Stage
from saim2_jax.methods.identity import identity_of, own_code, revisions
from saim2_jax.training.network import Network

# Flat JSON, so that two recipes can be told apart by the names of the entries that differ.
Recipe: TypeAlias = dict[str, Any]


def recipes_of(
    method: Method,
    stages: Sequence[Stage],
    network: Network,
    problem: Problem,
    seeds: Sequence[int],
    start: Params | None,
) -> list[Recipe]:
    """One for each stage. It takes in the stages before, and knows nothing of those after."""
    recipe = {
        "data": problem.digest(),
        "seeds": [int(seed) for seed in seeds],
        "network": jax.tree.map(lambda leaf: "x".join(map(str, leaf.shape)), network.shapes),
        **network.recipe,
        **revisions(method),
        **({} if start is None else {"start": digest_arrays(jax.tree.leaves(start))}),
    }
    recipes = []
    for number, stage in enumerate(stages, 1):
        recipe[f"stage {number}"] = type(stage).__name__
        if code := own_code(type(stage)):
            recipe[f"stage {number} code"] = f"{type(stage).__qualname__} {code}"
        if "<locals>" in type(stage).__qualname__:  # It may read what is in none of its fields.
            recipe[f"stage {number} method"] = _describe(type(stage), method)
        for field in dataclasses.fields(stage):
            value = getattr(stage, field.name)
            # So a stage may gain a field that defaults to None, and still find its checkpoints.
            if value is not None or field.default is not None:
                recipe[f"stage {number} {field.name}"] = _describe(value, method)
        if (tuning := problem.tuning) and (steps := tuned_steps(tuning, stages, number - 1)):
            layers = digest_arrays(jax.tree.leaves(tuning.top.params))
            recipe[f"stage {number} tuning"] = {
                "layers": layers,
                "steps": steps,
                "rate": tuning.rate,
            }
        recipes.append({"name": stage.name, **recipe})
    return json.loads(json.dumps(recipes))  # As they will be read back.


def tuned_steps(tuning: Tuning | None, stages: Sequence[Stage], number: int) -> int:
    """How many of that stage's last steps also train the pretrained encoder."""
    if tuning and tuning.steps is None:
        return stages[number].steps
    is_last = number == len(stages) - 1
    return min(tuning.steps, stages[number].steps) if tuning and tuning.steps and is_last else 0


def digest_recipe(recipe: Recipe) -> str:
    return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()


def _describe(value: Any, method: Method) -> Any:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        return digest_arrays([value])
    # A function, say, cannot be looked into. But the method made it, of its settings and the data.
    numbers = [leaf for leaf in jax.tree.leaves(value) if np.asarray(leaf).dtype != object]
    whole = [type(method).__qualname__, identity_of(method), dataclasses.asdict(method)]
    return digest_recipe({"method": whole, "numbers": digest_arrays(numbers)})
