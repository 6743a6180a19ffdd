"""Writes rows as they come, in the format that a file's extension names."""

import csv
import datetime
import decimal
import io
import json
import math
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from saim2_jax.errors import InputError
from saim2_jax.io.files import output_file
from saim2_jax.io.tables.names import name_key
from saim2_jax.io.tables.table import ABSENT, Block, Nanoseconds, as_number, cell_text
from saim2_jax.io.terminal import printable

FORMATS = ("csv", "tsv", "json", "jsonl", "xlsx", "parquet")

FORMULA_START = re.compile(r"\s*[=+\-@＝＋－＠]")
_XLSX_TIMES = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def format_of(path: str | Path) -> str | None:
    """The one of `FORMATS` that a file's extension names, or None if it names no format.

    Args:
        path: The file to be written.

    Raises:
        InputError: The extension names a format that can only be read.
    """
    suffix = Path(path).suffix.lower().removeprefix(".").replace("ndjson", "jsonl")
    if suffix in ("xls", "ods", "gz", "zip"):
        raise InputError(f"Cannot write {path}. The formats are {', '.join(FORMATS)}.")
    return suffix if suffix in FORMATS else None


def unused_names(wanted: Sequence[str], taken: Sequence[str]) -> list[str]:
    """`wanted`; or, if any of them is taken, all of them with the first suffix that is free.

    Args:
        wanted: The names of columns to add.
        taken: The names of the columns that are there.
    """
    keys, names, copy = set(map(name_key, taken)), list(wanted), 1
    while keys.intersection(map(name_key, names)):
        copy += 1
        names = [f"{name}_{copy}" for name in wanted]
    return names


def write_table(path: str | Path, format: str, blocks: Iterable[Block], **options: Any) -> int:
    """Writes a table, whole or not at all, and returns what `write_blocks` does.

    Args:
        path: A file, or "-" for standard output.
        format: One of `FORMATS`.
        blocks: The rows, in one block or more.
        **options: Those of `write_blocks`.
    """
    with output_file(path) as file:
        return write_blocks(file, format, blocks, **options)


def write_blocks(
    file: BinaryIO,
    format: str,
    blocks: Iterable[Block],
    *,
    escape_formulas: bool = True,
    labels: Collection[str] = (),
    types: Mapping[str, Any] | None = None,
) -> int:
    """Writes a table to an open file. A terminal gets no control characters, and no binary format.

    Args:
        file: Where to write.
        format: One of `FORMATS`.
        blocks: The rows, in one block or more.
        escape_formulas: Whether, in CSV and TSV, a cell that a spreadsheet would run gets a `'`.
        labels: The model's classes. Those such as "+ve" are never escaped.
        types: The Arrow types of columns in Parquet, where they are known.

    Returns:
        How many cells were escaped as formulas.
    """
    if format in ("xlsx", "parquet") and file.isatty():
        raise InputError(f"A terminal cannot show {format}. Name a file with --output.")
    if format in ("json", "jsonl", "parquet"):
        blocks = (Block(_distinct(columns), rows) for columns, rows in blocks)
    if format in ("json", "jsonl"):
        _write_json(file, blocks, as_array=format == "json")
    elif format == "xlsx":
        _write_xlsx(file, _with_header(blocks))
    elif format == "parquet":
        from saim2_jax.io.tables.parquet import write_parquet  # pyarrow is slow to import.

        write_parquet(file, blocks, types or {})
    else:
        harmless = {label for label in labels if re.fullmatch(r"[+-]+\w*", label)}
        separator = "," if format == "csv" else "\t"
        return _write_csv(file, _with_header(blocks), separator, escape_formulas, harmless)
    return 0


def _distinct(columns: Sequence[str]) -> list[str]:
    if len(set(columns)) == len(columns):
        return list(columns)
    names: list[str] = []
    for name in columns:
        if name in names:
            names += unused_names([name], [*names, *columns])
        else:
            names.append(name)
    return names


def _with_header(blocks: Iterable[Block]) -> Iterator[Sequence[Sequence[Any]]]:
    """Each block's rows, with the columns' names above those of the first block."""
    header: set[str] = set()
    for columns, rows in blocks:
        if header and (new := [name for name in columns if name not in header]):
            raise InputError(
                f"The key {new[0]!r} first appears after the header was written. Write JSON Lines,"
                " or read from a file instead of a pipe."
            )
        yield rows if header else [columns, *rows]
        header = set(columns)


def _write_csv(
    file: BinaryIO, blocks: Iterable[Any], separator: str, escape: bool, harmless: Collection[str]
) -> int:
    escaped = 0

    def field(cell: Any) -> str:
        nonlocal escaped
        if isinstance(cell, float) and math.isfinite(cell):
            return str(cell)
        text = cell_text(cell)
        if not escape or not FORMULA_START.match(text) or text in harmless:
            return text
        if as_number(text.removesuffix("%")) is not None or text.strip() in ("-", "+"):
            return text
        escaped += 1
        return "'" + text

    for rows in blocks:
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows(map(field, row) for row in rows)
        lines = printable(text.getvalue()) if file.isatty() else text.getvalue()
        file.write(lines.encode(errors="replace"))
        file.flush()
    return escaped


def _write_json(file: BinaryIO, blocks: Iterable[Block], as_array: bool) -> None:
    before, between, after = (b"[\n", b",\n", b"\n]\n") if as_array else (b"", b"\n", b"\n")
    encode = json.JSONEncoder(ensure_ascii=False, default=cell_text).encode
    is_terminal, written = file.isatty(), False
    for keys, rows in blocks:
        for row in rows:
            record = {key: cell for key, cell in zip(keys, row, strict=True) if cell is not ABSENT}
            file.write(between if written else before)
            line = encode(_finite(record))
            file.write((printable(line) if is_terminal else line).encode(errors="backslashreplace"))
            written = True
        file.flush()
    if written:
        file.write(after)
    elif as_array:
        file.write(b"[]\n")


def _finite(value: Any) -> Any:
    """The value with None for each NaN and infinity, which JSON lacks."""
    if isinstance(value, dict):
        return {key: _finite(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _write_xlsx(file: BinaryIO, blocks: Iterable[Any]) -> None:
    import xlsxwriter

    packed = io.BytesIO()  # On a full disk, a zip that is left open complains again at exit.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        options = {"constant_memory": True, "remove_timezone": True, "tmpdir": folder}
        workbook = xlsxwriter.Workbook(packed, options)
        sheet = workbook.add_worksheet()
        styles = {kind: workbook.add_format({"num_format": f}) for kind, f in _XLSX_TIMES.items()}
        for number, row in enumerate(row for rows in blocks for row in rows):
            if any(_write_cell(sheet, (number, i), cell, styles) for i, cell in enumerate(row)):
                raise InputError(
                    f"Output row {number} does not fit in XLSX, which holds 1,048,576 rows and"
                    " 32,767 characters a cell. Write CSV or Parquet."
                )
        try:
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # The OSError, such as that of a full disk.
    file.write(packed.getbuffer())


def _write_cell(sheet: Any, at: tuple[int, int], cell: Any, styles: dict[Any, Any]) -> int:
    """Writes one cell, and returns XlsxWriter's status, which is 0 unless the cell does not fit.

    Excel holds no number of over 15 digits and no day before 1900, so those are written as text.
    """
    cell = cell.rounded if isinstance(cell, Nanoseconds) else cell
    if isinstance(cell, bool):
        return sheet.write_boolean(*at, cell)
    if isinstance(cell, int | float | decimal.Decimal) and -1e15 < cell < 1e15:
        return sheet.write_number(*at, cell)
    if type(cell) in styles and not (isinstance(cell, datetime.date) and str(cell) < "1900-01-02"):
        return sheet.write_datetime(*at, cell, styles[type(cell)])
    text = cell_text(cell).encode(errors="replace").decode()
    # XlsxWriter takes a string in <r>…</r> for its own markup, and writes it unescaped.
    if text.startswith("<r>") and text.endswith("</r>"):
        text += " "
    return sheet.write_string(*at, text) if text else 0
