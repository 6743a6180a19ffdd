"""The tables of an experiment: ours beside the published figures."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from saim2_jax.experiments.paper import BLIND, BLIND_SCORER, SAIM2
from saim2_jax.experiments.published import PUBLISHED, PUBLISHED_STD, published_mean
from saim2_jax.experiments.report.choices import (
    choose,
    is_grid,
    methods_of,
    recorded_scorers,
)
from saim2_jax.experiments.report.formats import MISSING, Cell, Number, ResultTable
from saim2_jax.experiments.report.sheet import FEWEST_TASKS, Sheet, compare
from saim2_jax.experiments.scorers import ORACLE

SCORE_NAMES = {"accuracy": "Accuracy", "macro_f1": "Macro-F1"}
# Each with its title and the factor that it is shown with.
_MEASURES = {
    "target_error": ("Target error e(T), %", 100),
    "source_error": ("Source error e(S), %", 100),
    "source_to_pseudo": ("D(source, pseudo)", 1),
    "target_to_pseudo": ("D(target, pseudo)", 1),
    "joint_error": ("Joint error e(S,P), %", 100),
    "source_to_target": ("D(source, target)", 1),
    "source_margin": ("Source margin", 1),
    "target_margin": ("Target margin", 1),
    "source_separation": ("Source separation", 1),
    "target_separation": ("Target separation", 1),
    "effective_rank": ("Effective rank", 1),
}
_PROTOCOL = (
    *("transductive", "pool_from_test", "pool_rows", "target_label_count"),
    *("target_positive_share", "test_positive_share"),
)
_CONTROL = (
    "The control has a row's network and steps, and learns the source alone; Gain is over that."
)


def tables_of(sheet: Sheet) -> list[ResultTable]:
    """An experiment's tables: one for each score, and any of selection and of geometry.

    Args:
        sheet: The experiment's results.
    """
    tables = [_score_table(sheet, score) for score in sheet.outline["scores"]]
    if is_grid(sheet) and (scorers := recorded_scorers(sheet)):
        tables += _selection_tables(sheet, [*scorers, ORACLE])
        if len(methods_of(sheet)) > 1:
            tables += [method_table(sheet, scorer) for scorer in scorers]
    if "geometry" in sheet.outline["analyses"]:
        tables.append(_geometry_table(sheet))
    return tables


def method_table(sheet: Sheet, scorer: str) -> ResultTable:
    """A row for each method at the settings that a scorer chooses, beside its oracle.

    Args:
        sheet: A grid's results.
        scorer: One of `recorded_scorers`.
    """
    rows = []
    for method, labels in methods_of(sheet).items():
        blind, oracle = (choose(sheet, each, labels).accuracy for each in (scorer, ORACLE))
        rows.append([*_cells(method, blind), mean_of_tasks(oracle, ".2f")])
    columns = _task_columns(sheet)
    if "source_only" not in methods_of(sheet):
        baseline = sheet.scores(sheet.rows[0]["label"], model="source_only")
        rows.insert(0, [*_cells("source_only", baseline), ""])
    caption = (
        f"Accuracy in percent on {protocol(sheet)}, {_over_seeds(sheet)}. For each task, every "
        f"method has the setting that {scorer} chooses without target labels. Its oracle chooses "
        "by them, and is no result."
    )
    rows = _with_best(rows, len(columns), [True] * len(rows))
    name = f"{sheet.outline['name']}_methods_by_{scorer}"
    return ResultTable(name, caption, ["", *columns, "Oracle"], rows)


def task_title(task: str) -> str:
    """A task with an arrow, as in "K→E" or "books → dvd".

    Args:
        task: The task's name.
    """
    return task.replace(":", " → ") if ":" in task else task.replace("2", "→")


def protocol(sheet: Sheet) -> str:
    """The data set, with what a reader of its figures must know.

    Args:
        sheet: An experiment's results.
    """
    marks = [sheet.outline["dataset"]]
    if sheet.outline["dataset"] == "synthetic":
        marks.append("(generated reviews, not real data)")
    if set(_transductive(sheet, *(row["label"] for row in sheet.rows))) == {True}:
        marks.append("(transductive)")
    counts = {row["options"].get("target_label_count") or 0 for row in sheet.rows}
    if any(counts):
        marks.append(f"(with {' or '.join(map(str, sorted(counts)))} target labels)")
    return " ".join(marks)


def _transductive(sheet: Sheet, *labels: str) -> list[bool]:
    return [r["transductive"] for label in labels for r in sheet.results(label) if r]


def _seed_count(sheet: Sheet) -> str:
    seeds = len(sheet.outline["seeds"])
    return f"{seeds} seeds" if seeds > 1 else f"{seeds} seed"


def _over_seeds(sheet: Sheet) -> str:
    is_spread = len(sheet.outline["seeds"]) > 1
    return f"mean ± std over {_seed_count(sheet)}" if is_spread else "with 1 seed"


def _note_on_p(sheet: Sheet) -> str:
    """How p was found; empty if there is no p."""
    tasks, seeds = len(sheet.outline["tasks"]), len(sheet.outline["seeds"])
    if tasks * seeds <= 1:
        return ""
    over = "the tasks" if tasks >= FEWEST_TASKS else "the pairs of task and seed"
    return f"p is from Wilcoxon's signed-rank test over {over}."


def _score_table(sheet: Sheet, score: str) -> ResultTable:
    outline = sheet.outline
    is_compared = len(sheet.rows) > 1 and any(_against(sheet, row) for row in sheet.rows)
    has_controls = any(_control_cells(sheet, row["label"], score) for row in sheet.rows)
    header = ["", *_task_columns(sheet)]
    caption = [f"{SCORE_NAMES[score]} in percent on {protocol(sheet)}, {_over_seeds(sheet)}."]
    if is_compared:
        reference = (
            f'"{outline["reference"]}"' if outline["reference"] else "source only on the same data"
        )
        header.append("Δ")
        caption.append(f"Δ is the difference from {reference}.")
        if note := _note_on_p(sheet):
            header.append("p")
            caption.append(note)
    control_header = []
    if has_controls:
        control_header = ["Control", "Gain"]
        caption.append(_CONTROL)

    rows = [
        _fitted(cells, len(header)) + _fitted(control, len(control_header))
        for cells, control in _score_rows(sheet, score)
    ]
    # Rows that were run under another protocol, or elsewhere, do not compete.
    alike = {row["label"] for row in sheet.rows if _data_of(row) == _data_of(sheet.rows[0])}
    rows = _with_best(rows, len(_task_columns(sheet)), [row[0] in alike for row in rows])
    name = f"{outline['name']}_{score}" if len(outline["scores"]) > 1 else outline["name"]
    return ResultTable(name, " ".join(caption), header + control_header, rows)


def _data_of(row: dict[str, Any]) -> list[Any]:
    return [row["options"].get(name) or None for name in _PROTOCOL]


def _score_rows(sheet: Sheet, score: str) -> Iterator[tuple[list[Cell], list[Cell]]]:
    """Each row's cells, and those of its control."""
    outline = sheet.outline
    for row in outline["rows"]:
        if row["runs"]:
            yield _measured_row(sheet, row, score), _control_cells(sheet, row["label"], score)
        if row["published"] and score == "accuracy":
            yield _published_row(row, outline["tasks"]), []
        if outline["name"] == "table1" and row["label"] == SAIM2 and (blind := _blind_row(sheet)):
            yield blind


def _task_columns(sheet: Sheet) -> list[str]:
    titles = [task_title(task) for task in sheet.outline["tasks"]]
    return [*titles, "Mean"] if len(titles) > 1 else titles


def _fitted(cells: list[Cell], width: int) -> list[Cell]:
    """Cut to `width` cells, or filled up with empty ones."""
    return [cells[i] if i < len(cells) else "" for i in range(width)]


def _control_cells(sheet: Sheet, label: str, score: str) -> list[Cell]:
    """Empty unless all of the row's finished runs have a control."""
    if {bool(result["control"]) for result in sheet.results(label) if result} != {True}:
        return []
    return _beside_control(sheet.scores(label, score), sheet.scores(label, score, "control"))


def _beside_control(values: np.ndarray, control: np.ndarray) -> list[Cell]:
    return [Number(control.mean(), None, ".2f"), Number((values - control).mean(), None, "+.2f")]


def _blind_row(table1: Sheet) -> tuple[list[Cell], list[Cell]] | None:
    """The cells of SAIM² chosen without labels, and its control's; None without such a grid."""
    grid = table1.beside(BLIND)
    if not grid or any(grid.outline[key] != table1.outline[key] for key in ("dataset", "tasks")):
        return None
    labels, values = choose(grid, BLIND_SCORER)
    control = [
        grid.controls(label)[task] if label else values[task] for task, label in enumerate(labels)
    ]
    cells = _cells(f"{SAIM2}, chosen blind ({_seed_count(grid)})", values)
    cells += _comparison(values, table1.scores(SAIM2), ".2f")
    return cells, _beside_control(values, np.array(control))


def _selection_tables(sheet: Sheet, scorers: list[str]) -> list[ResultTable]:
    choices = {scorer: choose(sheet, scorer) for scorer in scorers}
    name, tasks = sheet.outline["name"], list(map(task_title, sheet.outline["tasks"]))
    at_random = np.mean([sheet.scores(row["label"]) for row in sheet.rows], axis=0)
    accuracies = {scorer: choice.accuracy for scorer, choice in choices.items()}
    caption = (
        f"Accuracy in percent of the row that each scorer chooses for each task, "
        f"{_over_seeds(sheet)}. Only the oracle reads the target's labels, so it is no result."
    )
    chosen = zip(tasks, *(choice.labels for choice in choices.values()), strict=True)
    return [
        ResultTable(
            f"{name}_selection",
            caption,
            ["Chosen by", *_task_columns(sheet)],
            [_cells(*row) for row in ({"chance": at_random} | accuracies).items()],
        ),
        ResultTable(
            f"{name}_choices",
            "The rows that they choose.",
            ["", *scorers],
            [[label or MISSING for label in row] for row in chosen],
        ),
    ]


def _cells(label: str, values: np.ndarray) -> list[Cell]:
    cells: list[Cell] = [label, *(_over(seeds, ".1f") for seeds in values)]
    return [*cells, mean_of_tasks(values, ".2f")] if len(values) > 1 else cells


def _against(sheet: Sheet, row: dict[str, Any]) -> str | None:
    label = row["against"] or sheet.outline["reference"]
    return None if label == row["label"] else label


def _measured_row(sheet: Sheet, row: dict[str, Any], score: str) -> list[Cell]:
    label, values = row["label"], sheet.scores(row["label"], score)
    if "transductive" not in label + protocol(sheet) and any(marks := _transductive(sheet, label)):
        label += " (transductive)" if all(marks) else " (some tasks transductive)"
    cells = _cells(label, values)
    if against := _against(sheet, row):
        cells += _comparison(values, sheet.scores(against, score), ".2f")
    return cells


def _published_row(row: dict[str, Any], tasks: list[str]) -> list[Cell]:
    means, stds = PUBLISHED[row["published"]], PUBLISHED_STD.get(row["published"], {})
    cells: list[Cell] = [f"{row['label']}, published"]
    cells += [Number(means[task], stds.get(task)) if task in means else "" for task in tasks]
    if len(tasks) > 1:
        is_whole = set(tasks) <= means.keys()
        cells.append(
            Number(published_mean(row["published"], tasks), None, ".2f") if is_whole else ""
        )
    return cells


def mean_of_tasks(values: np.ndarray, style: str) -> Number:
    """The mean of `values` `[tasks, seeds]`, and its spread over seeds, in the format `style`."""
    return _over(values.mean(axis=0), style)


def _over(seeds: np.ndarray, style: str) -> Number:
    return Number(seeds.mean(), seeds.std(), style, has_spread=len(seeds) > 1)


def _with_best(rows: list[list[Cell]], columns: int, rivals: list[bool]) -> list[list[Cell]]:
    """Marks the rivals' highest score, as it is printed, in each of the first columns."""
    rows = [list(row) for row in rows]
    competing = list(itertools.compress(rows, rivals))
    for column in range(1, columns + 1) if len(competing) > 1 else ():
        numbers = [cell for row in competing if isinstance(cell := row[column], Number)]
        printed = [float(f"{number.value:{number.style}}") for number in numbers]
        for row, number, value in zip(competing, numbers, printed, strict=True):
            row[column] = number._replace(is_best=bool(value == np.max(printed)))
    return rows


def _comparison(values: np.ndarray, reference: np.ndarray, style: str) -> list[Cell]:
    difference, p, _ = compare(values, reference)
    return [
        Number(difference, None, f"+{style}"),
        Number(p, None, ".2g") if values.size > 1 else "",
    ]


def _geometry_table(sheet: Sheet) -> ResultTable:
    rows: list[list[Cell]] = []
    for label in (row["label"] for row in sheet.rows):
        finished = [result["geometry"]["after"] for result in sheet.results(label) if result]
        if not finished:
            missing = Number(np.nan)
            rows.append([label, missing, missing, missing, missing])
            continue
        for measure, (title, factor) in _MEASURES.items():
            if measure in finished[0]:
                before, after = (
                    factor * sheet.geometry(label, when, measure) for when in ("before", "after")
                )
                style = ".2f" if factor > 1 else ".3f"
                cells = [mean_of_tasks(values, style) for values in (before, after)]
                rows.append([f"{label}: {title}", *cells, *_comparison(after, before, style)])
    caption = (
        f"Before and after adaptation on {protocol(sheet)}: the tasks' mean, "
        f"{_over_seeds(sheet)}. {_note_on_p(sheet)}"
    )
    return ResultTable(
        f"{sheet.outline['name']}_geometry", caption, ["", "Before", "After", "Δ", "p"], rows
    )
