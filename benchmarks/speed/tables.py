"""The parts' results as Markdown. The JSON file holds more figures."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.pages import markdown
from benchmarks.speed.contenders import CONTENDERS


def _race(race: dict[str, Any]) -> str:
    contenders, limit = race["contenders"], race["limit"]["limit_ms"]
    title = "{task}, {features:,} features".format(**race)
    rows = [[title, "ms a step", "Against ours", "Compiling, s"]]
    ours = contenders.get("ours", {}).get("step_ms", np.nan)
    for name, found in sorted(contenders.items(), key=lambda pair: pair[1]["step_ms"]):
        figures = found["step_ms"], found["step_ms"] / ours, found["compile_seconds"]
        rows.append([CONTENDERS[name].title, *(f"{figure:.1f}" for figure in figures)])
    return f"{markdown(rows)}\n\nThe machine's memory and arithmetic need {limit:.2f} ms."


def _whole(found: dict[str, Any]) -> str:
    rows = [["Whole process, ten seeds", "Tasks", "Seconds", "Peak GB"]]
    for name, job in found.items():
        figures = "{tasks} {seconds:.0f} {peak_gb:.2f}".format(**job).split()
        rows.append([CONTENDERS[name].title, *figures])
    return markdown(rows)


def _side_by_side(title: str, row: str, column: str, cell: str) -> Callable[[Any], str]:
    """`row`, `column` and `cell` are format strings for a result. Those of a row come together."""

    def table(results: list[dict[str, Any]]) -> str:
        rows = [[title, *dict.fromkeys(column.format(**result) for result in results)]]
        for name, of_row in itertools.groupby(results, lambda result: row.format(**result)):
            rows.append([name, *(cell.format(**result) for result in of_row)])
        return markdown(rows)

    return table


TABLES: dict[str, Callable[[Any], str]] = {
    "step": _race,
    "wide": _race,
    "whole": _whole,
    "distance": _side_by_side(
        "Rows, directions", "{rows:,}, {directions}", "{library}", "{gradient_ms:.2f} ms"
    ),
    "skada": _side_by_side("One seed", "{task}", "{method}", "{accuracy:.1f}% in {seconds:.1f} s"),
}
