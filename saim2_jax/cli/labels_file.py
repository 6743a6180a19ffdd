"""Reads labelled rows of the target, and tells which of them were drawn at random."""

import collections
import contextlib
import logging
import re
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.app.annotations import Annotations
from saim2_jax.app.classes import NEW_CLASS_RULE, classes_without_source, new_classes
from saim2_jax.app.hashes import hashes_of
from saim2_jax.cli import file_flags
from saim2_jax.cli.flags import Flags
from saim2_jax.errors import InputError
from saim2_jax.io.corpus import (
    ColumnChoice,
    Corpus,
    choose_text_column,
    expecting,
    read_labelled,
)
from saim2_jax.io.documents import Document, is_blank
from saim2_jax.io.labels import label_text
from saim2_jax.io.tables.columns import look_up, text_of
from saim2_jax.io.tables.reading import PIPE, open_table
from saim2_jax.io.tables.table import ReadOptions, cell_text
from saim2_jax.linear.examples import NEGATIVE, POSITIVE
from saim2_jax.stats.prediction_powered import SKIPPED

SAMPLE_COLUMNS = ["text", "label", "origin"]
_ORIGIN = re.compile(r"(.*), \w+ \d+", re.DOTALL)  # As `Corpus.place` writes it.
_WAY_OUT = "--label_map=OLD=NEW or OLD=drop"
_log = logging.getLogger(__name__)


class LabelOptions(NamedTuple):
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
    ) -> "LabelOptions":
        """What the flags say, and else what the model's own files were like.

        Args:
            flags: The command's.
            options: Of the files' format.
            fitted_with: The model's metadata.
            text_flag: The flag that names the column of texts.
        """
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


class _File(NamedTuple):
    path: str
    how: LabelOptions
    corpus: Corpus  # its labelled rows


class _Row(NamedTuple):
    """A row of a file of labels, with or without one."""

    origin: str  # its cell in that column of a sample
    text: Document
    label: int  # a place among the classes, or `SKIPPED`


class _Entry(NamedTuple):
    row: _Row
    draw: tuple[str, str] | None  # its file and the one that it was drawn from; None if picked
    is_sifted: bool  # The label map left out other rows of its file.


def read_labels(
    paths: Sequence[str], how: LabelOptions, classes: Sequence[str]
) -> tuple[list[Document], Annotations]:
    """The annotated rows of some files, and their annotations.

    Args:
        paths: Files that are labelled with the classes, or with what the source's label map turns
            into them.
        how: How they are read.
        classes: A model's.
    """
    files = [_read(path, how, classes) for path in paths]
    return _table(_joined(files, classes, _WAY_OUT), len(classes))


def read_teaching(
    drawn: Sequence[str],
    picked: Sequence[str],
    how: LabelOptions,
    classes: Sequence[str],
    middle: str | None,
) -> tuple[list[Document], Annotations, list[str]]:
    """As `read_labels`, but the labels may bring new classes. It also returns all the classes.

    Args:
        drawn: Files of random rows.
        picked: Files of rows that were not drawn at random.
        how: How they are read.
        classes: Those known so far. With none, the labels bring all.
        middle: A class between the other two, if there are no `classes`.
    """
    files = [_read(path, how, classes or (NEGATIVE, POSITIVE)) for path in (*drawn, *picked)]
    labels = [label for file in files for label in file.corpus.labels]
    if not classes:
        places = [f.corpus.place(row) for f in files for row in range(len(f.corpus.labels))]
        classes = classes_without_source(labels, middle, places.__getitem__)
    classes, way_out = [*classes, *new_classes(labels, classes)], f"{_WAY_OUT}. {NEW_CLASS_RULE}"
    chosen = _joined(files[len(drawn) :], classes, way_out)
    chosen = [entry._replace(draw=None) for entry in chosen if entry.row.label != SKIPPED]
    return *_table(_joined(files[: len(drawn)], classes, way_out) + chosen, len(classes)), classes


def _table(entries: Sequence[_Entry], classes: int) -> tuple[list[Document], Annotations]:
    texts, numbers = [entry.row.text for entry in entries], dict[Any, int]()
    return texts, Annotations(
        rows=np.arange(len(texts)),
        hashes=hashes_of(texts),
        labels=np.array([entry.row.label for entry in entries], np.int32),
        is_random=np.array([entry.draw is not None for entry in entries], bool),
        is_sifted=np.array([entry.is_sifted for entry in entries], bool),
        is_counted=np.ones(len(texts), bool),
        draws=np.array([numbers.setdefault(entry.draw, len(numbers)) for entry in entries], int),
        probabilities=np.full((len(texts), classes), np.nan),
    )


def _read(path: str, how: LabelOptions, classes: Sequence[str]) -> _File:
    if _has_a_samples_columns(path):  # Flags for the command's other files do not fit it.
        text, label = ColumnChoice("text", "text"), ColumnChoice("label", "label")
        how = how._replace(text=text, label=label, options=ReadOptions())
    corpus = read_labelled([path], *how[:4], classes, how.source_map)
    if corpus.files[0].text_column.casefold() == "origin":
        raise InputError(f"{path} has lost its column of texts, by which its rows are found.")
    return _File(path, how, corpus)


def _has_a_samples_columns(path: str) -> bool:
    if path == PIPE or Path(path).is_fifo():
        raise InputError("Labels cannot come from a pipe. Give their file.")
    with contextlib.suppress(InputError), open_table(path) as table:
        return {name.casefold() for name in table.columns} >= set(SAMPLE_COLUMNS)
    return False  # It may need the command's flags.


def _joined(files: Sequence[_File], classes: Sequence[str], way_out: str) -> list[_Entry]:
    """Two samples may have drawn the same row. It counts once, with its last label."""
    found: dict[Hashable, _Entry] = {}
    for file in files:
        file_flags.announce("Labels", file.corpus)
        labels = file.corpus.class_indices(classes, "the model's", way_out)
        rows, is_sifted = _all_rows(file, labels), file.corpus.files[0].is_sifted
        for identity, entry in _entries(file.path, rows, is_sifted):
            if entry.row.label != SKIPPED or identity not in found:
                found[identity] = entry
    entries = list(found.values())
    if by_hand := sum(entry.draw is None for entry in entries):
        _log.info("%s rows were added to a sample by hand, and measure nothing.", f"{by_hand:,}")
    if skipped := sum(entry.row.label == SKIPPED for entry in entries):
        _log.warning(
            "%s rows were skipped, above the last label. They may be of any class, which widens"
            " the intervals. Label them too.",
            f"{skipped:,}",
        )
    return entries


def _all_rows(file: _File, labels: np.ndarray) -> list[_Row]:
    """The file's labelled and blank rows in their order."""
    path, how, corpus = file
    summary, rows = corpus.files[0], []
    labelled = collections.deque(zip(corpus.origins, corpus.texts, labels.tolist(), strict=True))
    with open_table(path, expecting(how.options, how.text, how.label)) as table:
        text_choice = ColumnChoice(how.text.flag, how.text.named, [summary.text_column])
        text_column = choose_text_column(table, table.head, text_choice)
        label_column = look_up(table, table.head, summary.label_column or "")
        origin_column = look_up(table, table.head, "origin")
        for row in table.rows:
            origin = cell_text(origin_column.value(row)).strip() if origin_column else ""
            text = text_of(table, text_column, row)
            if labelled and (labelled[0][0][1], labelled[0][1]) == (row.number, text):
                rows.append(_Row(origin, text, labelled.popleft()[2]))
                continue
            was_dropped = summary.is_sifted and label_column and label_text(label_column.value(row))
            if not (is_blank(text) or was_dropped):
                rows.append(_Row(origin, text, SKIPPED))
    return rows


def _entries(path: str, rows: Sequence[_Row], is_sifted: bool) -> Iterator[tuple[Hashable, _Entry]]:
    """The labelled and the skipped rows, each with what tells it from those of other files.

    In a sample that `fit` drew, a row without an origin of its own was added by hand. Any other
    file is one draw.
    """
    is_sample = any(_ORIGIN.fullmatch(row.origin) for row in rows)
    last_label, origins = _last_label(rows, is_sample), set[str]()
    for number, row in enumerate(rows):
        drawn_from = None if row.origin in origins else _ORIGIN.fullmatch(row.origin)
        origins.add(row.origin)
        identity: Hashable = str(Path(path).resolve()), number
        draw = None if is_sample else (path, "")
        if drawn_from:
            identity, draw = (row.origin, str(row.text)), (path, drawn_from[1])
        if row.label != SKIPPED or (draw and number < last_label):
            yield identity, _Entry(row, draw, is_sifted and draw is not None)


def _last_label(rows: Sequence[_Row], is_sample: bool) -> int:
    """Blanks above this row were skipped. Those below it are a random rest, and do not matter."""
    labelled = [number for number, row in enumerate(rows) if row.label != SKIPPED]
    if is_sample:
        return max((n for n in labelled if _ORIGIN.fullmatch(rows[n].origin)), default=-1)
    # A file that is mostly blanks is no sample, though its labelled rows are.
    last = max(labelled, default=-1)
    return last if last < 2 * len(labelled) else -1
