"""The groups that a column's cells stand for: its values, or the periods that its dates fall in."""

import datetime
import logging
from collections.abc import Hashable, Sequence
from typing import Any

import regex

from saim2_jax.errors import InputError
from saim2_jax.io.dates import FIXED, Day, month_names, possible_dates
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
        """The key of the cell's group, which is also its name.

        Args:
            cell: Any value.
        """
        text = _text(cell)
        return self._names.setdefault(folded(text), NO_VALUE if is_missing(text) else text)

    def name(self, key: Any) -> str:
        """The group's name.

        Args:
            key: What `key` returned.
        """
        return key


class ByPeriod:
    """Dates that fall in one period are one group.

    Whether 01/02/2024 is in January may show only in the last row. So a key holds each possible
    period, and `name` chooses among them once all rows have been read.
    """

    def __init__(self, period: str, day_first: bool | None) -> None:
        self._period = period
        self._is_order_given = day_first is not None
        # The parts that may come first in a date. Each cell may rule some of them out.
        self._orders = ["day", "month", "year"]
        if self._is_order_given:
            self._orders = ["day"] if day_first else ["month", "year"]
        # A cell's candidates are the items of its `possible_dates`, as a tuple.
        self._keys: dict[tuple, tuple] = {}  # The key for those candidates.
        self._texts: dict[tuple, str] = {}  # The first cell with those candidates.
        self._examples: dict[tuple, str] = {}  # The first cell with each key.
        self._decided: tuple[list[str], list[str]] | None = None

    def key(self, cell: Any) -> Hashable:
        """The key of the cell's period under each order that is still possible; None if empty.

        Args:
            cell: A date in any form. Anything else is refused.
        """
        text = _text(cell)
        if _is_no_date(text):
            return None
        for period, whole in _WHOLE.items():
            if self._period in (period, "year") and (found := whole.fullmatch(text)):
                text = f"{found['y']}-{3 * int(found['q'] or 1):02}"  # A month within it.
        days = possible_dates(text)
        candidates = tuple(days.items())
        if candidates not in self._keys:
            self._check(text, days)
            # All of a period's days get one key, so that a long file has few keys.
            orders = [order for order in (FIXED, *self._orders) if order in days]
            key = tuple((order, self._start(days[order])) for order in orders)
            self._keys[candidates] = key
            self._texts[candidates] = text
            self._examples.setdefault(key, text)
            self._decided = None
        return self._keys[candidates]

    def _check(self, text: str, days: dict[str, Day]) -> None:
        """Refuses a cell that is no fitting date, and rules out the orders that it contradicts."""
        if not days:
            raise InputError(f"{shorten(text)} is no date. Correct or empty it, or {_AS_VALUES}")
        if self._period in ("day", "week") and next(iter(days.values())).day is None:
            raise InputError(f"{shorten(text)} has no day, so it is in no one {self._period}.")
        if FIXED not in days:
            self._orders = [order for order in self._orders if order in days]
        if not self._orders:
            others = "--day_first says" if self._is_order_given else "the others"
            raise InputError(f"{shorten(text)} has day and month in another order than {others}.")

    def _start(self, day: Day) -> Day:
        if self._period == "week" and isinstance(day.month, int):
            date = datetime.date(day.year, day.month, day.day or 1)
            monday = date - datetime.timedelta(date.weekday())
            return Day(monday.year, monday.month, monday.day)
        return day if self._period in ("day", "week") else day._replace(day=1)

    def name(self, key: Any) -> str:
        """The period's name, such as "2024-03". It is refused if it depends on an unknown order.

        Args:
            key: What `key` returned.
        """
        if key is None:
            return NO_VALUE
        if self._decided is None:
            self._decided = self._decide()
        orders, languages = self._decided
        days = dict(key)
        names = {self._period_of(days.get(FIXED) or days[order], languages) for order in orders}
        if len(names) > 1:
            raise InputError(
                f"In dates such as {shorten(self._examples[key])}, the {' or the '.join(orders)}"
                f" may come first. Say which, with --day_first or --noday_first; or {_AS_VALUES}"
            )
        return names.pop()

    def _decide(self) -> tuple[list[str], list[str]]:
        """The orders that are still possible, and the languages that the months' names fit."""
        fixed: dict[Day, str] = {}  # The dates that can be read in one way, with their cells.
        in_digits: list[dict[str, Day]] = []  # The others, by order.
        for candidates, text in self._texts.items():
            days = dict(candidates)
            if FIXED in days:
                fixed[days[FIXED]] = text
            else:
                in_digits.append(days)
        _refuse_half_converted(fixed, in_digits)

        orders = [order for order in self._orders if order != "year"]
        if "year" in self._orders and not (self._is_order_given and orders):
            # Read the wrong way round, dates such as 25/03/24 would spread over decades. So the
            # year may come first only if that spreads them no further than the other orders do.
            spans = {order: _span([days[order] for days in in_digits]) for order in self._orders}
            if all(spans["year"] <= spans[order] for order in orders):
                orders.append("year")
        return orders, _languages_of([day.month for day in fixed if isinstance(day.month, str)])

    def _period_of(self, day: Day, languages: list[str]) -> str:
        """The name of the day's period. In alphabetical order, such names are in order of time."""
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
    """How to group one column: by periods if it holds dates, and else by its values.

    Args:
        cells: The column's first cells.
        period: One of `PERIODS`. None takes months, or the quarters or years that the cells name.
        day_first: Whether 01/02/2024 is in February. None decides by the other dates.
        column: The column's name, which helps to tell dates from other numbers.
    """
    texts = list(map(_text, cells))
    filled = [text for text in texts if not _is_no_date(text)]
    if filled and not period:
        if all(map(_WHOLE["quarter"].fullmatch, filled)):
            period = "quarter"
        elif all(map(_WHOLE["year"].fullmatch, filled)) and is_date_name(column):
            period = "year"
    if period != "none" and (period or _are_dates(filled, column)):
        return ByPeriod(period or "month", day_first)
    return ByValue(texts)


def _are_dates(texts: list[str], column: str) -> bool:
    dates = [text for text in texts if possible_dates(text)]
    if len(dates) <= len(texts) / 2 or is_count_or_id_name(column):
        return False
    days = {next(iter(possible_dates(text).values())) for text in dates}
    if not any(day.day for day in days):
        # Two values with one month, such as "Sale March 2024" and "Ad March 2024", are names.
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


def _refuse_half_converted(fixed: dict[Day, str], in_digits: list[dict[str, Day]]) -> None:
    """Refuses a column in which a spreadsheet has likely swapped days and months.

    A spreadsheet converts the dates that it can read in its own order, and leaves the rest as
    text. So the `fixed` dates all have a day up to 12, and those `in_digits` all a day beyond it.
    """
    swappable = [day for day in fixed if day.day and day.day <= 12 and day.day != day.month]
    if not (swappable and in_digits):
        return
    all_up_to_12 = all(isinstance(day.month, int) and (day.day or 0) <= 12 for day in fixed)
    rest_beyond_12 = all(len(days.keys() - {"year"}) == 1 for days in in_digits)
    if all_up_to_12 and rest_beyond_12:
        raise InputError(
            f"Only the dates with a day up to 12, such as {shorten(fixed[swappable[0]])}, were"
            " converted by a spreadsheet, which has likely swapped their day and month. Import the"
            " original file with that column as text, or with its order of day and month."
        )


def _languages_of(months: list[str]) -> list[str]:
    """The languages that have all of these names of months, the commonest first."""
    if not months:
        return []
    names = month_names()
    return [language for language in names[months[0]] if all(language in names[m] for m in months)]


def _span(days: list[Day]) -> int:
    """About how many days lie between the first and the last."""
    counts = [372 * year + 31 * int(month) + (day or 0) for year, month, day in days]
    return max(counts, default=0) - min(counts, default=0)


def _text(cell: Any) -> str:
    """The cell as text. 5.0 becomes "5", since pandas makes floats of a column with empty cells."""
    return spelling(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _is_no_date(text: str) -> bool:
    return means_no_label(text) or text.startswith(_NO_DATES)
