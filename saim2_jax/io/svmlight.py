"""svmlight: on each line a label, and then `index:value` pairs.

scikit-learn's reader cannot stream, and refuses words as labels, unsorted indices and hashes.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import scipy.sparse

from saim2_jax.errors import DamagedFileError, InputError
from saim2_jax.io.documents import Document, FeatureRow
from saim2_jax.io.tables.table import Row, Table, as_number, shorten
from saim2_jax.io.tables.text_stream import TextStream

_PAIR = r"\d{1,15}:[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
_PAIRS = re.compile(rf"(?:{_PAIR}(?:\s+|$))*+", re.ASCII)
_LINE = re.compile(r"([^\s:]+(?:\s+|$))?(?:qid:\d+\s*)?(.*)")
_HUGE_EXPONENT = re.compile(r"e\+?\d\d")
_ALL_ZEROS = str.maketrans("123456789", "0" * 9)


def is_svmlight(start: str) -> bool:
    """Whether most words after the first of each line are `index:value` pairs.

    Args:
        start: The file's first characters.
    """
    lines = [line.partition("#")[0].split() for line in start.splitlines()[:20]]
    words = [word for line in lines for word in line[1:]]
    return bool(words) and sum(bool(re.fullmatch(_PAIR, w)) for w in words) > 0.8 * len(words)


def as_table(stream: TextStream) -> Table:
    """Reads svmlight as a table with the columns label and features.

    Args:
        stream: The file's text.
    """
    columns, rows = ["label", "features"], _rows(stream.name, stream.lines())
    return Table(stream.name, "svmlight", columns, rows, stream.notes, "line", text_position=1)


def as_arrays(rows: Sequence[Document]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows in CSR form: their starts `[n + 1]`, and their indices and values `[entries]`.

    Args:
        rows: n rows of features that this module has read.
    """
    numbers = [_numbers(str(row).replace(":", " ")) for row in rows]
    starts = np.cumsum([0, *(len(row) // 2 for row in numbers)])
    indices, values = np.concatenate([np.zeros(0), *numbers]).reshape(-1, 2).T
    return starts, indices.astype(np.int64), values.astype(np.float32)


def read_svmlight(path: Path, width: int) -> tuple[scipy.sparse.csr_matrix, np.ndarray]:
    """A benchmark's features `[rows, width]` and labels `[rows]`.

    Args:
        path: The file, whose indices count from zero.
        width: The number of features.
    """
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        try:
            rows = list(_rows(str(path), enumerate(lines, start=1)))
        except InputError as error:
            raise DamagedFileError(str(error)) from error
    if not rows:
        raise DamagedFileError(f"{path} has no rows")
    starts, indices, values = as_arrays([row.cells[1] for row in rows])
    labels = np.array([as_number(row.cells[0]) for row in rows], np.float64)
    is_wrong = np.isnan(labels)
    rows_beyond_width = np.searchsorted(starts, np.flatnonzero(indices >= width), "right") - 1
    is_wrong[rows_beyond_width] = True
    if is_wrong.any():
        raise DamagedFileError(
            f"{path}, line {rows[is_wrong.argmax()].number}, needs a number for its label and"
            f" indices below {width}"
        )
    matrix = scipy.sparse.csr_matrix((values, indices, starts), (len(rows), width))
    matrix.sum_duplicates()
    return matrix, labels


def _numbers(spaced: str) -> np.ndarray:
    """The numbers in a text. Counts are parsed as integers, which is several times as fast."""
    is_whole = not any(mark in spaced for mark in ".eE")
    return np.fromstring(spaced.strip(), np.int64 if is_whole else np.float64, sep=" ")


def _may_be_huge(pairs: str) -> bool:
    """A quick test for 19 digits in a row, or an exponent of two digits."""
    return "0" * 19 in pairs.translate(_ALL_ZEROS) or bool(_HUGE_EXPONENT.search(pairs.lower()))


def _rows(name: str, lines: Iterator[tuple[int, str]]) -> Iterator[Row]:
    for number, line in lines:
        if not (line := line.partition("#")[0].strip()):
            continue
        label, pairs = _LINE.findall(line)[0]
        if not _PAIRS.fullmatch(pairs) or _may_be_huge(pairs):
            for pair in pairs.split():
                value = as_number(pair.partition(":")[2])
                if not _PAIRS.fullmatch(pair) or value is None or abs(value) > 1e18:
                    raise InputError(
                        f"{name}, line {number}: {shorten(pair)} is not index:value with a"
                        " finite value below 1e18. Remove it, or fill in a number."
                    )
        yield Row(number, [label.strip(), FeatureRow(pairs)])
