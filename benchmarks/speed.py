"""The adaptation step beside eager PyTorch, and a whole task's time and memory. Run it alone.

python -m benchmarks.speed
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
import torch

from benchmarks.runs import markdown
from benchmarks.torch_saim2 import Domains, TorchAdaptation
from saim2_jax.data.benchmarks.tasks import Task, TaskSpec, load_task
from saim2_jax.methods.problem import Problem
from saim2_jax.methods.saim2 import Saim2
from saim2_jax.training.groups import unstack
from saim2_jax.training.inference import predict
from saim2_jax.training.loop import train
from saim2_jax.training.placement import place_problem

SEEDS = range(10)
METHOD = Saim2()


def problem_of(task: Task) -> Problem:
    return Problem(task.source, task.labels, task.pool, task.classes)


def time_jax(task: Task, path: str, seeds_per_group: int | None) -> tuple[float, float]:
    """Seconds for the adaptation of all seeds, through the product's own loop, and accuracy."""
    options: dict = {"path": path, "seeds_per_group": seeds_per_group}
    train(
        METHOD.replace(pretrain_steps=50, steps=50), problem_of(task), SEEDS, **options
    )  # Compiles.
    reported: dict[tuple[str, int], float] = {}

    def note_time(what: str, done: int, total: int) -> None:
        reported.setdefault((what, done), time.perf_counter())

    params = train(METHOD, problem_of(task), SEEDS, progress=note_time, **options).params
    seconds = reported["saim2: adapt", METHOD.steps] - reported["saim2: adapt", 0]
    return seconds, np.mean(predict(METHOD, params, task.test).argmax(axis=2) == task.test_labels)


def time_torch(task: Task) -> tuple[float, float]:
    """The same, from the same pretrained models. Fitting the mixture is not charged to PyTorch."""
    problem = problem_of(task)
    pretrained = train(METHOD, problem, SEEDS, phase="pretrain").params
    prepare, data = jax.jit(METHOD.plan(problem).stages[1].prepare), place_problem(problem)
    domains, test = Domains(problem), task.test.toarray()  # type: ignore[union-attr]
    seconds, accuracies = 0.0, []
    for seed, params in enumerate(unstack(pretrained, len(SEEDS))):
        torch.manual_seed(seed)
        pseudo = np.asarray(prepare(jax.random.key(seed), params, data).pseudo_dataset.samples)
        model = TorchAdaptation(METHOD, domains, params, pseudo)
        started = time.perf_counter()
        for _ in range(METHOD.steps):
            model.step()
        seconds += time.perf_counter() - started
        accuracies.append(np.mean(model.predict(test) == task.test_labels))
    return seconds, float(np.mean(accuracies))


def measure_whole_task(task: str, method: str) -> tuple[float, float]:
    """Seconds and peak gigabytes of a new process, with nothing compiled by XLA beforehand."""
    with tempfile.TemporaryDirectory() as workdir:
        command = [sys.executable, "-m", "launch.main", f"--task={task}", f"--workdir={workdir}"]
        command.append(f"--method={method}")
        environment = {**os.environ, "JAX_ENABLE_COMPILATION_CACHE": "false"}
        started = time.perf_counter()
        process = subprocess.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, _, usage = os.wait4(process.pid, 0)
        if not Path(workdir, "result.json").exists():
            raise SystemExit(f"{' '.join(command)} failed.")
        return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", default="K2E")
    options = parser.parse_args()
    whole = {name: measure_whole_task(options.task, name) for name in ("saim2", "saim2_plus")}
    task = load_task(TaskSpec("amazon5k", options.task))
    # Weight decay makes denormal numbers. XLA flushes them; unless told to, PyTorch slows down.
    torch.set_flush_denormal(True)
    timings = {
        f"PyTorch {torch.__version__}: eager, dense, fused Adam, seed after seed": time_torch(task),
        f"JAX {jax.__version__}: the default path": time_jax(task, "auto", None),
        "JAX: sparse, one vmap of ten seeds": time_jax(task, "sparse", len(SEEDS)),
        "JAX: dense, one vmap of ten seeds": time_jax(task, "dense", len(SEEDS)),
    }
    yardstick = next(iter(timings.values()))[0]
    rows = [["Adaptation of ten seeds", "ms a step", "Speed-up", "Accuracy"]]
    for name, (seconds, accuracy) in timings.items():
        milliseconds = 1000 * seconds / METHOD.steps
        rows.append(
            [name, f"{milliseconds:.1f}", f"{yardstick / seconds:.1f}", f"{100 * accuracy:.1f}"]
        )
    print(f"{options.task} on {os.cpu_count()} cores, JAX on {jax.default_backend()}\n")
    print(markdown(rows))
    rows = [["The whole task, compilation included", "Seconds", "Peak GB"]]
    rows += [[f"`{name}`", f"{time:.1f}", f"{peak:.2f}"] for name, (time, peak) in whole.items()]
    print(f"\n{markdown(rows)}")


if __name__ == "__main__":
    main()
