"""The tables of an experiment: ours beside the published figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from saim2_jax.experiments.paper import BLIND, BLIND_SCORER, SAIM2
from saim2_jax.experiments.published import PUBLISHED, PUBLISHED_STD, published_mean
from saim2_jax.experiments.report.choices import ORACLE, choose, is_grid, recorded_scorers
from saim2_jax.experiments.report.formats import MISSING, Cell, Number, ResultTable
from saim2_jax.experiments.report.sheet import FEWEST_TASKS, Sheet, compare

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
_CONTROL = (
    "The control has a row's network and steps, and learns the source alone; Gain is over that."
)


def tables_of(sheet: Sheet) -> list[ResultTable]:
    tables = [_score_table(sheet, score) for score in sheet.outline["scores"]]
    if is_grid(sheet) and (scorers := recorded_scorers(sheet)):
        tables += _selection_tables(sheet, [*scorers, ORACLE])
    return [*tables, _geometry_table(sheet)] if "geometry" in sheet.outline["analyses"] else tables


def task_title(task: str) -> str:
    return task.replace(":", " → ") if ":" in task else task.replace("2", "→")


def protocol(sheet: Sheet) -> str:
    """The data set, with what a reader of its figures must know."""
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


def _over_seeds(sheet: Sheet) -> str:
    seeds = len(sheet.outline["seeds"])
    return f"mean ± std over {seeds} seed{'s' * (seeds > 1)}"


def _test(sheet: Sheet) -> str:
    """How p was found; empty if there is no p."""
    tasks, seeds = (len(sheet.outline[key]) for key in ("tasks", "seeds"))
    over = "the tasks" if tasks >= FEWEST_TASKS else "the pairs of task and seed"
    return f"p is from Wilcoxon's signed-rank test over {over}." * (tasks * seeds > 1)


def _score_table(sheet: Sheet, score: str) -> ResultTable:
    outline, is_many = sheet.outline, len(sheet.outline["tasks"]) > 1
    is_compared = len(sheet.rows) > 1 and any(_against(sheet, row) for row in sheet.rows)
    header = ["", *map(task_title, outline["tasks"]), *["Mean"] * is_many]
    header += ["Δ", "p"][: is_compared * (1 + bool(_test(sheet)))]
    has_controls = any(_control_cells(sheet, row["label"], score) for row in sheet.rows)
    rows = []

    def add(cells: list[Cell], control: Sequence[Cell] = ()) -> None:
        rows.append([*cells, "", ""][: len(header)] + [*control, "", ""][: 2 * has_controls])

    for row in outline["rows"]:
        if row["runs"]:
            add(_measured_row(sheet, row, score), _control_cells(sheet, row["label"], score))
        if row["published"] and score == "accuracy":
            add(_published_row(row, outline["tasks"]))
        if outline["name"] == "table1" and row["label"] == SAIM2 and (blind := _blind_row(sheet)):
            add(*blind)
    caption = f"{SCORE_NAMES[score]} in percent on {protocol(sheet)}, {_over_seeds(sheet)}."
    if is_compared:
        reference = (
            f'"{outline["reference"]}"' if outline["reference"] else "source only on the same data"
        )
        caption += f" Δ is the difference from {reference}. {_test(sheet)}"
    caption = f"{caption.strip()} {_CONTROL * has_controls}".strip()
    name = outline["name"] + (f"_{score}" if len(outline["scores"]) > 1 else "")
    return ResultTable(name, caption, header + ["Control", "Gain"] * has_controls, rows)


def _control_cells(sheet: Sheet, label: str, score: str) -> list[Cell]:
    """Empty unless all of the row's finished runs have a control."""
    if {bool(result["control"]) for result in sheet.results(label) if result} != {True}:
        return []
    return _beside_control(sheet.scores(label, score), sheet.scores(label, score, "control"))


def _beside_control(values: np.ndarray, control: np.ndarray) -> list[Cell]:
    return [Number(control.mean(), None, ".2f"), Number((values - control).mean(), None, "+.2f")]


def _blind_row(table1: Sheet) -> tuple[list[Cell], list[Cell]] | None:
    """Its cells and those of its control, if that grid was run on the same data."""
    grid = table1.beside(BLIND)
    if not grid or any(grid.outline[key] != table1.outline[key] for key in ("dataset", "tasks")):
        return None
    labels, values = choose(grid, BLIND_SCORER)
    control = [
        grid.controls(label)[task] if label else values[task] for task, label in enumerate(labels)
    ]
    seeds = len(grid.outline["seeds"])
    cells = _cells(f"{SAIM2}, chosen blind ({seeds} seed{'s' * (seeds > 1)})", values)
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
            ["Chosen by", *tasks, *["Mean"] * (len(tasks) > 1)],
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
    cells: list[Cell] = [label, *(Number(seeds.mean(), seeds.std()) for seeds in values)]
    return [*cells, _mean_of_tasks(values, ".2f")] if len(values) > 1 else cells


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


def _mean_of_tasks(values: np.ndarray, style: str) -> Number:
    by_seed = values.mean(axis=0)
    return Number(by_seed.mean(), by_seed.std(), style)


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
            rows.append([label, *[Number(np.nan)] * 4])
        for measure, (title, factor) in _MEASURES.items():
            if finished and measure in finished[0]:
                before, after = (
                    factor * sheet.geometry(label, when, measure) for when in ("before", "after")
                )
                style = ".2f" if factor > 1 else ".3f"
                cells = [_mean_of_tasks(values, style) for values in (before, after)]
                rows.append([f"{label}: {title}", *cells, *_comparison(after, before, style)])
    caption = (
        f"Before and after adaptation on {protocol(sheet)}: the tasks' mean, "
        f"{_over_seeds(sheet)}. {_test(sheet)}"
    )
    return ResultTable(
        f"{sheet.outline['name']}_geometry", caption, ["", "Before", "After", "Δ", "p"], rows
    )
