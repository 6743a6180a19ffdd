"""Tells a column of texts from those that have words too: names, ratings, dates and links."""

import collections
from collections.abc import Sequence

import regex

from saim2_jax.io.dates import possible_dates
from saim2_jax.io.tables.columns import mean_words
from saim2_jax.io.tables.names import is_name_or_place_name, is_text_name

_FEWEST_CELLS = 5  # Fewer show too little, so they get the benefit of the doubt.
_MANY_CELLS = 30
_NEARLY_ALL = 0.9
_MOST_FORMS = 3  # Such as "1 review", "12 reviews" and "1.2k reviews".
# Even in German, most words of a text start with a small letter. In names, only "of" and the like.
_FEWEST_SMALL_WORDS = 0.25
_LONGEST_NAME = 8  # In words.
_NUMBER = regex.compile(r"\d[\d.,]*")
_LINK = regex.compile(r"(https?://|www\.)\S+|\S+@\S+\.\w+")
_SMALL_WORD = regex.compile(r"(?<![\w'’])\p{Ll}")
_CAPITALISED_WORD = regex.compile(r"(?<![\w'’])\p{Lu}\p{Ll}")
_WORD_WITHOUT_CASE = regex.compile(r"\p{Lo}{1,4}|\b\p{Lu}{2,}\b")


def may_be_text(name: str, cells: Sequence[str]) -> bool:
    """Whether a column could hold what people wrote. An empty one could.

    Args:
        name: The column's name.
        cells: Some of its cells, without the empty ones.
    """
    if name == "text":  # As is the one column of a file with one text a line.
        return True
    if len(cells) >= _FEWEST_CELLS and (_are_figures(cells) or _are_links(cells)):
        return False
    if is_text_name(name) or not cells:
        return True
    if is_name_or_place_name(name) and mean_words(cells) <= _LONGEST_NAME:
        return False
    distinct = list(dict.fromkeys(cells))
    if len(distinct) < _FEWEST_CELLS:  # Many cells with so few values are categories.
        return len(cells) < _MANY_CELLS
    return not (_are_names(distinct) or _are_dates(distinct))


def _are_figures(cells: Sequence[str]) -> bool:
    """Whether they are a number with a few fixed words, such as "4.5 of 5 bubbles"."""
    figures = (cell for cell in cells if regex.match(r"\W*\d", cell) and len(cell) < 30)
    forms = collections.Counter(_NUMBER.sub("0", cell) for cell in figures)
    return sum(count for _, count in forms.most_common(_MOST_FORMS)) >= _NEARLY_ALL * len(cells)


def _are_links(cells: Sequence[str]) -> bool:
    return sum(bool(_LINK.fullmatch(cell[:300])) for cell in cells) >= _NEARLY_ALL * len(cells)


def _are_names(cells: Sequence[str]) -> bool:
    text = " ".join(cell[:200] for cell in cells)
    capitalised = len(_CAPITALISED_WORD.findall(text))
    others = len(_SMALL_WORD.findall(text)) + len(_WORD_WITHOUT_CASE.findall(text))
    return others < _FEWEST_SMALL_WORDS * (others + capitalised)


def _are_dates(cells: Sequence[str]) -> bool:
    """Such as "Reviewed in Canada on March 5, 2024", and not reviews that begin with their date."""
    return all(map(possible_dates, cells[:20])) and mean_words(cells) < _LONGEST_NAME
