"""JSON and JSON Lines. An array or a sequence of records is read as a stream."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from saim2_jax.data.tables.header import split_header
from saim2_jax.data.tables.json_scanner import JsonScanner
from saim2_jax.data.tables.names import is_text_name
from saim2_jax.data.tables.table import ABSENT, MAX_COLUMNS, ReadOptions, Row, Table, peek
from saim2_jax.data.tables.text_stream import TextStream
from saim2_jax.errors import InputError


def read_json(stream: TextStream, suffix: str, options: ReadOptions) -> Table:
    path, records = _records(stream, suffix)
    head, records = peek(records)
    if head and all(isinstance(record, list) for record in head):
        grid = (Row(i, r if isinstance(r, list) else [r]) for i, r in enumerate(records, start=1))
        columns, rows = split_header(stream.name, grid, options, stream.notes, "record")
    else:
        columns = []
        if stream.can_rewind:  # A first pass, because any record may bring a new key.
            for _ in _rows(stream.name, records, columns):
                pass
            _, records = _records(stream, suffix)
        rows = _rows(stream.name, records, columns)
    return Table(
        stream.name, "JSON", columns, rows, stream.notes, "record", stream.encoding, None, path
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


def _records(stream: TextStream, suffix: str) -> tuple[str, Iterator[Any]]:
    """Where in the document the records are, and the records."""
    scanner = JsonScanner(stream)
    rows_are_arrays = suffix in (".jsonl", ".ndjson") and re.match(r"\s*\[\s*[^\s{]", stream.start)
    if scanner.next_character() == "[" and not rows_are_arrays:
        return "", scanner.array_items()
    values = scanner.values()
    first = list(itertools.islice(values, 2))
    if len(first) == 1 and isinstance(first[0], dict) and suffix not in (".jsonl", ".ndjson"):
        path, records = _unwrap(stream.name, first[0])
        return path, iter(records)
    return "", itertools.chain(first, values)


def _unwrap(name: str, document: dict[str, Any]) -> tuple[str, list[Any]]:
    """The records in a document that is one object: an API's answer, or a pandas export."""
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        keys = [str(key) for key in document["columns"]]
        if all(isinstance(row, list) and len(row) == len(keys) for row in document["data"]):
            return "data", [dict(zip(keys, row, strict=True)) for row in document["data"]]
    lists = dict(_lists_of_records(document, ""))
    if "schema" in document:
        lists.pop("schema.fields", None)
    if len(lists) > 1:
        raise InputError(
            f"{name} holds several lists of records ({', '.join(map(repr, list(lists)[:5]))})."
            " Save the one to use as a file of its own."
        )
    if lists and not isinstance(document.get("text"), str):
        return lists.popitem()
    if values and all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise InputError(f"{name}: its lists differ in length, so they are not columns.")
        return "", [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    longest = max(document, key=lambda key: len(str(document[key])), default="")
    if isinstance(document.get(longest), list) and not any(
        is_text_name(key) and isinstance(value, str) for key, value in document.items()
    ):  # {"count": 2, "reviews": ["…", "…"]}
        return longest, document[longest]
    if values and all(isinstance(value, dict) for value in values):
        if all(key.isdecimal() for key in values[0]):  # {column: {row number: cell}}
            return "", [
                {key: cells.get(row) for key, cells in document.items()} for row in values[0]
            ]
        if len(values) > 1 and values[0].keys() & values[1].keys():  # {id: record}
            return "", [{"key": key, **record} for key, record in document.items()]
    return "", [document]


def _lists_of_records(document: dict[str, Any], prefix: str) -> Iterator[tuple[str, list[Any]]]:
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _lists_of_records(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield prefix + key, value
