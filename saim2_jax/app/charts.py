"""Shares of groups as the page draws them, with bands that agree with the verdicts.

A group's own interval answers another question than its verdict: it holds the error that all groups
share, and leaves out the chance in who wrote. Drawn side by side, such intervals may miss each
other where there is no clear difference. So the bands here are made from the differences' own.
"""

import calendar
import datetime
import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from saim2_jax.app.results import Share, Shares
from saim2_jax.io.crossed_groups import Group
from saim2_jax.io.groups import NO_VALUE
from saim2_jax.stats.differences import Difference

FEWEST_ROWS = 5  # A smaller group gets no figure, unless it has a verdict.
_MOST_TICKS = 4


class Row(NamedTuple):
    """One group's share of one class."""

    group: Group
    rows: int
    band: Share  # the share, and the ends of its band
    change: Difference | None
    before: str | None  # the period that it is compared with

    @property
    def is_decided(self) -> bool:
        """Whether it is higher or lower."""
        return self.change is not None and self.change.verdict != "undecided"

    @property
    def is_shown(self) -> bool:
        """Whether it has enough rows for a figure."""
        return self.rows >= FEWEST_ROWS or self.is_decided


def rows_of(shares: Shares, name: str) -> list[Row]:
    """A row for each group.

    The band of a group that is compared with the rest holds the overall share just if there is no
    verdict. A period's band overlaps that of the one before it if there is none.

    Args:
        shares: With groups.
        name: Of the class.
    """
    layout = shares.layout
    groups = [shares.groups[group.name] for group in layout]
    changes = [shares.differences.get(group.name, {}).get(name) for group in layout]
    shown = [group.shares[name] for group in groups]
    overall, bands = shares.shares[name].estimate, dict[int, tuple[float, float]]()
    for place, (group, change) in enumerate(zip(layout, changes, strict=True)):
        if change is None:
            continue
        if group.before is None:
            rest = 1 - groups[place].rows / max(shares.rows, 1)
            bands[place] = overall + rest * change.low, overall + rest * change.high
            continue
        # The two periods divide the interval's side towards 0 by their standard errors.
        side = change.points - change.low if change.points > 0 else change.high - change.points
        errors = {each: max(groups[each].rows, 1) ** -0.5 for each in (place, group.before)}
        for each, error in errors.items():
            share, reach = shown[each].estimate, side * error / sum(errors.values())
            low, high = bands.get(each, (share, share))
            bands[each] = min(low, share - reach), max(high, share + reach)

    rows = []
    for place, group in enumerate(layout):
        share, *own = shown[place]
        low, high = bands.get(place, own)
        band = Share(share, max(min(low, share), 0), min(max(high, share), 100))
        before = None if group.before is None else layout[group.before].period
        rows.append(Row(group, groups[place].rows, band, changes[place], before))
    return rows


class Line(NamedTuple):
    """One series of periods."""

    rows: list[Row]
    trend: Difference | None

    @property
    def points(self) -> list[Row]:
        """The periods that are drawn."""
        return [row for row in self.rows if row.group.period and row.is_shown]

    @property
    def is_steady(self) -> bool:
        """Whether it has a trend that is worth a sentence."""
        return is_steady(self.trend, [row.change for row in self.rows if row.before and row.change])


def is_steady(trend: Difference | None, steps: Collection[Difference]) -> bool:
    """Whether there is a clear trend, and no one clear step that is as large and would explain it.

    Args:
        trend: Of a series.
        steps: From each of its periods to the next.
    """
    if trend is None or trend.verdict == "undecided" or len(steps) < 2:
        return False
    return not any(s.verdict == trend.verdict and abs(s.points) >= abs(trend.points) for s in steps)


class Chart(NamedTuple):
    """One class's share over time, perhaps beside that of the rest."""

    name: str  # of the class
    line: Line
    rest: Line | None = None

    @property
    def drawn(self) -> list[Row]:
        """The points of both lines, in order of time."""
        points = self.line.points + (self.rest.points if self.rest else [])
        return sorted(points, key=lambda row: row.group.day)

    @property
    def span(self) -> tuple[int, int]:
        """The first day and the last."""
        return self.drawn[0].group.day, self.drawn[-1].group.day

    @property
    def ticks(self) -> list[Row]:
        """Periods that are far enough apart to be named under the chart."""
        (first, last), previous, found = self.span, -math.inf, []
        for row in self.drawn:
            if row.group.day - previous > 1.08 * (last - first) / _MOST_TICKS:
                found.append(row)
                previous = row.group.day
        return found


def top_of_scale(rows: Sequence[Row], least: float = 0) -> int:
    """A round percentage above `least`, and above the bands of those `rows` that are shown."""
    highest = max([least, *(row.band.high for row in rows if row.is_shown)])
    return next(top for top in (10, 20, 40, 60, 80, 100) if highest <= top)


def group_title(name: Any) -> str:
    """A group's `name` as a sentence has it."""
    return "Not stated" if name is None or name == NO_VALUE else str(name)


def period_title(period: str) -> str:
    """As a reader would write a `period` such as 2024-03, 2024-Q1, 2024-W09 or 2024-03-01."""
    year, *parts = period.split("-")
    if not parts:
        return year
    if parts[0].startswith("W"):
        return f"week {int(parts[0][1:])} of {year}"
    if parts[0].startswith("Q"):
        return f"{parts[0]} {year}"
    day = f"{datetime.date.fromisoformat(period).day} " if len(parts) > 1 else ""
    return f"{day}{calendar.month_abbr[int(parts[0])]} {year}"
