"""The measurements. Each part returns JSON, and takes the command's options."""

import argparse
import collections
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed import jax_peer
from benchmarks.speed.contenders import CONTENDERS, SCAN_STEPS
from benchmarks.speed.limit import step_limit
from benchmarks.speed.peer import Settings
from benchmarks.stopwatch import run_python
from saim2_jax.datasets.catalogue import AMAZON_TASKS
from saim2_jax.datasets.tasks import TaskSpec
from saim2_jax.experiments.results import read_result
from saim2_jax.experiments.tasks import load_task

SEEDS = 10
_WIDE_CONTENDERS = ("ours", "torch", "torch_bag", "torch_bag_batched")
# The headline ratios are of these, and one timing is noisy. So they take five turns each.
_REPEATED = ("ours", "ours_vmap", "torch", "torch_bag_batched")
_PEER_STEPS = {"amazon5k": 4 * SCAN_STEPS, "processed_acl": SCAN_STEPS}


def step(options: argparse.Namespace) -> dict[str, Any]:
    names = options.contenders or list(CONTENDERS)
    return race("amazon5k", options.task, [*names, *[n for n in _REPEATED if n in names] * 4])


def wide(options: argparse.Namespace) -> dict[str, Any]:
    """30,000 features."""
    return race("processed_acl", options.task, options.contenders or _WIDE_CONTENDERS)


def whole(options: argparse.Namespace) -> dict[str, Any]:
    ours = _saim2("sweep", "--dataset=amazon5k")
    tasks = list(AMAZON_TASKS)[: options.torch_tasks]
    figures, output = run_python("-m", "benchmarks.speed.torch_job", SEEDS, *tasks)
    return {"ours": ours, "torch": figures | {"accuracy": float(output[-1]), "tasks": len(tasks)}}


def distance(options: argparse.Namespace) -> list[dict[str, Any]]:
    return _in_new_process("distance", "time_distances")


def skada(options: argparse.Namespace) -> list[dict[str, Any]]:
    return _in_new_process("skada_peer", "time_against_accuracy")


PARTS = {part.__name__: part for part in (step, wide, whole, distance, skada)}


def race(dataset: str, task_name: str, names: Any, seeds: int = SEEDS) -> dict[str, Any]:
    """A contender that is named several times counts with its median turn."""
    task, turns = load_task(TaskSpec(dataset, task_name)), collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "start.npz")
        np.savez(file, **jax_peer.pretrain(task, seeds)._asdict())
        for name in names:
            # Ours has costs for each stage, which are spread over a real stage's steps.
            steps = Settings().steps if name.startswith("ours") else _PEER_STEPS[dataset]
            figures, output = run_python(
                *("-m", "benchmarks.speed.contenders", name, dataset, task_name, file, steps),
                SAIM2_NATIVE="0" if CONTENDERS[name].plain_jax else "1",
                TORCHINDUCTOR_CACHE_DIR=str(Path(folder, name)),  # Empty, as XLA's cache is.
            )
            turns[name].append(json.loads(output[-1]) | {"peak_gb": figures["peak_gb"]})
            print(name, turns[name][-1], file=sys.stderr)
    contenders = {
        name: sorted(each, key=lambda turn: turn["step_ms"])[len(each) // 2]
        | {"turns_ms": [turn["step_ms"] for turn in each]}
        for name, each in turns.items()
    }
    sizes = {"dataset": dataset, "task": task_name, "features": task.problem.source.shape[1]}
    return sizes | {"contenders": contenders, "limit": step_limit(task, seeds)}


def _saim2(*arguments: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        figures, _ = run_python("-m", "saim2_jax", *arguments, f"--workdir={folder}")
        results = [read_result(path.parent) for path in Path(folder).rglob("result.json")]
    accuracy = float(np.mean([result["accuracy"]["mean"] for result in results]))
    return figures | {"accuracy": accuracy, "tasks": len(results)}


def _in_new_process(module: str, function: str) -> Any:
    script = f"import json, benchmarks.speed.{module} as m; print(json.dumps(m.{function}()))"
    return json.loads(run_python("-c", script).output[-1])
