"""XLSX, and the other workbooks that calamine reads: XLS, XLSB and ODS."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import python_calamine

from saim2_jax.data.tables.header import split_header
from saim2_jax.data.tables.names import name_key
from saim2_jax.data.tables.table import ReadOptions, Row, Table
from saim2_jax.errors import InputError


def read_spreadsheet(name: str, file: BinaryIO, options: ReadOptions) -> Table:
    notes: list[str] = []
    try:
        workbook = python_calamine.CalamineWorkbook.from_filelike(file)
        sheet = _choose_sheet(name, workbook, options.sheet, notes)
    except python_calamine.CalamineError as error:
        raise InputError(
            f"{name} cannot be read as a spreadsheet ({error}). It is damaged, has a password, or"
            " is an archive to unpack first."
        ) from error
    columns, rows = split_header(name, _rows(sheet), options, notes, "row")
    return Table(name, f"spreadsheet, sheet {sheet.name!r}", columns, rows, notes)


def _choose_sheet(name: str, workbook: Any, wanted: str | None, notes: list[str]) -> Any:
    names = workbook.sheet_names
    listed = ", ".join(map(repr, names))
    if wanted is not None:
        by_name = {name_key(sheet): sheet for sheet in names}
        by_number = {str(number): sheet for number, sheet in enumerate(names, start=1)}
        if (chosen := (by_number | by_name).get(name_key(wanted))) is None:
            raise InputError(f"{name} has no sheet {wanted!r}. Its sheets are {listed}.")
        return workbook.get_sheet_by_name(chosen)
    sheets = [workbook.get_sheet_by_name(sheet) for sheet in names]
    sheets.sort(key=lambda sheet: -sheet.height * sheet.width)
    if len(sheets) > 1 and sheets[1].height:
        # A cover or a page of notes is no rival to the data.
        if sheets[1].height * sheets[1].width > min(20, sheets[0].height * sheets[0].width / 2):
            raise InputError(f"{name} has several sheets: {listed}. Choose one with --sheet.")
        notes.append(f"{name}: read sheet {sheets[0].name!r} of {listed}; --sheet takes another.")
    return sheets[0]


def _rows(sheet: Any) -> Iterator[Row]:
    if sheet.height == 0:
        return
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        # A workbook stores every number as a float, and shows five stars as 5.
        yield Row(number, [int(c) if isinstance(c, float) and c.is_integer() else c for c in cells])
