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
        """Whether `other` is this column under any name, or one of its joined parts.

        Args:
            other: A column of the same table.
        """
        return any(
            (part.position, part.path, part.joined) == (other.position, other.path, other.joined)
            for part in self.joined or [self]
        )

    def value(self, row: Row) -> Any:
        """The row's cell in this column, or None if it has none.

        Args:
            row: A row of the column's table.
        """
        if self.joined:
            return " ".join(filter(None, (_as_text(part.value(row)) for part in self.joined)))
        cell = row.cells[self.position] if self.position < len(row.cells) else None
        return _follow(cell, self.path) if self.path else cell


def text_of(table: Table, column: Column, row: Row) -> Document:
    """A row's text, or "" if it has none. For svmlight, its features.

    Args:
        table: The open file, which a message names.
        column: The text's column.
        row: One of the table's rows.
    """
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
    """As `look_up`, but raises an `InputError` that lists the columns if there is no such one.

    Args:
        table: The open file.
        sample: Some of its rows.
        wanted: What the user called the column.
        flag: What the error tells the user to set.
    """
    if column := look_up(table, sample, wanted):
        return column
    if not sample:
        raise InputError(f"{table.name} has no rows, and no column {shorten(wanted)}.")
    raise InputError(
        f"{table.name} has no column {shorten(wanted)}. Set {flag} to one of:"
        f" {list_columns(leaf_columns(table, sample), sample)}."
    )


def look_up(table: Table, sample: Sequence[Row], wanted: str) -> Column | None:
    """The column that `wanted` stands for, or None.

    Args:
        table: The open file.
        sample: Some of its rows, which show the paths that exist.
        wanted: A name in any case, a number from 1, a path, or several of those joined by "+".
    """
    columns = [Column(name, position) for position, name in enumerate(table.columns)]
    matches = [column for column in columns if column.name == wanted]
    if not matches:
        matches = [column for column in columns if name_key(column.name) == name_key(wanted)]
    if len(matches) > 1:
        numbers = " and ".join(str(column.position + 1) for column in matches)
        raise InputError(f"{table.name}: columns {numbers} are both {wanted!r}. Give the number.")
    if matches:
        return matches[0]
    if wanted.strip().isdecimal():
        return columns[int(wanted) - 1] if 1 <= int(wanted) <= len(columns) else None
    return _joined_column(table, sample, wanted) or _column_at_path(table, sample, wanted)


def _joined_column(table: Table, sample: Sequence[Row], wanted: str) -> Column | None:
    if "+" not in wanted:
        return None
    found = [look_up(table, sample, name) for name in wanted.split("+")]
    parts = tuple(part for part in found if part is not None)
    if len(parts) < len(found):
        return None
    return Column("+".join(part.name for part in parts), parts[0].position, joined=parts)


def _column_at_path(table: Table, sample: Sequence[Row], wanted: str) -> Column | None:
    """The path may start at a row, or with the keys under which the rows were found."""
    steps = path_steps(wanted)
    keys_to_rows = set(map(name_key, table.records_path))
    for start, step in enumerate(steps):
        for position, name in enumerate(table.columns):
            column = Column(wanted, position, tuple(steps[start + 1 :]))
            if name_key(name) == name_key(step) and filled_cells(column, sample):
                return column
        if step != EVERY and name_key(step) not in keys_to_rows:
            return None
    # The whole path leads to the rows, so those are bare strings, which stand in a column "text".
    if keys_to_rows and steps and wanted != "text":
        return look_up(table, sample, "text")
    return None


def path_steps(path: str) -> list[str]:
    """A path's keys, indices and `EVERY` marks, in order.

    Args:
        path: Such as `opinions[].polarity`, `parts[0]`, or JSONPath's `$.reviews[*].text`.
    """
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
    """Every column; a column of nested objects counts as the paths to its plain values.

    Args:
        table: The open file.
        sample: Some of its rows, which show the paths.
    """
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
    """The column's cells as stripped text, without those that are empty.

    Args:
        column: The column to read.
        sample: The rows to read it in.
    """
    texts = (cell_text(column.value(row)) for row in sample)
    return [text.strip() for text in texts if not is_missing(text)]


def mean_words(cells: Sequence[str]) -> float:
    """The mean number of words in a cell. Numbers, dates, ids and links count as next to none.

    Args:
        cells: Cells as text.
    """

    def count(cell: str) -> int:
        if cell.isascii() and " " not in cell:
            return cell.strip(".!?").isalpha()
        return sum(not token.isdecimal() and len(token) < 30 for token in tokens(cell[:2000]))

    return statistics.fmean(map(count, cells)) if cells else 0


def list_columns(columns: Sequence[Column], sample: Sequence[Row]) -> str:
    """The first 20 columns as a message lists them: number, name and an example.

    Args:
        columns: The columns to list.
        sample: Rows to take the examples from.
    """

    def describe(column: Column) -> str:
        number = "" if column.path else f"{column.position + 1} "
        example = next(iter(filled_cells(column, sample)), None)
        holds = f"such as {shorten(example, 25)}" if example else "empty"
        return f"{number}{shorten(column.name)} ({holds})"

    listed = "; ".join(map(describe, columns[:20]))
    return f"{listed}; …" if len(columns) > 20 else listed
