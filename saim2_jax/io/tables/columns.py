"""Columns by name, number or path, and the values in them."""

import re
import statistics
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from saim2_jax.errors import InputError
from saim2_jax.io.documents import Document, FeatureRow
from saim2_jax.io.tables.names import name_key
from saim2_jax.io.tables.table import (
    MAX_TEXT_CHARACTERS,
    Row,
    Table,
    cell_text,
    is_missing,
    shorten,
)
from saim2_jax.io.tokens import tokens

EVERY = "[]"  # The step of a path that stands for each item of a list.


class Column(NamedTuple):
    """A column, or a path into its nested values such as `review.text` or `opinions[].polarity`."""

    name: str
    position: int
    path: tuple[str, ...] = ()
    joined: tuple["Column", ...] = ()  # The parts of `title+body`.

    def overlaps(self, other: "Column") -> bool:
        return any(part[1:] == other[1:] for part in self.joined or [self])

    def value(self, row: Row) -> Any:
        if self.joined:
            return " ".join(filter(None, (_as_text(part.value(row)) for part in self.joined)))
        cell = row.cells[self.position] if self.position < len(row.cells) else None
        return _follow(cell, self.path) if self.path else cell


def text_of(table: Table, column: Column, row: Row) -> Document:
    value = column.value(row)
    if isinstance(value, FeatureRow):
        return value
    text = _as_text(value)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise InputError(
            f"{table.place(row.number)}: the text has {len(text):,} characters, and the limit is"
            f" {MAX_TEXT_CHARACTERS:,}. Shorten or remove it."
        )
    # JSON can hold half of an emoji, where a text was cut short; nothing can encode that.
    return text if text.isascii() else text.encode(errors="replace").decode()


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(filter(None, map(_as_text, value)))
    text = value.decode(errors="replace") if isinstance(value, bytes) else cell_text(value)
    return "" if is_missing(text) else text


def named_column(table: Table, sample: Sequence[Row], wanted: str, flag: str) -> Column:
    """The column with that name (in any case), number (from 1) or path; or several, by "+"."""
    if column := look_up(table, sample, wanted):
        return column
    raise InputError(
        f"{table.name} has no column {shorten(wanted)}. Set {flag} to one of:"
        f" {list_columns(leaf_columns(table, sample), sample)}."
    )


def look_up(table: Table, sample: Sequence[Row], wanted: str) -> Column | None:
    columns = [Column(name, position) for position, name in enumerate(table.columns)]
    matches = [column for column in columns if column.name == wanted] or [
        column for column in columns if name_key(column.name) == name_key(wanted)
    ]
    if len(matches) > 1:
        numbers = " and ".join(str(column.position + 1) for column in matches)
        raise InputError(f"{table.name}: columns {numbers} are both {wanted!r}. Give the number.")
    if matches:
        return matches[0]
    if wanted.strip().isdecimal():
        return columns[int(wanted) - 1] if 1 <= int(wanted) <= len(columns) else None
    parts = [look_up(table, sample, part) for part in wanted.split("+") if "+" in wanted]
    if parts and len(joined := tuple(filter(None, parts))) == len(parts):
        return Column("+".join(part.name for part in joined), joined[0].position, joined=joined)
    steps, way = path_steps(wanted), set(map(name_key, table.records_path))
    for start in range(len(steps)):  # With or without the way to the records.
        first, *path = steps[start:]
        for column in columns:
            found = Column(wanted, column.position, tuple(path))
            if name_key(column.name) == name_key(first) and filled_cells(found, sample):
                return found
        if first != EVERY and name_key(first) not in way:
            return None
    return look_up(table, sample, "text") if way and steps else None  # The way leads to bare texts.


def path_steps(path: str) -> list[str]:
    return re.findall(r"\[\]|[^.\[\]]+", path.removeprefix("$").replace("[*]", EVERY))


def _follow(value: Any, path: Sequence[str]) -> Any:
    if not path:
        return value
    step, *rest = path
    if isinstance(value, dict):
        if step not in value:
            step = next((key for key in value if name_key(key) == name_key(step)), step)
        return _follow(value.get(step), rest)
    if not isinstance(value, list):
        return None
    if step.isdecimal():
        return _follow(value[int(step)], rest) if int(step) < len(value) else None
    items = (_follow(item, rest if step == EVERY else path) for item in value)
    return [item for item in items if item is not None] or None


def leaf_columns(table: Table, sample: Sequence[Row]) -> list[Column]:
    """Every column; a column of nested objects counts as the paths to its plain values."""
    leaves = []
    for position, name in enumerate(table.columns):
        column = Column(name, position)
        paths = dict.fromkeys(path for row in sample for path in _paths(column.value(row)))
        for path in [path for path in paths if path][:100] or [()]:
            full_name = ".".join([name, *path]).replace(f".{EVERY}", EVERY)
            leaves.append(Column(full_name, position, path))
    return leaves


def _paths(value: Any) -> Iterator[tuple[str, ...]]:
    if isinstance(value, dict):
        yield from ((key, *path) for key, inner in value.items() for path in _paths(inner))
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        yield from ((EVERY, *path) for path in _paths(value[0]))
    else:
        yield ()


def filled_cells(column: Column, sample: Sequence[Row]) -> list[str]:
    texts = (cell_text(column.value(row)) for row in sample)
    return [text.strip() for text in texts if not is_missing(text)]


def mean_words(cells: Sequence[str]) -> float:
    """Numbers, dates, ids and links have next to none."""

    def count(cell: str) -> int:
        if cell.isascii() and " " not in cell:
            return cell.strip(".!?").isalpha()
        return sum(not token.isdecimal() and len(token) < 30 for token in tokens(cell[:2000]))

    return statistics.fmean(map(count, cells)) if cells else 0


def list_columns(columns: Sequence[Column], sample: Sequence[Row]) -> str:
    def describe(column: Column) -> str:
        number = "" if column.path else f"{column.position + 1} "
        example = next(iter(filled_cells(column, sample)), None)
        holds = f"such as {shorten(example, 25)}" if example else "empty"
        return f"{number}{shorten(column.name)} ({holds})"

    return "; ".join(map(describe, columns[:20])) + "; …" * (len(columns) > 20)
