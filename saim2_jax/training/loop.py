"""Trains a method's stages in turn, for many seeds, and reuses those that are stored."""

import contextlib
import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.core.networks import Params
from saim2_jax.errors import InputError, blaming
from saim2_jax.features.matrices import Matrix
from saim2_jax.methods.contract import Method, Stage
from saim2_jax.methods.identity import own_sources
from saim2_jax.methods.problem import Problem
from saim2_jax.methods.registry import file_of
from saim2_jax.methods.source_only import SourceOnly
from saim2_jax.progress import Progress, silent
from saim2_jax.training import inference
from saim2_jax.training.checkpoints import StageResult, StageStore
from saim2_jax.training.migration import upgrade_stage
from saim2_jax.training.recipes import Recipe, recipes_of
from saim2_jax.training.trainer import Trainer

PHASES = ("all", "pretrain", "adapt")

# How `source_only` chooses its number of steps.
_STEPS_TO_TRY = [300 * 2**doublings for doublings in range(7)]
_FITTED_ACCURACY = 0.99  # On the training rows. At this, more steps have nothing left to learn.
_LEAST_GAIN = 0.01  # In held-out accuracy, for a doubling to be kept.
_SLOW_START = 0.1  # Below this accuracy, a network of many classes may not have begun to learn.
_MOST_SCORED_ROWS = 5000
_CHOSEN_STEPS: dict[tuple, int] = {}


class TrainOptions(NamedTuple):
    """How training is carried out. None of this changes a result by more than rounding.

    Attributes:
        path: Whether the features are `sparse` or `dense` on the device, or `auto`.
        seeds_per_group: How many seeds are vmapped together; by default as suits the device.
        checkpoints: Where each stage is looked for before it is trained, and saved after.
        phase: `pretrain` stops after the first stage, and `adapt` insists on finding that stage.
        retrain: Whether to train a stage even if it is stored.
    """

    path: str = "auto"
    seeds_per_group: int | None = None
    checkpoints: StageStore | None = None
    phase: str = "all"
    retrain: bool = False

    def for_other_model(self, checkpoints: StageStore | None) -> "TrainOptions":
        """The options of a baseline or a control, which runs whole, with its own `checkpoints`."""
        return self._replace(checkpoints=checkpoints, phase="all")


DEFAULT_OPTIONS = TrainOptions()


class Trained(NamedTuple):
    """A method's training, as far as it has gone."""

    method: Method
    seeds: Sequence[int]
    scale: float  # by which the problem's rows were multiplied
    planned: Sequence[Stage]
    stages: list[StageResult]  # the results of the first of those
    findings: dict[str, Any]  # of the method's plan, as JSON
    caveats: list[str]  # of the method's plan

    @property
    def finished(self) -> bool:
        """False if the phase left stages to do."""
        return len(self.stages) == len(self.planned)

    @property
    def params(self) -> Params:
        """After the last stage; NumPy arrays whose first axis is the seed."""
        return self.stages[-1].params

    @property
    def warnings(self) -> list[str]:
        """For the user: the plan's caveats, and then each stage's warnings."""
        return self.caveats + [warning for stage in self.stages for warning in stage.warnings]


def train(
    method: Method,
    problem: Problem,
    seeds: Sequence[int],
    options: TrainOptions = DEFAULT_OPTIONS,
    *,
    scale: float = 1.0,
    progress: Progress = silent,
) -> Trained:
    """Trains one network for each seed.

    Args:
        method: Defines the network and its stages.
        problem: The source, its labels and the target.
        seeds: Their numbers, such as `range(10)`.
        options: The form of the features, the checkpoints and the phase.
        scale: The rows are multiplied by this before the method sees them.
        progress: Is told of each stage's steps.
    """
    problem = _at_scale(problem, scale)
    _check(method, problem, seeds)
    if isinstance(method, SourceOnly) and not method.steps:
        method = method.replace(steps=_chosen_steps(method, problem, options))
    with _blaming_own_files(method):
        plan = method.plan(problem)
        # Findings and caveats are not hashable, so a compiled stage cannot hold them.
        stages = [stage.replace(findings=None, caveats=None) for stage in plan.stages]
    untrained = Trained(method, seeds, scale, stages, [], plan.findings, plan.warnings)
    return _run_stages(untrained, problem, options, progress)


def resume(
    unfinished: Trained,
    problem: Problem,
    options: TrainOptions = DEFAULT_OPTIONS,
    progress: Progress = silent,
) -> Trained:
    """Trains the planned stages that have no result yet.

    Args:
        unfinished: From `train`. Its planned stages may have been replaced by others.
        problem: The one that `train` was given.
        options: As for `train`.
        progress: As for `train`.
    """
    return _run_stages(unfinished, _at_scale(problem, unfinished.scale), options, progress)


def scaled(matrix: Matrix, scale: float) -> Matrix:
    """The matrix times a number, in float32.

    Args:
        matrix: Dense or sparse.
        scale: The factor. If it is 1, nothing is copied.
    """
    return matrix if scale == 1 else matrix * np.float32(scale)


def _run_stages(
    unfinished: Trained, problem: Problem, options: TrainOptions, progress: Progress
) -> Trained:
    """`resume`, for a problem that is scaled already."""
    method, stages, seeds = unfinished.method, unfinished.planned, unfinished.seeds
    with _blaming_own_files(method):
        trainer = Trainer(method, stages, problem, seeds, options.path, options.seeds_per_group)
    store, origin = options.checkpoints, _origin(method, problem)
    recipes = recipes_of(method, stages, trainer.network, problem, seeds) if store else []

    results = list(unfinished.stages)
    for number in range(len(results), 1 if options.phase == "pretrain" else len(stages)):
        params = results[-1].params if results else None
        stored = _stored_stage(number, recipes, options)
        if stored:
            result = upgrade_stage(stored, functools.partial(trainer.kept_at_start, number, params))
        else:
            result = trainer.train(number, params, progress)
        results.append(result._replace(scale=unfinished.scale, origin=origin))
        # A recipe describes the scaled rows, so one stored result may serve at another scale.
        if store and (stored is None or stored.scale != unfinished.scale):
            store.save(recipes[number], results[-1])
    return unfinished._replace(stages=results)


def _stored_stage(
    number: int, recipes: Sequence[Recipe], options: TrainOptions
) -> StageResult | None:
    """The stored result of that stage, if there is one and it is to be used."""
    store = options.checkpoints
    if options.phase != "adapt" or number > 0:
        return store.load(recipes[number]) if store and not options.retrain else None
    pretrained = store.load(recipes[0]) if store else None
    if pretrained is None:
        reason = store.why_missing(recipes[0]) if store else "none is kept"
        raise InputError(
            f"--stage=adapt needs a pretraining checkpoint, and {reason}. "
            "Run --stage=pretrain with the same flags first."
        )
    return pretrained


def _origin(method: Method, problem: Problem) -> dict[str, Any]:
    """What a checkpoint records, so that its networks can be rebuilt from it alone."""
    file = file_of(method)
    return {
        "method": Path(file).name if file else method.name,
        "settings": dataclasses.asdict(method),
        "features": problem.source.shape[1],
        "classes": list(problem.classes),
    }


def _blaming_own_files(method: Method) -> contextlib.AbstractContextManager:
    return blaming([source.path for source in own_sources(type(method)).values() if source.path])


def _at_scale(problem: Problem, scale: float) -> Problem:
    return problem.replace(
        source=scaled(problem.source, scale),
        target=scaled(problem.target, scale),
        tuning=problem.tuning.scaled(scale) if problem.tuning else None,
    )


def _chosen_steps(method: SourceOnly, problem: Problem, options: TrainOptions) -> int:
    """`_steps_to_fit`, remembered for a sweep, whose runs all ask for the same baseline."""
    if not options.checkpoints:  # Then nothing else needs the problem's digest, which takes time.
        return _steps_to_fit(method, problem, options.path)
    key = method, options.path, problem.digest()
    if key not in _CHOSEN_STEPS:
        _CHOSEN_STEPS[key] = _steps_to_fit(method, problem, options.path)
    return _CHOSEN_STEPS[key]


def _steps_to_fit(method: SourceOnly, problem: Problem, path: str) -> int:
    """Doubles the steps until the source is fitted, or held-out accuracy stops rising.

    A pilot run of seed 0 decides for all, so that no seed's result depends on those beside it.
    """
    order = np.random.default_rng(0).permutation(len(problem.labels))
    # The first row of each class is never held out, since the pilot needs every class.
    first_rows = np.unique(problem.labels, return_index=True)[1]
    held_out = np.setdiff1d(order[: min(len(order) // 5, _MOST_SCORED_ROWS)], first_rows)
    training = np.setdiff1d(order, held_out)
    training_sample = training[:: 1 + len(training) // _MOST_SCORED_ROWS]
    source, labels = problem.source, problem.labels
    pilot = Problem(source[training], labels[training], problem.target, problem.classes)

    def accuracy(params: Params, rows: np.ndarray) -> float:
        predicted = inference.predict(method, params, source[rows], path)[0].argmax(axis=1)
        return np.sum(predicted == labels[rows]) / max(len(rows), 1)

    previous = 0.0
    for steps in _STEPS_TO_TRY:
        params = train(method.replace(steps=steps), pilot, [0], TrainOptions(path)).params
        current = accuracy(params, held_out)
        if _SLOW_START < current < previous + _LEAST_GAIN:
            return steps // 2
        if len(held_out) == 0 or accuracy(params, training_sample) >= _FITTED_ACCURACY:
            return steps
        previous = current
    return _STEPS_TO_TRY[-1]


def _check(method: Method, problem: Problem, seeds: Sequence[int]) -> None:
    method.check()
    problem.check()
    if not len(seeds):
        raise InputError("seeds must be 1 or more.")
    limits = method.token_limits()
    if limits is None:
        return
    for rows in problem.source, problem.target:
        if not (isinstance(rows, np.ndarray) and np.isin(rows, np.arange(limits.words + 1)).all()):
            raise InputError(
                "This method reads words in order, so it needs texts, or a dense matrix of "
                f"token ids from 0 to {limits.words}. Give the texts to SAIM2TextClassifier."
            )
