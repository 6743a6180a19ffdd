"""One file or several, whose rows stream past as those of one table.

Each file has its own format and its own columns. All are looked at before any row is read, so that
a fault in the last one costs no work.
"""

import collections
import contextlib
import dataclasses
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from saim2_jax.errors import InputError
from saim2_jax.io.corpus import ColumnChoice, choose_text_column, expecting, text_chunks
from saim2_jax.io.documents import Document
from saim2_jax.io.files import PIPE, is_stream
from saim2_jax.io.tables.columns import Column, look_up, named_column
from saim2_jax.io.tables.names import name_key
from saim2_jax.io.tables.reading import open_table
from saim2_jax.io.tables.table import ABSENT, HEAD_ROWS, Block, ReadOptions, Row, Table
from saim2_jax.io.tables.writing import unused_names

FILE = "file"  # The column of the files' names.


class Input(NamedTuple):
    """One open file."""

    name: str  # its cell in the column `FILE`
    table: Table
    text: Column
    by: list[Column | None]  # the columns that group its rows; None stands for its name

    def by_cells(self, row: Row) -> list[Any]:
        """The row's cell in each column that groups it.

        Args:
            row: One of this file's rows.
        """
        return [column.value(row) if column else self.name for column in self.by]


class Rows(NamedTuple):
    """Some rows of one file, with their texts."""

    input: Input
    rows: list[Row]
    texts: list[Document]


class Inputs(contextlib.ExitStack):
    """A command's inputs, for one pass over their rows. A `with` block closes them.

    Args:
        paths: Files, folders, or "-" for standard input.
        options: What the user has said about the files.
        text: Which column holds the text.
        by: The names of the columns that group the rows.

    Attributes:
        descriptions: What was detected in each file.
        notes: What the user should know. It is whole once the rows have been read.
        first_cells: For each of `by`, its cells in some first rows of every file.
        by_file: Those of `by` that stand for the files' names.
    """

    def __init__(
        self, paths: Sequence[str], options: ReadOptions, text: ColumnChoice, by: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self._names = _names_of(paths)
        self._options = expecting(options, text, *(ColumnChoice("--by", name) for name in by))
        self._text, self._by = text, by
        self._kept_open: dict[str, Input] = {}
        self._text_of_layout: dict[tuple[str, ...], str] = {}
        self._columns: dict[tuple[str, int], str] = {}  # By the keys of `_keys_of`.
        self._types: dict[tuple[str, int], Any] = {}
        self._sizes: dict[str, int] = {}  # Of the files whose head is all that they have.
        self.descriptions: list[str] = []
        self.notes: list[str] = []
        self.first_cells: list[list[Any]] = [[] for _ in by]
        self.by_file: set[str] = set()

    def __enter__(self) -> "Inputs":
        with contextlib.ExitStack() as stack:
            for path in self._names:
                # A pipe cannot be opened again. Files can, and there may be too many to hold.
                if not self._kept_open or is_stream(path):
                    self._kept_open[path] = stack.enter_context(self._opened(path))
                with self._opened(path) as each:
                    self._survey(path, each)
            self.push(stack.pop_all())
        return self

    @property
    def first(self) -> Input:
        """The first file."""
        return next(iter(self._kept_open.values()))

    @property
    def columns(self) -> list[str]:
        """Those of all files, matched by name; and if there are several files, `FILE`."""
        own = list(self._columns.values())
        return own + unused_names([FILE], own) if len(self._names) > 1 else own

    @property
    def types(self) -> dict[str, Any]:
        """The Arrow types of the columns that have the same one in all files."""
        return {self._columns[key]: kind for key, kind in self._types.items() if kind is not None}

    def chunks(self) -> Iterator[Rows]:
        """All rows, a chunk at a time. Each file gives at least one chunk, which may be empty."""
        for path in self._names:
            with self._opened(path) as each:
                for rows, texts in text_chunks(each.table, each.text):
                    yield Rows(each, rows, texts)
                self.notes += each.table.notes

    def count_rows(self) -> int | None:
        """How many rows there are; None if a long pipe, which cannot be read twice, has some.

        A long file gets a pass of its own, which takes far less time than an encoder does.
        """
        long = [path for path in self._names if path not in self._sizes]
        if any(map(is_stream, long)):
            return None
        total = sum(self._sizes.values())
        for path in long:
            with open_table(path, self._options) as table:
                total += sum(1 for _ in table.rows)
        return total

    def block(self, chunk: Rows, names: Sequence[str], added: Sequence[Sequence[Any]]) -> Block:
        """The chunk's rows under `columns`, with more columns after those.

        Args:
            chunk: One of `chunks`.
            names: The added columns. If one is taken, they all get a suffix.
            added: Each row's cells in them.
        """
        keys = self._add_columns(chunk.input.table)  # JSON from a pipe may have brought new ones.
        places = {key: place for place, key in enumerate(keys)}
        order = [places.get(key, len(keys)) for key in self._columns]
        name = [chunk.input.name] if len(self._names) > 1 else []
        rows = []
        for (_, cells), more in zip(chunk.rows, added, strict=True):
            own = [cells[place] if place < len(cells) else ABSENT for place in order]
            rows.append([*own, *name, *more])
        return Block([*self.columns, *unused_names(names, self.columns)], rows)

    @contextlib.contextmanager
    def _opened(self, path: str) -> Iterator[Input]:
        if path in self._kept_open:
            yield self._kept_open[path]
            return
        with open_table(path, self._options) as table:
            if table.head or len(self._names) == 1:
                by = [_by_column(table, name) for name in self._by]
                yield Input(self._names[path], table, self._text_column(table), by)
            else:  # A day without reviews shows no columns' roles, and must not block the others.
                table.notes.append(f"{table.name} has no rows.")
                by = [Column(name, 0) for name in self._by]
                yield Input(self._names[path], table, Column("text", 0), by)

    def _text_column(self, table: Table) -> Column:
        """Files with the same columns have their text in the same one, whatever their rows."""
        layout, choice = tuple(table.columns), self._text
        if layout in self._text_of_layout:
            choice = dataclasses.replace(choice, preferred=[self._text_of_layout[layout]])
        column = choose_text_column(table, table.head, choice)
        self._text_of_layout.setdefault(layout, column.name)
        return column

    def _survey(self, path: str, each: Input) -> None:
        table = each.table
        self.descriptions.append(f"{table.name} ({table.describe()}), text in {each.text.name!r}")
        for key, name in zip(self._add_columns(table), table.columns, strict=True):
            kind = table.types.get(name)
            self._types[key] = kind if self._types.get(key, kind) == kind else None
        if len(table.head) < HEAD_ROWS:
            self._sizes[path] = len(table.head)
        for row in table.head[: HEAD_ROWS // len(self._names) or 1]:
            for cells, cell in zip(self.first_cells, each.by_cells(row), strict=True):
                cells.append(cell)
        self.by_file.update(name for name, by in zip(self._by, each.by, strict=True) if not by)

    def _add_columns(self, table: Table) -> list[tuple[str, int]]:
        """Adds those that no earlier file had, and returns the keys of all the table's."""
        keys = _keys_of(table.columns)
        for key, name in zip(keys, table.columns, strict=True):
            self._columns.setdefault(key, name)
        return keys


def _keys_of(columns: Sequence[str]) -> list[tuple[str, int]]:
    """What each column is matched by: its name, and how many of that name stand before it."""
    keys, seen = [], collections.Counter[str]()
    for name in map(name_key, columns):
        keys.append((name, seen[name]))
        seen[name] += 1
    return keys


def _by_column(table: Table, name: str) -> Column | None:
    """The column of that name. None stands for the files' names, which `columns` may number."""
    if re.fullmatch(rf"{FILE}( \d+)?", name_key(name)):
        return look_up(table, table.head, name)
    return named_column(table, table.head, name, "--by")


def _names_of(paths: Sequence[str]) -> dict[str, str]:
    """Each path's own name; or, if two share one, its path from the folder that holds them all."""
    places = {path: Path(os.path.normpath(Path(path).expanduser().absolute())) for path in paths}
    seen = set[Path]()
    for path in paths:
        if (place := places[path].resolve()) in seen:
            name = "Standard input" if path == PIPE else path
            raise InputError(f"{name} is given twice, so its rows would count twice.")
        seen.add(place)
    if len({place.name for place in places.values()}) == len(places):
        return {path: place.name for path, place in places.items()}
    folder = os.path.commonpath([place.parent for place in places.values()])
    return {path: place.relative_to(folder).as_posix() for path, place in places.items()}
