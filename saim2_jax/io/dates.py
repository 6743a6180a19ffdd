"""The dates that a cell may stand for, in any language.

dateparser knows the months' names. Its own parser would take the Turkish "5 Mart 2024" and the
Italian "5 set 2024" for May, and is too slow for a time in every row.
"""

import collections
import contextlib
import datetime
import functools
import unicodedata
from typing import NamedTuple

import regex

from saim2_jax.io.tables.table import as_number

FIXED = ""  # The order of a date that can be read in one way only.
_MONTHS = "january february march april may june july august september october november december"
_EXCEL_DAYS_TO_1970 = 25_569
_CLOCK = regex.compile(
    r"T?(?<![\d+-])\d\d?(:\d\d){1,2}([.,]\d+)?\s*([ap]\.?m\b)?\s*(Z\b|(GMT|UTC)?[+-]\d\d:?\d\d)?",
    regex.IGNORECASE,
)
_FILLER = regex.compile(r"(?<=\d)(st|nd|rd|th|er|o)\b|\b(del?|of|m)\b")
_UNITS = regex.compile(r"\s*([年月년월]|tháng|thg|năm)\s*")
_WORD, _DAY, _YEAR = r"(?P<m>\pL[\pL\pM]+)", r"(?P<d>\d\d?)", r"(?P<y>\d{4})"
_IN_WORDS = [
    regex.compile(rf"(?<!\S){layout}(?!\S)")
    for layout in (
        rf"{_DAY} {_WORD} {_YEAR}",
        rf"{_WORD} {_DAY} (\pL+ )?{_YEAR}",  # With the time's zone before the year.
        rf"{_YEAR} {_WORD} {_DAY}",
        rf"^(\pL+ )?{_DAY} {_WORD} (?P<y>\d\d)",
        rf"^{_WORD} {_DAY} (?P<y>\d\d)$",
        rf"^[\pL\pM ]*?(?<!\S){_WORD} {_YEAR}( \pL+)?$",
        rf"^{_YEAR} {_WORD}$",
    )
]
_WITH_MONTH_ONLY = regex.compile(
    rf"{_WORD}(-| ')(?P<y>\d\d)|{_YEAR}[-/](?P<m>\d\d?)/?"
    rf"|(?P<m>\d\d?)[-/]{_YEAR}|(?P<m>\d\d)\.{_YEAR}"
)
_IN_DIGITS = regex.compile(
    r"(?<![\w./-])(?|(\d{4})[-./ ]+(\d\d?)[-./ ]+(\d\d?)|(\d\d?)[-./ ]+(\d\d?)[-./, ]+(\d{4})"
    r"|^(\d\d?)[-./](\d\d?)[-./](\d\d))(?![-./]?\d)"
)


class Day(NamedTuple):
    year: int
    month: int | str  # A name stays a name until the column's language is known.
    day: int | None


def possible_dates(text: str) -> dict[str, Day]:
    """Each date that a cell may stand for, as it is written, in whatever time zone.

    Args:
        text: The cell.

    Returns:
        The dates by the part that they take to come first: "day", "month" or "year", or `FIXED`
        where there is no doubt. It is empty if the cell is no date.
    """
    if (number := as_number(text)) is not None and (found := _from_number(text, number)):
        return found
    return _from_text(_CLOCK.sub(" ", text).strip()) if len(text) < 150 else {}


@functools.cache
def month_names() -> dict[str, dict[str, int]]:
    """For each name of a month, its number in each language that has it, the commonest first."""
    from dateparser.languages.loader import default_loader  # Slow to import.

    names: dict[str, dict[str, int]] = collections.defaultdict(dict)
    for locale in default_loader.get_locales():
        for number, month in enumerate(_MONTHS.split(), 1):
            for name in locale.info[month]:
                names[_folded(name)][locale.shortname] = number
    return dict(names)


def is_time(text: str) -> bool:
    """Whether a cell names a time in any way, such as "a week ago" or "Monday".

    Args:
        text: The cell.
    """
    from dateparser import parse

    return as_number(text) is None and bool(possible_dates(text) or parse(text[:50]))


@functools.lru_cache(maxsize=2**14)
def _from_text(text: str) -> dict[str, Day]:
    text = _UNITS.sub("/", _folded(text))
    if found := _WITH_MONTH_ONLY.fullmatch(text):
        return _valid({FIXED: (found["y"], found["m"], None)})
    return _from_words(text) or _from_digits(text)


def _from_words(text: str) -> dict[str, Day]:
    """A date with its month's name, such as "5 mars 2024"."""
    words = " ".join(regex.findall(r"\d+|[\pL\pM]+", _FILLER.sub(" ", text)))
    for layout in _IN_WORDS:
        for found in layout.finditer(words, overlapped=True):
            month, day = found["m"], found.groupdict().get("d")
            before = words[: found.start("m")].strip()
            # After a word, as in "iPad Pro 2020", three letters are some language's month only by
            # chance.
            follows_word = bool(before) and not before[-1].isdigit()
            if follows_word and len(month) < 4 and "en" not in month_names().get(month, ()):
                continue
            if days := _valid({FIXED: (found["y"], month, day)}):
                return days
    return {}


def _from_digits(text: str) -> dict[str, Day]:
    """A date of three numbers, in each order that gives a real day."""
    found = _IN_DIGITS.search(text)
    if not found:
        return {}
    first, second, third = found.groups()
    if len(first) == 4:
        return _valid({FIXED: (first, second, third)})
    candidates = {"day": (third, second, first), "month": (third, first, second)}
    if len(first) == len(second) == len(third):
        candidates["year"] = first, second, third
    return _valid(candidates)


def _from_number(text: str, number: float) -> dict[str, Day]:
    """20240305, a spreadsheet's count of days, or Unix time in any unit."""
    if found := regex.fullmatch(r"(\d{4})(\d\d)(?:(\d\d)(?:\d{4}|\d{6})?)?(?:\.0)?", text):
        return _valid({FIXED: found.groups()})
    units = (number / 1000**power for power in range(4))
    for seconds in ((number - _EXCEL_DAYS_TO_1970) * 86_400, *units):
        if 6e8 < seconds < 2.5e9:  # From 1989 to 2049.
            date = datetime.datetime.fromtimestamp(seconds, datetime.UTC)
            return {FIXED: Day(date.year, date.month, date.day)}
    return {}


def _valid(candidates: dict[str, tuple]) -> dict[str, Day]:
    """Of (year, month, day) as they were written, those that are real days from 1900 to 2099."""
    days = {}
    for order, (year, month, day) in candidates.items():
        year = _full_year(year)
        month = int(month) if month.isdecimal() else month
        day = None if day is None else int(day)
        with contextlib.suppress(KeyError, ValueError):
            number = month if isinstance(month, int) else next(iter(month_names()[month].values()))
            if 1900 <= datetime.date(year, number, 1 if day is None else day).year < 2100:
                days[order] = Day(year, month, day)
    return days


def _full_year(digits: str) -> int:
    """Two digits stand for a year from 1969 to 2068, as in POSIX."""
    year = int(digits)
    if len(digits) == 4:
        return year
    return 2000 + year if year < 69 else 1900 + year


def _folded(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("İ", "i").casefold().replace("ı", "i")
    return regex.sub(r"(?<=[\pL\pM])\.(?=[\pL\s]|$)", "", text)
