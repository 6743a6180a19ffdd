"""The parts' results as Markdown."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.pages import markdown
from benchmarks.speed.contenders import CONTENDERS
from benchmarks.speed.peer import Settings
from benchmarks.speed.release import RELEASE


def _race(race: dict[str, Any]) -> str:
    contenders, limit, steps = race["contenders"], race["limit"], Settings().steps
    title = "{task} of {dataset}, {features:,} features".format(**race)
    header = ["ms a step", "Against ours", "Compiling, s", f"{steps} steps with it, s", "Peak GB"]
    rows = [[title, *header, "Accuracy (steps timed)"]]
    ours = contenders.get("ours", {}).get("step_ms", np.nan)
    for name, found in sorted(contenders.items(), key=lambda pair: pair[1]["step_ms"]):
        step, compiling = found["step_ms"], found["compile_seconds"]
        figures = step, step / ours, compiling, compiling + steps * step / 1000
        rows.append([CONTENDERS[name].title, *(f"{figure:.1f}" for figure in figures)])
        rows[-1] += [f"{found['peak_gb']:.2f}", "{accuracy:.1f} ({steps})".format(**found)]
    text = (
        "{table}\n\nA batch has {entries:,.0f} entries. A step moves at least {megabytes:.0f} MB, "
        "at {gigabytes_a_second:.0f} GB/s, and takes {mega_operations:.0f} million operations, at "
        "{giga_operations_a_second:.0f} billion a second. So the machine's limit is "
        "{limit_ms:.2f} ms, and ours takes {distance:.1f} times that."
    ).format(table=markdown(rows), distance=ours / limit["limit_ms"], **limit)
    if whole := race.get("whole"):
        text += " The whole `saim2 run` takes {seconds:.0f} s and {peak_gb:.2f} GB.".format(**whole)
    return text


def _whole(found: dict[str, Any]) -> str:
    rows = [["Whole process, ten seeds", "Tasks", "Seconds", "Against ours", "Peak GB", "Accuracy"]]
    ours = found["ours"]["seconds"] / found["ours"]["tasks"]
    for name, job in found.items():
        ratio = job["seconds"] / job["tasks"] / ours
        figures = f"{job['seconds']:.0f}", f"{ratio:.1f}", f"{job['peak_gb']:.2f}"
        rows.append([CONTENDERS[name].title, str(job["tasks"]), *figures, f"{job['accuracy']:.2f}"])
    return markdown(rows)


def _release(jobs: list[dict[str, Any]]) -> str:
    rows = [["", f"Commit {RELEASE}", "Now", "Times as fast"]]
    for job in jobs:
        times = job["release"], job["now"]
        shown = (f"{t:.1f} s" if t > 0.1 else f"{1000 * t:.2f} ms" for t in times)
        rows.append([job["job"], *shown, f"{times[0] / times[1]:.2f}"])
    return markdown(rows)


def _listing(header: str, cells: str) -> Callable[[list[dict[str, Any]]], str]:
    def table(found: list[dict[str, Any]]) -> str:
        return markdown([header.split("|"), *(cells.format(**row).split("|") for row in found)])

    return table


TABLES: dict[str, Callable[[Any], str]] = {
    "step": _race,
    "wide": _race,
    "release": _release,
    "whole": _whole,
    "seeds": _listing(
        "One task, whole process|Seeds|Seconds|Peak GB",
        "`{method}`|{seeds}|{seconds:.1f}|{peak_gb:.2f}",
    ),
    "start": lambda found: "`saim2 --help` takes {seconds:.2f} s.".format(**found),
    "distance": _listing(
        "SWD|Rows|Directions|Value, ms|With gradient, ms|First such call, s",
        "{library}|{rows:,}|{directions}|{value_ms:.2f}|{gradient_ms:.2f}|{first_seconds:.2f}",
    ),
    "skada": _listing(
        "One seed|Task|Seconds|Accuracy", "{method}|{task}|{seconds:.1f}|{accuracy:.1f}"
    ),
}
