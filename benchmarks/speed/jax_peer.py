"""This project's own loop as a contender, and the pretrained models that all contenders share."""

from typing import NamedTuple

import jax
import numpy as np

from benchmarks.speed.peer import Start
from saim2_jax.core.networks import Params
from saim2_jax.experiments.tasks import Task
from saim2_jax.methods.saim2 import Saim2
from saim2_jax.training.checkpoints import StageResult
from saim2_jax.training.groups import unstack
from saim2_jax.training.loop import TrainOptions, train
from saim2_jax.training.recipes import Recipe

_ARRAYS = [(layer, part) for layer in ("encoder", "classifier") for part in ("kernel", "bias")]


def pretrain(task: Task, seeds: int) -> Start:
    pretrained, adapted = train(Saim2(steps=1), task.problem, range(seeds)).stages
    assert adapted.kept is not None
    weights = [pretrained.params[layer][part] for layer, part in _ARRAYS]
    return Start._make([*weights, adapted.kept["samples"]])


class _Pretrained(NamedTuple):
    """A store of the first stage alone, so that the method is timed as it is shipped."""

    params: Params

    def load(self, recipe: Recipe) -> StageResult | None:
        is_first = recipe["name"] == "pretrain"
        return StageResult(self.params, np.zeros(0), [], {}, {}) if is_first else None

    def save(self, recipe: Recipe, result: StageResult) -> None:
        """Keeps nothing."""

    def why_missing(self, recipe: Recipe) -> str:
        return f"{recipe['name']} is not the first stage"


def adapt(
    task: Task, path: str, seeds_per_group: int | None, start: Start, steps: int
) -> list[list[np.ndarray]]:
    """Unlike the peers, it is charged for placing the data and for drawing the pseudo-dataset."""
    seeds, pretrained = len(start.pseudo), dict[str, dict](encoder={}, classifier={})
    for (layer, part), array in zip(_ARRAYS, start, strict=False):
        pretrained[layer][part] = array
    params = train(
        Saim2(steps=steps),
        task.problem,
        range(seeds),
        TrainOptions(
            checkpoints=_Pretrained(pretrained),
            phase="adapt",
            path=path,
            seeds_per_group=seeds_per_group,
        ),
    ).params
    return unstack(jax.device_get([params[layer][part] for layer, part in _ARRAYS]), seeds)
