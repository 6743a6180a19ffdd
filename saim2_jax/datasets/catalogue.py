"""The data sets and their tasks, by name."""

import itertools
import os
import re
from pathlib import Path

from saim2_jax.datasets import amazon
from saim2_jax.datasets.amazon20 import AMAZON_20, AMAZON_20_WITH_NEUTRAL
from saim2_jax.datasets.dataset import Dataset
from saim2_jax.datasets.fdu_mtl import FDU_MTL
from saim2_jax.datasets.nusax import NUSAX
from saim2_jax.datasets.own_folder import folder_dataset
from saim2_jax.datasets.synthetic import SYNTHETIC
from saim2_jax.errors import InputError

DATASETS = {
    dataset.name: dataset
    for dataset in (
        amazon.AMAZON_5K,
        amazon.SORTED_DATA_ACL,
        amazon.PROCESSED_ACL,
        amazon.HATN_AMAZON,
        AMAZON_20,
        AMAZON_20_WITH_NEUTRAL,
        FDU_MTL,
        NUSAX,
        SYNTHETIC,
    )
}
# B2D, B2E, ...: the paper's twelve, in the order of its tables.
AMAZON_TASKS = {
    f"{source[0]}2{target[0]}".upper(): (source, target)
    for source, target in itertools.permutations(amazon.DOMAINS, 2)
}
_BY_LETTER = {domain[0].upper(): domain for domain in amazon.DOMAINS}


def find_dataset(name: str, data_dir: str | None = None) -> Dataset:
    """A known data set, or else the user's own folder of domains.

    Args:
        name: A key of `DATASETS`, a folder within `data_dir`, or a folder's path.
        data_dir: A folder that holds one folder for each data set. None takes `SAIM2_DATA_DIR`.
    """
    if name in DATASETS:
        return DATASETS[name]
    parent = Path(data_dir or os.environ.get("SAIM2_DATA_DIR") or "").expanduser()
    for folder in (parent / name, Path(name).expanduser()):
        if not name or not folder.is_dir():
            continue
        if (known := folder.resolve().name) in DATASETS:
            raise InputError(
                f"{known} is the name of a known data set. Rename {folder}, or if it holds that "
                f"data set, give --dataset={known} and its parent as --data_dir."
            )
        return folder_dataset(folder)
    raise InputError(
        f"Unknown data set {name!r}. The data sets are {', '.join(DATASETS)}, or a folder of "
        "your own domains."
    )


def find_domains(dataset: Dataset, task: str) -> tuple[tuple[str, ...], str]:
    """A task's source domains, in the data set's order, and its target.

    Args:
        dataset: The data set.
        task: Such as `K2E`, `BDE2K` or `books+dvd:kitchen`.
    """
    has_short_names = dataset.domains == amazon.DOMAINS
    first, _, target = task.partition(":")
    # A folder's domain may have a plus in its own name.
    sources = [first] if first in dataset.domains else first.split("+")
    if has_short_names and (letters := re.fullmatch("([BDEK]+)2([BDEK])", task.upper())):
        sources = [_BY_LETTER[letter] for letter in letters[1]]
        target = _BY_LETTER[letters[2]]
    named = [*sources, target]
    if len(set(named)) == len(named) and set(named) <= set(dataset.domains):
        return tuple(sorted(sources, key=dataset.domains.index)), target
    short_names = f"{', '.join(AMAZON_TASKS)}, BDE2K and its like, or " if has_short_names else ""
    raise InputError(
        f"Unknown task {task!r} for {dataset.name}. The tasks are {short_names}source:target with "
        f"two of {', '.join(dataset.domains)}. Join several sources with +."
    )


def find_task(name: str, task: str, data_dir: str | None) -> tuple[Dataset, tuple[str, ...], str]:
    """The data set, ready to be read for this task, and the task's sources and target.

    Args:
        name: The data set's name or folder.
        task: The task, in any of its spellings.
        data_dir: As for `find_dataset`.
    """
    dataset = find_dataset(name, data_dir)
    sources, target = find_domains(dataset, task)
    if dataset.folder:
        dataset = folder_dataset(dataset.folder, *sources)
    return dataset, sources, target


def task_name(dataset: Dataset, task: str) -> str:
    """The one spelling under which a task's results are kept.

    Args:
        dataset: The data set.
        task: The task, in any of its spellings.
    """
    sources, target = find_domains(dataset, task)
    if dataset.domains == amazon.DOMAINS:
        return f"{''.join(source[0] for source in sources)}2{target[0]}".upper()
    return f"{'+'.join(sources)}:{target}"


def all_tasks(dataset: Dataset) -> list[str]:
    """The names of all tasks with one source, ordered by source.

    Args:
        dataset: The data set.
    """
    sources, targets = dataset.sources or dataset.domains, dataset.targets or dataset.domains
    return [task_name(dataset, f"{s}:{t}") for s in sources for t in targets if s != t]
