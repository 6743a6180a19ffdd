"""The dates that a cell may stand for, in any language.

dateparser knows the months' names. Its own parser would take the Turkish "5 Mart 2024" and the
Italian "5 set 2024" for May, and is too slow for a time in every row.
"""

import collections
import contextlib
import datetime
import functools
import unicodedata
from collections.abc import Collection
from typing import Any, NamedTuple

import regex

from saim2_jax.io.tables.table import as_number

FIXED = ""  # The order of a date that can be read in one way only.
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_MOST_SPELLINGS = 40  # Of the months in one column.
# Of dateparser's 200 languages, the rarer ones share short names with others by chance.
_COMMON_LANGUAGES = 60
_YEARS, _SHORT_YEARS = range(1900, 2050), range(1989, 2050)  # Those written in 4 digits, and in 2.
_ANY_YEAR = "2000"  # A leap year, so that it has every day.
# Islamic and Persian years, Nepal's, Buddhist and Hebrew ones; Taiwan's and Japan's; and Thailand's
# in two digits.
_OTHER_YEAR = regex.compile(
    r"""(?<!\d)(1[34]\d|20[78]|25\d|57\d)\d(?!\d)
    |^(民[國国]\ ?)?1[01]\d(?=[-./年])|(令和|平成|^[rh])\ ?\d\d?(?=[-./年])
    |(?<=\d.*[ /.-])[5-8]\d$""",
    regex.VERBOSE,
)
_RANGE = regex.compile(r"(?<!\d)[1-9]\d?\s*-\s*[1-9]")  # "3-5 days" is not the 5th of March.
_OTHER_CALENDAR = "has a year of another calendar, such as the Buddhist or the Persian"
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


def month_names() -> dict[str, dict[str, int]]:
    """For each name of a month, its number in each language that has it, the commonest first."""
    return _names(_MONTHS)


def month_numbers(names: Collection[str]) -> dict[str, set[int]]:
    """The months that each name may stand for, in the languages that have all of these names.

    Args:
        names: The names of months in one column, as a `Day` has them.
    """
    shared, numbers = _languages_of(names, month_names()) if names else [], {}
    for name in names:
        by_language = month_names()[name]
        languages = shared or list(by_language)  # A column may mix languages.
        numbers[name] = {by_language[each] for each in filter(_is_common, languages)}
        numbers[name].add(by_language[languages[0]])
    return numbers


def calendar_order(values: Collection[str]) -> dict[str, int]:
    """The place of each value that names a month, or a weekday, if most of them do.

    Args:
        values: A column's distinct values.
    """
    words = {value: _folded(value) for value in values if regex.fullmatch(r"[\pL\pM .-]+", value)}
    if len(words) < 2 or len(values) > _MOST_SPELLINGS:
        return {}
    for known in _names(_MONTHS), _names(_WEEKDAYS):
        named = {value: word for value, word in words.items() if word in known}
        languages = _languages_of(named.values(), known)
        if len(named) > len(values) / 2 and any(map(_is_common, languages)):
            return {value: known[word][languages[0]] for value, word in named.items()}
    return {}


def incomplete_dates(text: str) -> tuple[str, dict[str, Day]]:
    """Why a cell has no `possible_dates`, and those that it would have with a year of ours.

    Args:
        text: The cell.

    Returns:
        The cause, which follows the cell in a message, and the dates; or "" and no dates.
    """
    text = _with_ascii_digits(_folded(_CLOCK.sub(" ", text[:150]).strip()))
    if as_number(text) is not None or not regex.search(r"\d", text):
        return "", {}
    if days := possible_dates(_OTHER_YEAR.sub(_ANY_YEAR, text, count=1)):
        return _OTHER_CALENDAR, days
    if _RANGE.search(text):
        return "", {}
    for whole in f"{text.rstrip('.')}/{_ANY_YEAR}", f"{_ANY_YEAR}/{text}":
        if (days := possible_dates(whole)) and all(day.day for day in days.values()):
            return "has no year", days
    return "", {}


def why_no_date(text: str) -> str:
    """What keeps a cell from being read though it is meant as a date; "" if it may be none at all.

    It is slow, so give it only a few of a column's values.

    Args:
        text: A cell that has no `possible_dates`.
    """
    if cause := incomplete_dates(text)[0]:
        return cause
    if (
        _OTHER_YEAR.search(_with_ascii_digits(_folded(text)))
        and len(regex.findall(r"\d+", text)) > 1
    ):
        return _OTHER_CALENDAR
    without_verb = text.partition(" ")[2]  # As of "Reviewed 2 days ago".
    return "counts from an unknown day" if _is_relative(text) or _is_relative(without_verb) else ""


def may_be_month_and_day(text: str) -> bool:
    """Whether the year of a cell such as "Jan-13" could be a day instead.

    Args:
        text: A cell that has `possible_dates`.
    """
    return regex.fullmatch(rf"{_WORD}-([012]\d|3[01])", _folded(text)) is not None


def is_time(text: str) -> bool:
    """Whether a cell names a time in any way, such as "a week ago" or "Monday".

    Args:
        text: The cell.
    """
    from dateparser import parse

    return as_number(text) is None and bool(possible_dates(text) or parse(text[:50]))


def _is_relative(text: str) -> bool:
    """True of "2 days ago" and "yesterday". A duration such as "2 days" could lie either way."""
    from dateparser import parse

    settings: Any = {"PARSERS": ["relative-time"], "RELATIVE_BASE": datetime.datetime(2000, 1, 1)}
    past, future = (
        parse(text[:50], settings=settings | {"PREFER_DATES_FROM": side})
        for side in ("past", "future")
    )
    return past is not None and past == future


@functools.cache
def _names(units: str) -> dict[str, dict[str, int]]:
    """For each name of one of the `units`, its place among them in each language that has it."""
    from dateparser.data import language_locale_dict  # Slow to import.
    from dateparser.languages.loader import default_loader

    # A region may have names of its own, such as Austria's "Jän".
    regional = [name for of_language in language_locale_dict.values() for name in of_language]
    regions = default_loader.get_locales(locales=regional, allow_conflicting_locales=True)
    names: dict[str, dict[str, int]] = collections.defaultdict(dict)
    for locale in *default_loader.get_locales(), *regions:
        language = regex.sub(r"-([A-Z]{2}|\d+)$", "", locale.shortname)
        for number, unit in enumerate(units.split(), 1):
            for name in locale.info[unit]:
                names[_folded(name)].setdefault(language, number)
    return dict(names)


def _languages_of(names: Collection[str], known: dict[str, dict[str, int]]) -> list[str]:
    """The languages that have all of the names, the commonest first."""
    first = known[next(iter(names))] if names else {}
    return [language for language in first if all(language in known[name] for name in names)]


def _is_common(language: str) -> bool:
    from dateparser.data import language_order

    return language in language_order[:_COMMON_LANGUAGES]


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
    """Of (year, month, day) as they were written, those that are real days in `_YEARS`."""
    days = {}
    for order, (year, month, day) in candidates.items():
        years = _YEARS if len(year) == 4 else _SHORT_YEARS
        year = _full_year(year)
        month = int(month) if month.isdecimal() else month
        day = None if day is None else int(day)
        with contextlib.suppress(KeyError, ValueError):
            number = month if isinstance(month, int) else next(iter(month_names()[month].values()))
            if datetime.date(year, number, 1 if day is None else day).year in years:
                days[order] = Day(year, month, day)
    return days


def _full_year(digits: str) -> int:
    year = int(digits)
    if len(digits) == 4:
        return year
    return 2000 + year if 2000 + year in _SHORT_YEARS else 1900 + year


def _with_ascii_digits(text: str) -> str:
    return regex.sub(r"\d", lambda digit: str(int(digit[0])), text)


@functools.lru_cache(maxsize=2**14)
def _folded(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("İ", "i").casefold().replace("ı", "i")
    return regex.sub(r"(?<=[\pL\pM])\.(?=[\pL\s]|$)", "", text)
