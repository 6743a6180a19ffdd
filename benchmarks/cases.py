"""The command line of benchmarks that measure many cases, and keep those that are finished."""

import argparse
import json
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.pages import markdown
from saim2_jax.datasets.locations import SHARED_DATA

Record = dict[str, Any]
Cases = Iterator[tuple[str, str, Callable[[], Record]]]  # its suite, its name, and its measurement


def kept(path: Path, measure: Callable[[], Record]) -> Record:
    if not path.exists():
        record = {name: float(value) for name, value in measure().items()}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(record))
    return json.loads(path.read_text())


def main(functions: Sequence[Callable[[argparse.Namespace], Cases]], usage: str) -> None:
    commands = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(
        description=usage, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=commands)
    parser.add_argument("--features", default="auto")
    parser.add_argument("--suite", default="", help="only those whose names begin so")
    parser.add_argument("--development", action="store_true", help="domains that no table reports")
    parser.add_argument("--mixed", type=Path, default=SHARED_DATA / "mixed", help="its folder")
    parser.add_argument("--workdir", type=Path, default=Path("runs/cases"))
    options = parser.parse_args()
    logging.getLogger("saim2_jax").setLevel(logging.ERROR)
    folder = options.workdir / options.command / Path(options.features).name
    records = [
        {
            "suite": suite,
            "pair": name,
            **kept(folder / suite / f"{name.replace(':', '-to-')}.json", measure),
        }
        for suite, name, measure in commands[options.command](options)
        if suite.startswith(options.suite)
    ]
    if not records:
        parser.error(f"No suite's name begins with {options.suite!r}.")
    for suite, of_suite in pd.DataFrame(records).groupby("suite", sort=False):
        figures = of_suite.set_index("pair").drop(columns="suite").dropna(axis=1, how="all")
        table = figures.agg(["mean", "min", "max"]).T.map("{:.2f}".format)
        table = table.assign(least=figures.idxmin(), most=figures.idxmax())
        rows = [
            ["", "Mean", "Least", "Most", "Least at", "Most at"],
            *table.reset_index().to_numpy().tolist(),
        ]
        print(f"{suite}, {len(of_suite)} pairs\n\n{markdown(rows)}\n")
