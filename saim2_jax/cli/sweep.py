"""Usage: saim2 sweep --experiment=paper
       saim2 sweep --task=K2E,B2D --method=saim2,alignment_only --swd_weight=10,100

Runs named experiments, or every combination of the data sets, tasks, methods and settings given.
Any method's setting is a flag here too; `saim2 run --method=NAME --help` lists them.
Finished runs are skipped, so the same command resumes, and may run in several places at once.
`python -m launch.sweep` is the same.
"""

import math
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from saim2_jax.cli.console import show, show_progress
from saim2_jax.cli.flags import Flags
from saim2_jax.cli.grid_flags import add_grid_flags, add_setting_flags, experiments_of
from saim2_jax.cli.run_flags import add_run_flags, options_of
from saim2_jax.errors import InputError
from saim2_jax.experiments.sweep import slurm
from saim2_jax.experiments.sweep.folder import DEFAULT_FOLDER, SweepFolder
from saim2_jax.experiments.sweep.jobs import (
    Job,
    Outline,
    job_of,
    outline_of,
    plan_runs,
    run_names,
    shard_of,
)
from saim2_jax.experiments.sweep.worker import Worker
from saim2_jax.experiments.tasks import TaskLoader

_SLURM_FLAGS = {
    "gpus": (0, "GPUs for each element of the array.", int),
    "cpus": (None, "Cores for each element.", int),
    "memory": (None, "Memory for each element, such as 8G.", str),
    "partition": (None, "The partition to submit to.", str),
    "time": (None, "Each element's time limit: minutes, H:M:S or D-H:M:S.", str),
    "max_parallel": (None, "The most elements to run at once.", int),
    "runs_per_job": (1, "Runs in each element. They share start-up, compilation and stages.", int),
    "sbatch": (None, "Any other option for sbatch, as in --sbatch=--account=lab.", list),
}


def main(arguments: Sequence[str]) -> None:
    """Runs `saim2 sweep`.

    Args:
        arguments: The command line after the command's name.
    """
    flags = _define_flags()
    if not flags.parse(add_setting_flags(flags, arguments)):
        return
    values = flags.values
    options, experiments, shard = options_of(flags), experiments_of(flags), _shard(flags)
    _check_slurm_flags(flags)
    folder = SweepFolder(Path(values.workdir).expanduser())
    with show_progress(quiet_stages=True) as progress:
        loader = TaskLoader(values.data_dir, progress)
        titles = plan_runs(experiments)
        own = shard_of(list(titles), *shard)
        by_run = {
            run: job_of(run, titles[run], loader) for run in (own if values.outlined else titles)
        }
        if not values.outlined:
            jobs = list(by_run.values())
            if all(job.unreadable for job in jobs):
                raise InputError(str(jobs[0].unreadable))
            if not values.dry_run:
                outlines = [outline_of(each, by_run, values.data_dir) for each in experiments]
                _write_outlines(folder, outlines, jobs)
        jobs = [by_run[run] for run in own]
        # Two runs may be one job. Slurm's elements cut the whole list, so there both must stay.
        if not values.slurm:
            jobs = list({job.name: job for job in jobs}.values())
        if values.retrain and not values.dry_run:
            for job in jobs:
                folder.outdate(job.name)
        if values.slurm:
            _submit(flags, folder, jobs)
        elif values.dry_run:
            _list(folder, jobs, flags.values.retrain)
        else:
            worker = Worker(folder, loader, options, values.checkpoint_after, progress)
            _work(worker, folder, jobs)


def _define_flags() -> Flags:
    flags = Flags(__doc__)
    add_grid_flags(flags)
    add_run_flags(flags)
    flags.add("workdir", DEFAULT_FOLDER, "The sweep's folder. Many sweeps may share one.")
    flags.add("dry_run", False, "List the runs and their states; train and submit nothing.")
    flags.add("checkpoint_after", 30.0, "Save a stage that took this many seconds or more.")
    flags.add("shard", None, "I/N: only the I-th of N parts of the runs, counting from 0.")
    flags.add("outlined", False, "With --shard: read only its data, and write no experiments.")
    flags.add("slurm", False, "Submit the unfinished runs as a Slurm job array.")
    for name, (default, help, kind) in _SLURM_FLAGS.items():
        flags.add(name, default, f"With --slurm. {help}", kind)
    return flags


def _shard(flags: Flags) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", flags.values.shard if flags.given("shard") else "0/1")
    if not found or int(found[1]) >= int(found[2]):
        raise InputError(f"--shard is I/N with I from 0 to N - 1, and not {flags.values.shard!r}.")
    return int(found[1]), int(found[2])


def _resources(flags: Flags) -> slurm.Resources:
    values = flags.values
    return slurm.Resources(
        gpus=values.gpus,
        cpus=values.cpus,
        memory=values.memory,
        partition=values.partition,
        time=values.time,
        max_parallel=values.max_parallel,
        more=values.sbatch or (),
    )


def _check_slurm_flags(flags: Flags) -> None:
    given = [name for name in _SLURM_FLAGS if flags.given(name)]
    if given and not flags.values.slurm:
        raise InputError(f"--{given[0]} is for a cluster. Add --slurm, or leave it out.")
    if flags.values.slurm and flags.given("shard"):
        raise InputError("--slurm makes the shards itself. Leave out --shard.")
    if flags.values.runs_per_job < 1:
        raise InputError(f"--runs_per_job must be 1 or more, and is {flags.values.runs_per_job}.")
    _resources(flags).check()


def _write_outlines(folder: SweepFolder, outlines: Sequence[Outline], jobs: Sequence[Job]) -> None:
    folder.require_usable()
    unreadable = {job.name for job in jobs if job.unreadable}
    for outline in outlines:
        folder.write_outline(outline, saw_all_data=unreadable.isdisjoint(run_names(outline)))


def _list(folder: SweepFolder, jobs: Sequence[Job], retrain: bool) -> None:
    to_run = 0
    for job in jobs:
        is_finished = folder.is_finished(job.name)
        state = "finished"
        if retrain or not is_finished:
            state = "to run"
            to_run += 1
        reason = None if is_finished else job.unreadable or folder.why_unfinished(job.name)
        show(f"{state:<10}{job.title}" + (f" ({reason})" if reason else ""))
    show(f"\n{_runs(jobs)}: {len(jobs) - to_run} finished, {to_run} to run. This was a dry run.")


def _work(worker: Worker, folder: SweepFolder, jobs: Sequence[Job]) -> None:
    skipped = sum(folder.is_finished(job.name) for job in jobs)
    failures = worker.work(jobs)
    done = len(jobs) - skipped - len(failures)
    show(f"{_runs(jobs)}: {skipped} skipped as finished, {done} done, {len(failures)} failed.")
    show(f"For tables and figures: {shlex.join(['saim2', 'report', f'--workdir={folder.path}'])}")
    for job, reason in failures:
        show(f"Failed: {job.title}: {reason}")
    if failures:
        raise InputError(f"{len(failures)} of {len(jobs)} runs failed. A rerun tries only those.")


def _submit(flags: Flags, folder: SweepFolder, jobs: Sequence[Job]) -> None:
    shards = min(math.ceil(len(jobs) / flags.values.runs_per_job), slurm.MOST_ELEMENTS)
    elements = [
        shard
        for shard in range(shards)
        if flags.values.retrain
        or not all(folder.is_finished(job.name) for job in shard_of(jobs, shard, shards))
    ]
    if not elements:
        show("Every run is finished. Nothing was submitted.")
        return
    arguments = flags.arguments(without=("slurm", "dry_run", "retrain", *_SLURM_FLAGS))
    if not any(job.unreadable for job in jobs):  # Else the nodes may see data that are not here.
        arguments.append("--outlined")
    submission = slurm.prepare(arguments, elements, shards, folder.path, _resources(flags))
    if flags.values.dry_run:
        _list(folder, jobs, flags.values.retrain)
        show(f"\n{shlex.join(submission.command)}\n\n{submission.script.rstrip()}")
    else:
        show(f"Submitted job {slurm.submit(submission)}, an array of {len(elements)}.")
        show(f"Its script and logs are in {submission.path.parent}")


def _runs(jobs: Sequence[Job]) -> str:
    return "1 run" if len(jobs) == 1 else f"{len(jobs)} runs"
