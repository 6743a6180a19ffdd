"""The groups that a column's cells stand for: its values, or the periods that its dates fall in."""

import contextlib
import datetime
import functools
import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import dateutil.parser

from saim2_jax.data.labels import label_key, label_text
from saim2_jax.data.tables.table import as_number, shorten
from saim2_jax.errors import InputError

PERIODS = ("day", "week", "month", "quarter", "year", "none")
NO_VALUE = "(none)"
_NUMERIC_DATE = re.compile(
    r"(?<![\w.:/-])(\d{1,2})[./ -]+(\d{1,2})[./, -]+(\d{4}|\d{2})(?![\d.:/])"
)
_VERSION = re.compile(r"\d\.\d+\.\d\d")  # An app's, more often than a date.
_UNLIKE_DEFAULTS = datetime.datetime(2000, 1, 1), datetime.datetime(2004, 3, 3)


class Day(NamedTuple):
    """A cell's date if the day comes first, and if the month does; None where it cannot."""

    day_first: datetime.date | None
    month_first: datetime.date | None


class ByValue:
    """Spellings of one value, such as "UK" and "uk ", are one group, named by the first."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def key(self, cell: Any) -> Hashable:
        text = label_text(cell) or NO_VALUE
        return self._names.setdefault(label_key(text), text)

    def name(self, key: Any) -> str:
        return key


class ByPeriod:
    """Whether 01/02/2024 is in January may show only in the last row, so names come after keys."""

    def __init__(self, period: str, day_first: bool | None) -> None:
        self._period = period
        self._orders = (
            {"day_first", "month_first"} if day_first is None else {Day._fields[not day_first]}
        )
        self._ambiguous: str | None = None

    def key(self, cell: Any) -> Hashable:
        if not (text := label_text(cell)):
            return None
        day = parse_day(text, numbers_are_times=True)
        self._orders = {order for order in self._orders if day and getattr(day, order)}
        if not day or not self._orders:
            cause = "has day and month in another order than the others" if day else "is no date"
            raise InputError(f"{shorten(text)} {cause}. Correct it, or leave it empty.")
        if day.day_first != day.month_first:
            self._ambiguous = text
        return day

    def name(self, key: Any) -> str:
        if key is None:
            return NO_VALUE
        if len(self._orders) > 1 and self._ambiguous:
            raise InputError(
                f"In dates such as {shorten(self._ambiguous)}, either the day or the month may come"
                " first. Say which, with --day_first or --noday_first."
            )
        date = getattr(key, min(self._orders))
        # These names sort by time.
        if self._period == "week":
            return "{}-W{:02}".format(*date.isocalendar())
        if self._period == "quarter":
            return f"{date.year:04}-Q{(date.month + 2) // 3}"
        return date.isoformat()[: {"day": 10, "month": 7, "year": 4}[self._period]]


def grouping(
    cells: Sequence[Any], period: str | None, day_first: bool | None
) -> ByValue | ByPeriod:
    """By the `period`; without one, by month if these first cells are nearly all dates."""
    texts = [text for cell in cells if (text := label_text(cell))]
    dates = [text for text in texts if parse_day(text) and not _VERSION.fullmatch(text)]
    if period != "none" and (period or len(dates) > 0.9 * len(texts)):
        return ByPeriod(period or "month", day_first)
    return ByValue()


@functools.lru_cache(maxsize=2**14)
def parse_day(text: str, numbers_are_times: bool = False) -> Day | None:
    """The date as it is written, in whatever time zone. A number may be Unix time, in s or ms."""
    if (number := as_number(text)) is not None and not (numbers_are_times and len(text) == 8):
        seconds = number / 1000 if number > 1e11 else number
        if not (numbers_are_times and 1e8 < seconds < 1e10):
            return None
        return Day(*[datetime.datetime.fromtimestamp(seconds, datetime.UTC).date()] * 2)
    with contextlib.suppress(ValueError):
        return Day(*[datetime.datetime.fromisoformat(text).date()] * 2)
    if found := _NUMERIC_DATE.search(text):
        first, second, year = found.groups()
        day = Day(_date(year, second, first), _date(year, first, second))
        return day if any(day) else None
    words = text.rpartition(" on ")[2][:100]  # As in "Reviewed in Canada on May 3, 2024".
    if not re.search(r"[A-Za-z]|^\d{4}", words):
        return None
    with contextlib.suppress(ValueError, OverflowError):
        # A part that the text lacks would come from the default, and so would differ.
        one, other = (
            dateutil.parser.parse(words, default=d, ignoretz=True).date() for d in _UNLIKE_DEFAULTS
        )
        return Day(one, one) if one == other else None
    return None


def _date(year: str, month: str, day: str) -> datetime.date | None:
    with contextlib.suppress(ValueError):
        layout = "%Y %m %d" if len(year) == 4 else "%y %m %d"
        return datetime.datetime.strptime(f"{year} {month} {day}", layout).date()
    return None
