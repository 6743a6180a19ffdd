"""Runs one stage for all seeds: the only code that knows of scans, devices and progress."""

import collections
import itertools
import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import jax
import numpy as np

from saim2_jax.core.networks import Params
from saim2_jax.core.random_keys import root_key
from saim2_jax.errors import InputError
from saim2_jax.features.pretrained.top_layers import TUNED
from saim2_jax.methods.contract import Method, Stage, Terms
from saim2_jax.methods.identity import own_code
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.progress import Progress, silent
from saim2_jax.training import groups, steps
from saim2_jax.training.checkpoints import StageResult
from saim2_jax.training.groups import Group
from saim2_jax.training.network import network_of
from saim2_jax.training.placement import place_padded, place_problem
from saim2_jax.training.recipes import tuned_steps

# Progress is shown, and the loss checked, between scans of at most this many steps.
_SCAN_STEPS, _TUNING_SCAN_STEPS = 50, 5


class Trainer:
    """A method's network and a problem, on the devices."""

    def __init__(
        self,
        method: Method,
        stages: Sequence[Stage],
        problem: Problem,
        seeds: Sequence[int],
        path: str = "auto",
        seeds_per_group: int | None = None,
    ) -> None:
        self.network = network_of(method, problem.source.shape[1], len(problem.classes))
        for stage in stages:
            if stage.builds_on and not isinstance(self.network.shipped, stage.builds_on):
                names = type(stage).__name__, stage.builds_on.__name__
                raise InputError("The stage {} can train no other encoder than {}.".format(*names))
        is_shipped = not own_code(type(method), *map(type, stages))
        self._name, self._classes, self._root = method.name, problem.classes, root_key(is_shipped)
        # Only shipped code is known to ignore padding, and a stage's class has to say so itself.
        self._tuning = problem.tuning
        self._is_padded = (
            is_shipped
            and not problem.tuning
            and all("for_padded_data" in vars(type(s)) for s in stages)
        )
        data = (place_padded if self._is_padded else place_problem)(problem, path)
        self._data, self._seeds = data.replace(embed=self.network.embed), np.array(seeds, np.uint32)
        seed_bytes, context_bytes = _bytes_of(self.network.shapes), 0
        if not is_shipped or jax.default_backend() != "cpu":  # A user's faults show here too.
            context_bytes = max(map(self._context_bytes, stages))
        if problem.tuning:  # One seed's activations fill a device.
            seed_bytes += _bytes_of(problem.tuning.top.params)
            seeds_per_group = seeds_per_group or 1
        self._groups = groups.make_groups(len(seeds), seed_bytes + context_bytes, seeds_per_group)
        groups.require_memory(len(seeds), len(stages), seed_bytes, self._groups)

    def train(
        self, stages: Sequence[Stage], number: int, params: Params | None, progress: Progress
    ) -> StageResult:
        """Stage `number`, from `params` or else from `init`. Meanwhile the next one compiles."""
        if tuned := tuned_steps(self._tuning, stages, number):
            return self._train(self._ready(stages[number]), number, params, progress, tuned)
        seeds, data = self._on_device(self._groups[0])

        def lower(number: int) -> list[jax.stages.Lowered]:
            stage, shapes = self._ready(stages[number]), self.network.shapes
            return steps.lower(stage, number, seeds, shapes, data, _scan_steps(stage))

        # A stage's fault is not raised here, but when it is trained.
        with ThreadPoolExecutor(1) as background:
            # The first alone: Python traces one program at a time, and all cores wait for this one.
            wait([background.submit(lower, number)])
            if number + 1 < len(stages) and not self._tuning:
                background.submit(lambda: [program.compile() for program in lower(number + 1)])
            return self._train(self._ready(stages[number]), number, params, progress)

    def kept_at_start(self, stage: Stage, number: int, params: Params | None) -> dict[str, Any]:
        return self._train(self._ready(stage).replace(steps=1), number, params, silent).kept or {}

    def _train(
        self, stage: Stage, number: int, params: Params | None, progress: Progress, tuned: int = 0
    ) -> StageResult:
        """Its last `tuned` steps also train the pretrained encoder."""
        scan_steps, label = _scan_steps(stage, tuned), f"{self._name}: {stage.name}"
        scans_done, lock = itertools.count(1), threading.Lock()
        progress(label, 0, stage.steps)

        def train_group(group: Group, abandoned: threading.Event) -> Any:
            seeds, data = self._on_device(group)
            if params is None:
                start = steps.initialise(self.network.init, seeds)
            else:
                start = jax.device_put(
                    jax.tree.map(lambda p: p[group.places], params), group.device
                )
            top = self._top(start.pop(TUNED, None), data, group) if tuned else None
            state = steps.begin(
                stage, number, seeds, start, data, top if tuned == stage.steps else None
            )
            means = []
            for scan, (latest, terms) in enumerate(_scans(stage, state, data, top, tuned), 1):
                if abandoned.is_set():
                    return None
                state = latest
                means.append(jax.device_get(terms))
                _require_finite(means[-1], label, scan * scan_steps)
                with lock:
                    progress(label, next(scans_done) * scan_steps // len(self._groups), stage.steps)
            ends = groups.unstack(jax.device_get((state.params, state.context)), len(group.places))
            warnings = [stage.warnings(context, self._classes) for _, context in ends]
            results = [(stage.finish(*end), stage.kept_arrays(end[1])) for end in ends]
            curves = jax.tree.map(lambda *leaves: np.stack(leaves, axis=1), *means)
            trained, kept = jax.tree.map(lambda *leaves: np.stack(leaves), *results)
            trained |= {TUNED: jax.device_get(state.top.params)} if state.top else {}
            return (trained, kept, curves), warnings

        arrays, warnings = zip(*groups.map_groups(train_group, self._groups), strict=True)
        trained, kept, terms = groups.join_groups(arrays, len(self._seeds))
        _require_finite(trained, label, stage.steps)
        by_seed = list(itertools.chain(*warnings))[: len(self._seeds)]
        return StageResult(trained, terms.pop("loss"), _count_seeds(by_seed), terms, kept)

    def _top(self, params: Params | None, data: Data, group: Group) -> steps.Top:
        """From where the last stage left it, or else as it was pretrained."""
        assert data.tunable and self._tuning
        repeated = lambda leaf: leaf[None].repeat(len(group.places), axis=0)  # noqa: E731
        params = params or jax.tree.map(repeated, data.tunable.top.params)
        return steps.start_tuning(params, self._tuning.rate)

    def _ready(self, stage: Any) -> Stage:
        stage = stage.replace(decayed=self.network.decayed)
        return stage.for_padded_data() if self._is_padded else stage

    def _on_device(self, group: Group) -> tuple[steps.Seeds, Data]:
        seeds = steps.Seeds(self._seeds[group.places], self._root)
        return jax.device_put((seeds, self._data), group.device)

    def _context_bytes(self, stage: Stage) -> int:
        """Of one seed. It traces a step, and computes nothing."""
        stage, seeds = self._ready(stage), steps.Seeds(self._seeds[:1], self._root)
        params = jax.tree.map(lambda leaf: leaf.update(shape=(1, *leaf.shape)), self.network.shapes)
        state = steps.begin.eval_shape(stage, 0, seeds, params, self._data, None)
        return _bytes_of(steps.advance.eval_shape(stage, state, self._data, 1)[0].context)


def _bytes_of(shapes: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))


def _scan_steps(stage: Stage, tuned: int = 0) -> int:
    return math.gcd(stage.steps, tuned, _TUNING_SCAN_STEPS if tuned else _SCAN_STEPS)


def _scans(
    stage: Stage, state: steps.State, data: Data, top: steps.Top | None, tuned: int
) -> Iterable[tuple[steps.State, Terms]]:
    """The state and the mean terms after each scan. All states but the last are used up."""

    def dispatch(state: steps.State) -> Iterator[tuple[steps.State, Terms]]:
        for left in range(stage.steps, 0, -_scan_steps(stage, tuned)):
            state = state._replace(top=state.top or top) if left <= tuned else state
            state, terms = steps.advance(stage, state, data, _scan_steps(stage, tuned))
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
