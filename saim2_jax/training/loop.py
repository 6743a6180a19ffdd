"""Trains a method's stages in turn, for many seeds, and finds those that are stored."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from saim2_jax.core.networks import Params
from saim2_jax.errors import InputError, blaming
from saim2_jax.methods import file_of
from saim2_jax.methods.contract import Method, Plan, Stage
from saim2_jax.methods.identity import own_sources
from saim2_jax.methods.problem import Problem
from saim2_jax.methods.source_only import SourceOnly
from saim2_jax.progress import Progress, silent
from saim2_jax.training import inference
from saim2_jax.training.checkpoints import StageResult, StageStore
from saim2_jax.training.recipes import recipes_of
from saim2_jax.training.trainer import Trainer

PHASES = ("all", "pretrain", "adapt")
_STEPS_TO_TRY = [300 * 2**doublings for doublings in range(7)]
_FITTED, _LEAST_GAIN, _JUDGED_ROWS = 0.99, 0.01, 5000  # Of the accuracy on the source.
_SLOW_START = 0.1  # Below it, a network of many classes may not have begun to learn yet.
_KNOWN_STEPS: dict[tuple, int] = {}


class Trained(NamedTuple):
    stages: list[StageResult]
    planned: Sequence[Stage]
    findings: dict[str, Any]
    warnings: list[str]

    @property
    def finished(self) -> bool:
        """False if the phase left stages to do."""
        return len(self.stages) == len(self.planned)

    @property
    def params(self) -> Params:
        """After the last stage; NumPy arrays whose first axis is the seed."""
        return self.stages[-1].params


def train(
    method: Method,
    problem: Problem,
    seeds: Sequence[int],
    *,
    start: Params | None = None,
    stages: Sequence[Stage] | None = None,
    done: Sequence[StageResult] = (),
    progress: Progress = silent,
    checkpoints: StageStore | None = None,
    scale: float = 1.0,
    phase: str = "all",
    retrain: bool = False,
    path: str = "auto",
    seeds_per_group: int | None = None,
) -> Trained:
    """Trains one model for each of the seeds, which are numbers such as `range(10)`.

    It begins with the parameters `start`, whose first axis is the seed, or else with `init`. It may
    be given other `stages` than the method's, and the results of the first as `done`.
    Stages found in `checkpoints` are not run again, unless to `retrain`. Each records the `scale`
    by which the problem's rows were multiplied. The phase `pretrain` stops after the first stage,
    and `adapt` insists on finding that stage.
    """
    _check(method, problem, seeds)
    if isinstance(method, SourceOnly) and not method.steps:
        # The runs of a sweep ask again and again. Only they need the problem's digest anyway.
        known, key = (_KNOWN_STEPS, (method, path, problem.digest())) if checkpoints else ({}, ())
        known[key] = known.get(key) or _steps_to_fit(method, problem, path)
        method = method.replace(steps=known[key])
    with blaming([source.path for source in own_sources(type(method)).values() if source.path]):
        planned, findings, warnings = Plan(stages, {}, []) if stages else method.plan(problem)
        stages = [stage.replace(findings=None, caveats=None) for stage in planned]
        trainer = Trainer(method, stages, problem, seeds, path, seeds_per_group)
    wanted = jax.tree.map(lambda leaf: (len(seeds), *leaf.shape), trainer.network.shapes)
    if start is not None and jax.tree.map(np.shape, start) != wanted:
        raise InputError(f"start must have the shapes {wanted}.")
    origin = {
        "method": Path(file).name if (file := file_of(method)) else method.name,
        "settings": dataclasses.asdict(method),
        "features": problem.source.shape[1],
        "classes": list(problem.classes),
    }
    store, results = checkpoints, list(done)
    recipes = recipes_of(method, stages, trainer.network, problem, seeds, start) if store else []
    for number in range(len(done), 1 if phase == "pretrain" else len(stages)):
        is_needed = phase == "adapt" and number == 0
        stored = store.load(recipes[number]) if store and (is_needed or not retrain) else None
        if is_needed and not stored:
            reason = store.why_missing(recipes[0]) if store else "none is kept"
            raise InputError(
                f"--stage=adapt needs a pretraining checkpoint, and {reason}. "
                "Run --stage=pretrain with the same flags first."
            )
        params = results[-1].params if results else start
        result = stored or trainer.train(stages, number, params, progress)
        if result.kept is None:  # See `migration.py`.
            result = result._replace(kept=trainer.kept_at_start(stages[number], number, params))
        results.append(result._replace(scale=scale, origin=origin))
        if store and not (stored and stored.scale == scale):
            store.save(recipes[number], results[-1])
    warnings = warnings + [warning for result in results for warning in result.warnings]
    return Trained(results, stages, findings, warnings)


def _steps_to_fit(method: SourceOnly, problem: Problem, path: str) -> int:
    """Doubles them until the source is fitted, or twice as many only learn it by heart.

    A pilot of seed 0 decides for all, so that a seed's result does not depend on those beside it.
    """
    order = np.random.default_rng(0).permutation(len(problem.labels))
    firsts = np.unique(problem.labels, return_index=True)[1]  # The pilot needs every class.
    unseen = np.setdiff1d(order[: min(len(order) // 5, _JUDGED_ROWS)], firsts)
    seen, before = np.setdiff1d(order, unseen), 0.0
    pilot = Problem(problem.source[seen], problem.labels[seen], problem.target, problem.classes)

    def accuracy(params: Params, rows: np.ndarray) -> float:
        predicted = inference.predict(method, params, problem.source[rows], path)[0].argmax(axis=1)
        return np.sum(predicted == problem.labels[rows]) / max(len(rows), 1)

    for steps in _STEPS_TO_TRY:
        params = train(method.replace(steps=steps), pilot, [0], path=path).params
        if _SLOW_START < (now := accuracy(params, unseen)) < before + _LEAST_GAIN:
            return steps // 2
        if accuracy(params, seen[:: 1 + len(seen) // _JUDGED_ROWS]) >= _FITTED or not len(unseen):
            break
        before = now
    return steps


def _check(method: Method, problem: Problem, seeds: Sequence[int]) -> None:
    method.check()
    problem.check()
    if not len(seeds):
        raise InputError("seeds must be 1 or more.")
    words = limits.words if (limits := method.token_limits()) else 0
    for rows in (problem.source, problem.target) if words else ():
        if not (isinstance(rows, np.ndarray) and np.isin(rows, np.arange(words + 1)).all()):
            raise InputError(
                "This method reads words in order, so it needs texts, or a dense matrix of "
                f"token ids from 0 to {words}. Give the texts to SAIM2TextClassifier."
            )
