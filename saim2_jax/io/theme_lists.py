"""A list of named themes, each with its seeds: words, phrases or example sentences."""

import itertools
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from saim2_jax.errors import InputError
from saim2_jax.io.labels import folded
from saim2_jax.io.tables.names import name_key
from saim2_jax.io.tables.reading import open_table
from saim2_jax.io.tables.table import Block, ReadOptions, Table, cell_text, is_missing, shorten
from saim2_jax.io.tables.writing import FORMULA_START

ThemeList = dict[str, list[str]]  # Each theme's seeds, by its name.
COLUMNS = "theme", "words"
MOST_THEMES, MOST_SEEDS, LONGEST_CELL = 100, 2_000, 2_000
_BETWEEN_WORDS = re.compile(r"[,;，；、،\n]")
_UNNAMED = re.compile(r"(column|word)?\s*\d*")
_SENTENCE_END = tuple(".!?。！？؟")
_SHORT_PHRASE, _LONGEST_PHRASE = 3, 4  # In words.


def theme_list(given: str | Path | Mapping[Any, Any]) -> ThemeList:
    """Checked themes, from a file or a dictionary.

    Args:
        given: A table with the columns `theme` and `words`; or by each name, such a cell of words
            or a list of them.
    """
    if isinstance(given, str) and not given:
        raise InputError("The name of the themes' file is empty.")
    if isinstance(given, str | Path):
        with open_table(given, ReadOptions(expected_columns=COLUMNS, list_column="words")) as table:
            return _collected(_rows(table), table.name)
    if not isinstance(given, Mapping):
        raise InputError(
            f"themes must be a file's name or a dictionary, not {type(given).__name__}."
        )
    rows = ((f"themes[{name!r}]", cell_text(name), _lines(cell)) for name, cell in given.items())
    return _collected(rows, "themes")


def as_block(themes: ThemeList) -> Block:
    """The `themes` as a table that `theme_list` reads back."""
    rows = []
    for name, seeds in themes.items():
        words = [seed for seed in seeds if not _looks_whole(seed)]
        cells = [", ".join(words)] if words else []
        rows += [[name, cell] for cell in (*cells, *filter(_looks_whole, seeds))]
    return Block(COLUMNS, rows)


def _rows(table: Table) -> Iterable[tuple[str, str, str]]:
    """Each row's place, theme and words."""
    keys = [name_key(column).removesuffix("s") for column in table.columns]
    if (keys.count("theme"), keys.count("word")) != (1, 1):
        has = ", ".join(map(shorten, table.columns[:8]))
        raise InputError(f"{table.name} needs one column 'theme' and one 'words', and has {has}.")
    theme, words = keys.index("theme"), keys.index("word")
    # In a spreadsheet, people go on typing words in the cells to the right.
    more = itertools.takewhile(
        lambda place: _UNNAMED.fullmatch(keys[place]), range(words + 1, len(keys))
    )
    places = [words, *more]
    for number, cells in table.rows:
        cells = [*map(_unescaped, cells), *[""] * (len(keys) - len(cells))]
        seeds = _lines([cells[place] for place in places])
        yield table.place(number), cell_text(cells[theme]), seeds


def _unescaped(cell: Any) -> Any:
    """Without the apostrophe that keeps a spreadsheet from taking a saved name for a formula."""
    is_escaped = isinstance(cell, str) and cell.startswith("'") and FORMULA_START.match(cell[1:])
    return cell[1:] if is_escaped else cell


def _lines(cell: Any) -> str:
    """A cell as text. Each item of a list gets a line."""
    if isinstance(cell, Iterable) and not isinstance(cell, str | bytes):
        return "\n".join(map(_lines, cell))
    return "" if is_missing(cell_text(cell)) else cell_text(cell)


def _collected(rows: Iterable[tuple[str, str, str]], source: str) -> ThemeList:
    """Names that differ only in case or spaces are one theme. One without words is its own seed."""
    names, themes, count = dict[str, str](), ThemeList(), 0
    for place, name, cell in rows:
        name, seeds = " ".join(name.split()), _seeds(cell)
        if not (seeds or any(map(str.isalnum, name))):
            continue
        if not name:
            raise InputError(f"{place} has words and no theme. Name the theme in every row.")
        if max(map(len, [name, *cell.splitlines()])) > LONGEST_CELL:
            raise InputError(f"{place} has a cell of over {LONGEST_CELL:,} characters.")
        themes.setdefault(names.setdefault(folded(name), name), []).extend(seeds)
        count += max(len(seeds), 1)
        if len(themes) > MOST_THEMES or count > MOST_SEEDS:
            raise InputError(
                f"{source} has over {MOST_THEMES} themes, or {MOST_SEEDS:,} words and sentences."
            )
    if not themes:
        raise InputError(f"{source} names no theme.")
    return {
        name: list(dict.fromkeys(seeds)) or _seeds(name) or [name] for name, seeds in themes.items()
    }


def _seeds(cell: str) -> list[str]:
    lines = cell.splitlines()
    parts = (part for line in lines for part in ([line] if _is_sentence(line) else _parts(line)))
    return [" ".join(part.split()) for part in parts if any(map(str.isalnum, part))]


def _parts(text: str) -> list[str]:
    return _BETWEEN_WORDS.split(text)


def _looks_whole(text: str) -> bool:
    longest = max(len(part.split()) for part in _parts(text))
    return text.rstrip().endswith(_SENTENCE_END) or longest > _LONGEST_PHRASE


def _is_sentence(text: str) -> bool:
    """A list may have a full stop or a long phrase too, but at least half its parts are short."""
    lengths = [len(part.split()) for part in _parts(text) if part.strip()]
    limit = 1 if text.rstrip().endswith(_SENTENCE_END) else _SHORT_PHRASE
    short = sum(length <= limit for length in lengths)
    return _looks_whole(text) and not (short > 1 and 2 * short >= len(lengths))
