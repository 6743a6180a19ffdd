"""Which row of a grid each label-free scorer would choose for each task, beside the oracle."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from saim2_jax.experiments.paper import BLIND, EXPERIMENTS
from saim2_jax.experiments.report.sheet import Sheet
from saim2_jax.experiments.scorers import ORACLE, SCORERS


class Choice(NamedTuple):
    """The row that one scorer chose for each task, and that row's accuracy."""

    labels: list[str | None]  # for each task; None if a run or its score is missing
    accuracy: np.ndarray  # [tasks, seeds]


def is_grid(sheet: Sheet) -> bool:
    """Whether the rows are alternatives to choose among. Those of the paper's tables are not.

    Args:
        sheet: An experiment's results.
    """
    name = sheet.outline["name"]
    return len(sheet.rows) > 1 and (name == BLIND or name not in EXPERIMENTS)


def recorded_scorers(sheet: Sheet) -> list[str]:
    """The label-free scorers that any of the runs recorded: ours, and then the user's.

    Args:
        sheet: An experiment's results.
    """
    results = [r for row in sheet.rows for r in sheet.results(row["label"]) if r]
    names = {name for result in results for name in result["selection"]}
    return [*(name for name in SCORERS if name in names), *sorted(names - SCORERS.keys())]


def methods_of(sheet: Sheet) -> dict[str, list[str]]:
    """The labels of each method's rows.

    Args:
        sheet: A grid's results.
    """
    labels = dict[str, list[str]]()
    for row in sheet.rows:
        labels.setdefault(Path(row["method"]).name, []).append(row["label"])
    return labels


def choose(sheet: Sheet, scorer: str, among: list[str] | None = None) -> Choice:
    """For each task, the row with the best mean score over the seeds; of rows that tie, the first.

    Args:
        sheet: A grid's results.
        scorer: One of `recorded_scorers`, or `ORACLE`.
        among: The labels of the rows to choose from. By default, all.
    """
    labels = among or [row["label"] for row in sheet.rows]
    accuracy = np.array([sheet.scores(label) for label in labels])  # [rows, tasks, seeds]
    if scorer == ORACLE:
        scores = accuracy.mean(axis=2)
    else:
        scores = np.array([_recorded(sheet, label, scorer) for label in labels])
        higher_is_better = SCORERS.get(scorer, True)
        if not higher_is_better:
            scores = -scores
    best, is_known = scores.argmax(axis=0), ~np.isnan(scores).any(axis=0)
    return Choice(
        [labels[row] if known else None for row, known in zip(best, is_known, strict=True)],
        np.where(is_known[:, None], accuracy[best, np.arange(len(best))], np.nan),
    )


def _recorded(sheet: Sheet, label: str, scorer: str) -> list[float]:
    """One row's score for each task, or NaN where it is missing."""
    results = sheet.results(label)
    return [result["selection"].get(scorer, np.nan) if result else np.nan for result in results]
