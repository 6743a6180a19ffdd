"""One self-contained page of the shares, the trend, the groups and the themes, for any reader."""

import importlib.resources
import logging
from collections.abc import Hashable
from typing import Any, NamedTuple

import jinja2
import numpy as np

from saim2_jax import __version__
from saim2_jax.app import charts
from saim2_jax.app.charts import Chart, Line, Row, rows_of
from saim2_jax.app.model import Model
from saim2_jax.app.results import Shares
from saim2_jax.app.shares import Predictions, class_shares
from saim2_jax.app.themes import Themes, TooFewTextsError, count_themes, read_themes
from saim2_jax.errors import InputError
from saim2_jax.io.crossed_groups import Grouping
from saim2_jax.io.dates import calendar_order
from saim2_jax.io.groups import NO_VALUE
from saim2_jax.io.labels import folded
from saim2_jax.io.tables.table import shorten
from saim2_jax.io.theme_lists import ThemeList
from saim2_jax.progress import Progress, silent

_MOST_GROUPS, _MOST_NAMED = 30, 10
_log = logging.getLogger(__name__)


class PageRequest(NamedTuple):
    """What a page is to be about."""

    title: str
    place: int | None  # of its class; None shows all classes alike
    themes: ThemeList | bool  # The user's own; or whether to discover some, and so quote texts.
    focus: Any = None  # the name of one group


class _Focus(NamedTuple):
    """The group that a page is about, and the sample's keys regrouped as it and the rest."""

    name: Any
    column: int
    is_inside: list[bool]  # for each of the sample's keys


class _Table(NamedTuple):
    """Groups that are no periods."""

    by_class: dict[str, list[Row]]  # the same groups for each class
    left_out: int


def render_overview(
    model: Model,
    predicted: Predictions,
    shares: Shares,
    grouping: Grouping | None,
    request: PageRequest,
    progress: Progress = silent,
) -> str:
    """The page as HTML. It shows two columns one by one too. The template escapes all text.

    Args:
        model: Whose answers it shows.
        predicted: The model's predictions on a sample of the file.
        shares: Those of the file, by the `grouping`.
        grouping: What the sample's keys stand for, if there are groups.
        request: Its title, class, themes and focus.
        progress: Is told how the work goes.
    """
    columns = shares.by_column or ([shares] if grouping else [])
    time = grouping.time if grouping else None
    focus = None if request.focus is None else _focus(request.focus, grouping, predicted)
    subject = columns[focus.column].groups[focus.name] if focus else shares
    classes = (
        subject.largest_first() if request.place is None else [str(model.classes[request.place])]
    )

    over_time = []
    if grouping and time is not None and focus and focus.column != time:
        over_time = _focus_charts(model, predicted, grouping, focus, classes)
    elif time is not None:
        periods = columns[time]
        over_time = [Chart(c, Line(rows_of(periods, c), periods.trend.get(c))) for c in classes]

    themes, has_too_few = [], False
    try:
        if request.themes:
            place = list(shares.shares).index(classes[0])
            themes = _themes(model, place, predicted, grouping, request.themes, focus, progress)
    except InputError as error:
        if not isinstance(request.themes, bool):
            raise
        has_too_few = isinstance(error, TooFewTextsError)  # The counts are worth having alone.
        _log.warning("The page has no themes. %s", error)
    return _template().render(
        title=request.title,
        shares=shares,
        subject=subject,
        classes=classes,
        shows_all=request.place is None,
        focus=focus,
        against_rest=columns[focus.column].differences.get(focus.name, {}) if focus else {},
        is_focus_a_period=bool(focus and focus.column == time and focus.name != NO_VALUE),
        charts=over_time,
        tables=[_table(each, classes, focus) for n, each in enumerate(columns) if n != time],
        crossed={} if focus or not shares.by_column else {c: rows_of(shares, c) for c in classes},
        themes=themes,
        theme_periods=None if focus else time,
        are_named=not isinstance(request.themes, bool),
        has_too_few=has_too_few,
        scores=model.findings.get("target_scores"),
        is_sampled=predicted.sample.weights.max() > 1,
        most=_MOST_GROUPS,
        version=__version__,
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"thousands": "{:,}".format, "whole": "{:.0f}".format}
    environment.filters |= {"group": charts.group_title, "period": charts.period_title}
    environment.globals |= {"top_of_scale": charts.top_of_scale, "fewest": charts.FEWEST_ROWS}
    environment.globals |= {"is_steady": charts.is_steady}
    template = importlib.resources.files(__package__).joinpath("overview.html.jinja")
    return environment.from_string(template.read_text("utf-8"))


def _focus(wanted: Any, grouping: Grouping | None, predicted: Predictions) -> _Focus:
    """The group of that name or that title, whatever its case. Periods are looked at last."""
    if grouping is None:
        raise InputError("A focus is one of the groups, so it needs a column to group by.")
    known: list[str] = []
    for column in sorted(range(len(grouping.columns)), key=lambda place: place == grouping.time):
        keys: list[Any] = predicted.sample.keys
        names = [grouping.columns[column].name(key[column]) for key in keys]
        is_time = column == grouping.time
        alike = [name for name in names if folded(str(wanted)) in _spellings(name, is_time)]
        if alike:
            name = wanted if wanted in alike else alike[0]
            return _Focus(name, column, [each == name for each in names])
        known += dict.fromkeys(map(str, names))
    more = f" and {len(known) - _MOST_NAMED:,} more" if len(known) > _MOST_NAMED else ""
    listed = ", ".join(map(shorten, known[:_MOST_NAMED]))
    raise InputError(f"The focus {shorten(str(wanted))} is none of the groups: {listed}{more}.")


def _spellings(name: Any, is_time: bool) -> tuple[str, str]:
    """As the terminal and as the page name a group."""
    is_period = is_time and name != NO_VALUE
    title = charts.period_title(name) if is_period else charts.group_title(name)
    return folded(str(name)), folded(title)


def _focus_charts(
    model: Model, predicted: Predictions, grouping: Grouping, focus: _Focus, classes: list[str]
) -> list[Chart]:
    """The group's series beside that of all others together."""
    time = 1 - focus.column
    keys: list[Any] = predicted.sample.by_column(time).keys
    regrouped: list[Hashable] = [
        (side, *key) for side, key in zip(focus.is_inside, keys, strict=True)
    ]
    sample = predicted.sample._replace(keys=regrouped)
    crossing = Grouping.as_given(["focus"]).crossed_with(grouping.apart()[time])
    found = class_shares(predicted._replace(sample=sample), model.record, model.classes, crossing)

    def line(name: str, is_inside: bool) -> Line:
        rows = [r for r in rows_of(found, name) if r.group.period and r.group.series == is_inside]
        return Line(rows, found.group_trends.get(is_inside, {}).get(name))

    return [Chart(name, line(name, True), line(name, False)) for name in classes]


def _themes(
    model: Model,
    place: int,
    predicted: Predictions,
    grouping: Grouping | None,
    wanted: ThemeList | bool,
    focus: _Focus | None,
    progress: Progress,
) -> list[Themes]:
    """One reading, counted by each column; or with a focus, by whether a row is in it."""
    named, sample = None if isinstance(wanted, bool) else wanted, predicted.sample
    if focus:
        is_inside = np.array(focus.is_inside)[sample.groups]
        reading = read_themes(model, place, predicted, named, progress, is_inside)
        keys = [(side,) for side in focus.is_inside]
        return [count_themes(reading, Grouping.as_given(["focus"]), keys)]
    reading = read_themes(model, place, predicted, named, progress)
    if not grouping:
        return [count_themes(reading)]
    columns = enumerate(grouping.apart())
    return [count_themes(reading, column, sample.by_column(n).keys) for n, column in columns]


def _table(shares: Shares, classes: list[str], focus: _Focus | None) -> _Table:
    """The groups by their share of the first class. Months and weekdays keep their order."""
    by_class = {name: rows_of(shares, name) for name in classes}
    first = by_class[classes[0]]

    def importance(place: int) -> tuple[bool, bool, int]:
        is_focus = focus is not None and first[place].group.name == focus.name
        return (
            is_focus,
            any(rows[place].is_decided for rows in by_class.values()),
            first[place].rows,
        )

    shown = sorted(sorted(range(len(first)), key=importance, reverse=True)[:_MOST_GROUPS])
    has_periods = any(row.group.period for row in first)  # A second column may hold dates too.
    if not (has_periods or calendar_order({str(row.group.name) for row in first} - {NO_VALUE})):
        shown.sort(key=lambda place: (not first[place].is_shown, -first[place].band.estimate))
    kept = {name: [rows[place] for place in shown] for name, rows in by_class.items()}
    return _Table(kept, len(first) - len(shown))
