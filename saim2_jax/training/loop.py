"""Trains a method's stages in turn, for many seeds."""

import collections
import contextlib
import dataclasses
import itertools
import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import jax
import numpy as np

from saim2_jax.core.networks import Params
from saim2_jax.errors import InputError, blaming
from saim2_jax.methods.contract import Method, Stage, Terms
from saim2_jax.methods.identity import own_code, own_sources
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.progress import Progress, silent
from saim2_jax.training import steps
from saim2_jax.training.checkpoints import StageResult, StageStore
from saim2_jax.training.groups import (
    Group,
    join_groups,
    make_groups,
    map_groups,
    require_memory,
    unstack,
)
from saim2_jax.training.network import check_stages, network_of
from saim2_jax.training.placement import place_padded, place_problem
from saim2_jax.training.recipes import recipes_of

PHASES = ("all", "pretrain", "adapt")
# Progress is shown, and the loss checked, between scans of at most this many steps.
_SCAN_STEPS = 50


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
    progress: Progress = silent,
    checkpoints: StageStore | None = None,
    phase: str = "all",
    retrain: bool = False,
    path: str = "auto",
    seeds_per_group: int | None = None,
) -> Trained:
    """Trains one model for each of the seeds, which are numbers such as `range(10)`.

    It begins with the parameters `start`, whose first axis is the seed, or else with `init`.
    Stages found in `checkpoints` are not run again, unless to `retrain`. The phase `pretrain`
    stops after the first stage, and `adapt` insists on finding that stage.
    """
    _check(method, problem, seeds)
    with blaming([source.path for source in own_sources(type(method)).values() if source.path]):
        network = network_of(method, problem.source.shape[1], len(problem.classes))
        planned, findings, warnings = method.plan(problem)
        stages = [stage.replace(findings=None, caveats=None) for stage in planned]
        is_padded = _may_pad(method, stages)
        data = (place_padded if is_padded else place_problem)(problem, path)
        data = data.replace(embed=network.encoder)
        warnings = warnings + check_stages(method, stages, network, data)
    wanted = jax.tree.map(lambda leaf: (len(seeds), *leaf.shape), network.shapes)
    if start is not None and jax.tree.map(np.shape, start) != wanted:
        raise InputError(f"start must have the shapes {wanted}.")
    recipes = recipes_of(method, stages, network, problem, seeds, start) if checkpoints else []
    stages = [stage.replace(decayed=network.decayed) for stage in stages]
    seed_bytes = _bytes_of(network.shapes)
    in_group = seed_bytes + _context_bytes(stages, network.shapes, data)
    groups = make_groups(len(seeds), in_group, seeds_per_group)
    require_memory(len(seeds), len(stages), seed_bytes, groups)
    trainer = _Trainer(method, np.asarray(seeds, np.uint32), groups, data, problem.classes)

    to_train = list(enumerate(stages[:1] if phase == "pretrain" else stages))
    if is_padded:
        to_train = [(n, stage.for_padded_data()) for n, stage in to_train]  # type: ignore[attr-defined]

    results: list[StageResult] = []
    for number, stage in to_train:
        is_needed = phase == "adapt" and number == 0
        may_reuse = is_needed or not retrain
        result = checkpoints.load(recipes[number]) if checkpoints and may_reuse else None
        params = results[-1].params if results else start
        if result is None:
            if is_needed:
                reason = checkpoints.why_missing(recipes[0]) if checkpoints else "none is kept"
                raise InputError(
                    f"--stage=adapt needs a pretraining checkpoint, and {reason}. "
                    "Run --stage=pretrain with the same flags first."
                )
            with trainer.compiling(to_train[number : number + 2], network.shapes):
                result = trainer.train_stage(stage, number, params, progress)
            if checkpoints:
                checkpoints.save(recipes[number], result)
        elif result.kept is None and type(stage).kept_arrays is not Stage.kept_arrays:
            prepared = trainer.train_stage(stage.replace(steps=1), number, params, silent)
            result = result._replace(kept=prepared.kept)
        results.append(result)
    warnings = warnings + [warning for result in results for warning in result.warnings]
    return Trained(results, stages, findings, warnings)


@dataclasses.dataclass(frozen=True)
class _Trainer:
    method: Method
    seeds: np.ndarray
    groups: list[Group]
    data: Data
    classes: tuple[str, ...]

    def train_stage(
        self, stage: Stage, number: int, params: Params | None, progress: Progress
    ) -> StageResult:
        """Starts from `params`, or without them from the method's `init`."""
        scan_steps = _scan_steps(stage)
        label = f"{self.method.name}: {stage.name}"
        scans_done, lock = itertools.count(1), threading.Lock()
        progress(label, 0, stage.steps)

        def train_group(group: Group, abandoned: threading.Event) -> Any:
            seeds, data = jax.device_put((self.seeds[group.places], self.data), group.device)
            state, context = steps.begin(stage, number, seeds, self._start(group, params), data)
            means = []
            for scan, (latest, terms) in enumerate(_scans(stage, state, context, data), 1):
                if abandoned.is_set():
                    return None
                state = latest
                means.append(jax.device_get(terms))
                _require_finite(means[-1], label, scan * scan_steps)
                with lock:
                    progress(label, next(scans_done) * scan_steps // len(self.groups), stage.steps)
            contexts = unstack(jax.device_get(context), len(seeds))
            warnings = [stage.warnings(one_seed, self.classes) for one_seed in contexts]
            kept = jax.tree.map(lambda *leaves: np.stack(leaves), *map(stage.kept_arrays, contexts))
            curves = jax.tree.map(lambda *leaves: np.stack(leaves, axis=1), *means)
            return (jax.device_get(state.params), curves, kept), warnings

        arrays, warnings = zip(*map_groups(train_group, self.groups), strict=True)
        trained, terms, kept = join_groups(arrays, len(self.seeds))
        _require_finite(trained, label, stage.steps)
        by_seed = list(itertools.chain(*warnings))[: len(self.seeds)]
        return StageResult(trained, terms.pop("loss"), _count_seeds(by_seed), terms, kept)

    @contextlib.contextmanager
    def compiling(self, stages: Sequence[tuple[int, Stage]], shapes: Params) -> Iterator[None]:
        """While the first of these numbered stages trains, one thread compiles the others."""
        group = self.groups[0]
        seeds, data = jax.device_put((self.seeds[group.places], self.data), group.device)

        def lower(number: int, stage: Stage) -> list[jax.stages.Lowered]:
            return steps.lower(stage, number, seeds, shapes, data, _scan_steps(stage))

        # A stage's fault is not raised here, but when it is trained.
        with ThreadPoolExecutor(1) as background:
            # The first alone: Python traces one program at a time, and all cores wait for this one.
            wait([background.submit(lower, *stages[0])])
            background.submit(lambda: [p.compile() for each in stages[1:] for p in lower(*each)])
            yield

    def _start(self, group: Group, params: Params | None) -> Params:
        if params is not None:
            return jax.device_put(jax.tree.map(lambda p: p[group.places], params), group.device)
        seeds = jax.device_put(self.seeds[group.places], group.device)
        return steps.initialise(self.method, seeds, self.data.features.shape[1], len(self.classes))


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


def _may_pad(method: Method, stages: Sequence[Stage]) -> bool:
    """Only shipped code is known to ignore padding, and a stage's class has to say so itself."""
    classes = [type(stage) for stage in stages]
    says_so = all("for_padded_data" in vars(cls) for cls in classes)
    return says_so and not own_code(type(method), *classes)


def _bytes_of(shapes: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))


def _context_bytes(stages: Sequence[Stage], shapes: Params, data: Data) -> int:
    """Of one seed's largest context. A CPU's groups do not depend on it, so it spares the trace."""
    if jax.default_backend() == "cpu":
        return 0
    seed = np.zeros(1, np.uint32)
    params = jax.tree.map(lambda leaf: leaf.update(shape=(1, *leaf.shape)), shapes)
    return max(_bytes_of(steps.begin.eval_shape(s, 0, seed, params, data)[1]) for s in stages)


def _scan_steps(stage: Stage) -> int:
    return math.gcd(stage.steps, _SCAN_STEPS)


def _scans(
    stage: Stage, state: steps.State, context: Any, data: Data
) -> Iterable[tuple[steps.State, Terms]]:
    """The state and the mean terms after each scan. All states but the last are used up."""

    def dispatch(state: steps.State) -> Iterator[tuple[steps.State, Terms]]:
        for _ in range(stage.steps // _scan_steps(stage)):
            state, terms = steps.advance(stage, state, context, data, _scan_steps(stage))
            yield state, terms

    # An accelerator is handed the whole stage before anything is read back, so it never waits
    # for the host. A CPU loses nothing by waiting, and can then stop at once.
    return dispatch(state) if jax.default_backend() == "cpu" else list(dispatch(state))


def _require_finite(arrays: Any, label: str, step: int) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(arrays)):
        raise InputError(
            f"Training diverged ({label}): the loss or a weight is not finite by step {step}. "
            "Lower the learning rate or the loss weights, or scale the features down."
        )


def _count_seeds(warnings_by_seed: list[list[str]]) -> list[str]:
    """Each distinct warning once, with how many seeds gave it."""
    counts = collections.Counter(itertools.chain(*warnings_by_seed))
    return [f"{text} ({n} of {len(warnings_by_seed)} seeds)" for text, n in counts.items()]
