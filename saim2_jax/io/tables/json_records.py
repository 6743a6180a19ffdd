"""JSON and JSON Lines. An array or a sequence of records is read as a stream."""

import collections
import itertools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from saim2_jax.errors import InputError
from saim2_jax.io.tables.header import split_header
from saim2_jax.io.tables.names import SPLITS, is_text_name, is_usual_name
from saim2_jax.io.tables.nested import (
    Path,
    Unnesting,
    holds_records,
    lists_of_records,
    path_to_reviews,
)
from saim2_jax.io.tables.table import ABSENT, MAX_COLUMNS, ReadOptions, Row, Table, peek
from saim2_jax.io.tables.text_stream import TextStream

Records = tuple[Path, Iterator[Any]]  # With the keys to follow within each.

MAX_DEPTH = 100
MAX_VALUE_CHARACTERS = 1_000_000_000

_PIECE = 65_536
_GAP: Any = re.compile(r"[\s,]*")
# Unlike ijson, it takes the NaN that Python writes, and a raw line break or tab in a string.
_DECODER = json.JSONDecoder(strict=False)


def read_json(stream: TextStream, suffix: str, options: ReadOptions) -> Table:
    table = table_of_records(
        stream.name, lambda: _records(stream, suffix), stream.can_rewind, options, stream.notes
    )
    table.encoding = stream.encoding
    return table


def table_of_records(
    name: str, start: Callable[[], Records], can_restart: bool, options: ReadOptions, notes: list
) -> Table:
    path, records = start()
    head, records = peek(records)
    if head and not path and all(isinstance(record, list) for record in head):
        grid = (Row(i, r if isinstance(r, list) else [r]) for i, r in enumerate(records, start=1))
        return Table(
            name, "JSON", *split_header(name, grid, options, notes, "record"), notes, "record"
        )
    if (deeper := path_to_reviews(head, options.text_columns))[: len(path)] == path:
        path = deeper
    unnesting, columns = Unnesting(path, head), list[str]()
    flattened = unnesting.rows if path else iter
    if can_restart:  # A first pass, because any record may bring a new key.
        collections.deque(_rows(name, flattened(records), columns), maxlen=0)
        _, records = start()
    rows, word = _rows(name, flattened(records), columns), "nested record" if path else "record"
    return Table(
        name, "JSON", columns, rows, notes, word, records_path=path, inherited=unnesting.inherited
    )


def _rows(name: str, records: Iterator[Any], columns: list[str]) -> Iterator[Row]:
    """Adds each new key to `columns`."""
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
    is_lines = suffix in (".jsonl", ".ndjson")
    in_array = bool(re.match(r"\s*\[\s*\{" if is_lines else r"\s*\[", stream.start))
    head, values = peek(_values(stream, in_array))
    if len(head) == 1 and isinstance(head[0], dict) and not in_array and not is_lines:
        path, records = _unwrap(stream.name, head[0])
        return path, iter(records)
    return (), values


def _values(stream: TextStream, in_array: bool) -> Iterator[Any]:
    """Each value in turn, from a buffer that holds little more than that one."""
    pieces, text, at, line = stream.pieces(_PIECE), "", 0, 1
    awaited, has_more = "[]" * in_array, True
    while (at := _GAP.match(text, at).end()) < len(text) or awaited or has_more:
        if awaited and text.startswith(awaited[0], at):
            awaited, at = awaited[1:], at + 1
            continue
        value, end, fault = _decode(text, at)
        if has_more and (end > len(text) - 16 or "unterminated" in fault):
            if len(text) - at > MAX_VALUE_CHARACTERS:
                raise InputError(
                    f"{stream.name}: a value has over {MAX_VALUE_CHARACTERS:,} characters."
                )
            # Twice as much at least, so that a large value is not parsed over and over.
            parts, wanted = [text[at:]], len(text) - at + _PIECE
            while wanted > 0 and (piece := next(pieces, "")):
                parts.append(piece)
                wanted -= len(piece)
            line += text.count("\n", 0, at)
            text, at, has_more = "".join(parts), 0, wanted <= 0
        elif fault or (in_array and not awaited):
            line, fault = line + text.count("\n", 0, end), fault or "more follows the array's end"
            raise InputError(f"{stream.name}, line {line} cannot be read as JSON: {fault}.")
        else:
            at = end
            yield value


def _decode(text: str, at: int) -> tuple[Any, int, str]:
    """The value that starts `at`, where it ends, and what is wrong there."""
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
    inner = value.values() if isinstance(value, dict) else value
    return 1 + max(map(_depth, inner), default=0) if isinstance(value, list | dict) else 0


def _unwrap(name: str, document: dict[str, Any]) -> tuple[Path, list[Any]]:
    """The records in a document that is one object: an API's answer, or a pandas export."""
    values, data = list(document.values()), document.get("data")
    if isinstance(document.get("columns"), list) and isinstance(data, list):
        keys = [str(key) for key in document["columns"]]
        if all(isinstance(row, list) and len(row) == len(keys) for row in data):
            records = [dict(zip(keys, row, strict=True)) for row in data]
            return ("data",), [{"data": _with_index(records, document.get("index"))}]
    if "schema" in document and holds_records(data):
        return ("data",), [{"data": data}]
    lists, is_by_name = dict(lists_of_records(document)), SPLITS.isdisjoint(document)
    if values and is_by_name and all(isinstance(value, dict) for value in values):
        is_wrapper = len(lists) == 1 or (lists and len(values) == 1 and not _are_ids(values[0]))
        if _holds_columns(document) and not is_wrapper:  # {column: {id: cell}}
            ids = list(dict.fromkeys(itertools.chain(*values)))
            records = [{key: cells.get(row) for key, cells in document.items()} for row in ids]
            return (), _with_index(records, ids)
        if len(values) > 1 and values[0].keys() & values[1].keys():  # {id: record}
            return (), [{"key": key, **record} for key, record in document.items()]
    is_alike = all(holds_records(v) and v[0].keys() == values[0][0].keys() for v in values)
    if len(values) > 1 and is_by_name and is_alike:  # {shop: [review, …]}
        return ("reviews",), [{"key": key, "reviews": rows} for key, rows in document.items()]
    paths = [path for path in lists if any(map(is_text_name, lists[path][0]))] or list(lists)
    if len(paths) > 1:
        listed = ", ".join(repr(".".join(path)) for path in paths[:5])
        raise InputError(
            f"{name} holds several lists of records ({listed}). Save the one to use as a file of"
            " its own."
        )
    if lists and not isinstance(document.get("text"), str):
        return paths[0], [document]
    if values and all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise InputError(f"{name}: its lists differ in length, so they are not columns.")
        return (), [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    longest = max(document, key=lambda key: len(str(document[key])), default="")
    if isinstance(document.get(longest), list) and not any(
        is_text_name(key) and isinstance(value, str) for key, value in document.items()
    ):  # {"count": 2, "reviews": ["…", "…"]}
        return (longest,), [document]
    if len(values) > 2 and _are_ids(document) and all(isinstance(v, str | None) for v in values):
        return (), [{"key": key, "text": text} for key, text in document.items()]
    return (), [document]


def _holds_columns(document: dict[str, dict[str, Any]]) -> bool:
    """Whether the inner keys name the rows: by their look, or else by being the more numerous."""
    inner = next(iter(document.values()))
    if all(key.isdecimal() for key in inner):
        return True
    if any(cells.keys() != inner.keys() for cells in document.values()):
        return False
    signs = [
        (not any(map(is_usual_name, keys)), _are_ids(keys), len(keys)) for keys in (inner, document)
    ]
    return signs[0] > signs[1]


def _are_ids(keys: dict[str, Any]) -> bool:
    return all(re.search(r"\d", key) for key in keys)


def _with_index(records: list[dict[str, Any]], index: Any) -> list[dict[str, Any]]:
    """With pandas's index as the last column, unless it merely counts the rows."""
    if isinstance(index, list) and any(str(key) != str(i) for i, key in enumerate(index)):
        for record, key in zip(records, index, strict=False):
            record.setdefault("index", key)
    return records
