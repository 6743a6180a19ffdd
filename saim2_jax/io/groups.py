"""The groups that a column's cells stand for: its values, or the periods that its dates fall in."""

import calendar
import collections
import dataclasses
import datetime
import logging
from collections.abc import Hashable, Sequence
from typing import Any

import regex

from saim2_jax.errors import InputError
from saim2_jax.io.dates import (
    FIXED,
    Day,
    incomplete_dates,
    may_be_month_and_day,
    month_numbers,
    possible_dates,
    why_no_date,
)
from saim2_jax.io.labels import folded, means_no_label, spelling
from saim2_jax.io.tables.names import is_count_or_id_name, is_date_name
from saim2_jax.io.tables.table import as_number, is_missing, shorten

PERIODS = ("day", "week", "month", "quarter", "year", "none")
NO_VALUE = "(none)"
_AS_VALUES = "--period=none takes the values as they are."
_AS_ISO = "Write the dates as 2024-03-05"
_NO_DATE, _OTHER_ORDER = "is no date", "has day and month in another order"
# A cell with day and month swapped is a slip, if there is at most one for 50 that show the order.
_MOST_SLIPS = 0.02
_MOST_TRIED = 20  # The commonest values of a column, which are asked why they are no dates.
_MONTH_NAME = regex.compile(r"(?i)month|period|monat|mois")  # Of a column that has no days.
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


@dataclasses.dataclass
class _Unread:
    """The cells that are left out for one kind of fault."""

    example: str
    count: int = 0


class ByPeriod:
    """Dates that fall in one period are one group.

    Whether 01/02/2024 is in January may show only in the last row. So a key holds each possible
    period, and `name` chooses among them once all rows have been read. It is also then that cells
    which could not be read get a warning, or are refused if they are too many.

    Args:
        period: One of `PERIODS`.
        day_first: Whether 01/02/2024 is in February. None decides by the other dates.
        column: The column's name.
    """

    def __init__(self, period: str, day_first: bool | None, column: str = "") -> None:
        self._period, self._column = period, column
        self._is_order_given = day_first is not None
        # The parts that may come first in a date. Each cell may rule some of them out.
        self._orders = ["day", "month", "year"]
        if self._is_order_given:
            self._orders = ["day"] if day_first else ["month", "year"]
        # A cell's candidates are the items of its `possible_dates`, as a tuple.
        self._keys: dict[tuple, tuple] = {}  # The key for those candidates.
        self._texts: dict[tuple, str] = {}  # The first cell with those candidates.
        self._examples: dict[tuple, str] = {}  # The first cell with each key.
        self._read = 0
        self._showing_order = 0  # The cells that were read, and have a day beyond 12.
        self._unread: dict[str, _Unread] = {}  # By the fault.
        self._decided: tuple[list[str], dict[str, int]] | None = None

    def key(self, cell: Any) -> Hashable:
        """The key of the cell's period under each order that is still possible, or else None.

        Args:
            cell: A date in any form.
        """
        text = _text(cell)
        if _is_no_date(text):
            return None
        self._decided = None
        for period, whole in _WHOLE.items():
            if self._period in (period, "year") and (found := whole.fullmatch(text)):
                text = f"{found['y']}-{3 * int(found['q'] or 1):02}"  # A month within it.
        days = possible_dates(text)
        if fault := self._fault(days):
            self._unread.setdefault(fault, _Unread(text)).count += 1
            return None
        self._read += 1
        self._showing_order += ("day" in days) != ("month" in days)
        candidates = tuple(days.items())
        if candidates not in self._keys:
            if FIXED not in days:
                self._orders = [order for order in self._orders if order in days]
            # All of a period's days get one key, so that a long file has few keys.
            orders = [order for order in (FIXED, *self._orders) if order in days]
            key = tuple((order, self._start(days[order])) for order in orders)
            self._keys[candidates] = key
            self._texts[candidates] = text
            self._examples.setdefault(key, text)
        return self._keys[candidates]

    def _fault(self, days: dict[str, Day]) -> str | None:
        if not days:
            return _NO_DATE
        if self._period in ("day", "week") and next(iter(days.values())).day is None:
            return f"has no day, so it is in no one {self._period}"
        if not any(order in days for order in (FIXED, *self._orders)):
            return _OTHER_ORDER
        return None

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
        if self._decided is None:
            self._decided = self._decide()
        if key is None:
            return NO_VALUE
        orders, months = self._decided
        days = dict(key)
        names = {self._period_of(days.get(FIXED) or days[order], months) for order in orders}
        if len(names) > 1:
            raise InputError(
                f"In dates such as {shorten(self._examples[key])}, the {' or the '.join(orders)}"
                f" may come first. Say which, with --day_first or --noday_first; or {_AS_VALUES}"
            )
        return names.pop()

    def _decide(self) -> tuple[list[str], dict[str, int]]:
        """The orders that are still possible, and the number of each month that is named."""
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
        months = _months_of(fixed)
        if not _MONTH_NAME.search(self._column):
            _refuse_days_as_years(fixed, months)
        self._account_for_unread()
        return orders, months

    def _account_for_unread(self) -> None:
        """Warns of the cells that were left out, or refuses them if they cast doubt on the rest."""
        total = self._read + sum(unread.count for unread in self._unread.values())
        for fault, unread in sorted(self._unread.items(), key=lambda item: -item[1].count):
            if fault == _OTHER_ORDER and unread.count > _MOST_SLIPS * self._showing_order:
                others = "--day_first says" if self._is_order_given else "the others"
                raise InputError(f"{shorten(unread.example)} {fault} than {others}.")
            cause = (why_no_date(unread.example) or fault) if fault == _NO_DATE else fault
            cells = f"{unread.count:,} of {total:,} dates"
            cells += f" in {shorten(self._column)}" if self._column else ""
            problem = f"{cells} cannot be read: {shorten(unread.example)} {cause}."
            if self._read < total / 2:
                raise InputError(f"{problem} {_AS_ISO}; or {_AS_VALUES}")
            _log.warning("%s Their rows are in the group %s.", problem, NO_VALUE)

    def _period_of(self, day: Day, months: dict[str, int]) -> str:
        """The name of the day's period. In alphabetical order, such names are in order of time."""
        date = datetime.date(day.year, _month(day, months), day.day or 1)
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
    if period == "none":
        return ByValue(texts)
    if period or _are_dates(filled, column):
        return ByPeriod(period or "month", day_first, column)
    if is_date_name(column) and (unread := _mostly_unread(filled)):
        _log.warning("%s is no date, so each value of %r is a group.", shorten(unread), column)
    return ByValue(texts)


def _mostly_unread(texts: list[str]) -> str | None:
    """An example, if most cells have two numbers or more, as a date has, and yet are none."""
    unread = [t for t in texts if len(regex.findall(r"\d+", t)) > 1 and not possible_dates(t)]
    unread = [text for text in unread if as_number(text) is None]
    return unread[0] if len(unread) > len(texts) / 2 else None


def _are_dates(texts: list[str], column: str) -> bool:
    """Whether most cells are meant as dates, even if they cannot be read."""
    if is_count_or_id_name(column):
        return False
    dates = [text for text in texts if possible_dates(text)]
    if len(dates) > len(texts) / 2:
        return _are_no_lookalikes(dates, len(texts), column)
    others = collections.Counter(text for text in texts if not possible_dates(text))
    if is_date_name(column) or dates:
        tried = others.most_common(_MOST_TRIED)
        meant = sum(count for text, count in tried if why_no_date(text))
        meant_share = meant / max(sum(count for _, count in tried), 1)
        return len(dates) + meant_share * others.total() > len(texts) / 2
    # "Gen 2" and "4/5" could be dates without a year, so nothing less than several months shows it.
    days = {text: incomplete_dates(text)[1].get(FIXED) for text in others}
    months = {day.month for day in days.values() if day}
    return len(months) > 1 and sum(others[text] for text in days if days[text]) > len(texts) / 2


def _are_no_lookalikes(dates: list[str], cells: int, column: str) -> bool:
    """False of names, versions and numbers that could be read as dates."""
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
        if len(dates) < cells or max(days).year > datetime.date.today().year + 1:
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


def _months_of(fixed: dict[Day, str]) -> dict[str, int]:
    """The number of each month that is named. It is refused if that depends on the language."""
    examples = {day.month: text for day, text in fixed.items() if isinstance(day.month, str)}
    numbers = month_numbers(examples)
    for name, possible in numbers.items():
        if len(possible) > 1:
            months = " or ".join(calendar.month_name[number] for number in sorted(possible))
            raise InputError(
                f"{shorten(examples[name])} is ambiguous: its month is {months}, by the language,"
                f" and no other date shows which. {_AS_ISO}; or {_AS_VALUES}"
            )
    return {name: min(possible) for name, possible in numbers.items()}


def _refuse_days_as_years(fixed: dict[Day, str], months: dict[str, int]) -> None:
    """Refuses cells such as "Jan-13", unless they make a run of months when 13 is the year."""
    doubtful = [text for text in fixed.values() if may_be_month_and_day(text)]
    if not doubtful:
        return
    counts = {12 * day.year + _month(day, months) for day in fixed}
    is_run = len(counts) > 1 and 2 * len(counts) > max(counts) - min(counts)
    # Days of several months include a first, and reviews seldom go back to 2001.
    if not is_run or any(text.endswith("-01") for text in doubtful):
        raise InputError(
            f"{shorten(doubtful[0])} is ambiguous: its number may be the day or the year."
            f" Write the year in four digits; or {_AS_VALUES}"
        )


def _month(day: Day, months: dict[str, int]) -> int:
    return months[day.month] if isinstance(day.month, str) else day.month


def _span(days: list[Day]) -> int:
    """About how many days lie between the first and the last."""
    counts = [372 * year + 31 * int(month) + (day or 0) for year, month, day in days]
    return max(counts, default=0) - min(counts, default=0)


def _text(cell: Any) -> str:
    """The cell as text. 5.0 becomes "5", since pandas makes floats of a column with empty cells."""
    return spelling(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _is_no_date(text: str) -> bool:
    return means_no_label(text) or text.startswith(_NO_DATES)
