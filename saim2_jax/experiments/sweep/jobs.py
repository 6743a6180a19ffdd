"""From experiments to the distinct runs that they need, named by settings, code and data."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from saim2_jax.datasets.catalogue import find_dataset
from saim2_jax.datasets.skew import check_share
from saim2_jax.errors import InputError
from saim2_jax.experiments.analyses import check_analyses
from saim2_jax.experiments.definitions import Experiment
from saim2_jax.experiments.own_scorers import own_scorers
from saim2_jax.experiments.run import Run
from saim2_jax.experiments.tasks import TaskLoader
from saim2_jax.features.contract import TuningRequest
from saim2_jax.methods.identity import identity_of, naming_settings
from saim2_jax.methods.registry import baseline_of


class Job(NamedTuple):
    """One run of a sweep, with all that decides whether a stored result is its own."""

    title: str
    run: Run
    identity: dict[str, Any]  # all that decides its result
    unreadable: str | None  # why its data cannot be read

    @property
    def name(self) -> str:
        """The name of its folder: data set, task, method, and a hash of its identity."""
        config = self.identity["config"]
        digest = hashlib.sha256(json.dumps(self.identity, sort_keys=True).encode()).hexdigest()
        readable = "{dataset}-{task}-{method}".format(**config)
        readable = re.sub(r"[^\w.]+", "-", readable, flags=re.ASCII)
        return f"{readable[:100].lstrip('.-')}-{digest[:16]}"

    def with_seeds(self, seeds: range) -> "Job":
        """The same job for other seeds.

        Args:
            seeds: Those seeds.
        """
        config = self.identity["config"] | {"seeds": len(seeds), "first_seed": seeds.start}
        run = dataclasses.replace(self.run, seeds=seeds)
        return self._replace(run=run, identity=self.identity | {"config": config})


# An experiment as JSON, with the name of the job that fills each cell.
Outline = dict[str, Any]
Item = TypeVar("Item")


def plan_runs(experiments: Sequence[Experiment]) -> dict[Run, str]:
    """The distinct runs with their titles, without reading any data.

    Those that can share features and stages come one after another.

    Args:
        experiments: What the sweep is to run.
    """
    titles: dict[Run, str] = {}
    for experiment in experiments:
        for row in experiment.rows:
            if not row.method:  # It only shows published figures.
                continue
            for task in experiment.tasks:
                title = f"{experiment.name}: {task}, {row.label}"
                titles.setdefault(experiment.run(row, task), title)
    return {run: titles[run] for run in sorted(titles, key=_sharing_order)}


def outline_of(experiment: Experiment, jobs: Mapping[Run, Job], data_dir: str | None) -> Outline:
    """The experiment as JSON, with the name of the job that fills each cell.

    Args:
        experiment: The experiment.
        jobs: The job of each of its runs.
        data_dir: Where to look for a data set that is a folder.
    """
    rows = []
    for row in experiment.rows:
        tasks = experiment.tasks if row.method else ()
        runs = {task: jobs[experiment.run(row, task)].name for task in tasks}
        rows.append({**dataclasses.asdict(row), "runs": runs})
    dataset, seeds = find_dataset(experiment.dataset, data_dir).name, list(experiment.seeds)
    return dataclasses.asdict(experiment) | {"dataset": dataset, "rows": rows, "seeds": seeds}


def run_names(*outlines: Outline) -> list[str]:
    """The distinct names of the experiments' runs.

    Args:
        *outlines: The experiments, from `outline_of`.
    """
    names = (
        name for outline in outlines for row in outline["rows"] for name in row["runs"].values()
    )
    return list(dict.fromkeys(names))


def shard_of(items: Sequence[Item], shard: int, shards: int) -> Sequence[Item]:
    """One of several stretches of near-equal length, so that neighbours stay together.

    Args:
        items: What to divide.
        shard: Which stretch, counting from 0.
        shards: How many there are.
    """
    return items[len(items) * shard // shards : len(items) * (shard + 1) // shards]


def job_of(run: Run, title: str, loader: TaskLoader) -> Job:
    """Checks a run's options and makes its job. The job's name depends on its data, so this reads
    them.

    Args:
        run: The run.
        title: What the log calls it.
        loader: Reads its data.
    """
    dataset = find_dataset(run.task.dataset, loader.data_dir).name
    unreadable, checksums, encoders = None, None, []
    check_analyses(run.analyses, run.method)
    TuningRequest.of(run.task.tune_layers, run.task.tune_steps, run.task.tune_rate)
    check_share(run.task.target_positive_share, "target")
    check_share(run.task.test_positive_share, "test")
    try:
        checksums, encoders = loader.checksums(run.task), loader.encoder_revisions(run.task)
    except (InputError, OSError) as error:
        unreadable = str(error)
    # Unset options are left out, so that a release which adds one still finds finished runs.
    added = dataclasses.asdict(run.method).keys() - naming_settings(run.method).keys()
    config = {k: v for k, v in run.config().items() if v not in (None, "") and k not in added}
    baseline = baseline_of(run.method)
    identity = {
        "config": config | {"dataset": dataset},
        "baseline": naming_settings(baseline) | identity_of(baseline),
        **identity_of(run.method),
        "analyses": sorted(run.analyses),
        "data": checksums,
    }
    if encoders:
        identity["encoders"] = encoders
    if own := own_scorers(run.scorers):
        identity["scorers"] = {name: scorer.digest for name, scorer in own.items()}
    return Job(title, run, identity, unreadable)


def _sharing_order(run: Run) -> tuple:
    """A sort key that puts runs with the same training data, and then the same method, together."""
    training_data = dataclasses.replace(run.task, test_positive_share=None)
    return tuple(map(str, dataclasses.astuple(training_data))), run.method.name
