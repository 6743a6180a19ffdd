"""Whole commands beside the same commands of the first release, taking turns."""

import collections
import io
import statistics
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.spliced_reviews import spliced_reviews, write_reviews
from benchmarks.stopwatch import run_python

RELEASE = "71b8b66"
_ROUNDS, _ROWS = 5, 2_000
_ONE_TEXT = """
import csv, statistics, sys, timeit
from saim2_jax import SAIM2TextClassifier
model = SAIM2TextClassifier.load(sys.argv[1])
texts = [row[0] for row in csv.reader(open(sys.argv[2], encoding="utf-8"))][1:300]
print(statistics.median(timeit.timeit(lambda: model.predict([text]), number=1) for text in texts))
"""


def beside_the_release() -> list[dict[str, Any]]:
    """For each job, the median seconds of each version. It needs the Git history."""
    seconds: dict[str, dict[str, list[float]]] = collections.defaultdict(
        lambda: collections.defaultdict(list)
    )
    archive = subprocess.check_output(["git", "archive", RELEASE, "saim2_jax"])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(folder, filter="data")
        versions = {"release": folder, "now": Path.cwd()}
        for version, code in versions.items():
            # For bytecode and numba's kernels, and so that `fit` has met other files.
            _Session(code, folder / version).fit("earlier", _ROWS - 100)
        for number in range(_ROUNDS):
            for version, code in versions.items():
                for job, taken in _Session(code, folder / version).jobs(str(number)):
                    seconds[job][version].append(taken)
    return [
        {"job": job} | {version: statistics.median(each) for version, each in taken.items()}
        for job, taken in seconds.items()
    ]


class _Session:
    """Commands of one version, with a cache of its own."""

    def __init__(self, code: Path, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._variables = {"PYTHONPATH": str(code), "JAX_ENABLE_COMPILATION_CACHE": "true"}

    def jobs(self, name: str) -> Iterator[tuple[str, float]]:
        for title, workdir in (("the first time", "first"), ("again, in a new folder", "again")):
            flags = "--task=K2E", "--seeds=10", f"--workdir={self._folder / workdir / name}"
            yield f"`run`, K2E, ten seeds, {title}", self._saim2("run", *flags, cache=name)
        yield f"`fit` on {_ROWS:,} + {_ROWS:,} new reviews", self.fit(name, _ROWS)
        model, reviews = self._folder / f"model {name}", self._folder / "target.csv"
        flags = f"--model={model}", f"--input={reviews}", f"--output={self._folder / 'out.csv'}"
        yield f"`predict` on {_ROWS:,} rows", self._saim2("predict", *flags)
        one_text = run_python("-P", "-c", _ONE_TEXT, model, reviews, **self._variables)
        yield "One text from Python", float(one_text.output[-1])

    def fit(self, name: str, rows: int) -> float:
        flags = [f"--model={self._folder / f'model {name}'}", "--features=tfidf"]
        for role, domain in (("source", "electronics"), ("target", "kitchen")):
            reviews = spliced_reviews(domain, role + name, None)
            flags.append(f"--{role}={write_reviews(self._folder / f'{role}.csv', reviews, rows)}")
        return self._saim2("fit", *flags)

    def _saim2(self, *arguments: str, cache: str = "of fit") -> float:
        variables = self._variables | {"SAIM2_CACHE_DIR": str(self._folder / f"cache {cache}")}
        return run_python("-P", "-m", "saim2_jax", *arguments, **variables).figures["seconds"]
