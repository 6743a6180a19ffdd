"""Tests the GPU, times it beside PyTorch, and trains all layers of an encoder. It uses no network.

    python -m benchmarks.gpu

It needs `pip install -e ".[test,embeddings]"`, amazon5k and sorted_data_acl (see
`SAIM2_DATA_DIR`), and one earlier use of `--features=english`.
With --rehearse it goes through the same motions on a CPU, briefly.
"""

import argparse
import dataclasses
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
from flax import nnx

from benchmarks.pages import markdown
from benchmarks.speed.contenders import CONTENDERS
from benchmarks.speed.parts import race
from saim2_jax.datasets.locations import DataFiles
from saim2_jax.datasets.synthetic import SYNTHETIC
from saim2_jax.errors import InputError
from saim2_jax.experiments.run import Options, Run, execute
from saim2_jax.features.pretrained import encoders
from saim2_jax.methods.saim2 import Saim2
from saim2_jax.research import TaskSpec, load_task
from saim2_jax.training.loop import train

_CONTENDERS = "ours", "torch", "torch_batched"
_SENTENCES = 8  # Of a text, which is then about as long as a review.
_TORCH_BATCH = 128
_REHEARSED = "mean_teacher or all_layers or arrays"


def steps(seed_counts: tuple[int, ...]) -> str:
    rows = [["ms a step on D2K", *(CONTENDERS[name].title for name in _CONTENDERS)]]
    for seeds in seed_counts:
        found = race("amazon5k", "D2K", _CONTENDERS, seeds)["contenders"]
        rows.append([f"{seeds} seeds", *(f"{found[name]['step_ms']:.2f}" for name in _CONTENDERS)])
    return markdown(rows)


def encoder(count: int, device: str) -> str:
    from sentence_transformers import SentenceTransformer

    short = DataFiles(SYNTHETIC, None).read("novels", "source").documents * count
    texts = [" ".join(short[first : first + 1 + first % _SENTENCES]) for first in range(count)]
    spec, ours = encoders.load(encoders.spec_of("english", None))
    model = SentenceTransformer(spec.model, revision=spec.revision, device=device)
    contenders: dict[str, Callable[[list[str]], Any]] = {
        "saim2-jax": ours,
        "sentence-transformers": lambda some: model.encode(
            some, prompt=spec.prefix, batch_size=_TORCH_BATCH
        ),
    }
    rows = [["`english`", "Texts a second"]]
    for title, encode in contenders.items():
        encode(texts)  # Compiles.
        started = time.perf_counter()
        encode(texts)
        rows.append([title, f"{count / (time.perf_counter() - started):,.0f}"])
    return markdown(rows)


class _Mlp(nn.Module):
    @nn.compact
    def __call__(self, rows: jax.Array, train: bool) -> jax.Array:
        hidden = nn.BatchNorm(not train)(nn.Dense(50)(rows))
        return nn.Dropout(0.1)(nn.sigmoid(hidden), not train)


class _WithModule(Saim2, kw_only=True):
    def encoder(self, features: int, rngs: nnx.Rngs) -> nn.Module:
        return _Mlp()


def modules(seeds: int, count: int) -> str:
    problem, rows = (
        load_task(TaskSpec("amazon5k", "D2K")).problem,
        [[f"{seeds} seeds", "ms a step"]],
    )
    for title, cls in ("The paper's encoder", Saim2), ("Dense, BatchNorm, Dropout", _WithModule):
        method = cls(steps=count, pretrain_steps=count)
        train(method, problem, range(seeds))  # Compiles.
        started = time.perf_counter()
        train(method, problem, range(seeds))
        rows.append([title, f"{1000 * (time.perf_counter() - started) / (2 * count):.2f}"])
    return markdown(rows)


def tuning(task: TaskSpec, method: Saim2) -> str:
    with tempfile.TemporaryDirectory() as folder:
        result = execute(Run(task, method, range(1)), Path(folder), Options(scorers=False))
    assert result is not None
    titles = {"source_only": "Source only, frozen", "control": "Control", "accuracy": "SAIM²"}
    rows = [[f"{task.dataset} {task.task}, {task.tune_layers} layers tuned", "Accuracy"]]
    rows += [[title, f"{result[key]['mean']:.2f}"] for key, title in titles.items()]
    return f"{markdown(rows)}\n\nThat took {result['seconds']:.0f} s."


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rehearse", action="store_true")
    is_real = not parser.parse_args().rehearse
    device = "cuda" if is_real else "cpu"
    os.environ.update(HF_HUB_OFFLINE="1", XLA_PYTHON_CLIENT_PREALLOCATE="false", PEER_DEVICE=device)
    if is_real and jax.default_backend() != "gpu":
        sys.exit("JAX sees no GPU. docs/experiments.md says how to install it for one.")
    print(jax.devices()[0].device_kind, flush=True)
    tests = [sys.executable, "-m", "pytest", "-q", "-m", "", "tests/test_gpu.py", "tests/core"]
    failed = subprocess.call(
        [*tests, "-n", "4"] if is_real else [*tests[:-1], "-k", _REHEARSED],
        env=os.environ | {"SAIM2_REHEARSE": "1"},
    )
    try:
        print(steps((10, 100) if is_real else (2,)), end="\n\n", flush=True)
        print(encoder(4000 if is_real else 32, device), end="\n\n", flush=True)
        print(modules(*((10, 500) if is_real else (1, 50))), end="\n\n", flush=True)
        if is_real:
            task = TaskSpec("sorted_data_acl", "K2E", "english", tune_layers=10)
            print(tuning(task, Saim2(batch_size=32, pretrain_steps=200, steps=200)))
        else:
            task = TaskSpec("synthetic", "novels:gadgets", "english", tune_layers=10, tune_steps=1)
            print(tuning(dataclasses.replace(task, test_positive_share=0.95), Saim2(batch_size=8)))
    except InputError as error:
        sys.exit(str(error))
    sys.exit("Some tests failed; see above." if failed else 0)


if __name__ == "__main__":
    main()
