"""Which separator a text file uses, if any.

`csv.Sniffer` and CleverCSV find one even in plain prose.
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
    """The dialect of a file that starts with `lines`, or None if it has one column."""
    if options.separator == "":
        return None
    scored = []
    for separator in dict.fromkeys((options.separator or "") + _SEPARATORS):
        rows = _rough_rows(lines, separator)
        header, is_given = _named_header(rows, options), separator == options.separator
        dialect = _dialect_of(rows, separator, header)
        if dialect and _is_table(rows, dialect, header, suffix, is_given):
            votes = sum(len(row) == dialect.width for row in rows) / len(rows)
            # A given separator yields to another's header: it may be meant for another file.
            scored.append(((header is not None, is_given, votes), dialect))
    return max(scored, key=lambda pair: pair[0])[1] if scored else None


def _rough_rows(lines: Sequence[str], separator: str) -> list[list[str]]:
    """Good enough to count fields: quotes count only where they enclose a whole field."""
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
    named = [
        row
        for index, row in enumerate(rows[:MAX_TITLE_ROWS])
        if 1 < len(row) <= MAX_COLUMNS
        and any(is_usual_name(cell) or options.expects(cell) for cell in row)
        and (index == 0 or sum(len(other) > 1 for other in rows) > len(rows) / 2)
        and not all(cell.startswith(" ") and len(cell.split()) > 1 for cell in row[1:])
    ]
    return max(named, key=len, default=None)


def _is_table(
    rows: Grid, dialect: Dialect, header: Sequence[str] | None, suffix: str, is_given: bool
) -> bool:
    split = [row for row in rows if len(row) > 1]
    # In prose a space follows the comma; in a table it seldom does.
    tight = [row for row in split if any(not cell.startswith(" ") for cell in row[1:])]
    if header and (header is rows[0] or len(tight) > len(rows) / 2):
        return True
    top = next(i for i, row in enumerate(rows) if len(row) == dialect.width)
    below = rows[min(top, MAX_TITLE_ROWS) :]
    fitting = sum(len(row) == dialect.width for row in below)
    even = fitting >= 0.8 * len(below) and fitting > len(rows) / 2
    if dialect.separator == "\t" or is_given:
        is_telling = dialect.separator == "\t" or bool(dialect.regular)
        return even or (is_telling and len(split) > 0.6 * len(rows))
    if suffix in (".csv", ".tsv", "") and len(tight) > (0.5 if even else 0.9) * len(rows):
        return even or bool(dialect.regular)
    return even and (bool(dialect.regular) or header is not None) and len(rows) > 2
