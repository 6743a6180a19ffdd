"""JSON and JSON Lines. An array or a sequence of records is read as a stream."""

import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from saim2_jax.errors import InputError
from saim2_jax.io.tables.columns import mean_words
from saim2_jax.io.tables.header import split_header
from saim2_jax.io.tables.names import SPLITS, is_text_name, is_usual_name
from saim2_jax.io.tables.nested import (
    Path,
    Unnesting,
    holds_records,
    lists_of_records,
    path_to_reviews,
    unpaged,
)
from saim2_jax.io.tables.table import ABSENT, MAX_COLUMNS, ReadOptions, Row, Table, peek
from saim2_jax.io.tables.text_stream import TextStream

MAX_DEPTH = 100
MAX_VALUE_CHARACTERS = 1_000_000_000

_PIECE = 65_536  # Characters that are read at once.
# A value or an error this near the buffer's end may only be a number or a literal cut in two.
_END_MARGIN = 16
_BETWEEN_VALUES: Any = re.compile(r"[\s,]*")
_PAGE_START = re.compile(r"(\s*\[\s*\])*\s*\[\s*\{")  # A list of objects, after any empty ones.
# Lists of strings are pages if they differ in length or are this long, and all hold so many words.
_SHORTEST_PAGE, _PAGE_WORDS = 5, 3
# Unlike ijson, it takes the NaN that Python writes, and a raw line break or tab in a string.
_DECODER = json.JSONDecoder(strict=False)


class Records(NamedTuple):
    """A file's top-level records, and where the rows are within each."""

    path: Path  # The keys that lead from a record to its rows; empty if it is a row itself.
    values: Iterable[Any]


def read_json(stream: TextStream, suffix: str, options: ReadOptions) -> Table:
    """Reads JSON or JSON Lines as a table.

    Args:
        stream: The file's text.
        suffix: The file's extension, in lower case. ".jsonl" and ".ndjson" mean JSON Lines.
        options: What the user has said about the file.
    """
    table = table_of_records(
        stream.name, lambda: _records(stream, suffix), stream.can_rewind, options, stream.notes
    )
    table.encoding = stream.encoding
    return table


def table_of_records(
    name: str,
    start: Callable[[], Records],
    can_restart: bool,
    options: ReadOptions,
    notes: list[str],
) -> Table:
    """Makes a table of records, with a column for each key and a row for each nested review.

    Args:
        name: The file, as messages name it.
        start: Returns the records from the beginning.
        can_restart: Whether `start` may be called twice. If not, the table gains columns while
            its rows are read.
        options: What the user has said about the file.
        notes: Receives remarks for the user.
    """
    path, values = start()
    head, records = peek(iter(values))
    if head and not path and all(isinstance(record, list) for record in head):
        return _table_of_lists(name, records, options, notes)

    deeper = path_to_reviews(head, options.text_columns)
    if deeper[: len(path)] == path:
        path = deeper
    unnesting = Unnesting(path, head)
    columns: list[str] = []

    def rows_of(records: Iterator[Any]) -> Iterator[Row]:
        return _rows(name, unnesting.rows(records) if path else records, columns)

    if can_restart:
        for _ in rows_of(records):  # A first pass finds all columns: any record may add a key.
            pass
        records = iter(start().values)
    return Table(
        name,
        "JSON",
        columns,
        rows_of(records),
        notes,
        row_word="nested record" if path else "record",
        records_path=path,
        inherited=unnesting.inherited,
    )


def _table_of_lists(
    name: str, records: Iterator[Any], options: ReadOptions, notes: list[str]
) -> Table:
    """Records that are lists are rows of cells, and may start with a header as CSV does."""
    grid = (
        Row(number, record if isinstance(record, list) else [record])
        for number, record in enumerate(records, start=1)
    )
    columns, rows = split_header(name, grid, options, notes, "record")
    return Table(name, "JSON", columns, rows, notes, row_word="record")


def _rows(name: str, records: Iterator[Any], columns: list[str]) -> Iterator[Row]:
    """A row for each record. Each new key is appended to `columns`."""
    known = set(columns)
    for number, record in enumerate(records, start=1):
        if not isinstance(record, dict):
            record = {} if record is None else {"text": record}
        if not known.issuperset(record):
            columns.extend(key for key in record if key not in known)
            known.update(record)
            if len(known) > MAX_COLUMNS:
                raise InputError(f"{name}, record {number}: over {MAX_COLUMNS:,} different keys.")
        yield Row(number, [record.get(column, ABSENT) for column in columns])


def _records(stream: TextStream, suffix: str) -> Records:
    is_json_lines = suffix in (".jsonl", ".ndjson")
    # In JSON Lines a "[" may open the first row's cells, so only a page counts as an array there.
    in_array = stream.start.lstrip().startswith("[") and not is_json_lines
    is_page = _PAGE_START.match(stream.start) is not None
    head, values = peek(unpaged(_values(stream, in_array or is_page, is_page)))
    if len(head) == 1 and stream.start.lstrip().startswith("{") and not is_json_lines:
        return _records_in_object(stream.name, head[0])
    return Records((), itertools.chain.from_iterable(values) if _are_text_pages(head) else values)


def _are_text_pages(values: list[Any]) -> bool:
    """Whether lists hold one text after another, and are not rows with a title and a body, say."""
    if not values or not all(isinstance(value, list) for value in values):
        return False
    lengths = set(map(len, values))
    if len(lengths) == 1 and max(lengths) < _SHORTEST_PAGE:
        return False
    if not all(isinstance(cell, str) for value in values for cell in value):
        return False
    by_place = [[v[place] for v in values if place < len(v)] for place in range(min(lengths))]
    return all(mean_words(cells) >= _PAGE_WORDS for cells in [values[0], *by_place])


class _Buffer:
    """A window on a stream's text. What stands before `position` has been consumed."""

    def __init__(self, stream: TextStream) -> None:
        self.text = ""
        self.position = 0
        self.has_more = True  # Whether the stream may go on beyond `text`.
        self._name = stream.name
        self._pieces = stream.pieces(_PIECE)
        self._first_line = 1

    def skip_separators(self) -> None:
        self.position = _BETWEEN_VALUES.match(self.text, self.position).end()

    def is_exhausted(self) -> bool:
        return self.position == len(self.text) and not self.has_more

    def line_at(self, position: int) -> int:
        return self._first_line + self.text.count("\n", 0, position)

    def read_more(self) -> None:
        """Drops what was consumed, and at least doubles the rest.

        Doubling keeps a large value from being parsed over and over.
        """
        rest = self.text[self.position :]
        if len(rest) > MAX_VALUE_CHARACTERS:
            raise InputError(f"{self._name}: a value has over {MAX_VALUE_CHARACTERS:,} characters.")
        parts = [rest]
        wanted = len(rest) + _PIECE
        while wanted > 0 and (piece := next(self._pieces, "")):
            parts.append(piece)
            wanted -= len(piece)
        self._first_line = self.line_at(self.position)
        self.text = "".join(parts)
        self.position = 0
        self.has_more = wanted <= 0


def _values(stream: TextStream, in_array: bool, is_page: bool) -> Iterator[Any]:
    """Each item of the outer array, or else each top-level value, with little held in memory.

    More pages may follow an array that is one, as when a script appends each to the file.
    """
    buffer = _Buffer(stream)
    awaited_brackets = ["[", "]"] if in_array else []
    while True:
        buffer.skip_separators()
        if buffer.is_exhausted() and not awaited_brackets:
            return
        if is_page and not awaited_brackets and buffer.text.startswith("[", buffer.position):
            awaited_brackets = ["[", "]"]
        if awaited_brackets and buffer.text.startswith(awaited_brackets[0], buffer.position):
            del awaited_brackets[0]
            buffer.position += 1
            continue

        value, end, error = _decode(buffer.text, buffer.position)
        may_be_cut_off = end > len(buffer.text) - _END_MARGIN or "unterminated" in error
        if may_be_cut_off and buffer.has_more:
            buffer.read_more()
            continue
        if not error and in_array and not awaited_brackets:
            error = "more follows the array's end"
        if error:
            raise InputError(
                f"{stream.name}, line {buffer.line_at(end)} cannot be read as JSON: {error}."
            )
        buffer.position = end
        yield value


def _decode(text: str, at: int) -> tuple[Any, int, str]:
    """The value that starts `at`, its end, and ""; or None, the error's position, and the error."""
    try:
        value, end = _DECODER.raw_decode(text, at)
        brackets = text.count("[", at, end) + text.count("{", at, end)
        if brackets <= MAX_DEPTH or _depth(value) <= MAX_DEPTH:
            return value, end, ""
    except json.JSONDecodeError as error:
        return None, error.pos, error.msg.removesuffix(" at").lower()
    except ValueError:
        return None, at, "a number has thousands of digits"
    except RecursionError:
        pass
    return None, at, f"nested deeper than the limit of {MAX_DEPTH} levels"


def _depth(value: Any) -> int:
    if not isinstance(value, list | dict):
        return 0
    inner = value.values() if isinstance(value, dict) else value
    return 1 + max(map(_depth, inner), default=0)


def _records_in_object(name: str, document: dict[str, Any]) -> Records:
    """The records in a file that is one object, such as an API's answer or a pandas export.

    The first layout that fits is taken. An object that fits none is a single record.
    """
    return (
        _from_pandas_split(document)
        or _from_pandas_table(document)
        or _from_objects_by_key(document)
        or _from_lists_by_key(document)
        or _from_wrapped_records(name, document)
        or _from_column_lists(name, document)
        or _from_wrapped_texts(document)
        or _from_texts_by_id(document)
        or Records((), [document])
    )


def _from_pandas_split(document: dict[str, Any]) -> Records | None:
    """{"columns": [name, …], "index": [id, …], "data": [[cell, …], …]}"""
    columns, data = document.get("columns"), document.get("data")
    if not (isinstance(columns, list) and isinstance(data, list)):
        return None
    if not all(isinstance(row, list) and len(row) == len(columns) for row in data):
        return None
    records = [dict(zip(map(str, columns), row, strict=True)) for row in data]
    return Records(("data",), [{"data": _with_index(records, document.get("index"))}])


def _from_pandas_table(document: dict[str, Any]) -> Records | None:
    """{"schema": …, "data": [record, …]}"""
    if "schema" in document and holds_records(document.get("data")):
        return Records(("data",), [{"data": document["data"]}])
    return None


def _from_objects_by_key(document: dict[str, Any]) -> Records | None:
    """{column: {id: cell}}, which is pandas's default; or {id: record}."""
    values = list(document.values())
    if not values or _has_splits(document) or not all(isinstance(v, dict) for v in values):
        return None
    if _holds_columns(document) and not _wraps_records(document):
        ids = list(dict.fromkeys(itertools.chain.from_iterable(values)))
        records = [{key: cells.get(row) for key, cells in document.items()} for row in ids]
        return Records((), _with_index(records, ids))
    if len(values) > 1 and values[0].keys() & values[1].keys():
        return Records((), [{"key": key, **record} for key, record in document.items()])
    return None


def _from_lists_by_key(document: dict[str, Any]) -> Records | None:
    """{shop: [review, …]}, where the reviews of all shops have the same keys."""
    values = [value for value in document.values() if value != []]
    if len(values) < 2 or _has_splits(document) or not all(map(holds_records, values)):
        return None
    if len({frozenset(next(unpaged(reviews))) for reviews in values}) > 1:
        return None
    return Records(("reviews",), [{"key": key, "reviews": rows} for key, rows in document.items()])


def _from_wrapped_records(name: str, document: dict[str, Any]) -> Records | None:
    """{"status": "ok", "result": {"reviews": [record, …]}}"""
    lists = dict(lists_of_records(document))
    with_texts = [path for path, records in lists.items() if any(map(is_text_name, records[0]))]
    paths = with_texts or list(lists)
    if len(paths) > 1:
        listed = ", ".join(repr(".".join(path)) for path in paths[:5])
        raise InputError(
            f"{name} holds several lists of records ({listed}). Save the one to use as a file of"
            " its own."
        )
    if paths and not isinstance(document.get("text"), str):
        return Records(paths[0], [document])
    return None


def _from_column_lists(name: str, document: dict[str, Any]) -> Records | None:
    """{column: [cell, …]}"""
    columns = list(document.values())
    if not columns or not all(isinstance(column, list) for column in columns):
        return None
    if len(set(map(len, columns))) > 1:
        raise InputError(f"{name}: its lists differ in length, so they are not columns.")
    rows = zip(*columns, strict=True)
    return Records((), [dict(zip(document, row, strict=True)) for row in rows])


def _from_wrapped_texts(document: dict[str, Any]) -> Records | None:
    """{"count": 2, "reviews": [text, …]}"""
    if any(is_text_name(key) and isinstance(value, str) for key, value in document.items()):
        return None
    longest = max(document, key=lambda key: len(str(document[key])), default="")
    if isinstance(document.get(longest), list):
        return Records((longest,), [document])
    return None


def _from_texts_by_id(document: dict[str, Any]) -> Records | None:
    """{id: text}"""
    are_texts = all(isinstance(value, str | None) for value in document.values())
    if len(document) > 2 and _are_ids(document) and are_texts:
        return Records((), [{"key": key, "text": text} for key, text in document.items()])
    return None


def _has_splits(document: dict[str, Any]) -> bool:
    """Whether a key is "train", "test" or the like. Such parts must not be merged unasked."""
    return not SPLITS.isdisjoint(document)


def _wraps_records(document: dict[str, dict[str, Any]]) -> bool:
    """Whether an object of objects is only an envelope around records."""
    lists = len(list(lists_of_records(document)))
    if lists <= 1:
        return lists == 1
    return len(document) == 1 and not _are_ids(next(iter(document.values())))


def _holds_columns(document: dict[str, dict[str, Any]]) -> bool:
    """Whether the outer keys name columns and the inner keys rows, and not the other way round."""
    inner = next(iter(document.values()))
    if all(key.isdecimal() for key in inner):
        return True
    if any(cells.keys() != inner.keys() for cells in document.values()):
        return False
    return _likeness_to_row_ids(inner) > _likeness_to_row_ids(document)


def _likeness_to_row_ids(keys: dict[str, Any]) -> tuple[bool, bool, int]:
    """A sort key: row ids are no usual column names, have digits, and are many, in that order."""
    return not any(map(is_usual_name, keys)), _are_ids(keys), len(keys)


def _are_ids(keys: dict[str, Any]) -> bool:
    return all(re.search(r"\d", key) for key in keys)


def _with_index(records: list[dict[str, Any]], index: Any) -> list[dict[str, Any]]:
    """With pandas's index as the last column, unless it merely counts the rows."""
    if isinstance(index, list) and any(str(key) != str(i) for i, key in enumerate(index)):
        for record, key in zip(records, index, strict=False):
            record.setdefault("index", key)
    return records
