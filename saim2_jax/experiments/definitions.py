"""An experiment is a table to be filled: rows of settings, by tasks."""

import dataclasses
import itertools
import logging
import math
import random
from collections.abc import Container, Mapping, Sequence
from typing import Any

from saim2_jax.datasets.catalogue import all_tasks, find_dataset, task_name
from saim2_jax.datasets.tasks import TaskSpec
from saim2_jax.errors import InputError
from saim2_jax.experiments.run import Run
from saim2_jax.methods.contract import Method
from saim2_jax.methods.registry import make_method, method_class
from saim2_jax.methods.settings import LogUniform

TASK_OPTIONS = tuple(field.name for field in dataclasses.fields(TaskSpec)[2:])
MOST_TRIALS = 1000
_DRAWS_PER_TRIAL = 100  # After so many repeats, a small search space counts as used up.
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Variant:
    """One row of an experiment: a method with its options."""

    label: str
    method: str | None  # None for a row of published figures alone
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # by their flags' names
    against: str | None = None  # the row to compare with, if not the experiment's reference
    published: str | None = None  # a key of PUBLISHED
    series: str = ""  # the line to which it belongs, in a figure


@dataclasses.dataclass(frozen=True)
class Experiment:
    """A table of results, with a run for each row and task."""

    name: str
    title: str
    note: str
    rows: Sequence[Variant]
    tasks: Sequence[str]
    dataset: str = "amazon5k"
    seeds: range = range(10)
    reference: str | None = None  # the label of the row that the others are compared with
    scores: Sequence[str] = ("accuracy",)
    axis: str | None = None  # the option along which a figure is drawn
    analyses: tuple[str, ...] = ()
    scorers: tuple[str, ...] = ()  # the user's files
    command: str = ""  # that runs it

    def run(self, row: Variant, task: str) -> Run:
        """The run that fills one cell.

        Args:
            row: A row that has a method.
            task: The task's name.
        """
        assert row.method is not None
        of_task = {name: value for name, value in row.options.items() if name in TASK_OPTIONS}
        settings = {name: value for name, value in row.options.items() if name not in of_task}
        method = make_method(row.method, **settings)
        spec = TaskSpec(self.dataset, task, **of_task)
        return Run(spec, method, self.seeds, self.analyses, self.scorers)


def takes(method: str, option: str) -> bool:
    """Whether an option applies to a method.

    Args:
        method: As given to `--method`.
        option: The name of a flag.
    """
    return option in TASK_OPTIONS or option in dataclasses.asdict(make_method(method))


def resolve_tasks(dataset: str, tasks: Sequence[str], data_dir: str | None) -> list[str]:
    """The tasks' canonical names, without repeats.

    Args:
        dataset: The data set's name or folder.
        tasks: As typed. None at all, or `all`, stands for every pair of domains.
        data_dir: Where the data sets are, if not in the usual place.
    """
    found = find_dataset(dataset, data_dir)
    if not tasks or "all" in tasks:
        if not (pairs := all_tasks(found)):
            raise InputError(
                f"{dataset} has no task: a source needs a train file, and a target labelled rows "
                "to be scored on. To adapt without any, use `saim2 run` or `saim2 fit`."
            )
        return pairs
    return list(dict.fromkeys(task_name(found, task) for task in tasks))


def grid_rows(
    methods: Sequence[str], options: Mapping[str, Sequence[Any]], trials: int = 1
) -> list[Variant]:
    """A row for every combination. An option multiplies only the methods that have it.

    Args:
        methods: As given to `--method`.
        options: The values to try, by the flag's name.
        trials: How many settings of each method to try, as for `random_settings`.
    """
    _require_taken(methods, options)
    axis, rows = grid_axis(options), []
    names = [method_class(method).name for method in methods]
    titles = names if len(set(names)) == len(names) else methods  # Two files may share a name.
    for method, title in zip(methods, titles, strict=True):
        own = {name: values for name, values in options.items() if takes(method, name)}
        draws = random_settings(method, trials, without=own)
        for drawn, *values in itertools.product(draws, *own.values()):
            chosen = dict(zip(own, values, strict=True)) | drawn
            shown = [name for name in chosen if name in drawn or len(own[name]) > 1]
            varied = {name: f"{name}={show(chosen[name])}" for name in shown}
            off_axis = (
                text for name, text in varied.items() if name != axis or chosen[name] is None
            )
            series = " ".join([title, *off_axis])
            rows.append(Variant(" ".join([title, *varied.values()]), method, chosen, series=series))
    return rows


def random_settings(method: str, trials: int, without: Container[str] = ()) -> list[dict[str, Any]]:
    """A method's defaults, and then distinct draws from its search space.

    More trials begin with the same draws, so a search can be extended.

    Args:
        method: As given to `--method`.
        trials: How many to give. A small space gives fewer.
        without: The settings not to draw.
    """
    if not 1 <= trials <= MOST_TRIALS:
        raise InputError(f"--random_search must be from 1 to {MOST_TRIALS:,}, and is {trials}.")
    usual, rng = make_method(method), random.Random(0)
    space = {name: each for name, each in usual.search_space().items() if name not in without}
    if trials > 1 and not space:
        _log.warning("%s has no search space left, so only its defaults are tried.", usual.name)
    found: dict[Method, dict[str, Any]] = {usual: {}}
    for _ in range(_DRAWS_PER_TRIAL * trials):
        if len(found) == trials:
            break
        drawn = {name: _draw(name, values, rng) for name, values in space.items()}
        found.setdefault(make_method(method, **drawn), drawn)
    return list(found.values())


def _draw(name: str, values: Sequence[Any], rng: random.Random) -> Any:
    if isinstance(values, LogUniform) and 0 < values.low < values.high < math.inf:
        number = math.exp(rng.uniform(math.log(values.low), math.log(values.high)))
        if all(isinstance(end, int) for end in values):
            return round(number)
        return min(max(float(f"{number:.2g}"), values.low), values.high)  # It is easy to type.
    if isinstance(values, LogUniform) or not isinstance(values, list | tuple) or not values:
        raise InputError(
            f"The search space of {name} must be a list of values, or LogUniform(low, high) with "
            f"0 < low < high, and is {values!r}."
        )
    return rng.choice(values)


def grid_axis(options: Mapping[str, Sequence[Any]]) -> str | None:
    """The numeric option with the most values, if any has several.

    Args:
        options: The values to try, by the flag's name.
    """
    counts = {
        name: sum(type(v) in (int, float) for v in values) for name, values in options.items()
    }
    return max((name for name in counts if counts[name] > 1), key=counts.__getitem__, default=None)


def with_options(experiments: Sequence[Experiment], options: Mapping[str, Any]) -> list[Experiment]:
    """The experiments, with options for every row that takes them and does not set them itself.

    Args:
        experiments: The experiments to change.
        options: Values, by the flag's name.
    """
    methods = [row.method for each in experiments for row in each.rows if row.method]
    _require_taken(methods, options)

    def changed(row: Variant) -> Variant:
        own = {k: v for k, v in options.items() if row.method and takes(row.method, k)}
        return dataclasses.replace(row, options={**own, **row.options})

    return [dataclasses.replace(each, rows=list(map(changed, each.rows))) for each in experiments]


def show(value: Any) -> str:
    """An option's `value` as it would be typed."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bool | None):
        return str(value).lower()
    return str(value) or "none"


def _require_taken(methods: Sequence[str], options: Mapping[str, Any]) -> None:
    for name in options:
        if not any(takes(method, name) for method in methods):
            chosen = ", ".join(dict.fromkeys(methods))
            raise InputError(f"--{name} is not a setting of {chosen}. See --method=NAME --help.")
