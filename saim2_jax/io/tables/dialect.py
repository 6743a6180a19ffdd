"""Which separator a text file uses, if any.

`csv.Sniffer` and CleverCSV find one has_even_width in plain prose.
"""

import collections
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from saim2_jax.io.tables.header import MAX_TITLE_ROWS, Grid, regular_columns
from saim2_jax.io.tables.names import is_usual_name
from saim2_jax.io.tables.table import MAX_COLUMNS, ReadOptions

_SEPARATORS = "\t;|,"  # Ties go to the one that is rarest in prose.


class Dialect(NamedTuple):
    separator: str
    width: int  # Fields in a row.
    padded: bool  # A space follows every separator.
    regular: dict[int, Callable[[str], bool]]  # See `regular_columns`.


def find_dialect(lines: Sequence[str], suffix: str, options: ReadOptions) -> Dialect | None:
    """The file's dialect, or None if it has one column.

    Args:
        lines: The file's first lines.
        suffix: Its extension, in lower case.
        options: What the user has said about it.
    """
    if options.separator == "":
        return None
    scored = []
    for separator in dict.fromkeys((options.separator or "") + _SEPARATORS):
        rows = _rough_rows(lines, separator)
        header, is_given = _named_header(rows, options), separator == options.separator
        dialect = _dialect_of(rows, separator, header)
        if dialect and _is_table(rows, dialect, header, suffix, is_given):
            share_fitting = sum(len(row) == dialect.width for row in rows) / len(rows)
            # A header counts for more than --separator, which may be meant for another file.
            scored.append(((header is not None, is_given, share_fitting), dialect))
    return max(scored, key=lambda pair: pair[0])[1] if scored else None


def _rough_rows(lines: Sequence[str], separator: str) -> list[list[str]]:
    """Rows that are good enough to count fields. Quotes count only around a whole field."""
    mark = re.escape(separator)
    inside, marks = rf"[^{mark}\r\n]", re.compile(rf'[{mark}\r\n"]')
    # It begins with the quote and then looks back, as `re` finds a fixed start much faster.
    opening = rf'"(?:(?<!{inside}")|(?<= ")(?<!{inside} "))'
    quoted = re.compile(rf'{opening}((?:[^"]++|"")*+)"(?!{inside})')
    text = quoted.sub(lambda field: marks.sub(" ", field[1]), "".join(lines))
    rows = (line.split(separator) for line in text.replace("\r", "\n").split("\n"))
    return [row for row in rows if any(cell.strip() for cell in row)]


def _dialect_of(rows: Grid, separator: str, header: Sequence[str] | None) -> Dialect | None:
    widths = collections.Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return None
    width = max(widths, key=lambda width: (widths[width], width))
    if header and widths[width] < 0.8 * len(rows):
        width = len(header)
    if width > MAX_COLUMNS:  # Refused when the rows are read; studying them would take long.
        return Dialect(separator, width, False, {})
    table = [row for row in rows if len(row) == width]
    padded = all(cell.startswith(" ") for row in table for cell in row[1:] if cell)
    return Dialect(separator, width, padded, regular_columns(table[1:] if header else table))


def _named_header(rows: Grid, options: ReadOptions) -> Sequence[str] | None:
    """The widest of the first rows that holds a usual or an expected name of a column."""
    most_rows_split = sum(len(row) > 1 for row in rows) > len(rows) / 2
    top = rows[:MAX_TITLE_ROWS] if most_rows_split else rows[:1]

    def is_header(row: Sequence[str]) -> bool:
        if not 1 < len(row) <= MAX_COLUMNS:
            return False
        is_prose = all(cell.startswith(" ") and len(cell.split()) > 1 for cell in row[1:])
        return not is_prose and any(is_usual_name(cell) or options.expects(cell) for cell in row)

    return max(filter(is_header, top), key=len, default=None)


def _is_table(
    rows: Grid, dialect: Dialect, header: Sequence[str] | None, suffix: str, is_given: bool
) -> bool:
    """Whether the separator really makes columns, and is not just punctuation in the texts."""
    split = [row for row in rows if len(row) > 1]
    # In prose a space follows the comma; in a table it seldom does.
    tight = [row for row in split if any(not cell.startswith(" ") for cell in row[1:])]
    if header and (header is rows[0] or len(tight) > len(rows) / 2):
        return True
    top = next(i for i, row in enumerate(rows) if len(row) == dialect.width)
    below = rows[min(top, MAX_TITLE_ROWS) :]
    fitting = sum(len(row) == dialect.width for row in below)
    has_even_width = fitting >= 0.8 * len(below) and fitting > len(rows) / 2
    if dialect.separator == "\t" or is_given:
        is_rare_in_prose = dialect.separator == "\t" or bool(dialect.regular)
        return has_even_width or (is_rare_in_prose and len(split) > 0.6 * len(rows))
    if suffix in (".csv", ".tsv", "") and len(tight) > (0.5 if has_even_width else 0.9) * len(rows):
        return has_even_width or bool(dialect.regular)
    return has_even_width and (bool(dialect.regular) or header is not None) and len(rows) > 2
