"""What the accuracy benchmarks share: their flags, resumable runs, and Markdown tables."""

import argparse
import hashlib
import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from saim2_jax.experiments.results import RESULT, read_result
from saim2_jax.experiments.run import Run, execute


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--data_dir")
    parser.add_argument(
        "--workdir",
        type=Path,
        default=Path("runs/benchmarks"),
        help="finished runs in it are not repeated; empty it after changing the code or the data",
    )
    return parser


def folder_of(run: Run, options: argparse.Namespace) -> Path:
    digest = hashlib.sha256(json.dumps(run.config(), sort_keys=True).encode()).hexdigest()[:12]
    task = run.task.task.replace(":", "-to-")
    return options.workdir / f"{run.task.dataset}-{task}-{run.method.name}-{digest}"


def result_of(run: Run, options: argparse.Namespace) -> dict[str, Any]:
    """Runs exactly what `saim2 run` would, unless that was done before."""
    folder = folder_of(run, options)
    if not (folder / RESULT).exists():
        execute(run, folder, data_dir=options.data_dir)
        shutil.rmtree(folder / "checkpoints")  # Tens of megabytes a run, and no longer needed.
    return read_result(folder)


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header."""
    rule = ["---", *["---:"] * (len(rows[0]) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))
