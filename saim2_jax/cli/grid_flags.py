"""The flags that say what a sweep runs. Each takes a list, with commas or by being repeated."""

import dataclasses
import hashlib
import re
import shlex
from collections.abc import Sequence
from typing import Any

from saim2_jax.cli.flags import Flags
from saim2_jax.cli.run_flags import DATASET_HELP, TASK_FLAGS, seeds_of
from saim2_jax.datasets.catalogue import find_dataset
from saim2_jax.errors import InputError
from saim2_jax.experiments.analyses import ANALYSES
from saim2_jax.experiments.definitions import (
    Experiment,
    grid_axis,
    grid_rows,
    resolve_tasks,
    show,
    with_options,
)
from saim2_jax.experiments.paper import EXPERIMENTS
from saim2_jax.methods.registry import METHODS, method_class

_TRUTH = {"true": True, "false": False, "1": True, "0": False}
_LISTS = ("experiment", "dataset", "task", "method")
_OF_GRIDS = ("method", "name", "analysis", "random_search", "scorer")


def add_grid_flags(flags: Flags) -> None:
    """Adds the flags that choose experiments, data sets, tasks and methods, and a task's options.

    Args:
        flags: The command's flags.
    """
    flags.add("experiment", None, f"Of {', '.join(EXPERIMENTS)}; paper is all but pivots.", list)
    flags.add("dataset", None, f"{DATASET_HELP} By default amazon5k.", list)
    flags.add("task", None, "K2E, BDE2K, books+dvd:kitchen and so on. By default all pairs.", list)
    flags.add(
        "method", None, f"Of {', '.join(METHODS)}, or your own FILE.py. By default saim2.", list
    )
    flags.add("name", None, "The grid's name in reports. By default, from a hash of its flags.")
    flags.add("analysis", None, f"Studies to add to each run: {', '.join(ANALYSES)}.", list)
    flags.add("random_search", 1, "Try this many settings of each method, from its search space.")
    flags.add("scorer", None, "A FILE.py with a scorer of your own, for `report --select`.", list)
    for name, (_, help, _) in TASK_FLAGS.items():
        flags.add(name, None, help, list)


def add_setting_flags(flags: Flags, arguments: Sequence[str]) -> list[str]:
    """Adds a flag for each setting of every shipped or named method.

    Args:
        flags: The command's flags.
        arguments: The command line.

    Returns:
        The arguments to parse. In those, `--x` and `--nox` have become `--x=true` and `--x=false`,
        and a plural such as `--tasks` has lost its s.
    """
    plural = re.compile(rf"^--({'|'.join(_LISTS)})s(?==|$)")
    arguments = [plural.sub(r"--\1", argument) for argument in arguments]
    kinds = _kinds([name for given in flags.peek("method", arguments) for name in given.split(",")])
    for name in kinds.keys() - TASK_FLAGS.keys():
        flags.add(name, None, "", list, listed=False)
    switches = [name for name, kind in kinds.items() if kind is bool]
    spellings = {f"--{name}": f"--{name}=true" for name in switches}
    spellings |= {f"--no{name}": f"--{name}=false" for name in switches}
    return [spellings.get(argument, argument) for argument in arguments]


def _kinds(methods: Sequence[str]) -> dict[str, type]:
    """The type of each option's values."""
    classes = [*METHODS.values(), *(method_class(name.strip()) for name in methods if name)]
    settings = {f.name: type(f.default) for cls in classes for f in dataclasses.fields(cls)}
    if clashes := [name for name in settings if name in TASK_FLAGS]:
        raise InputError(
            f"A method's setting cannot be named {clashes[0]}, as a flag of this command is."
        )
    return {name: kind for name, (_, _, kind) in TASK_FLAGS.items()} | settings


def experiments_of(flags: Flags) -> list[Experiment]:
    """The named experiments that the flags ask for, or else a grid for each data set.

    Args:
        flags: The command's flags, after parsing.
    """
    kinds = _kinds(_values(flags, "method"))
    options = {name: _values(flags, name, kind) for name, kind in kinds.items()}
    options = {name: values for name, values in options.items() if values}
    if flags.given("experiment"):
        return _named(flags, options)
    if not options and not any(map(flags.given, _LISTS)):
        raise InputError(
            "Say what to run: --experiment=paper, or a grid such as --task=K2E --tau=0.5,0.99."
        )
    datasets = _values(flags, "dataset") or ["amazon5k"]
    grids = [_grid(flags, dataset, options, len(datasets) > 1) for dataset in datasets]
    if len({grid.name for grid in grids}) < len(grids):
        raise InputError("Two of the data sets have one name. Rename a folder.")
    return grids


def _named(flags: Flags, options: dict[str, list[Any]]) -> list[Experiment]:
    names = _values(flags, "experiment")
    if unknown := [name for name in names if name not in ("paper", *EXPERIMENTS)]:
        raise InputError(
            f"Unknown experiment {unknown[0]!r}. Choose paper, {', '.join(EXPERIMENTS)}."
        )
    datasets, tasks = _values(flags, "dataset"), _values(flags, "task")
    of_grids = [name for name in _OF_GRIDS if flags.given(name)]
    of_grids += [
        name for name, values in (options | {"dataset": datasets}).items() if len(values) > 1
    ]
    if of_grids:
        raise InputError(
            f"--{of_grids[0]} as given makes a grid, which cannot go with --experiment."
        )

    changes = {name: values[0] for name, values in options.items()}
    where = ("dataset", "data_dir") if datasets else ()
    experiments = []
    for known in with_options([EXPERIMENTS[n] for n in _expanded(names)], changes):
        dataset = datasets[0] if datasets else known.dataset
        is_the_papers = dataset == known.dataset
        chosen = tasks or (known.tasks if is_the_papers else ())
        changed = _typed(flags, ("dataset", *options))
        experiments.append(
            dataclasses.replace(
                known,
                note=f"Changed by {changed}. {known.note}" if changed else known.note,
                rows=[
                    row if is_the_papers else dataclasses.replace(row, published=None)
                    for row in known.rows
                ],
                dataset=dataset,
                tasks=resolve_tasks(dataset, chosen, flags.values.data_dir),
                seeds=seeds_of(flags, len(known.seeds)),
                command=_command(flags, options, f"--experiment={known.name}", *where),
            )
        )
    return experiments


def _expanded(names: Sequence[str]) -> Sequence[str]:
    if "paper" not in names:
        return names
    # The experiment "pivots" takes longer than all the rest together, so it has to be named.
    return [name for name in EXPERIMENTS if name != "pivots" or name in names]


def _grid(flags: Flags, dataset: str, options: dict[str, list], is_one_of_many: bool) -> Experiment:
    methods = _values(flags, "method") or ["saim2"]
    rows = grid_rows(methods, options, flags.values.random_search)
    found = find_dataset(dataset, flags.values.data_dir)
    title, where = found.name, shlex.quote(f"--dataset={found.folder or dataset}")
    command = _command(flags, options, where, "method", "analysis", "random_search", "scorer")
    name = flags.values.name or f"grid-{hashlib.sha256(command.encode()).hexdigest()[:8]}"
    if not re.fullmatch(r"\w[\w.-]{0,79}", name) or name in EXPERIMENTS:
        raise InputError(f"--name={name} must be a short file name, and no named experiment's.")
    if flags.values.name and is_one_of_many:
        name += "-" + re.sub(r"[^\w.]+", "-", title)
    fixed = [f"{key}={show(values[0])}" for key, values in options.items() if len(values) == 1]
    return Experiment(
        name,
        f"{name} on {title}",
        f"With {', '.join(fixed)}." if fixed else "",
        rows,
        resolve_tasks(dataset, _values(flags, "task"), flags.values.data_dir),
        dataset,
        seeds_of(flags),
        reference=rows[0].label,
        axis=None if flags.values.random_search > 1 else grid_axis(options),
        analyses=tuple(_values(flags, "analysis")),
        scorers=tuple(_values(flags, "scorer")),
        command=command,
    )


def _command(flags: Flags, options: dict[str, list[Any]], first: str, *names: str) -> str:
    """What repeats one experiment, without the flags that only say where and how."""
    rest = _typed(flags, (*names, "task", "seeds", "first_seed", *options))
    return f"saim2 sweep {first} {rest}".strip()


def _typed(flags: Flags, names: Sequence[str]) -> str:
    """Those of the named flags that the user gave, as they would be typed in a shell."""
    return shlex.join(flags.arguments(without=list(set(flags.values) - set(names))))


def _values(flags: Flags, name: str, kind: type = str) -> list[Any]:
    values = []
    for given in flags.values[name].value or []:
        # Class shares such as neg=0.1,pos=0.9 are one value.
        texts = [given] if "=" in given else [text.strip() for text in given.split(",")]
        for text in texts:
            if not text:
                raise InputError(f"--{name}={given} has an empty value.")
            try:
                values.append(_parse(name, kind, text))
            except (ValueError, KeyError) as error:
                wanted = {bool: "true or false", int: "whole numbers"}.get(kind, "numbers")
                raise InputError(f"--{name} takes {wanted}, and not {text!r}.") from error
    return list(dict.fromkeys(values))


def _parse(name: str, kind: type, text: str) -> Any:
    if text.lower() == "none" and name in TASK_FLAGS and TASK_FLAGS[name][0] is None:
        return None
    if text.lower() == "none" and name == "without":
        return ""
    return _TRUTH[text.lower()] if kind is bool else kind(text)
