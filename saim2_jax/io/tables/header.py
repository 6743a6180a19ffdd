"""From a grid of cells to named columns: finds the header, and skips what stands above it."""

import collections
import re
import statistics
from collections.abc import Callable, Iterator, Sequence

from saim2_jax.errors import InputError
from saim2_jax.io.tables.names import is_usual_name, name_key
from saim2_jax.io.tables.table import (
    MAX_COLUMNS,
    ReadOptions,
    Row,
    as_number,
    cell_text,
    is_missing,
    peek,
)

MAX_TITLE_ROWS = 20
_STUDIED_COLUMNS = 100
_SURVEY_MARK = re.compile(r"""\{["']ImportId["']|Open-Ended Response$""")
_TOTAL = re.compile(r"(grand )?totals?:?|summe|gesamt|итого|合计", re.IGNORECASE)

Grid = Sequence[Sequence[str]]


def split_header(
    name: str, rows: Iterator[Row], options: ReadOptions, notes: list[str], row_word: str
) -> tuple[list[str], Iterator[Row]]:
    """The column names, and the rows of data, each with one cell for every column.

    Args:
        name: The file, as messages name it.
        rows: All of its rows, with any titles and headers.
        options: What the user has said about the file.
        notes: Receives remarks on what was skipped.
        row_word: What messages call a row, such as "line".
    """
    head, rows = peek(rows)
    filled = [row for row in head if not _is_empty(row)]
    if not filled:
        return ["text"], _single_column(rows, keep_trailing=True)
    widest = max(filled, key=lambda row: len(row.cells))
    if len(widest.cells) > MAX_COLUMNS:
        raise InputError(f"{name}, {row_word} {widest.number}: over {MAX_COLUMNS:,} columns.")

    grid = [[cell_text(cell).strip() for cell in row.cells] for row in filled]
    index = _find_header(grid, options)
    if index is None:
        if options.header is False and len(grid[0]) > 1 and any(map(is_usual_name, grid[0])):
            notes.append(f"{name}: --noheader makes data of a {row_word} that looks like a header.")
        titles = _titles_without_header(grid)
        first_number = filled[titles].number if titles else 0
        width = statistics.mode(map(len, grid[titles:]))
        columns = [f"column {i + 1}" for i in range(width)] if width > 1 else ["text"]
    else:
        titles = index
        extra = _count_extra_headers(grid[index:])
        if extra:
            notes.append(f"{name}: skipped {extra} more header {row_word}(s) below the first.")
        first_number = filled[index + extra].number + 1
        columns = [cell or f"column {i + 1}" for i, cell in enumerate(grid[index])]
    if titles:
        notes.append(f"{name}: skipped {titles} {row_word}(s) above the table.")

    rows = (row for row in rows if row.number >= first_number)
    if len(columns) == 1 and all(len(cells) == 1 for cells in grid):
        return columns, _single_column(rows, keep_trailing=index is None)
    header = None if index is None else filled[index].cells
    if options.list_column and name_key(columns[-1]) == options.list_column:
        rows = (_with_last_joined(row, len(columns)) for row in rows)
    return columns, _rectangular(name, rows, len(columns), header, notes, row_word)


def regular_columns(grid: Grid) -> dict[int, Callable[[str], bool]]:
    """For each column of numbers or of a few repeated values, a test that a cell belongs in it.

    Args:
        grid: Rows of data, as text.
    """
    tests: dict[int, Callable[[str], bool]] = {}
    for column in range(min(max(map(len, grid), default=0), _STUDIED_COLUMNS)):
        # The start of a cell says enough, and a review may be long.
        cells = [row[column][:100] for row in grid if column < len(row)]
        cells = [name_key(cell) for cell in cells if not is_missing(cell)]
        shapes = collections.Counter(map(_shape, cells))
        if not cells:
            continue
        if sum(as_number(cell) is not None for cell in cells) >= 0.9 * len(cells):
            tests[column] = lambda cell: as_number(cell) is not None
        elif len(set(cells)) <= 0.7 * len(cells) and statistics.median(map(len, cells)) <= 20:
            tests[column] = _is_among(set(cells), name_key)
        elif len(shapes) <= 3 and len(cells) > 1 and all("0" in shape for shape in shapes):
            tests[column] = _is_among(set(shapes), _shape)  # Dates, and ids such as "R-104".
    return tests


def _is_among(keys: set[str], key: Callable[[str], str]) -> Callable[[str], bool]:
    return lambda cell: key(cell) in keys


def _shape(cell: str) -> str:
    """The cell with each number replaced by 0, so that "R-104" and "R-7" are alike."""
    return re.sub(r"\d+", "0", name_key(cell))


def _find_header(grid: Grid, options: ReadOptions) -> int | None:
    """The header's index in the grid, or None if there is no header."""
    if options.header is False:
        return None
    width = statistics.median_high(map(_count_filled, grid))
    # In one column nothing tells a title from a text, so the search must stop early.
    top = grid[:3] if all(len(row) == 1 for row in grid) else grid[:MAX_TITLE_ROWS]
    # Rows with fewer cells than this are titles.
    fewest_cells = max(min(width, 2), width / 2)
    wide = [i for i, row in enumerate(top) if _count_filled(row) >= fewest_cells]

    if end := _end_of_survey_header(grid):
        expected = [i for i in range(end) if any(map(options.expects, grid[i]))]
        return expected[0] if expected else min([*wide, end - 1])
    index = _header_by_names(grid, wide, width, options)
    if index is None:
        index = _header_by_contrast(grid, wide, width)
    if index is None and options.header:
        index = wide[0] if wide else 0
    return index


def _header_by_names(grid: Grid, wide: list[int], width: int, options: ReadOptions) -> int | None:
    """The fullest of the `wide` rows that holds usual or expected names of columns."""

    def known_names(index: int) -> int:
        return sum(is_usual_name(cell) or options.expects(cell) for cell in grid[index])

    def is_expected(index: int) -> bool:
        return any(map(options.expects, grid[index]))

    named = [
        i
        for i in wide
        if known_names(i) and _may_be_names(grid[i], [*grid[1:i], *_data_below(grid, i)])
    ]
    best = max(named, key=lambda i: (_count_filled(grid[i]), known_names(i)), default=None)
    first = grid[0]
    if is_expected(0) and len(first) >= width:
        # The first row wins, unless it is only a title or the best row has an expected name too.
        if best is not None and (0 not in wide or is_expected(best)):
            return best
        return 0
    if best is not None:
        return best
    has_unnamed_index = not first[0] and all(first[1:])  # As pandas writes it.
    if has_unnamed_index and known_names(0) and len(first) >= width:
        return 0
    return None


def _header_by_contrast(grid: Grid, wide: list[int], width: int) -> int | None:
    """The first full row, or else the first wide one, if it is unlike the rows below it."""
    full = [i for i in wide if _count_filled(grid[i]) >= width]
    for index in full[:1] + wide[:1]:
        below = _data_below(grid, index)
        if _may_be_names(grid[index], below) and _stands_out(grid[index], below):
            return index
    return None


def _data_below(grid: Grid, index: int) -> Grid:
    """The rows below a header. A long table skips two more, which may be headers too."""
    return grid[index + 3 :] if len(grid) > index + 10 else grid[index + 1 :]


def _end_of_survey_header(grid: Grid) -> int:
    """Which row is the last of a header from Qualtrics or SurveyMonkey; 0 if it is neither."""
    last = max(
        (i for i, row in enumerate(grid[:50]) if any(map(_SURVEY_MARK.match, row))), default=0
    )
    return last if last < 3 else 0


def _count_extra_headers(table: Grid) -> int:
    """How many rows follow the header before the data. Survey tools put their questions there."""
    if end := _end_of_survey_header(table):
        return end
    if len(table) < 6 or any(as_number(cell) is not None for cell in table[1]):
        return 0
    row, regular = table[1], regular_columns(table[2:])
    cells = [(row[i], test) for i, test in regular.items() if i < len(row) and row[i]]
    if any(test(cell) for cell, test in cells):
        return 0
    has_question_above_numbers = any(
        _takes_numbers(test) and " " in cell and cell.endswith("?") for cell, test in cells
    )
    return 1 if has_question_above_numbers or len(cells) >= 3 else 0


def _takes_numbers(test: Callable[[str], bool]) -> bool:
    return test("0")


def _may_be_names(row: Sequence[str], below: Grid) -> bool:
    """Whether the row's cells are short, and mostly do not fit the regular columns `below` it."""
    if any(len(cell) > 200 for cell in row):
        return False
    # A header that is repeated further down, where files were joined, is still a header.
    regular = regular_columns([other for other in below if other != row])
    fitting = sum(test(row[i]) for i, test in regular.items() if i < len(row) and row[i])
    return fitting == 0 or fitting < len(regular) / 2  # A column may be named "2024".


def _stands_out(row: Sequence[str], below: Grid) -> bool:
    """Whether a row of unfamiliar words still stands out from the rows below it."""
    if len(row) == 1:
        return re.fullmatch(r"[^\W_]+(_[^\W_]+)+", row[0]) is not None
    row = list(map(name_key, row))
    if not below or any(as_number(cell) is not None or (cell and is_missing(cell)) for cell in row):
        return False
    short = all(len(cell.split()) <= 3 and not cell.endswith((".", "!")) for cell in row)
    regular = [test for i, test in regular_columns(below).items() if i < len(row) and row[i]]
    if any(map(_takes_numbers, regular)):  # A word on top of numbers.
        return True
    longest = statistics.median(max(map(len, other)) for other in below)
    return short and (bool(regular) or longest > 2 * max(map(len, row)))


def _titles_without_header(grid: Grid) -> int:
    """How many leading lines are a lone phrase above rows of several cells."""
    if statistics.median_high(map(len, grid)) == 1:
        return 0
    return next(i for i, row in enumerate(grid) if len(row) > 1)


def _count_filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _is_empty(row: Row) -> bool:
    return not any(cell_text(cell).strip() for cell in row.cells)


def _are_sums(cells: list) -> bool:
    return all(not text or as_number(text) is not None for text in map(cell_text, cells))


def _single_column(rows: Iterator[Row], keep_trailing: bool) -> Iterator[Row]:
    """Keeps each empty row as an empty text, so that output rows match input rows.

    Empty rows at the file's end are dropped, unless `keep_trailing`.
    """
    held: list[int] = []
    for row in rows:
        if not row.cells and not keep_trailing:
            held.append(row.number)
            continue
        yield from (Row(number, [""]) for number in held)
        held.clear()
        yield row if row.cells else Row(row.number, [""])


def _with_last_joined(row: Row, width: int) -> Row:
    """A list that was typed without quotation marks has fallen into several fields."""
    if len(row.cells) <= width:
        return row
    return Row(
        row.number, [*row.cells[: width - 1], ",".join(map(cell_text, row.cells[width - 1 :]))]
    )


def _rectangular(
    name: str, rows: Iterator[Row], width: int, header: list | None, notes: list[str], row_word: str
) -> Iterator[Row]:
    """Gives each row `width` cells, and skips empty rows, repeated headers and totals."""
    short, first_short = 0, 0
    for row in rows:
        number, cells = row
        if _is_empty(row) or cells == header:
            continue
        if isinstance(cells[0], str) and _TOTAL.fullmatch(cells[0]) and _are_sums(cells[1:]):
            notes.append(f"{name}: skipped {row_word} {number}, which holds totals.")
            continue
        if len(cells) > width:
            if not _is_empty(Row(number, cells[width:])):
                raise InputError(
                    f"{name}, {row_word} {number} has {len(cells)} fields, and the table has"
                    f" {width} columns. Put quotation marks around texts that contain the"
                    " separator, or set --separator."
                )
            del cells[width:]
        elif len(cells) < width:
            short, first_short = short + 1, first_short or number
            cells += [""] * (width - len(cells))
        yield row
    if short:
        notes.append(
            f"{name}: {short:,} row(s) have fewer than {width} fields, the first at {row_word}"
            f" {first_short}. The missing fields count as empty."
        )
