"""Which row of a grid each label-free scorer would choose for each task, beside the oracle."""

from typing import NamedTuple

import numpy as np

from saim2_jax.experiments.paper import BLIND, EXPERIMENTS
from saim2_jax.experiments.report.sheet import Sheet
from saim2_jax.experiments.scorers import SCORERS

# It chooses by the target's test labels, and so only shows what there was to get.
ORACLE = "oracle"


class Choice(NamedTuple):
    labels: list[str | None]  # for each task; None if a run or its score is missing
    accuracy: np.ndarray  # [tasks, seeds]


def is_grid(sheet: Sheet) -> bool:
    """Whether its rows are alternatives. Those of the paper's tables are not."""
    name = sheet.outline["name"]
    return len(sheet.rows) > 1 and (name == BLIND or name not in EXPERIMENTS)


def recorded_scorers(sheet: Sheet) -> list[str]:
    results = [r for row in sheet.rows for r in sheet.results(row["label"]) if r]
    return [name for name in SCORERS if any(name in result["selection"] for result in results)]


def choose(sheet: Sheet, scorer: str) -> Choice:
    """By the mean over the seeds. Of rows that tie, the first."""
    labels = [row["label"] for row in sheet.rows]
    accuracy = np.array([sheet.scores(label) for label in labels])  # [rows, tasks, seeds]
    if scorer == ORACLE:
        merit = accuracy.mean(axis=2)
    else:
        sign, results = 1 if SCORERS[scorer] else -1, map(sheet.results, labels)
        merit = sign * np.array(
            [[r["selection"].get(scorer, np.nan) if r else np.nan for r in row] for row in results]
        )
    best, is_known = merit.argmax(axis=0), ~np.isnan(merit).any(axis=0)
    return Choice(
        [labels[row] if known else None for row, known in zip(best, is_known, strict=True)],
        np.where(is_known[:, None], accuracy[best, np.arange(len(best))], np.nan),
    )
