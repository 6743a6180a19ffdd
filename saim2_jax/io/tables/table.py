"""What every reader returns."""

import dataclasses
import itertools
import json
import math
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from saim2_jax.io.tables.names import name_key

MAX_TEXT_CHARACTERS = 1_000_000
MAX_COLUMNS = 10_000
HEAD_ROWS = 1_000  # Guesses about a file's layout rest on this many rows.

ABSENT: Any = object()  # The cell of a JSON record that lacks the key, as opposed to a null.

# A missing value as R, pandas, SQL, JavaScript, SAS and spreadsheets write it. Python's "None"
# counts only with its capital, since "none" can be a real answer.
_MISSING = re.compile(
    r"""[\s\u200b\ufeff]*+(None|NaT|\\N|[-–—]{1,3}|\.|(?i:n/?a|<na>|nan|[(\[<]?null[)\]>]?|undefined
    |\(blank\)|\#(n/[ad]|nv|н/д|name\?|(null|value|ref|num|div/0|error)!)))?[\s\u200b]*""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x1f\ufffd]")


class Row(NamedTuple):
    number: int  # Where a person finds it: the line, the spreadsheet's row, or the record.
    cells: list[Any]


class Block(NamedTuple):
    """Some rows to write. Only JSON and Parquet can take blocks whose columns differ."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]


@dataclasses.dataclass(frozen=True)
class Nanoseconds:
    """A time or a duration that is finer than Python's own."""

    count: int
    rounded: Any
    text: str

    def __str__(self) -> str:
        return self.text


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """Overrules what is otherwise detected."""

    encoding: str | None = None
    separator: str | None = None  # One character, or "" for one text a line.
    header: bool | None = None
    sheet: str | None = None
    expected_columns: Sequence[str] = ()  # Names that give away the header row.
    text_columns: Sequence[str] = ()  # Those of them that say where nested texts are.
    list_column: str = ""  # If this is the last column, a row's further fields are part of it.

    def expects(self, name: str) -> bool:
        """Whether a cell is one of `expected_columns`, and so shows its row to be the header.

        Args:
            name: A cell as text.
        """
        key = name_key(name)
        is_column_number = re.fullmatch(r"\d{0,3}", key)  # "2" is one, but "2024" is a name.
        return not is_column_number and key in map(name_key, self.expected_columns)


@dataclasses.dataclass
class Table:
    """A file that is being read. `rows` can be walked once; `head` holds the first of them."""

    name: str
    format: str
    columns: list[str]  # Grows if JSON from a pipe brings a new key.
    rows: Iterator[Row]
    notes: list[str]  # What the user should know. Grows as rows are read.
    row_word: str = "row"
    encoding: str | None = None
    separator: str | None = None
    records_path: Sequence[str] = ()  # The keys under which the records were found.
    types: dict[str, Any] = dataclasses.field(default_factory=dict)  # Of Parquet's columns.
    text_position: int | None = None  # Where the format itself says which column is the text.
    inherited: Collection[str] = ()  # The columns that nested records have from their parents.
    sheets: int = 1  # In the whole workbook.
    head: list[Row] = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        self.head, self.rows = peek(self.rows)

    def place(self, row_number: int) -> str:
        """Where a row stands, as in "books.csv, line 7".

        Args:
            row_number: The row's `number`.
        """
        return f"{self.name}, {self.row_word} {row_number}"

    def describe(self) -> str:
        """The format and any encoding, as in "CSV, utf-8"."""
        return f"{self.format}, {self.encoding}" if self.encoding else self.format


def peek(items: Iterator[Any]) -> tuple[list[Any], Iterator[Any]]:
    """The first `HEAD_ROWS` items, and an iterator that still gives them all.

    Args:
        items: An iterator, which must not be used afterwards.
    """
    head = list(itertools.islice(items, HEAD_ROWS))
    return head, itertools.chain(head, items)


def cell_text(cell: Any) -> str:
    """A cell as a CSV file would show it.

    Args:
        cell: A value of any type that a reader gives.
    """
    if isinstance(cell, str):
        return cell
    if cell is None or cell is ABSENT or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, bytes):  # Old Parquet writers keep texts as bytes too.
        text = cell.decode(errors="replace")
        return cell.hex() if _NOT_TEXT.search(text) else text
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False, default=cell_text)
    return str(cell)


def is_missing(text: str) -> bool:
    """Whether a cell is empty, or holds a program's marker for that.

    Args:
        text: The cell as text.
    """
    return _MISSING.fullmatch(text) is not None


def as_number(text: str) -> float | None:
    """The number that `text` spells, with a decimal point or comma, or None.

    Args:
        text: A cell as text.
    """
    text = text.strip().replace("−", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def shorten(text: str, width: int = 40) -> str:
    """Users' text as a message quotes it: short, on one line, with no control characters.

    Args:
        text: The text to quote.
        width: The most characters to keep.
    """
    return repr(text if len(text) <= width else text[: width - 1] + "…")
