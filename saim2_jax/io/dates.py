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
    month: int | str  # A name waits for the column's language.
    day: int | None


def readings(text: str) -> dict[str, Day]:
    """By the part that comes first, "day", "month" or "year", or else `FIXED`. Empty for no date.

    A date is taken as it is written, in whatever time zone.
    """
    if (number := as_number(text)) is not None and (found := _from_number(text, number)):
        return found
    return _from_text(_CLOCK.sub(" ", text).strip()) if len(text) < 150 else {}


@functools.cache
def month_names() -> dict[str, dict[str, int]]:
    """Each name's month by language, the most used language first."""
    from dateparser.languages.loader import default_loader  # Slow to import.

    names: dict[str, dict[str, int]] = collections.defaultdict(dict)
    for locale in default_loader.get_locales():
        for number, month in enumerate(_MONTHS.split(), 1):
            for name in locale.info[month]:
                names[_folded(name)][locale.shortname] = number
    return dict(names)


def is_time(text: str) -> bool:
    """Whether it names a time in any way, such as "a week ago" or "Monday"."""
    from dateparser import parse

    return as_number(text) is None and bool(readings(text) or parse(text[:50]))


@functools.lru_cache(maxsize=2**14)
def _from_text(text: str) -> dict[str, Day]:
    text = _UNITS.sub("/", _folded(text))
    if found := _WITH_MONTH_ONLY.fullmatch(text):
        return _valid({FIXED: (found["y"], found["m"], None)})
    words = " ".join(regex.findall(r"\d+|[\pL\pM]+", _FILLER.sub(" ", text)))
    for found in (f for layout in _IN_WORDS for f in layout.finditer(words, overlapped=True)):
        month, day = found["m"], found.groupdict().get("d")
        # Within a name such as "iPad Pro 2020", three letters are some language's month by chance.
        is_within = found.start("m") > 0 and not words[: found.start("m")].strip()[-1].isdigit()
        if is_within and len(month) < 4 and "en" not in month_names().get(month, ()):
            continue
        if days := _valid({FIXED: (found["y"], month, day)}):
            return days
    if not (found := _IN_DIGITS.search(text)):
        return {}
    a, b, c = found.groups()
    if len(a) == 4:
        return _valid({FIXED: (a, b, c)})
    year_first = {"year": (a, b, c)} if len(a) == len(b) == len(c) else {}
    return _valid({"day": (c, b, a), "month": (c, a, b), **year_first})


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
    days = {}
    for order, (year, month, day) in candidates.items():
        year = int(year) + (0 if len(year) == 4 else 2000 if int(year) < 69 else 1900)
        month, day = int(month) if month.isdecimal() else month, day and int(day)
        with contextlib.suppress(KeyError, ValueError):
            number = month if isinstance(month, int) else next(iter(month_names()[month].values()))
            if 1900 <= datetime.date(year, number, 1 if day is None else day).year < 2100:
                days[order] = Day(year, month, day)
    return days


def _folded(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("İ", "i").casefold().replace("ı", "i")
    return regex.sub(r"(?<=[\pL\pM])\.(?=[\pL\s]|$)", "", text)
