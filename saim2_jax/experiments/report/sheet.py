"""One experiment's results, by row and task, and the test that compares two rows."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.stats

from saim2_jax.experiments.report.collection import Collection
from saim2_jax.experiments.sweep.jobs import Outline

Result = dict[str, Any]
FEWEST_TASKS = 6  # With fewer, no signed-rank test over the tasks can reach 0.05.


@dataclasses.dataclass(frozen=True)
class Sheet:
    """One experiment within a collection of results."""

    outline: Outline
    collection: Collection

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The experiment's rows that have runs, and not only published figures."""
        return [row for row in self.outline["rows"] if row["runs"]]

    def results(self, label: str) -> list[Result | None]:
        """A row's result for each task, or None where the run is missing.

        Args:
            label: The row's label.
        """
        (row,) = (row for row in self.rows if row["label"] == label)
        return [self.collection.results.get(row["runs"][task]) for task in self.outline["tasks"]]

    def values(self, label: str, per_seed: Callable[[Result], list[float]]) -> np.ndarray:
        """`[tasks, seeds]`, NaN where the run is missing.

        Args:
            label: The row's label.
            per_seed: Takes one value for each seed from a result.
        """
        missing = [np.nan] * len(self.outline["seeds"])
        return np.array([per_seed(result) if result else missing for result in self.results(label)])

    def scores(self, label: str, score: str = "accuracy", model: str = "final") -> np.ndarray:
        """`[tasks, seeds]`: a row's score in percent, NaN where the run is missing.

        Args:
            label: The row's label.
            score: Such as "accuracy" or "macro_f1".
            model: "final", "pretrained", "source_only" or "control".
        """
        return self.values(label, lambda result: result["scores"][model][score]["per_seed"])

    def controls(self, label: str) -> np.ndarray:
        """`[tasks, seeds]`: the matched control's accuracy, NaN where a run is missing or has none.

        Args:
            label: The row's label.
        """
        unknown = {"per_seed": [np.nan] * len(self.outline["seeds"])}
        return self.values(label, lambda result: (result["control"] or unknown)["per_seed"])

    def beside(self, name: str) -> "Sheet | None":
        """Another experiment of the same collection, or None if it was not run.

        Args:
            name: That experiment's name.
        """
        outlines = (outline for outline in self.collection.outlines if outline["name"] == name)
        return next((Sheet(outline, self.collection) for outline in outlines), None)

    def geometry(self, label: str, when: str, measure: str) -> np.ndarray:
        """`[tasks, seeds]`: a measure of the embedding space, NaN where the run is missing.

        Args:
            label: The row's label.
            when: "before" or "after" adaptation.
            measure: Such as "target_margin".
        """
        return self.values(label, lambda result: result["geometry"][when][measure])

    def missing(self) -> list[tuple[str, str, str]]:
        """The row's label, the task and the reason, for each run that has no result."""
        return [
            (row["label"], task, self.collection.missing[name])
            for row in self.rows
            for task, name in row["runs"].items()
            if name in self.collection.missing
        ]


class Comparison(NamedTuple):
    difference: float  # of the means; NaN if a run is missing
    p: float  # NaN too if there is only one task and one seed
    wins: int  # tasks


def compare(values: np.ndarray, reference: np.ndarray) -> Comparison:
    """Compares two rows by Wilcoxon's two-sided signed-rank test.

    The test is over the tasks' means, so it generalises to other such tasks. With few tasks it is
    over the pairs of task and seed, and generalises only to other seeds on these tasks.

    Args:
        values: `[tasks, seeds]`, one row's scores.
        reference: `[tasks, seeds]`, the other's, which may have another number of seeds.
    """
    differences = paired = np.round(values.mean(axis=1) - reference.mean(axis=1), 9)
    if len(values) < FEWEST_TASKS:
        seeds = min(values.shape[1], reference.shape[1])
        paired = np.round(values[:, :seeds] - reference[:, :seeds], 9).ravel()
    if np.isnan(paired).any() or len(paired) < 2:
        p = np.nan
    else:
        p = scipy.stats.wilcoxon(paired).pvalue if paired.any() else 1.0
    return Comparison(float(differences.mean()), float(p), int(np.sum(differences > 0)))
