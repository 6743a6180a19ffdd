"""One self-contained page of the shares, the trend, the groups and the themes, for any reader."""

import datetime
import importlib.resources
import logging
import math
from typing import Any, NamedTuple

import jinja2

from saim2_jax import __version__
from saim2_jax.app.model import Model
from saim2_jax.app.results import Share, Shares
from saim2_jax.app.shares import Predictions, class_shares
from saim2_jax.app.themes import TooFewTextsError, find_themes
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


def render_overview(
    model: Model,
    place: int,
    predicted: Predictions,
    shares: Shares,
    grouping: Grouping | None,
    title: str,
    with_themes: bool,
    progress: Progress = silent,
) -> str:
    """The page as HTML. It shows two columns one by one too. The template escapes all text.

    Args:
        model: Whose answers it shows.
        place: Of the class that it is about.
        predicted: The model's predictions on a sample of the file.
        shares: Those of the file, by the `grouping`.
        grouping: What the sample's keys stand for, if there are groups.
        title: Of the page.
        with_themes: Whether it has them, and so quotes texts.
        progress: Is told how the work goes.
    """
    of, columns = str(model.classes[place]), grouping.apart() if grouping else []
    by_column, tables = [], []
    for number, column in enumerate(columns):
        by_column.append(predicted._replace(sample=predicted.sample.by_column(number)))
        found = shares
        if len(columns) > 1:
            found = class_shares(by_column[-1], model.record, model.classes, column)
        tables.append(_table(column.titles[0], found, of))

    themes, has_too_few = None, False
    try:
        if with_themes and grouping:
            number = grouping.time or 0  # Themes are followed through time, if there are dates.
            themes = find_themes(model, place, by_column[number], columns[number], progress)
        elif with_themes:
            themes = find_themes(model, place, predicted, None, progress)
    except InputError as error:  # The counts are worth having without them.
        has_too_few = isinstance(error, TooFewTextsError)
        _log.warning("The page has no themes. %s", error)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"thousands": "{:,}".format, "whole": "{:.0f}".format}
    template = importlib.resources.files(__package__).joinpath("overview.html.jinja")
    return environment.from_string(template.read_text("utf-8")).render(
        title=title,
        of=of,
        shares=shares,
        tables=sorted(tables, key=lambda table: not table.periods),
        crossed=_rows(shares, of) if len(columns) > 1 else [],
        themes=themes,
        has_too_few=has_too_few,
        themes_by_period=bool(grouping and grouping.time is not None),
        scores=model.findings.get("target_scores"),
        read="every text"
        if predicted.sample.weights.max() == 1
        else "a random sample of the texts",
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
