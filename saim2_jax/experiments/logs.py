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
    with (workdir / LOSSES).open(encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    return [
        (int(a), int(b), stage, term, int(c), np.float32(d)) for a, b, stage, term, c, d in rows
    ]


def write_flags(workdir: Path, flags: Mapping[str, Any]) -> None:
    lines = ["# saim2 run --flagfile=THIS_FILE --workdir=DIR"]
    lines += [f"--{name}={value}" for name, value in flags.items() if value is not None]
    with atomic_file(workdir / FLAGS) as file:
        file.write("\n".join([*lines, ""]).encode())


def loss_rows(trained: Trained, seeds: Sequence[int]) -> Iterator[tuple]:
    """Each value is a mean over the steps since the one before. `loss` is the terms' sum."""
    for place, seed in enumerate(seeds):
        for number, (stage, result) in enumerate(
            zip(trained.planned, trained.stages, strict=True), 1
        ):
            for term, values in {"loss": result.losses, **result.terms}.items():
                interval = stage.steps // values.shape[1]
                for count, value in enumerate(values[place], 1):
                    yield seed, number, stage.name, term, count * interval, value
