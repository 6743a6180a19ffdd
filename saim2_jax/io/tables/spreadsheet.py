"""XLSX, and the other workbooks that calamine reads: XLS, XLSB and ODS."""

import itertools
import re
from collections.abc import Iterator
from typing import Any, BinaryIO
from xml.etree import ElementTree
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from saim2_jax.errors import InputError
from saim2_jax.io.tables.header import split_header
from saim2_jax.io.tables.names import name_key
from saim2_jax.io.tables.table import MAX_COLUMNS, ReadOptions, Row, Table

MAX_UNPACKED_BYTES = 2_000_000_000
MAX_EMPTY_CELLS = 10_000_000  # And ten more for each filled cell.

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]+)(\d+)[^>/]*>""")


def read_spreadsheet(
    name: str, file: BinaryIO, archive: ZipFile | None, options: ReadOptions
) -> Table:
    """Reads one sheet of a workbook: that which `options` names, or else the only large one.

    Args:
        name: The file, as messages name it.
        file: Its bytes, in which one can seek.
        archive: The same file as a zip archive; None for the old XLS format.
        options: What the user has said about it.
    """
    if archive and sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(f"{name} unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Save it as CSV.")
    file.seek(0)
    workbook = CalamineWorkbook.from_filelike(file)
    titles, listed = _sheets_to_read(name, workbook, options.sheet)
    if archive and "xl/workbook.xml" in archive.namelist():
        for title in titles:
            _check_extent(f"{name}, sheet {title!r}", archive, title)
    sheets = [workbook.get_sheet_by_name(title, load_merged_cells=False) for title in titles]
    sheets.sort(key=lambda sheet: -sheet.height * sheet.width)
    largest = sheets[0].height * sheets[0].width
    second = sheets[1].height * sheets[1].width if len(sheets) > 1 else 0
    if second > min(20, largest / 2):  # A smaller one is only a cover or a page of notes.
        raise InputError(f"{name} has several sheets: {listed}. Choose one with --sheet.")
    title, notes = sheets[0].name, []
    if second or (options.sheet is None and titles != workbook.sheet_names):
        notes.append(f"{name}: read sheet {title!r} of {listed}; --sheet takes another.")
    rows = _rows(sheets[0], _padded_cells(file, archive, title) if archive else {})
    columns, rows = split_header(name, rows, options, notes, "row")
    return Table(
        name,
        f"spreadsheet, sheet {title!r}",
        columns,
        rows,
        notes,
        sheets=len(workbook.sheet_names),
    )


def _sheets_to_read(name: str, workbook: Any, wanted: str | None) -> tuple[list[str], str]:
    """The sheet that was asked for, or else the visible ones; and all, as a message lists them."""
    titles = workbook.sheet_names
    shown = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    listed = ", ".join(
        f"{title!r}" if title in shown else f"{title!r} (hidden)" for title in titles
    )
    if wanted is None:
        return shown or titles, listed
    by_number = {str(number): title for number, title in enumerate(titles, start=1)}
    if chosen := (by_number | {name_key(title): title for title in titles}).get(name_key(wanted)):
        return [chosen], listed
    raise InputError(f"{name} has no sheet {wanted!r}. Its sheets are {listed}.")


def _check_extent(place: str, archive: ZipFile, title: str) -> None:
    """Refuses a sheet with a stray cell far from the rest.

    calamine allocates the whole rectangle around a sheet's cells, and aborts if it cannot.
    """
    filled, height, last_column = 0, 0, b""
    unfinished_tag = b""
    with archive.open(_sheet_part(archive, title)) as xml:
        while block := xml.read(1 << 20):
            tags, _, unfinished_tag = (unfinished_tag[-200:] + block).rpartition(b">")
            if cells := _FILLED_CELL.findall(tags + b">"):
                columns, rows = zip(*cells, strict=True)
                filled += len(cells)
                height = max(height, *map(int, set(rows)))
                last_column = max({last_column, *columns}, key=_column_number)
    width = _column_number(last_column)
    if width > MAX_COLUMNS or width * height - filled > MAX_EMPTY_CELLS + 10 * filled:
        raise InputError(
            f"{place} reaches column {last_column.decode()} and row {height}, past the limit of"
            f" {MAX_COLUMNS:,} columns or {MAX_EMPTY_CELLS:,} empty cells. Delete the stray cells."
        )


def _sheet_part(archive: ZipFile, title: str) -> str:
    """The path of a sheet's XML within an XLSX archive."""
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheet = next(sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == title)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    target = next(other.attrib["Target"] for other in links if other.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _column_number(letters: bytes) -> int:
    """1 for A, and 27 for AA."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _padded_cells(file: BinaryIO, archive: ZipFile, title: str) -> dict[int, dict[int, str]]:
    """Numbers that are shown with leading zeros, as text, by row and column.

    calamine does not read cells' formats, so this takes openpyxl.
    """
    styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    if not re.search(rb'formatCode="[^"#.]*00[^"#.]*"', styles):
        return {}
    import openpyxl  # Far slower, and so only for these.

    sheet = openpyxl.load_workbook(file, read_only=True, data_only=True)[title]
    shown: dict[int, dict[int, str]] = {}
    sheet.reset_dimensions()
    for cell in itertools.chain.from_iterable(sheet.iter_rows()):
        layout = re.sub(r'[\\"]', "", cell.number_format or "")
        if type(cell.value) is int and cell.value >= 0 and re.fullmatch(r"00[0 -]*", layout):
            width = layout.count("0")
            digits = str(cell.value).zfill(width)
            text = digits[:-width] + layout.replace("0", "{}").format(*digits[-width:])
            shown.setdefault(cell.row, {})[cell.column - 1] = text
    return shown


def _rows(sheet: Any, shown: dict[int, dict[int, str]]) -> Iterator[Row]:
    if not sheet.height:
        return
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        for column, text in shown.get(number, {}).items():
            cells[column - sheet.start[1]] = text
        # A workbook stores every number as a float, and shows five stars as 5.
        yield Row(number, [int(c) if isinstance(c, float) and c.is_integer() else c for c in cells])
