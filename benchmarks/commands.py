"""Times whole commands beside other checkouts, which take turns. Run it on an idle machine.

    git worktree add ../released COMMIT
    python -m benchmarks.commands --beside ../released [--jobs first reviews tfidf run predict]

"Cold" is the first command after an install: the encoder is downloaded, but nothing is compiled and
no vector is cached. "Warm" is the same command again.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.cost import real_reviews
from benchmarks.pages import markdown
from benchmarks.spliced_reviews import write_reviews
from benchmarks.stopwatch import describe, machine, run_python
from saim2_jax.datasets.locations import SHARED_DATA

_HERE = Path(__file__).parents[1]
_ROWS, _NEW_ROWS = 2_000, 10_000
# Only the encoder's own work is timed, once it is loaded and compiled.
_ENCODER_ALONE = """
import csv, sys, time
from saim2_jax.features.pretrained import encoders
_, encode = encoders.load(encoders.spec_of("english", None, 8))
texts = [row["text"] for row in csv.DictReader(open(sys.argv[1], encoding="utf-8"))]
encode(texts[:2])
started = time.perf_counter()
encode(texts)
print(time.perf_counter() - started)
"""
Figures = Iterator[tuple[str, float]]


class Checkout:
    """Runs one checkout's code, with caches and outputs in a folder of its own."""

    def __init__(self, path: Path, folder: Path) -> None:
        self.folder = folder
        self.variables = {
            "PYTHONPATH": str(path),
            "SAIM2_CACHE_DIR": str(folder / "cache"),
            "NUMBA_CACHE_DIR": str(folder / "numba"),
            "JAX_ENABLE_COMPILATION_CACHE": "true",
            "SAIM2_DATA_DIR": os.environ.get("SAIM2_DATA_DIR") or str(SHARED_DATA.resolve()),
        }
        run_python("-m", "compileall", "-q", path / "saim2_jax")  # As pip does.

    def seconds(self, *arguments: str) -> float:
        return run_python("-P", "-m", *arguments, **self.variables).figures["seconds"]

    def fit(self, *flags: str) -> float:
        return self.seconds("saim2_jax", "fit", self.model, "--overwrite", *flags)

    @property
    def model(self) -> str:
        return f"--model={self.folder / 'model'}"


def first(checkout: Checkout, files: Path) -> Figures:
    for state in "cold", "warm":
        target = _HERE / "examples" / "gadgets.csv"
        yield f"The README's `fit`, {state}", checkout.fit(f"--target={target}")


def reviews(checkout: Checkout, files: Path) -> Figures:
    """It follows `first`, so that only these reviews are new."""
    target = files / "target.csv"
    yield "`fit` on 2,000 new reviews", checkout.fit(f"--target={target}")
    alone = run_python("-P", "-c", _ENCODER_ALONE, target, **checkout.variables)
    yield "The encoder alone on those", float(alone.output[0])
    flags = checkout.model, f"--input={target}", f"--report={checkout.folder / 'page.html'}"
    yield "`shares --report` after that", checkout.seconds("saim2_jax", "shares", *flags)


def predict(checkout: Checkout, files: Path) -> Figures:
    """It follows `reviews`, whose model it uses."""
    flags = f"--input={files / 'new.csv'}", f"--output={checkout.folder / 'new.csv'}"
    seconds = checkout.seconds("saim2_jax", "predict", checkout.model, *flags)
    yield "`predict` on 10,000 new reviews", seconds


def tfidf(checkout: Checkout, files: Path) -> Figures:
    flags = f"--source={files / 'source.csv'}", f"--target={files / 'target.csv'}"
    for state in "cold", "warm":
        seconds = checkout.fit(*flags, "--features=tfidf")
        yield f"`fit` with tf-idf, 2,000 + 2,000 reviews, {state}", seconds


def run(checkout: Checkout, files: Path) -> Figures:
    for state in "cold", "warm":
        flags = "--task=K2E", "--seeds=10", f"--workdir={checkout.folder / state}"
        yield (
            f"`launch.main --task=K2E --seeds=10`, {state}",
            checkout.seconds("launch.main", *flags),
        )


Job = Callable[[Checkout, Path], Figures]
# The jobs of one series share their caches.
_SERIES: tuple[tuple[Job, ...], ...] = (first, reviews, predict), (tfidf,), (run,)


def main() -> None:
    names = [job.__name__ for series in _SERIES for job in series]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--beside", type=lambda path: Path(path).resolve(), nargs="*", default=[])
    parser.add_argument("--jobs", choices=names, nargs="+", default=names)
    options, rows = parser.parse_args(), dict[str, list[str]]()
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
    with tempfile.TemporaryDirectory() as scratch:
        files, own = Path(scratch), real_reviews("kitchen", "electronics")
        write_reviews(files / "source.csv", real_reviews("books"), _ROWS)
        write_reviews(files / "target.csv", own[-_ROWS:], _ROWS)
        # A few hundred DVDs make up the number.
        write_reviews(files / "new.csv", [*own[:-_ROWS], *real_reviews("dvd")], _NEW_ROWS)
        for series in _SERIES:
            paths = [_HERE, *options.beside]
            checkouts = [Checkout(path, Path(tempfile.mkdtemp(dir=files))) for path in paths]
            for job in (job for job in series if job.__name__ in options.jobs):
                for title, seconds in (each for c in checkouts for each in job(c, files)):
                    rows.setdefault(title, []).append(f"{seconds:.1f}")
    header = ["Seconds", "This checkout", *(path.name for path in options.beside)]
    print(describe(machine()), markdown([header, *([k, *v] for k, v in rows.items())]), sep="\n\n")


if __name__ == "__main__":
    main()
