"""CSV, TSV, fastText and one text a line.

Quotation marks are the hard part. Some files use them as CSV does; in others they are just text,
and `csv.reader` would let one that opens a field swallow the following rows without a word. So a
record is read as CSV only if that gives a well-formed row, and else as the one line it is on.
"""

import collections
import csv
import dataclasses
import re
from collections.abc import Iterator

from saim2_jax.io.tables.dialect import Dialect, find_dialect
from saim2_jax.io.tables.header import split_header
from saim2_jax.io.tables.names import is_usual_name
from saim2_jax.io.tables.table import ReadOptions, Row, Table, peek
from saim2_jax.io.tables.text_stream import MAX_LINE_CHARACTERS, TextStream

Line = tuple[int, str]

_MAX_QUOTES = 1_000  # In a line that is to be repaired, which takes quadratic time.
_FORMATS = {",": "CSV", "\t": "TSV"}
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)(?: , |\s*)")
# Where a separator sets the label apart, the file is a table like any other.
_FASTTEXT_LINE = re.compile(r"^__label__[^\s,;|]+ |[^\s,;|] __label__\S+\s*$")
# Its separator is a Unicode non-character, which no text holds.
_ONE_COLUMN = Dialect(separator="\uffff", width=1, padded=False, regular={})


def read_delimited(stream: TextStream, suffix: str, options: ReadOptions) -> Table:
    """Reads a text file as a table, in whichever of this module's formats it has.

    Args:
        stream: The file's text.
        suffix: The file's extension, in lower case.
        options: What the user has said about the file.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    head, lines = peek(stream.lines())
    start = [line for _, line in head]
    given = options.separator
    may_have_columns = given != ""
    if start and (declared := re.fullmatch(r'"?sep=(.)"?[\r\n]*', start[0])):  # Excel's hint.
        options = dataclasses.replace(options, separator=given or declared[1])
        del start[0]
        next(lines)
    filled = [line for line in start if line.strip()]
    if may_have_columns and _are_fasttext(filled):
        return _fasttext_table(stream, lines)

    dialect = find_dialect(start, suffix, options)
    if not dialect and may_have_columns and _end_in_labels(filled):
        dialect = Dialect("@", 2, padded=False, regular={})
    separator = dialect.separator if dialect else None
    if given and start and separator != given:
        stream.notes.append(f"{stream.name}: --separator does not fit this file, and was not used.")
    if dialect:
        kind = _FORMATS.get(dialect.separator, f"CSV with {dialect.separator!r}")
        rows = _records(stream, lines, dialect)
    elif may_have_columns and _is_csv_column(start, suffix, options):
        kind, rows = "CSV", _records(stream, lines, _ONE_COLUMN)
    else:
        kind = "one text a line"
        rows = (Row(number, [line.rstrip("\r\n")]) for number, line in lines)
        options = dataclasses.replace(options, header=bool(options.header))  # Never guessed here.
    columns, rows = split_header(stream.name, rows, options, stream.notes, "line")
    return Table(stream.name, kind, columns, rows, stream.notes, "line", stream.encoding, separator)


def _are_fasttext(lines: list[str]) -> bool:
    labelled = [line for line in lines if "__label__" in line and _FASTTEXT_LINE.search(line)]
    return len(labelled) > len(lines) / 2


def _fasttext_table(stream: TextStream, lines: Iterator[Line]) -> Table:
    rows = (Row(number, _fasttext_cells(line)) for number, line in lines if line.strip())
    columns = ["label", "text"]
    return Table(
        stream.name,
        "fastText",
        columns,
        rows,
        stream.notes,
        "line",
        stream.encoding,
        text_position=1,
    )


def _fasttext_cells(line: str) -> list[str]:
    return ["|".join(_FASTTEXT_LABEL.findall(line)), _FASTTEXT_LABEL.sub("", line).strip()]


def _end_in_labels(lines: list[str]) -> bool:
    """As in "Sales rose .@positive", the form of the Financial PhraseBank."""
    ends = [end[1] for line in lines if (end := re.fullmatch(r"[^@]*[^\s@]@(\w+)\s*", line))]
    return len(ends) > 0.9 * len(lines) and len(set(ends)) <= min(10, len(ends) / 2)


def _is_csv_column(start: list[str], suffix: str, options: ReadOptions) -> bool:
    """Whether a file of one column is CSV, with a header and quotes, and not one text a line."""
    first = "".join(start[:1]).strip('"\r\n')
    return suffix in (".csv", ".tsv") or is_usual_name(first) or options.expects(first)


def _records(stream: TextStream, lines: Iterator[Line], dialect: Dialect) -> Iterator[Row]:
    """The rows. If a quote opens a malformed record, the lines after its first are read again."""
    unread: collections.deque[Line] = collections.deque()
    has_warned = False

    def next_line() -> Line | None:
        return unread.popleft() if unread else next(lines, None)

    def continued(record_lines: list[Line]) -> Iterator[str]:
        yield record_lines[0][1]
        while line := next_line():
            record_lines.append(line)
            yield line[1]

    while first := next_line():
        number, line = first
        if '"' not in line:
            yield Row(number, _split(line, dialect))
            continue
        record_lines = [first]
        cells = _as_csv(continued(record_lines), dialect)
        swallowed_rows = len(record_lines) > 1 and all(
            _is_row(text, dialect) for _, text in record_lines
        )
        if cells is None or len(cells) != dialect.width or swallowed_rows:
            repaired = _with_stray_quotes(line, dialect)
            if repaired or cells is None:
                cells = repaired or _split(line, dialect)
                unread.extendleft(reversed(record_lines[1:]))
                if len(record_lines) > 1 and not has_warned:
                    has_warned = True
                    stream.notes.append(
                        f"{stream.name}, line {number} is the first to open a quotation mark that"
                        " it does not close. It was read as plain text, and the line as one row."
                    )
        yield Row(number, cells)


def _as_csv(lines: Iterator[str], dialect: Dialect) -> list[str] | None:
    try:
        return next(
            csv.reader(
                lines, delimiter=dialect.separator, skipinitialspace=dialect.padded, strict=True
            )
        )
    except csv.Error:
        return None


def _split(line: str, dialect: Dialect) -> list[str]:
    line = line.rstrip("\r\n")
    cells = line.split(dialect.separator) if line else []
    return [cell.lstrip(" ") for cell in cells] if dialect.padded else cells


def _is_row(line: str, dialect: Dialect) -> bool:
    """Whether a line is a whole row by itself, with numbers and labels where the others have."""
    if not line.strip():
        return True
    cells = _with_stray_quotes(line, dialect)
    if cells is None:
        return False
    if not dialect.padded and any(cell.startswith(" ") for cell in cells[1:]):
        return False  # "2, maybe 3" is prose.
    if not dialect.regular:  # Texts hold commas, but hardly a tab on every line, except to indent.
        return dialect.separator == "\t" and bool(cells[0])
    return all(test(cells[i]) for i, test in dialect.regular.items())


def _with_stray_quotes(line: str, dialect: Dialect) -> list[str] | None:
    """The cells of a line whose quotes break CSV's rules, or None if no split fits the width."""
    mark = re.escape(dialect.separator)
    space = " *" if dialect.padded else ""
    line = dialect.separator + line.rstrip("\r\n")
    quoted_fields = (
        r'(?:[^"]++|"")*+',  # As CSV has them, beside fields with stray quotes.
        rf'(?:[^"]++|"(?!{mark}|$))*+',  # With inner quotes that were not doubled.
        rf'(?:[^"]++|"(?!{mark}(?! )|$))*+',  # The same, even before a comma in the text.
    )
    if line.count('"') <= _MAX_QUOTES:
        for inside in quoted_fields:
            fields = re.findall(rf'{mark}{space}(?:"({inside})" *(?={mark}|$)|([^{mark}]*))', line)
            if len(fields) == dialect.width:
                return [quoted.replace('""', '"') or plain for quoted, plain in fields]
    cells = _split(line[1:], dialect)
    return cells if len(cells) == dialect.width else None
