"""Parquet, a batch of rows at a time."""

import contextlib
from collections.abc import Iterator
from typing import BinaryIO

import pyarrow
import pyarrow.parquet

from saim2_jax.data.tables.table import HEAD_ROWS, Row, Table
from saim2_jax.errors import InputError


def read_parquet(name: str, file: BinaryIO) -> Table:
    with _refusing_damage(name):
        parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        schema = parquet.schema_arrow
    types = {field.name: field.type for field in schema}
    return Table(name, "Parquet", schema.names, _rows(name, parquet), [], types=types)


def _rows(name: str, parquet: pyarrow.parquet.ParquetFile) -> Iterator[Row]:
    number = 0
    with _refusing_damage(name):
        for batch in parquet.iter_batches(HEAD_ROWS, use_threads=False):
            for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                number += 1
                yield Row(number, list(cells))


@contextlib.contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{name} cannot be read as Parquet: {cause}") from error
