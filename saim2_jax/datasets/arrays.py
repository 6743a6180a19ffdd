"""A domain whose rows are features: an `.npz` file of `X` and `y`, or a table of numbers."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.errors import InputError, NoLabelsError, refusing_damage
from saim2_jax.io.corpus import Corpus
from saim2_jax.io.labels import LabelMap, non_labels, spelling
from saim2_jax.io.tables.reading import open_table
from saim2_jax.io.tables.table import ReadOptions, Table, as_number, cell_text, shorten

_LABEL_NAMES = ("label", "y", "class")
# Such a column only numbers the rows, and in a sorted file would give their labels away.
_INDEX_NAMES = ("id", "index", "unnamed: 0", "__index_level_0__")


class NumericDomain(NamedTuple):
    """One file's rows of features, and any labels."""

    rows: np.ndarray  # [n, d], float32
    columns: list[str]  # the features' names, which are numbers in an .npz file
    labels: list[str] | None  # as they are spelt
    origins: list[tuple[str, int]]  # as in `Corpus`

    def labelled(self, label_map: str) -> Corpus:
        """The rows that have a label, as a corpus whose `texts` are the rows' indices.

        Args:
            label_map: Rules that rename, merge or drop labels, as `--label_map` takes them.
        """
        rules, labels = LabelMap.parse(label_map), self.labels or []
        whole = Corpus(origins=self.origins)
        distinct = list(dict.fromkeys(labels))
        blank = non_labels(distinct, rules.classes())
        found = [label for label in distinct if label not in blank]
        mapped = rules.apply(found, lambda label: whole.place(labels.index(label)))
        kept: list[Any] = [row for row, label in enumerate(labels) if mapped.get(label)]
        if not kept:
            raise NoLabelsError(
                f"{self.origins[0][0].rpartition(',')[0]} has no labels. They are y in an .npz "
                f"file, and in a table the column {' or '.join(_LABEL_NAMES)}, or label_column."
            )
        classes = [mapped[labels[row]] or "" for row in kept]
        return Corpus(kept, classes, origins=[self.origins[row] for row in kept])

    def in_order_of(self, columns: list[str], path: Path) -> np.ndarray:
        """`[n, d]`: the rows, with their features in the source's order.

        Args:
            columns: The names of the source's d features.
            path: This file, for a message.
        """
        if len(columns) != len(self.columns):
            raise InputError(
                f"{path} has {len(self.columns)} features, and the source {len(columns)}."
            )
        places = {name: place for place, name in enumerate(self.columns)}
        if missing := [name for name in columns if name not in places]:
            raise InputError(f"{path} lacks the source's column {shorten(missing[0])}.")
        return self.rows if columns == self.columns else self.rows[:, [places[c] for c in columns]]


def read_arrays(path: Path, label_column: str | None) -> NumericDomain | None:
    """A file's features and labels; None if it is a table with other things than numbers.

    Args:
        path: An `.npz` file or a table.
        label_column: The name of a table's label column. None tries the usual names.
    """
    if path.suffix.lower() == ".npz":
        arrays = _read_npz(path)
    else:
        expected = [label_column] if label_column else _LABEL_NAMES
        with open_table(path, ReadOptions(expected_columns=expected)) as table:
            if (found := _read_table(table, [name.casefold() for name in expected])) is None:
                return None
        arrays = found
    if not np.isfinite(arrays.rows).all():
        row, column = np.argwhere(~np.isfinite(arrays.rows))[0]
        place, name = "{} {}".format(*arrays.origins[row]), shorten(arrays.columns[column])
        raise InputError(f"{place}: the feature {name} is not a finite number. Fill it in.")
    return arrays


def _read_npz(path: Path) -> NumericDomain:
    with refusing_damage(str(path), "read as NumPy's arrays"), np.load(path) as file:
        if "X" not in file:
            raise InputError(f"{path} needs an array X, and has {', '.join(file) or 'none'}.")
        X, y = file["X"], file.get("y")
    if X.ndim != 2 or not X.size or X.dtype.kind not in "fiub":
        raise InputError(f"{path}: X must be numbers [rows, features], and is {X.dtype} {X.shape}.")
    if y is not None and y.shape not in ((len(X),), (len(X), 1)):
        raise InputError(
            f"{path}: y must have a label for each of {len(X)} rows, and is {y.shape}."
        )
    labels = None if y is None else [spelling(label) for label in y.ravel().tolist()]
    origins = [(f"{path}, row", row) for row in range(len(X))]
    return NumericDomain(_as_float32(X), list(map(str, range(X.shape[1]))), labels, origins)


def _read_table(table: Table, label_names: list[str]) -> NumericDomain | None:
    names = [name.strip().casefold() for name in table.columns]
    if names[:2] != ["column 1", "column 2"] and names[:1] == ["column 1"]:
        names[0] = "index"  # pandas leaves it unnamed.
    label = next((names.index(name) for name in label_names if name in names), None)
    features = [c for c, name in enumerate(names) if c != label and name not in _INDEX_NAMES]

    def numbers(cells: list[Any]) -> list[float | None]:
        return [as_number(cell_text(cells[c])) if c < len(cells) else None for c in features]

    head = np.array([numbers(row.cells) for row in table.head], float)
    if len(features) < 2 or not len(head) or (np.isnan(head).mean(axis=0) > 0.5).any():
        return None
    rows = list(table.rows)
    labels = None
    if label is not None:
        labels = [spelling(row.cells[label]) if label < len(row.cells) else "" for row in rows]
    return NumericDomain(
        _as_float32(np.array([numbers(row.cells) for row in rows], float)),
        [table.columns[c] for c in features],
        labels,
        [(f"{table.name}, {table.row_word}", row.number) for row in rows],
    )


def _as_float32(rows: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # What is too large becomes infinite, and is refused.
        return rows.astype(np.float32)
