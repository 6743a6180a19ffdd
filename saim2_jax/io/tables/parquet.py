"""Parquet, a batch of rows at a time."""

import contextlib
import datetime
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

import pyarrow
import pyarrow.parquet

from saim2_jax.errors import refusing_damage
from saim2_jax.io.tables.json_records import table_of_records
from saim2_jax.io.tables.nested import path_to_reviews
from saim2_jax.io.tables.table import (
    ABSENT,
    HEAD_ROWS,
    Block,
    Nanoseconds,
    ReadOptions,
    Row,
    Table,
    cell_text,
    peek,
)

_MISFITS = pyarrow.ArrowException, OverflowError, TypeError, ValueError
_TYPES: dict[str, set[type]] = {
    "bool": {bool},
    "int64": {int},
    "uint64": {int},
    "float64": {int, float},
    "date32": {datetime.date},
    "timestamp[us]": {datetime.date, datetime.datetime},
    "time64[us]": {datetime.time},
    "duration[us]": {datetime.timedelta},
}


def read_parquet(name: str, file: BinaryIO, options: ReadOptions) -> Table:
    with refusing_damage(name, "read as Parquet"):
        parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        schema = parquet.schema_arrow
    rows = (Row(number, list(cells)) for number, cells in enumerate(_records(name, parquet), 1))
    table = Table(name, "Parquet", schema.names, rows, [], types={f.name: f.type for f in schema})

    def records() -> Iterator[dict[str, Any]]:
        return (dict(zip(schema.names, row, strict=True)) for row in _records(name, parquet))

    if path_to_reviews(peek(records())[0], options.text_columns):
        table = table_of_records(name, lambda: ((), records()), True, options, [])
        table.format = "Parquet"
    return table


def _records(name: str, parquet: pyarrow.parquet.ParquetFile) -> Iterator[tuple]:
    with refusing_damage(name, "read as Parquet"):
        for batch in parquet.iter_batches(HEAD_ROWS, use_threads=False):
            yield from zip(*map(_cells, batch.columns), strict=True)


def _cells(column: pyarrow.Array) -> list[Any]:
    """`to_pylist` would need pandas for nanoseconds."""
    if getattr(column.type, "unit", None) != "ns":
        return column.to_pylist()
    if pyarrow.types.is_timestamp(column.type):
        coarse = pyarrow.timestamp("us", column.type.tz)
    else:
        coarse = str(column.type).replace("[ns]", "[us]")
    forms = (column.cast(form, safe=False).to_pylist() for form in ("int64", coarse, "string"))
    return [
        Nanoseconds(count, rounded, text) if count and count % 1000 else rounded
        for count, rounded, text in zip(*forms, strict=True)
    ]


def write_parquet(file: BinaryIO, blocks: Iterable[Block], known: Mapping[str, Any]) -> None:
    """A column's type depends on all of its rows, so they wait in a temporary file."""
    fitting: dict[str, list[Any]] = {}  # The types that hold all of a column's cells so far.
    sizes = []
    with tempfile.TemporaryFile() as spool:
        for names, rows in blocks:
            cells = ([None if cell is ABSENT else cell for cell in row] for row in rows)
            columns = dict(zip(names, zip(*cells, strict=True), strict=bool(rows)))
            for name in columns.keys() - known.keys():
                if filled := [c for c in columns[name] if not _is_missing(c)]:
                    fitting[name] = _types_for(filled, fitting.get(name))
            pickle.dump(columns, spool)
            sizes.append(len(rows))
        types = {name: kinds[0] for name, kinds in fitting.items() if kinds} | dict(known)
        schema = pyarrow.schema((name, types.get(name, "string")) for name in names)
        spool.seek(0)
        with pyarrow.parquet.ParquetWriter(file, schema) as writer:
            for size in sizes:
                columns, table = pickle.load(spool), {}
                for name in names:
                    convert, kind = _as_read if name in known else _typed, types.get(name)
                    table[name] = [convert(c, kind) for c in columns.get(name, [None] * size)]
                writer.write_table(pyarrow.table(table, schema))


def _types_for(cells: list[Any], tried: list[Any] | None) -> list[Any]:
    """Those of `tried`, or of all types, in which these cells come back unchanged."""
    kinds, fitting = set(map(type, cells)), []
    types = [name for name, held in _TYPES.items() if kinds <= held]
    with contextlib.suppress(*_MISFITS):
        if kinds <= {list, dict}:
            types = [pyarrow.infer_type(cells)] if tried is None else tried
    for kind in types if tried is None else [kind for kind in tried if kind in types]:
        with contextlib.suppress(*_MISFITS):  # Parquet cannot store an object with no keys.
            values = [_typed(cell, kind) for cell in cells]
            if pyarrow.array(values, kind).to_pylist() == values and "struct<>" not in str(kind):
                fitting.append(kind)
    return fitting


def _is_missing(cell: Any) -> bool:
    return cell is None or cell == "" or cell != cell


def _as_read(cell: Any, kind: Any) -> Any:
    return cell.count if isinstance(cell, Nanoseconds) else cell


def _typed(cell: Any, kind: Any) -> Any:
    if kind is None and cell is not None:
        return cell_text(cell).encode(errors="replace").decode()
    if type(cell) is datetime.date and kind == "timestamp[us]":  # A workbook's midnight.
        return datetime.datetime.combine(cell, datetime.time())
    return None if _is_missing(cell) else cell
