"""Writes rows as they come, in the format that a file's extension names."""

import contextlib
import datetime
import json
import math
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from saim2_jax.data.tables.names import name_key
from saim2_jax.data.tables.reading import PIPE
from saim2_jax.data.tables.table import ABSENT, as_number, cell_text
from saim2_jax.errors import InputError
from saim2_jax.files import atomic_file

FORMATS = ("csv", "tsv", "json", "jsonl", "xlsx", "parquet")

FORMULA_START = re.compile(r"\s*[=+\-@＝＋－＠]")
_XLSX_ROWS, _XLSX_CHARACTERS = 1_048_576, 32_767


class Block(NamedTuple):
    """Some rows. Only JSON can take blocks whose columns differ."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]


def format_of(path: str | Path) -> str | None:
    suffix = Path(path).suffix.lower().removeprefix(".").replace("ndjson", "jsonl")
    if suffix in ("xls", "ods", "gz", "zip"):
        raise InputError(f"Cannot write {path}. The formats are {', '.join(FORMATS)}.")
    return suffix if suffix in FORMATS else None


def unused_names(wanted: Sequence[str], taken: Sequence[str]) -> list[str]:
    """`wanted`; or, if any of them is taken, all of them with the first suffix that is free."""
    keys, names, copy = set(map(name_key, taken)), list(wanted), 1
    while keys.intersection(map(name_key, names)):
        copy += 1
        names = [f"{name}_{copy}" for name in wanted]
    return names


def write_table(
    path: str | Path,
    format: str,
    blocks: Iterable[Block],
    *,
    escape_formulas: bool = True,
    labels: Collection[str] = (),
    types: Mapping[str, Any] | None = None,
) -> None:
    """Writes one or more blocks to `path`, whole or not at all, or to "-" for standard output.

    `labels` such as "+ve" are never escaped. `types` are the Arrow types of columns in Parquet;
    the others become strings, since a later row may not fit a type guessed from the first.
    """
    with _open(path) as file:
        if format in ("json", "jsonl"):
            _write_json(file, blocks, as_array=format == "json")
        elif format == "xlsx":
            _write_xlsx(file, _same_columns(blocks))
        elif format == "parquet":
            _write_parquet(file, _same_columns(blocks), types or {})
        else:
            harmless = {label for label in labels if re.fullmatch(r"[+-]+\w*", label)}
            separator = "," if format == "csv" else "\t"
            _write_delimited(file, _same_columns(blocks), separator, escape_formulas, harmless)


@contextlib.contextmanager
def _open(path: str | Path) -> Iterator[BinaryIO]:
    if path == PIPE:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write, such as {path / 'out.csv'}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    # A device or a named pipe, /dev/stdout for one, must be written to and not replaced.
    special = path.exists() and (not path.is_file() or path.parts[:2] == ("/", "dev"))
    with path.open("wb") if special else atomic_file(path.resolve()) as file:
        yield file


def _same_columns(blocks: Iterable[Block]) -> Iterator[Block]:
    first = None
    for block in blocks:
        first = first or set(block.columns)
        if new := [name for name in block.columns if name not in first]:
            raise InputError(
                f"The key {new[0]!r} first appears after the header was written. Write JSON Lines,"
                " or read from a file instead of a pipe."
            )
        yield block


def _write_delimited(
    file: BinaryIO, blocks: Iterable[Block], separator: str, escape: bool, harmless: Collection[str]
) -> None:
    """As `csv.writer` writes, which looks at each character in turn and so takes far longer."""

    def escaped(text: str) -> str:
        if not escape or not FORMULA_START.match(text) or text in harmless:
            return text
        is_value = as_number(text.removesuffix("%")) is not None or text.strip() in ("-", "+")
        return text if is_value else "'" + text

    def field(cell: Any) -> str:
        if isinstance(cell, float) and math.isfinite(cell):
            return str(cell)
        text = escaped(cell_text(cell))
        if separator in text or '"' in text or "\n" in text or "\r" in text:
            return '"' + text.replace('"', '""') + '"'
        return text

    def line(row: Sequence[Any]) -> bytes:
        text = separator.join(map(field, row)) or '""' * len(row)  # A blank line is no row.
        return f"{text}\r\n".encode(errors="replace")

    for index, block in enumerate(blocks):
        file.write(b"".join(map(line, block.rows if index else [block.columns, *block.rows])))
        file.flush()


def _write_json(file: BinaryIO, blocks: Iterable[Block], as_array: bool) -> None:
    before, between, after = (b"[\n", b",\n", b"\n]\n") if as_array else (b"", b"\n", b"\n")
    encode = json.JSONEncoder(ensure_ascii=False, default=cell_text).encode
    written = False
    for block in blocks:
        keys = _distinct(block.columns)
        for row in block.rows:
            record = {
                key: None if isinstance(cell, float) and not math.isfinite(cell) else cell
                for key, cell in zip(keys, row, strict=True)
                if cell is not ABSENT
            }
            file.write(between if written else before)
            file.write(encode(record).encode(errors="backslashreplace"))
            written = True
        file.flush()
    file.write(after if written else b"[]\n" * as_array)


def _distinct(columns: Sequence[str]) -> list[str]:
    if len(set(columns)) == len(columns):
        return list(columns)
    names: list[str] = []
    for name in columns:
        names += unused_names([name], [*names, *columns]) if name in names else [name]
    return names


def _write_xlsx(file: BinaryIO, blocks: Iterable[Block]) -> None:
    import xlsxwriter

    options = {
        "constant_memory": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd",
    }
    with xlsxwriter.Workbook(file, options) as workbook:
        sheet, row_index = workbook.add_worksheet(), 0
        with_time = workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for block in blocks:
            for row in block.rows if row_index else [block.columns, *block.rows]:
                for column_index, cell in enumerate(row):
                    at = (row_index, column_index)
                    if isinstance(cell, bool):
                        status = sheet.write_boolean(*at, cell)
                    elif isinstance(cell, int | float) and abs(cell) < 1e15:  # Excel's precision.
                        status = sheet.write_number(*at, cell)
                    elif isinstance(cell, datetime.date):
                        style = with_time if isinstance(cell, datetime.datetime) else None
                        status = sheet.write_datetime(*at, cell, style)
                    elif text := _valid_text(cell):
                        status = _write_xlsx_text(sheet, at, text)
                    else:
                        status = 0
                    if status:
                        raise InputError(
                            f"Output row {row_index} does not fit in XLSX, which holds"
                            f" {_XLSX_ROWS:,} rows and {_XLSX_CHARACTERS:,} characters a cell."
                            " Write CSV or Parquet."
                        )
                row_index += 1


def _write_xlsx_text(sheet: Any, at: tuple[int, int], text: str) -> int:
    # XlsxWriter takes a string in <r>…</r> for its own markup, and writes it unescaped.
    is_markup = text.startswith("<r>") and text.endswith("</r>")
    return sheet.write_string(*at, text + " " * is_markup)


def _write_parquet(file: BinaryIO, blocks: Iterable[Block], types: Mapping[str, Any]) -> None:
    import pyarrow
    import pyarrow.parquet

    with contextlib.ExitStack() as stack:
        writer = None
        for block in blocks:
            cells = list(zip(*block.rows, strict=True)) or [() for _ in block.columns]
            arrays = [
                pyarrow.array(column, types[name])
                if name in types
                else pyarrow.array(map(_valid_text, column), "string")
                for name, column in zip(block.columns, cells, strict=True)
            ]
            table = pyarrow.table(arrays, names=_distinct(block.columns))
            writer = writer or stack.enter_context(
                pyarrow.parquet.ParquetWriter(file, table.schema)
            )
            writer.write_table(table)


def _valid_text(cell: Any) -> str:
    return cell_text(cell).encode(errors="replace").decode()
