"""What a run leaves beside its result: its loss curves, and the flags that repeat it."""

import csv
import io
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from saim2_jax.io.files import atomic_file
from saim2_jax.training.loop import Trained

LOSSES, FLAGS, TENSORBOARD = "losses.csv", "flags.txt", "tensorboard"


def write_losses(workdir: Path, rows: Sequence[tuple], tensorboard: bool) -> None:
    """Writes `losses.csv`, and deletes any TensorBoard events of an earlier result.

    Args:
        workdir: The run's folder.
        rows: From `loss_rows`.
        tensorboard: Whether to write the same as TensorBoard events.
    """
    text = io.StringIO()
    csv.writer(text).writerows([("seed", "stage_number", "stage", "term", "step", "value"), *rows])
    with atomic_file(workdir / LOSSES) as file:
        file.write(text.getvalue().encode())
    for events in workdir.glob(f"{TENSORBOARD}/seed_*/events.out.tfevents.*"):
        events.unlink()  # They are the curves of the result that this one replaces.
    if tensorboard:
        from tensorboardX import SummaryWriter

        for seed, of_seed in itertools.groupby(rows, lambda row: row[0]):
            with SummaryWriter(workdir / TENSORBOARD / f"seed_{seed}") as writer:
                for _, number, stage, term, step, value in of_seed:
                    writer.add_scalar(f"{number}_{stage}/{term}", value, step)


def read_losses(workdir: Path) -> list[tuple]:
    """The rows that `write_losses` wrote to `workdir`."""
    with (workdir / LOSSES).open(encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    return [
        (int(seed), int(number), stage, term, int(step), np.float32(value))
        for seed, number, stage, term, step, value in rows
    ]


def write_flags(workdir: Path, flags: Mapping[str, Any]) -> None:
    """Writes `flags.txt`, a flag file that repeats the run.

    Args:
        workdir: The run's folder.
        flags: Values by name. Those that are None are left out.
    """
    lines = ["# saim2 run --flagfile=THIS_FILE --workdir=DIR"]
    lines += [f"--{name}={value}" for name, value in flags.items() if value is not None]
    with atomic_file(workdir / FLAGS) as file:
        file.write("\n".join([*lines, ""]).encode())


def loss_rows(trained: Trained, seeds: Sequence[int]) -> Iterator[tuple]:
    """The rows of `losses.csv`: seed, stage number, stage, term, step and value.

    Each value is a mean over the steps since the one before. The term `loss` is the others' sum.

    Args:
        trained: A finished training.
        seeds: Its seeds' numbers.
    """
    for place, seed in enumerate(seeds):
        for number, (stage, result) in enumerate(
            zip(trained.planned, trained.stages, strict=True), 1
        ):
            for term, values in {"loss": result.losses, **result.terms}.items():
                interval = stage.steps // values.shape[1]
                for count, value in enumerate(values[place], 1):
                    yield seed, number, stage.name, term, count * interval, value
