"""Tests the GPU, and then times it beside PyTorch on the same card. It uses no network.

    python -m benchmarks.gpu

It needs `pip install -e ".[test,embeddings]"`, amazon5k (see `SAIM2_DATA_DIR`), and one earlier use
of `--features=english`. With --rehearse it goes through the same motions on a CPU, briefly.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from benchmarks.pages import markdown
from benchmarks.speed.contenders import CONTENDERS
from benchmarks.speed.parts import race
from saim2_jax.data.datasets.locations import DataFiles
from saim2_jax.data.datasets.synthetic import SYNTHETIC
from saim2_jax.errors import InputError
from saim2_jax.features.pretrained import encoders

_CONTENDERS = "ours", "torch", "torch_batched"
_SENTENCES = 8  # Of a text, which is then about as long as a review.
_TORCH_BATCH = 128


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


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rehearse", action="store_true")
    is_real = not parser.parse_args().rehearse
    device = "cuda" if is_real else "cpu"
    os.environ.update(HF_HUB_OFFLINE="1", XLA_PYTHON_CLIENT_PREALLOCATE="false", PEER_DEVICE=device)
    import jax

    if is_real and jax.default_backend() != "gpu":
        sys.exit("JAX sees no GPU. docs/cluster.md says how to install it for one.")
    print(jax.devices()[0].device_kind, flush=True)
    tests = [sys.executable, "-m", "pytest", "-q", "-m", "", "tests/test_gpu.py", "tests/core"]
    failed = subprocess.call([*tests, "-n", "4"] if is_real else tests[:-1])
    try:
        print(steps((10, 100) if is_real else (2,)), end="\n\n", flush=True)
        print(encoder(4000 if is_real else 32, device))
    except InputError as error:
        sys.exit(str(error))
    sys.exit("Some tests failed; see above." if failed else 0)


if __name__ == "__main__":
    main()
