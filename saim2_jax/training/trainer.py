"""Runs one stage for all seeds: the only code that knows of scans, devices and progress."""

import collections
import itertools
import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import jax
import numpy as np

from saim2_jax.core.networks import Params
from saim2_jax.core.random_keys import root_key
from saim2_jax.errors import InputError
from saim2_jax.methods.contract import Method, Stage, Terms
from saim2_jax.methods.identity import own_code
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.progress import Progress
from saim2_jax.training import groups, steps, tuning
from saim2_jax.training.checkpoints import StageResult
from saim2_jax.training.groups import SeedGroup
from saim2_jax.training.network import network_of
from saim2_jax.training.placement import place_padded, place_problem

# Progress is shown, and the loss checked, between scans of at most this many steps.
_SCAN_STEPS = 50


class _GroupResult(NamedTuple):
    """What a stage gave for one group. Everything has the seed first."""

    params: Params
    kept: dict[str, np.ndarray]
    terms: dict[str, np.ndarray]  # [seeds, scans]
    warnings: list[list[str]]


class Trainer:
    """A method's network and a problem, on the devices.

    Args:
        method: Defines the network.
        stages: The stages that it is to be trained in.
        problem: At the scale that the network reads.
        seeds: The seeds' numbers.
        path: One of `placement.PATHS`.
        seeds_per_group: How many seeds are vmapped together; by default as suits the device.
    """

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
                raise InputError(
                    f"The stage {type(stage).__name__} can train no other encoder than "
                    f"{stage.builds_on.__name__}."
                )
        is_shipped = not own_code(type(method), *map(type, stages))
        self._classes, self._tuning = problem.classes, problem.tuning
        self._labels = [f"{method.name}: {stage.name}" for stage in stages]
        self._seeds, self._root = np.array(seeds, np.uint32), root_key(is_shipped)

        self._is_padded = is_shipped and not self._tuning and all(map(_takes_padding, stages))
        place = place_padded if self._is_padded else place_problem
        self._data = place(problem, path).replace(embed=self.network.embed)
        self._stages = [self._ready(stage) for stage in stages]

        seed_bytes, context_bytes = _bytes_of(self.network.shapes), 0
        # Only an accelerator's groups depend on the contexts' size. But measuring it traces every
        # stage, which also finds the errors in a user's code before anything is trained.
        if not is_shipped or jax.default_backend() != "cpu":
            context_bytes = max(map(self._context_bytes, stages))
        if self._tuning:
            self._data = tuning.with_states(self._tuning, self._data)
            self._stages = tuning.tuned_stages(self._tuning, self._stages)
            seed_bytes += _bytes_of(self._tuning.params)
            seeds_per_group = seeds_per_group or 1  # One seed's activations fill a device.
        self._groups = groups.make_groups(len(seeds), seed_bytes + context_bytes, seeds_per_group)
        groups.require_memory(len(seeds), len(stages), seed_bytes, self._groups)

    def train(self, number: int, params: Params | None, progress: Progress) -> StageResult:
        """Trains one stage. Meanwhile the next one compiles.

        Args:
            number: The stage's index.
            params: To start from, with the seed first; None for the method's `init`.
            progress: Is told of the steps that are done.
        """
        if self._tuning:  # A tuned stage has more parameters than `_lower` knows of.
            return self._train(number, params, progress)
        # The futures' errors are ignored: a faulty stage raises the same one when it is trained.
        with ThreadPoolExecutor(1) as background:
            # This stage is traced first, since Python traces one program at a time.
            wait([background.submit(self._lower, number)])
            if number + 1 < len(self._stages):
                background.submit(self._compile, number + 1)
            return self._train(number, params, progress)

    def kept_at_start(self, number: int, params: Params | None) -> dict[str, np.ndarray]:
        """A stage's `kept_arrays` as it has prepared them, with the seed first. Takes no step.

        Args:
            number: The stage's index.
            params: As for `train`.
        """
        results = [
            self._finish(number, self._begin(number, params, group), {}).kept
            for group in self._groups
        ]
        return groups.join_groups(results, len(self._seeds))

    def _train(self, number: int, params: Params | None, progress: Progress) -> StageResult:
        stage, label = self._stages[number], self._labels[number]
        scans = _scans_of(stage)
        scan_steps = stage.steps // len(scans)
        scans_done, lock = itertools.count(1), threading.Lock()
        progress(label, 0, stage.steps)

        def train_group(group: SeedGroup, abandoned: threading.Event) -> _GroupResult | None:
            _, data = self._on_device(group)
            state, means = self._begin(number, params, group), []
            for latest, terms in _run_scans(scans, scan_steps, state, data):
                if abandoned.is_set():
                    return None
                state = latest
                means.append(jax.device_get(terms))
                _require_finite(means[-1], label, len(means) * scan_steps)
                with lock:
                    progress(label, next(scans_done) * scan_steps // len(self._groups), stage.steps)
            curves = jax.tree.map(lambda *leaves: np.stack(leaves, axis=1), *means)
            return self._finish(number, state, curves)

        results = [result for result in groups.map_groups(train_group, self._groups) if result]
        arrays = [(result.params, result.kept, result.terms) for result in results]
        trained, kept, terms = groups.join_groups(arrays, len(self._seeds))
        _require_finite(trained, label, stage.steps)
        warnings = [of_seed for result in results for of_seed in result.warnings]
        losses = terms.pop("loss")
        return StageResult(trained, losses, _count_seeds(warnings[: len(self._seeds)]), terms, kept)

    def _begin(self, number: int, params: Params | None, group: SeedGroup) -> steps.State:
        """One group's state before the stage's first step."""
        stage, (seeds, data) = self._stages[number], self._on_device(group)
        if params is None:
            start = steps.initialise(self.network.init, seeds)
        else:
            of_group = jax.tree.map(lambda leaf: leaf[group.places], params)
            start = jax.device_put(of_group, group.device)
        if self._tuning and isinstance(stage, tuning.TunedStage):
            start = tuning.with_layers(self._tuning, start, len(group.places))
        return steps.begin(_scans_of(stage)[0], number, seeds, start, data)

    def _finish(self, number: int, state: steps.State, terms: dict) -> _GroupResult:
        """Asks the stage for each seed's results, on the host."""
        stage = self._stages[number]
        seeds = groups.unstack(jax.device_get((state.params, state.context)), len(state.step))
        return _GroupResult(
            params=_stack([stage.finish(params, context) for params, context in seeds]),
            kept=_stack([stage.kept_arrays(context) for _, context in seeds]),
            terms=terms,
            warnings=[stage.warnings(context, self._classes) for _, context in seeds],
        )

    def _lower(self, number: int) -> list[jax.stages.Lowered]:
        stage, (seeds, data) = self._stages[number], self._on_device(self._groups[0])
        scan_steps = stage.steps // len(_scans_of(stage))
        return steps.lower(stage, number, seeds, self.network.shapes, data, scan_steps)

    def _compile(self, number: int) -> None:
        for program in self._lower(number):
            program.compile()

    def _ready(self, stage: Any) -> Stage:
        """The stage, told which weights decay, and with its own arrays padded as the data is."""
        stage = stage.replace(decayed=self.network.decayed)
        return stage.for_padded_data() if self._is_padded else stage

    def _on_device(self, group: SeedGroup) -> tuple[steps.Seeds, Data]:
        seeds = steps.Seeds(self._seeds[group.places], self._root)
        return jax.device_put((seeds, self._data), group.device)

    def _context_bytes(self, stage: Stage) -> int:
        """The size of one seed's context. It traces a step, and computes nothing."""
        stage, seeds = self._ready(stage), steps.Seeds(self._seeds[:1], self._root)
        params = jax.tree.map(lambda leaf: leaf.update(shape=(1, *leaf.shape)), self.network.shapes)
        state = steps.begin.eval_shape(stage, 0, seeds, params, self._data)
        return _bytes_of(steps.advance.eval_shape(stage, state, self._data, 1)[0].context)


def _takes_padding(stage: Stage) -> bool:
    """Whether its very class allows rows of padding. A subclass might count them as real rows."""
    return "for_padded_data" in vars(type(stage))


def _bytes_of(shapes: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))


def _stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def _scans_of(stage: Stage) -> list[Stage]:
    """The stage to run in each of the equal scans that its steps are divided into."""
    if isinstance(stage, tuning.TunedStage):
        return stage.scans()
    return [stage for _ in range(0, stage.steps, math.gcd(stage.steps, _SCAN_STEPS))]


def _run_scans(
    scans: Sequence[Stage], scan_steps: int, state: steps.State, data: Data
) -> Iterable[tuple[steps.State, Terms]]:
    """The state and the mean terms after each scan. Only the last state may be read."""

    def dispatch(state: steps.State) -> Iterator[tuple[steps.State, Terms]]:
        for stage in scans:
            state, terms = steps.advance(stage, state, data, scan_steps)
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
