"""The groups that a column's cells stand for: its values, or the periods that its dates fall in."""

import datetime
import logging
from collections.abc import Hashable, Sequence
from typing import Any

import regex

from saim2_jax.errors import InputError
from saim2_jax.io.dates import FIXED, Day, month_names, readings
from saim2_jax.io.labels import folded, means_no_label, spelling
from saim2_jax.io.tables.names import is_count_or_id_name, is_date_name
from saim2_jax.io.tables.table import as_number, is_missing, shorten

PERIODS = ("day", "week", "month", "quarter", "year", "none")
NO_VALUE = "(none)"
_AS_VALUES = "--period=none takes the values as they are."
_NO_DATES = ("0000-00-00", "0001-01-01")  # MySQL's and .NET's.
_VERSION = regex.compile(r"\d\.\d\d?\.\d\d|\d\d\.\d\.\d\d")
_YEAR = r"(?P<y>(19|20)\d\d)"
_WHOLE = {  # Cells that name such a period, and no day or month in it.
    "quarter": regex.compile(rf"(?i){_YEAR}\W*[qt](?P<q>[1-4])|[qt](?P<q>[1-4])\W*{_YEAR}"),
    "year": regex.compile(rf"{_YEAR}(?P<q>)"),
}
_REGIONS = {"EU", "EMEA", "APAC", "LATAM"}  # Beside these, NA is North America.
_log = logging.getLogger(__name__)


class ByValue:
    """Values that differ only in case or spaces are one group, named by the first."""

    def __init__(self, first_values: Sequence[str] = ()) -> None:
        self._names = {"na": "NA"} if _REGIONS.intersection(first_values) else {}

    def key(self, cell: Any) -> Hashable:
        text = _text(cell)
        return self._names.setdefault(folded(text), NO_VALUE if is_missing(text) else text)

    def name(self, key: Any) -> str:
        return key


class ByPeriod:
    """Whether 01/02/2024 is in January may show only in the last row, so names come after keys."""

    def __init__(self, period: str, day_first: bool | None) -> None:
        self._period, self._is_told = period, day_first is not None
        told = {None: ["day", "month", "year"], True: ["day"], False: ["month", "year"]}
        self._orders = told[day_first]
        self._keys: dict[tuple, tuple] = {}  # By a date's readings.
        self._texts: dict[tuple, str] = {}  # The first with those readings,
        self._examples: dict[tuple, str] = {}  # and the first with each key.
        self._decided: tuple[list[str], list[str]] | None = None

    def key(self, cell: Any) -> Hashable:
        if _is_no_date(text := _text(cell)):
            return None
        for period, whole in _WHOLE.items():
            if self._period in (period, "year") and (found := whole.fullmatch(text)):
                text = f"{found['y']}-{3 * int(found['q'] or 1):02}"
        if (read := tuple((days := readings(text)).items())) not in self._keys:
            self._check(text, days)
            # One key for all of a period's days, or many rows would soon make too many.
            live = [order for order in (FIXED, *self._orders) if order in days]
            key = self._keys[read] = tuple((order, self._start(days[order])) for order in live)
            self._texts[read], self._decided = text, None
            self._examples.setdefault(key, text)
        return self._keys[read]

    def _check(self, text: str, days: dict[str, Day]) -> None:
        if not days:
            raise InputError(f"{shorten(text)} is no date. Correct or empty it, or {_AS_VALUES}")
        if self._period in ("day", "week") and next(iter(days.values())).day is None:
            raise InputError(f"{shorten(text)} has no day, so it is in no one {self._period}.")
        if FIXED not in days:
            self._orders = [order for order in self._orders if order in days]
        if not self._orders:
            others = "--day_first says" if self._is_told else "the others"
            raise InputError(f"{shorten(text)} has day and month in another order than {others}.")

    def _start(self, day: Day) -> Day:
        if self._period == "week" and isinstance(day.month, int):
            date = datetime.date(day.year, day.month, day.day or 1)
            return Day(*(date - datetime.timedelta(date.weekday())).timetuple()[:3])
        return day if self._period in ("day", "week") else day._replace(day=1)

    def name(self, key: Any) -> str:
        if key is None:
            return NO_VALUE
        orders, languages = self._decided = self._decided or self._decide()
        days = dict(key)
        names = {self._period_of(days.get(FIXED) or days[order], languages) for order in orders}
        if len(names) > 1:
            raise InputError(
                f"In dates such as {shorten(self._examples[key])}, the {' or the '.join(orders)}"
                f" may come first. Say which, with --day_first or --noday_first; or {_AS_VALUES}"
            )
        return names.pop()

    def _decide(self) -> tuple[list[str], list[str]]:
        """The orders that are left, and the languages that know all of the months' names."""
        texts = {key[0][1]: text for key, text in self._texts.items() if key[0][0] == FIXED}
        loose = [dict(key) for key in self._texts if key[0][0] != FIXED]
        swappable = [day for day in texts if day.day and day.day <= 12 and day.day != day.month]
        if swappable and loose and all(len(days.keys() - {"year"}) == 1 for days in loose):
            _require_days_beyond_12(texts, swappable[0])
        spans = {order: _span([days[order] for days in loose]) for order in self._orders}
        orders = [order for order in self._orders if order != "year"]
        # Read the wrong way round, the days of 25/03/24 and its like would spread over decades.
        is_doubtful = "year" in spans and all(spans["year"] <= spans[order] for order in orders)
        orders += ["year"] * (is_doubtful and not (self._is_told and orders))
        known = [month_names()[day.month] for day in texts if isinstance(day.month, str)]
        return orders, [name for one in known[:1] for name in one if all(name in k for k in known)]

    def _period_of(self, day: Day, languages: list[str]) -> str:
        """These names sort by time."""
        months = month_names()[day.month] if isinstance(day.month, str) else {"": day.month}
        month = next(months[name] for name in (*languages, *months) if name in months)
        date = datetime.date(day.year, month, day.day or 1)
        if self._period == "week":
            return "{}-W{:02}".format(*date.isocalendar())
        if self._period == "quarter":
            return f"{date.year}-Q{(date.month + 2) // 3}"
        return date.isoformat()[: {"day": 10, "month": 7, "year": 4}[self._period]]


def grouping(
    cells: Sequence[Any], period: str | None, day_first: bool | None, column: str = ""
) -> ByValue | ByPeriod:
    """By the `period`; without one, by month if these first cells of the `column` are dates."""
    texts = list(map(_text, cells))
    filled = [text for text in texts if not _is_no_date(text)]
    for name, whole in _WHOLE.items() if filled and not period else ():
        if all(map(whole.fullmatch, filled)) and (name != "year" or is_date_name(column)):
            period = name
    if period != "none" and (period or _are_dates(filled, column)):
        return ByPeriod(period or "month", day_first)
    return ByValue(texts)


def _are_dates(texts: list[str], column: str) -> bool:
    dates = [text for text in texts if readings(text)]
    if len(dates) <= len(texts) / 2 or is_count_or_id_name(column):
        return False
    days = {next(iter(readings(text).values())) for text in dates}
    if not any(day.day for day in days):  # "Sale March 2024" and "Newsletter March 2024" are two.
        return len(days) == len(set(map(folded, dates)))
    if is_date_name(column):
        return True
    if any(map(_VERSION.fullmatch, dates)):
        _log.warning("%s is taken for a version. For dates, give --period.", shorten(dates[0]))
        return False
    if all(as_number(text) is not None for text in dates):
        if len(dates) < len(texts) or max(days).year > datetime.date.today().year + 1:
            return False
        _log.warning("Numbers such as %s are taken for dates. %s", dates[0], _AS_VALUES)
    return True


def _require_days_beyond_12(fixed: dict[Day, str], example: Day) -> None:
    """A spreadsheet converts what it can read in its own order, and leaves the rest as text."""
    if all(isinstance(day.month, int) and (day.day or 0) <= 12 for day in fixed):
        raise InputError(
            f"Only the dates with a day up to 12, such as {shorten(fixed[example])}, were converted"
            " by a spreadsheet, which has likely swapped their day and month. Import the original"
            " file with that column as text, or with its order of day and month."
        )


def _span(days: list[Day]) -> int:
    counts = [372 * year + 31 * int(month) + (day or 0) for year, month, day in days]
    return max(counts, default=0) - min(counts, default=0)


def _text(cell: Any) -> str:
    """pandas makes floats of whole numbers that have gaps between them."""
    return spelling(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _is_no_date(text: str) -> bool:
    return means_no_label(text) or text.startswith(_NO_DATES)
