"""A sweep as a Slurm job array. Element i runs the same command with `--shard=i/N`."""

import hashlib
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from saim2_jax.errors import InputError
from saim2_jax.io.files import atomic_file

MOST_ELEMENTS = 1000  # Slurm's default MaxArraySize is 1001.
_TIME = re.compile(r"(\d+-)?\d+(:\d+){0,2}")


class Resources(NamedTuple):
    """Of each element of the array. None leaves the choice to the cluster."""

    gpus: int = 0
    cpus: int | None = None
    memory: str | None = None
    partition: str | None = None
    time: str | None = None
    max_parallel: int | None = None
    more: Sequence[str] = ()  # options for sbatch, as they are

    def check(self) -> None:
        """Refuses values that Slurm would refuse, with the name of their flag."""
        if self.time is not None and not _TIME.fullmatch(self.time):
            raise InputError(f"--time is minutes, H:M:S or D-H:M:S, and not {self.time!r}.")
        for name, value, least in (
            ("gpus", self.gpus, 0),
            ("cpus", self.cpus, 1),
            ("max_parallel", self.max_parallel, 1),
        ):
            if value is not None and value < least:
                raise InputError(f"--{name} must be {least} or more, and is {value}.")


class Submission(NamedTuple):
    script: str
    path: Path  # where the script is kept
    command: list[str]


def prepare(
    arguments: Sequence[str], elements: Sequence[int], shards: int, folder: Path, needs: Resources
) -> Submission:
    """The script and the sbatch command for a sweep. Nothing is written yet.

    Args:
        arguments: The flags of `saim2 sweep` that each element gets.
        elements: The shards to submit, in ascending order.
        shards: How many shards the whole sweep has.
        folder: The sweep's folder. The script and the logs go into its `slurm/`.
        needs: What each element asks of the cluster.
    """
    worker = shlex.join([sys.executable, "-m", "saim2_jax", "sweep", *arguments])
    script = (
        "#!/bin/bash\n"
        "# One element of a sweep. It skips what is finished, so it may be requeued at any time.\n"
        f"cd {shlex.quote(str(Path.cwd()))} || exit\n"
        f'exec {worker} --shard="${{SLURM_ARRAY_TASK_ID:?}}/{shards}"\n'
    )
    folder = folder.absolute() / "slurm"
    path = folder / f"sweep-{hashlib.sha256(script.encode()).hexdigest()[:12]}.sh"
    options = {
        "job-name": "saim2",
        "array": _ranges(elements) + (f"%{needs.max_parallel}" if needs.max_parallel else ""),
        "output": f"{str(folder).replace('%', '%%')}/%A_%a.log",
        "open-mode": "append",
        "nodes": 1,
        "gres": f"gpu:{needs.gpus}" if needs.gpus else None,
        "cpus-per-task": needs.cpus,
        "mem": needs.memory,
        "partition": needs.partition,
        "time": needs.time,
    }
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
    command = ["sbatch", "--parsable", "--requeue", *flags, *needs.more, str(path)]
    return Submission(script, path, command)


def submit(submission: Submission) -> str:
    """Writes the script and runs sbatch. Returns the array's job id.

    Args:
        submission: From `prepare`.
    """
    submission.path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(submission.path) as file:
        file.write(submission.script.encode())
    # The jobs inherit these variables, and must count their own cores.
    variables = {name: value for name, value in os.environ.items() if name != "PJRT_NPROC"}
    try:
        answer = subprocess.run(submission.command, capture_output=True, text=True, env=variables)
    except FileNotFoundError as error:
        raise InputError(
            f"sbatch is not installed here. On the cluster, run: {shlex.join(submission.command)}"
        ) from error
    if answer.returncode:
        raise InputError(f"Slurm refused the array: {' '.join(answer.stderr.split())}")
    return answer.stdout.strip().partition(";")[0]


def _ranges(numbers: Sequence[int]) -> str:
    """0, 1, 2, 5 as 0-2,5."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and number == runs[-1][-1] + 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
