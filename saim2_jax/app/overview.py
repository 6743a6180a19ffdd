"""One self-contained page of the shares, the trend, the groups and the themes, for any reader."""

import datetime
import importlib.resources
import logging
import math
from typing import Any, NamedTuple

import jinja2
import numpy as np

from saim2_jax import __version__
from saim2_jax.app.model import Model
from saim2_jax.app.sample import Sample
from saim2_jax.app.shares import Share, Shares
from saim2_jax.app.survey import Batch
from saim2_jax.app.themes import ThemeSample
from saim2_jax.errors import InputError
from saim2_jax.io.crossed_groups import Grouping
from saim2_jax.progress import Progress, silent
from saim2_jax.stats.differences import Difference

_MOST_GROUPS, _MOST_TICKS = 30, 4
_log = logging.getLogger(__name__)


class _Row(NamedTuple):
    name: Any
    rows: int
    share: Share
    change: Difference | None
    before: Any  # the name of the period that it is compared with
    x: float | None  # its place in time, from 0 to 100


class _Table(NamedTuple):
    title: str
    rows: list[_Row]  # periods by time, and other groups by their share, the highest first
    left_out: int
    top: int  # of the scale, in percent

    @property
    def periods(self) -> list[_Row]:
        return [row for row in self.rows if row.x is not None]

    @property
    def ticks(self) -> list[_Row]:
        """Periods that are far enough apart to be named under the chart."""
        last, found = -math.inf, []
        for row in self.periods:
            if (row.x or 0) - last >= 100 / _MOST_TICKS + 2:
                found.append(row)
                last = row.x or 0
        return found


class Overview:
    """Gathers the page from rows that stream past. It shows two columns one by one too."""

    def __init__(
        self,
        model: Model,
        place: int,
        grouping: Grouping | None,
        given: Sample | None,
        draws: np.ndarray | None,
        with_themes: bool,
    ) -> None:
        self._model, self._of, self._grouping = model, str(model.classes[place]), grouping
        self._columns = grouping.apart() if grouping else []
        self.counter, *self._counters = (
            model.counter(each, given, draws)
            for each in (grouping, *self._columns * (len(self._columns) > 1))
        )
        self._sample = ThemeSample(model, place) if with_themes else None
        self._told = grouping.time or 0 if grouping else 0  # The column of the themes' changes.

    def add(self, batch: Batch) -> None:
        def part(column: int) -> Batch:
            keys: Any = batch.keys
            return batch._replace(keys=keys and [key[column : column + 1] for key in keys])

        self.counter.add(batch)
        for column, counter in enumerate(self._counters):
            counter.add(part(column))
        if self._sample:
            self._sample.add(part(self._told))

    def page(self, title: str, progress: Progress = silent) -> str:
        """The template escapes everything that it is given."""
        shares = self.counter.result()
        by_column = [counter.result() for counter in self._counters] or [shares] * len(
            self._columns
        )
        tables = [
            _table(column.titles[0], found, self._of)
            for column, found in zip(self._columns, by_column, strict=True)
        ]
        themes = None
        try:
            column = self._columns[self._told] if self._columns else None
            themes = self._sample and self._sample.result(column, progress)
        except InputError as error:  # The counts are worth having without them.
            _log.warning("The page has no themes. %s", error)
        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters |= {"thousands": "{:,}".format, "whole": "{:.0f}".format}
        template = importlib.resources.files(__package__).joinpath("overview.html.jinja")
        return environment.from_string(template.read_text("utf-8")).render(
            title=title,
            of=self._of,
            shares=shares,
            tables=sorted(tables, key=lambda table: not table.periods),
            crossed=_rows(shares, self._of) if self._counters else [],
            themes=themes,
            has_too_few=self._sample and not self._sample.is_enough,
            themes_by_period=bool(self._grouping and self._grouping.time is not None),
            scores=self._model.findings.get("target_scores"),
            most=_MOST_GROUPS,
            version=__version__,
        )


def _rows(shares: Shares, of: str) -> list[_Row]:
    days = {group.name: _first_day(group.period) for group in shares.layout if group.period}
    first, last = min(days.values(), default=0), max(days.values(), default=0)
    return [
        _Row(
            group.name,
            shares.groups[group.name].rows,
            shares.groups[group.name].shares[of],
            shares.differences.get(group.name, {}).get(of),
            None if group.before is None else shares.layout[group.before].period,
            100 * (days[group.name] - first) / max(last - first, 1) if group.period else None,
        )
        for group in shares.layout
    ]


def _table(title: str, shares: Shares, of: str) -> _Table:
    rows = shown = _rows(shares, of)
    if not any(group.period for group in shares.layout):
        # Of too many groups, those with a verdict matter most, and then the large ones.
        shown = sorted(rows, key=lambda row: (not _is_decided(row), -row.rows))[:_MOST_GROUPS]
        shown.sort(key=lambda row: -row.share.estimate)
    highest = max(shares.shares[of].high, *(row.share.high for row in shown))
    top = next(top for top in (10, 20, 40, 60, 80, 100) if highest <= top)
    return _Table(title, shown, len(rows) - len(shown), top)


def _is_decided(row: _Row) -> bool:
    return row.change is not None and row.change.verdict != "undecided"


def _first_day(period: str) -> int:
    """From a name such as 2024, 2024-Q1, 2024-03, 2024-W09 or 2024-03-01."""
    year, _, quarter = period.partition("-Q")
    date = f"{year}-{3 * int(quarter) - 2:02}" if quarter else period
    return datetime.date.fromisoformat(date if "W" in date else f"{date}-01-01"[:10]).toordinal()
