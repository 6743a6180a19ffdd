"""The figures of an experiment. Only `save` needs matplotlib."""

import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.experiments.report.sheet import Result, Sheet
from saim2_jax.experiments.report.tables import protocol, task_title
from saim2_jax.io.files import atomic_file

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^vP"
_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "text.parse_math": False,  # A user's $ is a dollar sign.
}
_PAGE_WIDTH, _COLUMN_WIDTH = 6.9, 3.4  # In inches.
_MOST_PANELS = 12
_AXES = {"tau": "Confidence threshold τ", "swd_weight": "SWD weight λ", "steps": "Steps"}
_AXES |= {"pool_rows": "Rows in the pool"}
_PANELS = {
    "source": "Source",
    "pseudo": "GMM samples",
    "target_before": "Target, before",
    "target_after": "Target, after",
}


class Picture(NamedTuple):
    name: str  # of its files
    caption: str
    draw: Callable[[Any], None]  # on a matplotlib figure


def pictures_of(sheet: Sheet) -> Iterator[Picture]:
    """The figures for which an experiment has something to draw.

    Args:
        sheet: The experiment's results.
    """
    name, rows = sheet.outline["name"], sheet.rows
    if not any(result for row in rows for result in sheet.results(row["label"])):
        return
    if sheet.outline["axis"]:
        caption = f"Accuracy on {protocol(sheet)}; a band is ± 1 std over the seeds."
        yield Picture(name, caption, functools.partial(_draw_accuracy, sheet))
    if sheet.outline["axis"] == "steps":
        caption = "Training loss of the longest runs' last stage, the mean of the seeds."
        yield Picture(f"{name}_loss", caption, functools.partial(_draw_losses, sheet))
    if "umap" not in sheet.outline["analyses"]:
        return
    for number, row in enumerate(rows, 1):
        for task, result in zip(sheet.outline["tasks"], sheet.results(row["label"]), strict=True):
            if result:
                file = f"{name}_{number}_" + re.sub(r"[^\w.]+", "-", task)
                caption = f"{row['label']}: {task_title(task)} on {protocol(sheet)}."
                yield Picture(file, caption, functools.partial(_draw_umap, result))


def save(picture: Picture, folder: Path, suffixes: Sequence[str] = ("png", "pdf")) -> None:
    """Draws a figure, and writes it in each format.

    Args:
        picture: The figure.
        folder: Where to write it.
        suffixes: The formats, as file extensions.
    """
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        figure = Figure(layout="constrained")
        picture.draw(figure)
        for suffix in suffixes:
            metadata = {"CreationDate": None} if suffix == "pdf" else None
            with atomic_file(folder / f"{picture.name}.{suffix}") as file:
                figure.savefig(file, format=suffix, dpi=250, metadata=metadata)


def _panels(figure: Any, titles: list[str], x_label: str, y_label: str) -> list[Any]:
    columns = min(len(titles), 4)
    rows = math.ceil(len(titles) / columns)
    figure.set_size_inches(_PAGE_WIDTH if columns > 1 else _COLUMN_WIDTH, 0.5 + 1.9 * rows)
    panels = [figure.add_subplot(rows, columns, 1 + number) for number in range(len(titles))]
    for number, (panel, title) in enumerate(zip(panels, titles, strict=True)):
        panel.set(title=title, xlabel=x_label, ylabel="" if number % columns else y_label)
        panel.grid(axis="y", color="0.9", linewidth=0.5)
    return panels


def _legend(figure: Any, **options: Any) -> None:
    entries: dict[str, Any] = {}
    for panel in figure.axes:
        handles, labels = panel.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    columns = 2 if figure.get_figwidth() == _COLUMN_WIDTH else 4
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns, **options)


def _series(sheet: Sheet) -> dict[str, list[dict[str, Any]]]:
    """The rows by the line that they belong to, each line's in the order of the axis."""
    axis = sheet.outline["axis"]
    series: dict[str, list[dict[str, Any]]] = {}
    for row in sorted(sheet.rows, key=lambda row: row["options"].get(axis) or 0):
        series.setdefault(row["series"], []).append(row)
    return series


def _draw_accuracy(sheet: Sheet, figure: Any) -> None:
    axis, tasks = sheet.outline["axis"], sheet.outline["tasks"]
    views = {task_title(task): [number] for number, task in enumerate(tasks)}
    if len(tasks) > _MOST_PANELS:
        views = {f"Mean of {len(tasks)} tasks": list(range(len(tasks)))}
    panels = _panels(figure, list(views), _AXES.get(axis) or axis, "Target accuracy (%)")
    baselines = np.stack([sheet.scores(row["label"], model="source_only") for row in sheet.rows])
    places = sorted({row["options"].get(axis) for row in sheet.rows} - {None})
    for panel, shown in zip(panels, views.values(), strict=True):
        is_partial = False
        for number, (name, rows) in enumerate(_series(sheet).items()):
            values = np.array([sheet.scores(row["label"])[shown].mean(axis=0) for row in rows])
            x = [row["options"].get(axis) for row in rows]
            x = places if x == [None] else x  # A row without this setting is a level line.
            _line(panel, x, np.broadcast_to(values, (len(x), values.shape[1])), name, number)
            is_partial |= bool(np.isnan(values).any())
        levels = baselines[:, shown].mean(axis=(1, 2))
        levels = levels[~np.isnan(levels)]
        if len(levels) and np.ptp(levels) < 1e-6:  # Unless the rows differ in their data.
            panel.axhline(levels[0], color="0.4", ls="--", lw=0.9, label="Source only")
        if is_partial:
            panel.set_title(f"{panel.get_title()} (runs missing)")
        panel.update_datalim([(x, 0) for x in places], updatey=False)  # Also if runs are missing.
        if places[0] > 0 and places[-1] >= 30 * places[0]:
            panel.set_xscale("log")
            panel.xaxis.set_major_formatter("{x:g}")  # The default is TeX, which is off.
            panel.xaxis.get_major_locator().set_params(numticks=5)
            panel.minorticks_off()
    _legend(figure)


def _line(panel: Any, x: list[float], values: np.ndarray, name: str, number: int) -> None:
    """`values` is `[points, seeds]`."""
    mean, std, colour = values.mean(axis=1), values.std(axis=1), _COLOURS[number % len(_COLOURS)]
    panel.fill_between(x, mean - std, mean + std, color=colour, alpha=0.2, linewidth=0)
    marker = _MARKERS[number % len(_MARKERS)]
    panel.plot(x, mean, color=colour, marker=marker, markersize=3, linewidth=1.2, label=name)


def _draw_losses(sheet: Sheet, figure: Any) -> None:
    tasks = sheet.outline["tasks"][:_MOST_PANELS]
    panels = _panels(figure, list(map(task_title, tasks)), "Steps", "Training loss")
    for number, (name, rows) in enumerate(_series(sheet).items()):
        for panel, result in zip(panels, sheet.results(rows[-1]["label"]), strict=False):
            if result is None:
                panel.set_title(
                    panel.get_title().removesuffix(" (runs missing)") + " (runs missing)"
                )
                continue
            stage = result["losses"][-1]
            steps = np.linspace(0, stage["steps"], len(stage["mean"]) + 1)[1:]
            colour = _COLOURS[number % len(_COLOURS)]
            panel.plot(steps, stage["mean"], color=colour, linewidth=1.2, label=name)
    for panel in panels:
        panel.set_ylim(bottom=0)
    _legend(figure)


def _draw_umap(result: Result, figure: Any) -> None:
    figure.set_size_inches(_PAGE_WIDTH, 2.15)
    panels = figure.subplots(1, len(result["umap"]), sharex=True, sharey=True)
    for letter, panel, (name, classes) in zip("abcd", panels, result["umap"].items(), strict=False):
        points = np.concatenate([np.reshape(of_class, (-1, 2)) for of_class in classes])
        colours = [_COLOURS[(1 - n) % len(_COLOURS)] for n in range(len(classes))]
        # In random order, so that no class hides another.
        order = np.random.default_rng(0).permutation(len(points))
        by_point = np.repeat(colours, list(map(len, classes)))
        panel.scatter(*points[order].T, c=by_point[order], s=2.5, alpha=0.7, linewidths=0)
        for colour, class_name in zip(colours, result["data"]["classes"], strict=False):
            panel.scatter([], [], c=colour, s=14, linewidths=0, label=class_name)
        panel.set(title=f"({letter}) {_PANELS[name]}", xticks=[], yticks=[])
        panel.spines[:].set(visible=True, color="0.75", linewidth=0.6)
    _legend(figure)
