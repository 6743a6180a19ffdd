"""The answer to "how many?": each class's share, overall and by group, and what it rests on."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.features.distance import FAR
from saim2_jax.io.crossed_groups import Group
from saim2_jax.stats.differences import Difference
from saim2_jax.stats.estimates import Estimate

ALL = "(all)"  # In a table, the group of all rows.
RESTS_ON = {
    "labels": "{labels:,} labelled rows, taken to be a random sample. The intervals hold however"
    " bad the model is.",
    "part": "{labels:,} labelled rows for the texts that they were drawn from. For the other texts"
    " it assumes that the model errs much as it does on those.",
    "texts": "the model's predictions alone. It assumes that people praise and complain here much"
    " as in the texts that the model learnt from. Labelled rows would check that.",
    "fit": "the estimate for the texts that the model was fitted to, and on how these differ from"
    " those. It assumes that the model errs here as it does there. Labelled rows would check that.",
    "predictions": "the model's uncorrected predictions, as it holds no estimate of its errors."
    " For an interval, give labelled rows, or fit it on 20 texts or more in a language that"
    " its features know.",
    "facts": "nothing, as the texts hold no opinions for the model to count.",
    "group": "its own texts and, where there are labelled rows, on those and on what the other"
    " groups show.",
}


class Share(NamedTuple):
    """In percent."""

    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        return "{:.1f}% ({:.1f} to {:.1f})".format(*self)


@dataclasses.dataclass(frozen=True)
class Shares:
    """Of a file, or of one of its groups."""

    shares: dict[str, Share]  # by class
    level: int  # of the intervals, in percent
    basis: str  # a key of `RESTS_ON`
    rows: int
    labelled_rows: int = 0
    groups: dict[Any, "Shares"] = dataclasses.field(default_factory=dict)
    # By group and class: a period less the one before it, and any other group less the rest.
    differences: dict[Any, dict[str, Difference]] = dataclasses.field(default_factory=dict)
    layout: Sequence[Group] = ()  # of the groups, in their order
    warnings: list[str] = dataclasses.field(default_factory=list)
    distance: float | None = None  # from what the model was fitted on: 0 is alike, 1 unrelated
    without_opinion: int = 0  # non-answers, which `rows` leaves out
    not_understood: int = 0  # texts that the model cannot read, which it leaves out too
    # By class, if a column holds dates: the change from the first period to the last, along a line.
    trend: dict[str, Difference] = dataclasses.field(default_factory=dict)
    # With a second column, the same for each of its values.
    group_trends: dict[Any, dict[str, Difference]] = dataclasses.field(default_factory=dict)
    by_column: Sequence["Shares"] = ()  # With two columns, by each alone.
    has_unused_labels: bool = False  # Some were given that are no random sample of the file.

    @classmethod
    def of(cls, estimate: Estimate, classes: Sequence[Any], rows: int, basis: str) -> "Shares":
        """An estimate in percent, by name.

        Args:
            estimate: Of the shares.
            classes: Their names.
            rows: How many rows it is of.
            basis: A key of `RESTS_ON`.
        """
        percent = np.round(100 * np.clip(estimate[:3], 0, 1), 2).T.tolist()
        shares = dict(zip(map(str, classes), map(Share._make, percent), strict=True))
        return cls(shares, round(100 * estimate.level), basis, rows, estimate.labels)

    @property
    def rests_on(self) -> str:
        """Completes "It rests on ..."."""
        return RESTS_ON[self.basis].format(labels=self.labelled_rows)

    @property
    def is_far(self) -> bool:
        """Whether the texts are unlike the model's target, and no labels make up for that."""
        return self.basis not in ("labels", "facts") and (self.distance or 0) >= FAR

    def largest_first(self) -> list[str]:
        """The classes by their shares."""
        return sorted(self.shares, key=lambda name: -self.shares[name].estimate)

    def records(self) -> list[dict[str, Any]]:
        """For `pandas.DataFrame`: a row for each group and class, in percent.

        With a second column, each period's row has the trend of its series.
        """
        trends = {group.name: self.group_trends.get(group.series, {}) for group in self.layout}
        parts: list[tuple[Any, Shares, dict, dict]] = [(ALL, self, {}, self.trend)]
        for group, found in self.groups.items():
            parts.append((group, found, self.differences.get(group, {}), trends[group]))
        return [
            {"group": group, "class": name}
            | share._asdict()
            | {"level": found.level, "rows": found.rows, "labelled_rows": found.labelled_rows}
            | difference_fields("difference", changes.get(name), bool(self.groups))
            | difference_fields("trend", trend.get(name), bool(self.trend))
            for group, found, changes, trend in parts
            for name, share in found.shares.items()
        ]


def difference_fields(prefix: str, change: Difference | None, is_wanted: bool) -> dict[str, Any]:
    """A difference as columns of a record.

    Args:
        prefix: Begins each column's name.
        change: None leaves the cells empty.
        is_wanted: Whether the table has these columns at all.
    """
    cells = change._asdict() if change else dict.fromkeys(Difference._fields)
    return {f"{prefix}_{name}": cell for name, cell in cells.items()} if is_wanted else {}
