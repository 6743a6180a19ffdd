"""A table as Markdown, CSV and LaTeX. Text stays text in each."""

import csv
import io
import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from saim2_jax.io.tables.writing import FORMULA_START

MISSING = "missing"
LATEX_MARK = r"% Needs \usepackage{booktabs,graphicx}"  # The first line.
_LATEX_COLUMNS = 8  # After the first. A wider table is stacked in blocks, as the paper's are.
_LATEX = {
    **{symbol: f"\\{symbol}" for symbol in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''"},
    **{"[": "{[}", "]": "{]}", "*": "{*}"},  # After \\ they would be its arguments.
    **{"±": r"$\pm$", "²": "$^2$", "τ": r"$\tau$", "λ": r"$\lambda$", "Δ": r"$\Delta$"},
    "→": r"$\to$",
}


class Number(NamedTuple):
    value: float  # NaN if a run that it needs is missing
    std: float | None = None
    style: str = ".1f"
    has_spread: bool = True  # False for one seed, whose std of 0 only a CSV file holds.
    is_best: bool = False  # LaTeX sets it in bold.


Cell = str | Number


class ResultTable(NamedTuple):
    name: str  # of its files
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def escape_markdown(text: str) -> str:
    """The text on one line, with Markdown's marks escaped. An underscore within a word is no mark.

    Args:
        text: Plain text.
    """
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def escape_latex(text: str) -> str:
    """The text on one line, as LaTeX that shows it.

    Args:
        text: Plain text.
    """
    text = re.sub(r'"([^"]*)"', r"``\1''", " ".join(text.split()))
    return "".join(_LATEX.get(character, character) for character in text)


def markdown(table: ResultTable) -> str:
    """The table in Markdown, below its caption.

    Args:
        table: The table.
    """
    header, *rows = _texts(table, escape_markdown)
    is_numeric = [
        any(isinstance(row[column], Number) for row in table.rows) for column in range(len(header))
    ]
    rule = ["---:" if numeric else "---" for numeric in is_numeric]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    caption = [escape_markdown(table.caption), ""] if table.caption else []
    return "\n".join([*caption, *lines, ""])


def plain_cells(table: ResultTable) -> list[list[str]]:
    """Its header and rows as text, for a terminal.

    Args:
        table: The table.
    """
    return _texts(table, str)


def latex(table: ResultTable) -> str:
    """The table as a LaTeX float, for a document that loads booktabs and graphicx.

    Args:
        table: The table.
    """
    texts = _texts(table, escape_latex)
    for row, cells in zip(texts[1:], table.rows, strict=True):
        for column, cell in enumerate(cells):
            if isinstance(cell, Number) and cell.is_best:
                row[column] = rf"\textbf{{{row[column]}}}"
    blocks = math.ceil((len(table.header) - 1) / _LATEX_COLUMNS)
    width = math.ceil((len(table.header) - 1) / blocks)
    columns = "l" + "c" * width
    if not any(isinstance(cell, Number) for row in table.rows for cell in row):  # Prose wraps.
        columns = _proportional_columns(texts)
    lines: list[str] = []
    for start in range(1, len(table.header), width):
        header, *rows = (
            " & ".join([row[0], *row[start : start + width]]) + r" \\" for row in texts
        )
        lines += [r"\midrule" if lines else r"\toprule", header, r"\midrule", *rows]
    return "\n".join(
        [
            LATEX_MARK,
            r"\begin{table*}[tp]\centering\small",
            rf"\caption{{{escape_latex(table.caption)}}}",
            rf"\label{{tab:{re.sub('[^A-Za-z0-9]+', '-', table.name)}}}\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            *lines,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table*}",
            "",
        ]
    )


def _proportional_columns(texts: Sequence[Sequence[str]]) -> str:
    lengths = [4 + sum(map(len, column)) / len(column) for column in zip(*texts, strict=True)]
    return "".join(rf"p{{{0.9 * length / sum(lengths):.2f}\linewidth}}" for length in lengths)


def comma_separated(table: ResultTable) -> str:
    """The table as CSV with plain numbers, and each standard deviation in a column of its own.

    Args:
        table: The table.
    """
    has_std = [any(_has_std(row[i]) for row in table.rows) for i in range(len(table.header))]
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    for row in (table.header, *table.rows):
        fields = []
        for cell, with_std in zip(row, has_std, strict=True):
            if isinstance(cell, Number):
                value = _plain(cell.value)
                std = "" if math.isnan(cell.value) else _plain(cell.std)
            else:
                value = _no_formula(cell)
                std = _no_formula(f"{cell} std") if row is table.header else ""
            fields.append(value)
            if with_std:
                fields.append(std)
        writer.writerow(fields)
    return output.getvalue()


def _has_std(cell: Cell) -> bool:
    return isinstance(cell, Number) and cell.std is not None


FORMATS: dict[str, Callable[[ResultTable], str]] = {
    "md": markdown,
    "csv": comma_separated,
    "tex": latex,
}


def _texts(table: ResultTable, escape: Callable[[str], str]) -> list[list[str]]:
    return [[escape(_text(cell)) for cell in row] for row in (table.header, *table.rows)]


def _text(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    if math.isnan(cell.value):
        return MISSING
    std = "" if cell.std is None or not cell.has_spread else f" ± {cell.std:{cell.style}}"
    return f"{cell.value:{cell.style}}{std}"


def _plain(number: float | None) -> str:
    if number is None:
        return ""
    return MISSING if math.isnan(number) else f"{number:.6g}"


def _no_formula(text: str) -> str:
    """On one line, and marked as text if a spreadsheet would otherwise run it."""
    text = " ".join(text.split())
    return f"'{text}" if FORMULA_START.match(text) else text
