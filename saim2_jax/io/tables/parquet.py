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
from saim2_jax.io.tables.json_records import Records, table_of_records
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

_CONVERSION_ERRORS = pyarrow.ArrowException, OverflowError, TypeError, ValueError
# The Python types that each Arrow type can hold. The first that fits a column is taken.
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
    """Reads Parquet as a table. Reviews that are nested in a column become rows, as in JSON.

    Args:
        name: The file, as messages name it.
        file: Its bytes, in which one can seek.
        options: What the user has said about it.
    """
    with refusing_damage(name, "read as Parquet"):
        parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        schema = parquet.schema_arrow
    rows = (Row(number, list(cells)) for number, cells in enumerate(_records(name, parquet), 1))
    table = Table(name, "Parquet", schema.names, rows, [], types={f.name: f.type for f in schema})

    def records() -> Iterator[dict[str, Any]]:
        return (dict(zip(schema.names, row, strict=True)) for row in _records(name, parquet))

    head, _ = peek(records())
    if path_to_reviews(head, options.text_columns):
        table = table_of_records(
            name, lambda: Records((), records()), can_restart=True, options=options, notes=[]
        )
        table.format = "Parquet"
    return table


def _records(name: str, parquet: pyarrow.parquet.ParquetFile) -> Iterator[tuple]:
    with refusing_damage(name, "read as Parquet"):
        for batch in parquet.iter_batches(HEAD_ROWS, use_threads=False):
            yield from zip(*map(_cells, batch.columns), strict=True)


def _cells(column: pyarrow.Array) -> list[Any]:
    """The column as Python values. `to_pylist` alone would need pandas for nanoseconds."""
    if getattr(column.type, "unit", None) != "ns":
        return column.to_pylist()
    if pyarrow.types.is_timestamp(column.type):
        coarse = pyarrow.timestamp("us", column.type.tz)
    else:
        coarse = str(column.type).replace("[ns]", "[us]")
    counts = column.cast("int64", safe=False).to_pylist()
    in_microseconds = column.cast(coarse, safe=False).to_pylist()
    texts = column.cast("string", safe=False).to_pylist()
    return [
        Nanoseconds(count, rounded, text) if count and count % 1000 else rounded
        for count, rounded, text in zip(counts, in_microseconds, texts, strict=True)
    ]


def write_parquet(file: BinaryIO, blocks: Iterable[Block], known: Mapping[str, Any]) -> None:
    """Writes Parquet. A column's type depends on all rows, so they wait in a temporary file.

    Args:
        file: Where to write.
        blocks: The rows, in one block or more. The last block names all columns.
        known: The Arrow types of columns that were read from Parquet.
    """
    fitting: dict[str, list[Any]] = {}  # The types that hold all of a column's cells so far.
    sizes = []
    with tempfile.TemporaryFile() as spool:
        for names, rows in blocks:
            cells = ([None if cell is ABSENT else cell for cell in row] for row in rows)
            columns = dict(zip(names, zip(*cells, strict=True), strict=True)) if rows else {}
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
                    column = columns.get(name, [None] * size)
                    if name in known:
                        table[name] = [_as_read(cell) for cell in column]
                    else:
                        table[name] = [_typed(cell, types.get(name)) for cell in column]
                writer.write_table(pyarrow.table(table, schema))


def _types_for(cells: list[Any], earlier: list[Any] | None) -> list[Any]:
    """The Arrow types that keep these cells unchanged, among any that fitted `earlier` blocks."""
    python_types = set(map(type, cells))
    candidates = [name for name, held in _TYPES.items() if python_types <= held]
    if python_types <= {list, dict}:
        with contextlib.suppress(*_CONVERSION_ERRORS):
            candidates = [pyarrow.infer_type(cells)] if earlier is None else earlier
    if earlier is not None:
        candidates = [kind for kind in earlier if kind in candidates]
    return [kind for kind in candidates if _keeps_unchanged(kind, cells)]


def _keeps_unchanged(kind: Any, cells: list[Any]) -> bool:
    if "struct<>" in str(kind):  # Parquet cannot store an object with no keys.
        return False
    try:
        values = [_typed(cell, kind) for cell in cells]
        return pyarrow.array(values, kind).to_pylist() == values
    except _CONVERSION_ERRORS:
        return False


def _is_missing(cell: Any) -> bool:
    return cell is None or cell == "" or cell != cell  # NaN is unequal to itself.


def _as_read(cell: Any) -> Any:
    return cell.count if isinstance(cell, Nanoseconds) else cell


def _typed(cell: Any, kind: Any) -> Any:
    """The cell as a column of the Arrow type `kind` takes it; as text if `kind` is None."""
    if kind is None and cell is not None:
        return cell_text(cell).encode(errors="replace").decode()
    if type(cell) is datetime.date and kind == "timestamp[us]":  # A workbook's midnight.
        return datetime.datetime.combine(cell, datetime.time())
    return None if _is_missing(cell) else cell
