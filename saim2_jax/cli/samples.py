"""The file of target texts that goes out to be labelled, and comes back with its labels."""

import collections
import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from python_calamine import load_workbook

from saim2_jax.cli import file_flags
from saim2_jax.cli.flags import Flags
from saim2_jax.data.corpus import ColumnChoice, Corpus, read_labelled
from saim2_jax.data.documents import form_of
from saim2_jax.data.tables.columns import look_up
from saim2_jax.data.tables.reading import PIPE, open_table
from saim2_jax.data.tables.table import ReadOptions, cell_text
from saim2_jax.data.tables.writing import Block, format_of, write_table
from saim2_jax.errors import InputError
from saim2_jax.features.examples import NEGATIVE, POSITIVE
from saim2_jax.files import check_output
from saim2_jax.model.classes import NEW_CLASS_RULE, classes_without_source, new_classes
from saim2_jax.model.seen import fingerprints

_COLUMNS = ["text", "label", "origin"]
_OWN_COLUMNS = ColumnChoice("text", "text"), ColumnChoice("label", "label")
_WAY_OUT = "--label_map=OLD=NEW or OLD=drop"
_log = logging.getLogger(__name__)


class Reading(NamedTuple):
    """How a command reads labelled rows of the target."""

    text: ColumnChoice
    label: ColumnChoice
    options: ReadOptions
    label_map: str
    source_map: str  # for a file whose labels are not the model's classes already

    @classmethod
    def of(
        cls,
        flags: Flags,
        options: ReadOptions,
        fitted_with: dict[str, Any],
        text_flag: str = "text_column",
    ) -> "Reading":
        values = flags.values
        return cls(
            ColumnChoice(
                f"--{text_flag}", values[text_flag].value, fitted_with.get("text_columns", ())
            ),
            ColumnChoice(
                "--label_column", values.label_column, fitted_with.get("label_columns", ())
            ),
            options,
            values.label_map or "",
            fitted_with.get("label_map", ""),
        )


class Labelled(NamedTuple):
    texts: list[Any]
    labels: list[str]  # as the classes are spelt
    groups: list[Any] | None = None  # the cells of one more column, if every file has it
    dropped: int = 0  # rows that the label map left out


class _File(NamedTuple):
    path: str
    options: ReadOptions
    corpus: Corpus
    is_sample: bool


def read_labels(
    paths: Sequence[str], reading: Reading, classes: Sequence[str], by: str | None = None
) -> Labelled:
    """Rows labelled with a model's classes, or with what the source's label map turns into them."""
    return _joined([_read(path, reading, classes) for path in paths], classes, by)


def read_teaching(
    drawn: Sequence[str],
    picked: Sequence[str],
    reading: Reading,
    classes: Sequence[str],
    middle: str | None,
) -> tuple[Labelled, Labelled]:
    """As `read_labels`, but the labels may bring new classes. With none, they bring all."""
    both = [
        [_read(path, reading, classes or (NEGATIVE, POSITIVE)) for path in paths]
        for paths in (drawn, picked)
    ]
    labels = [label for files in both for file in files for label in file.corpus.labels]
    if not classes:
        places = [
            file.corpus.place(row)
            for files in both
            for file in files
            for row in range(len(file.corpus.labels))
        ]
        classes = classes_without_source(labels, middle, places.__getitem__)
    classes = [*classes, *new_classes(labels, classes)]
    random, chosen = (
        _joined(files, classes, None, f"{_WAY_OUT}. {NEW_CLASS_RULE}") for files in both
    )
    return random, chosen


def _read(path: str, reading: Reading, classes: Sequence[str]) -> _File:
    # Flags for the command's other files do not fit a sample, which is known by its columns.
    is_sample = _columns_of(path)[:3] == _COLUMNS
    text, label, options = (*_OWN_COLUMNS, ReadOptions()) if is_sample else reading[:3]
    corpus = read_labelled(
        [path], text, label, options, reading.label_map, classes, reading.source_map
    )
    return _File(path, options, corpus, is_sample)


def _joined(
    files: Sequence[_File], classes: Sequence[str], by: str | None = None, way_out: str = _WAY_OUT
) -> Labelled:
    found, groups, origins, dropped = Labelled([], []), [], set(), 0
    for path, options, corpus, is_sample in files:
        dropped += corpus.files[0].left_out.get("dropped by the label map", 0)
        file_flags.announce("Labels", corpus)
        places = corpus.class_indices(classes, "the model's", way_out)
        origin, group = _cells_of(path, options, corpus, ["origin", by])
        for row, document in enumerate(corpus.texts):
            if is_sample and origin[row]:  # Two samples may have drawn the same row.
                if (key := (str(document), cell_text(origin[row]))) in origins:
                    continue
                origins.add(key)
            found.texts.append(document)
            found.labels.append(classes[places[row]])
            groups += [group[row]] if group else []
    return found._replace(
        groups=groups if len(groups) == len(found.texts) else None, dropped=dropped
    )


def _cells_of(
    path: str, options: ReadOptions, corpus: Corpus, names: Sequence[str | None]
) -> list[list[Any]]:
    """For each name, that column's cell in each of the corpus's rows; none if the file lacks it."""
    with open_table(path, options) as table:
        columns = [look_up(table, table.head, name) if name else None for name in names]
        rows = {row.number: row for row in table.rows} if any(columns) else {}
    return [[c.value(rows[number]) for _, number in corpus.origins] if c else [] for c in columns]


def place_labels(
    target: Corpus, drawn: Labelled, picked: Labelled
) -> tuple[list[str | None], np.ndarray]:
    """Each target text's label or None, and whether it was picked. Texts that it lacks join it."""
    places = collections.defaultdict(list)
    for place, print_ in reversed(list(enumerate(fingerprints(target.texts).tolist()))):
        places[print_].append(place)
    texts, rows = drawn.texts + picked.texts, list[int]()
    if texts:
        file_flags.require_form(form_of(target.texts), "A file of labels", texts)
    for text, print_ in zip(texts, fingerprints(texts).tolist(), strict=True):
        if not places[print_]:
            places[print_].append(len(target.texts))
            target.texts.append(text)
            target.origins.append(("labelled text", len(rows) + 1))
        rows.append(places[print_].pop())
    labels, is_picked = np.full(len(target.texts), None), np.zeros(len(target.texts), bool)
    labels[rows], is_picked[rows[len(drawn.texts) :]] = drawn.labels + picked.labels, True
    return labels.tolist(), is_picked


def check_destination(name: str, size: int, overwrite: bool) -> None:
    """Before training, so that a refusal costs nothing."""
    path = Path(name).expanduser()
    if size < 1:
        raise InputError(f"--sample_size must be 1 or more, and is {size}.")
    if format_of(path) is None:
        raise InputError(f"--sample_to_label={path} needs an extension such as .csv or .xlsx.")
    if path.exists() and not (overwrite and _is_untouched(path)):
        raise InputError(f"{path} exists and may hold your labels. Choose another name.")
    check_output(name)


def write_sample(name: str, target: Corpus, labels: Sequence[str | None], size: int) -> None:
    """Of the rows without a label. Without the predictions, which would sway whoever labels it."""
    path = Path(name).expanduser()
    if path.exists() and not _is_untouched(path):
        _log.warning(
            "%s was changed during the fit, so it is kept and no new sample is drawn.", path
        )
        return
    order = np.random.default_rng(1).permutation(len(labels)).tolist()
    rows = [row for row in order if labels[row] is None][:size]
    cells = [[target.texts[row], "", target.place(row)] for row in rows]
    write_table(name, format_of(path) or "csv", [Block(_COLUMNS, cells)])


def _columns_of(path: str) -> list[str]:
    if path == PIPE or Path(path).is_fifo():
        raise InputError("Labels cannot come from a pipe. Give their file.")
    with contextlib.suppress(InputError), open_table(path) as table:
        return [name.casefold() for name in table.columns]
    return []  # It may need the command's flags.


def _is_untouched(path: Path) -> bool:
    """Whether it is a sample with no label, and nothing else of the user's."""
    with contextlib.suppress(InputError), open_table(path) as table:
        if format_of(path) == "xlsx" and len(load_workbook(path).sheet_names) > 1:
            return False
        if table.columns == _COLUMNS:
            return not any(cell_text(row.cells[1]).strip() for row in table.rows)
    return False
