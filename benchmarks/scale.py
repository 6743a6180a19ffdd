"""Time and peak memory of `saim2 fit`, `predict` and `shares` as the input grows.

python -m benchmarks.scale

Each figure is one new process, from its start to its exit, with nothing compiled by XLA beforehand.
The reviews are spliced from real ones (`spliced_reviews.py`) in a temporary folder, which needs
about 1.5 GB. Each result joins the JSON file as soon as it is measured.
"""

import argparse
import collections
import functools
import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.pages import fill_in, markdown
from benchmarks.spliced_reviews import (
    spliced_reviews,
    with_five_classes,
    with_huge_document,
    write_reviews,
)
from benchmarks.stopwatch import cache_kernels, describe, machine, run_python
from saim2_jax.features.tfidf import MAX_TERMS
from saim2_jax.io.files import atomic_file

FIT_ROWS, PREDICT_ROWS = 2_000, 10_000  # At a scale of 1.
_DOMAINS = {"source": "electronics", "target": "kitchen", "input": "kitchen"}
_SAIM2, _PEER = ("-m", "saim2_jax"), ("-m", "benchmarks.sklearn_pipeline")
RESULTS, PAGE = Path("benchmarks/results/scale.json"), Path("docs/measurements.md")
HUGE, FIVE, PARQUET, XLSX = "one of them huge", "five classes", "Parquet", "XLSX"
LABELS = "a tenth of the target labelled"
# The commands of each part, and their variants.
PARTS = {
    "fit": [("fit", "")],
    "predict": [("predict", "")],
    "peer": [("peer", "")],
    "shares": [("shares", "")],
    "five": [("fit", FIVE)],
    "labels": [("fit", LABELS)],
    "formats": [("fit", PARQUET), ("fit", XLSX)],
    "huge": [("fit", HUGE), ("predict", HUGE)],
}

Result = dict[str, Any]


class Case(NamedTuple):
    command: str  # fit, predict, shares or peer
    variant: str
    rows: int  # in each file


def cases_of(part: str, scales: Sequence[float]) -> Iterator[Case]:
    for command, variant in PARTS[part]:
        rows = FIT_ROWS if command == "fit" else PREDICT_ROWS
        yield from (
            Case(command, variant, int(rows * n)) for n in ([1] if part == "huge" else scales)
        )


class Bench:
    """Makes each corpus and model in `folder` when a case first needs it."""

    def __init__(self, folder: Path, data_dir: str | None) -> None:
        self._folder, self._data_dir = folder, data_dir

    def measure(self, case: Case) -> Result:
        roles = ("source", "target") if case.command == "fit" else ("input",)
        files = [self._corpus(role, case.rows, case.variant) for role in roles]
        output = self._folder / "predictions.csv"
        if case.command == "peer":
            figures, _ = run_python(*_PEER, "predict", self._peer_model, files[0], output)
        else:
            flags = [f"--{role}={file}" for role, file in zip(roles, files, strict=True)]
            flags.append(f"--model={self._path(case) if case.command == 'fit' else self._model}")
            flags += [f"--output={output}"] * (case.command == "predict")
            flags += ["--features=tfidf"] * (case.command == "fit")
            if case.variant == LABELS:  # They are the target's first rows.
                flags.append(f"--target_labels={self._corpus('target', case.rows // 10)}")
            figures, _ = run_python(*_SAIM2, case.command, *flags)
        output.unlink(missing_ok=True)
        megabytes = round(sum(file.stat().st_size for file in files) / 1e6, 1)
        return {**case._asdict(), "input_mb": megabytes, **figures}

    @functools.cached_property
    def _model(self) -> Path:
        smallest = Case("fit", "", FIT_ROWS)
        if not self._path(smallest).exists():
            self.measure(smallest)
        return self._path(smallest)

    @functools.cached_property
    def _peer_model(self) -> Path:
        model = self._folder / "peer.joblib"
        run_python(*_PEER, "fit", self._corpus("source", FIT_ROWS), model, MAX_TERMS)
        return model

    def _path(self, case: Case) -> Path:
        return self._folder / "-".join(map(str, case))

    def _corpus(self, role: str, rows: int, variant: str = "") -> Path:
        suffix = variant.lower() if variant in (PARQUET, XLSX) else "csv"
        change = {HUGE: with_huge_document, FIVE: with_five_classes}.get(variant, iter)
        path = self._folder / f"{role}-{rows}-{change.__name__}.{suffix}"
        if not path.exists():
            write_reviews(path, change(spliced_reviews(_DOMAINS[role], role, self._data_dir)), rows)
        return path


def tables(results: dict[Case, Result], hardware: Result) -> str:
    """A row for each command and variant, and a column for each size."""
    cells: dict[str, dict[float, str]] = collections.defaultdict(dict)
    for case in sorted(results, key=lambda case: (case.command, case.variant)):
        name = "scikit-learn's `predict`" if case.command == "peer" else f"`{case.command}`"
        title = name + f", {case.variant}" * bool(case.variant)
        size = case.rows / (FIT_ROWS if case.command == "fit" else PREDICT_ROWS)
        cells[title][size] = "{seconds:.1f} ({peak_gb:.2f})".format(**results[case])
    sizes = sorted({size for row in cells.values() for size in row})
    rows = [["Seconds (peak GB)", *(f"Size {size:g}" for size in sizes)]]
    rows += [[title, *(row.get(size, "") for size in sizes)] for title, row in cells.items()]
    return f"{describe(hardware)}\n\n{markdown(rows)}"


def earlier_results(path: Path, hardware: Result) -> dict[Case, Result]:
    """Only those of this machine and these versions, since others do not compare."""
    stored = json.loads(path.read_text()) if path.exists() else {}
    results = stored["results"] if stored.get("machine") == hardware else []
    return {Case._make(result[field] for field in Case._fields): result for result in results}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument(
        "--scales",
        nargs="+",
        type=float,
        default=[1, 10, 100],
        help=f"1 is {FIT_ROWS} + {FIT_ROWS} rows to fit, and {PREDICT_ROWS} to predict",
    )
    parser.add_argument("--resume", action="store_true", help="skip what --output holds already")
    parser.add_argument("--output", type=Path, default=RESULTS)
    parser.add_argument("--data_dir")
    options = parser.parse_args()
    hardware = machine()
    results = earlier_results(options.output, hardware)
    cases = dict.fromkeys(case for part in options.parts for case in cases_of(part, options.scales))
    options.output.parent.mkdir(parents=True, exist_ok=True)
    cache_kernels()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.data_dir)
        for case in cases:
            if options.resume and case in results:
                continue
            results[case] = bench.measure(case)
            print(results[case], file=sys.stderr)
            stored = {"machine": hardware, "results": list(results.values())}
            with atomic_file(options.output) as file:
                file.write(f"{json.dumps(stored, indent=1)}\n".encode())
    print(text := tables(results, hardware))
    if options.output == RESULTS:
        PAGE.write_text(fill_in(PAGE.read_text("utf-8"), {"scale": text}), "utf-8")


if __name__ == "__main__":
    main()
