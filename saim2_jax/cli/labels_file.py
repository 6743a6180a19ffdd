"""Reads labelled rows of the target, and tells which of them were drawn at random."""

import contextlib
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.app.classes import NEW_CLASS_RULE, classes_without_source, new_classes
from saim2_jax.cli import file_flags
from saim2_jax.cli.flags import Flags
from saim2_jax.errors import InputError
from saim2_jax.features.examples import NEGATIVE, POSITIVE
from saim2_jax.io.corpus import ColumnChoice, Corpus, choose_text_column, expecting, read_labelled
from saim2_jax.io.documents import Document, is_blank
from saim2_jax.io.labels import label_text
from saim2_jax.io.tables.columns import look_up, text_of
from saim2_jax.io.tables.reading import PIPE, open_table
from saim2_jax.io.tables.table import ReadOptions, cell_text

SAMPLE_COLUMNS = ["text", "label", "origin"]
_ORIGIN = re.compile(r"(.*), \w+ \d+", re.DOTALL)  # As `Corpus.place` writes it.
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
    text: Document
    label: str | None  # as the class is spelt; None if the row was drawn and skipped
    draw: tuple[str, str] | None  # its file and the one that it was drawn from; None if picked
    is_sifted: bool  # The label map left out other rows of its file.


def numbered_draws(rows: Sequence[Labelled]) -> np.ndarray:
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(row.draw, len(numbers)) for row in rows], int)


class _File(NamedTuple):
    path: str
    reading: Reading
    corpus: Corpus


def read_labels(paths: Sequence[str], reading: Reading, classes: Sequence[str]) -> list[Labelled]:
    """Rows labelled with a model's classes, or with what the source's label map turns into them."""
    return _joined([_read(path, reading, classes) for path in paths], classes, _WAY_OUT)


def read_teaching(
    drawn: Sequence[str],
    picked: Sequence[str],
    reading: Reading,
    classes: Sequence[str],
    middle: str | None,
) -> list[Labelled]:
    """As `read_labels`, but the labels may bring new classes. With none, they bring all."""
    files = [_read(path, reading, classes or (NEGATIVE, POSITIVE)) for path in (*drawn, *picked)]
    labels = [label for file in files for label in file.corpus.labels]
    if not classes:
        places = [f.corpus.place(row) for f in files for row in range(len(f.corpus.labels))]
        classes = classes_without_source(labels, middle, places.__getitem__)
    classes, way_out = [*classes, *new_classes(labels, classes)], f"{_WAY_OUT}. {NEW_CLASS_RULE}"
    chosen = _joined(files[len(drawn) :], classes, way_out)
    chosen = [row._replace(draw=None) for row in chosen if row.label is not None]
    return _joined(files[: len(drawn)], classes, way_out) + chosen


def _read(path: str, reading: Reading, classes: Sequence[str]) -> _File:
    if _has_a_samples_columns(path):  # Flags for the command's other files do not fit it.
        text, label = ColumnChoice("text", "text"), ColumnChoice("label", "label")
        reading = reading._replace(text=text, label=label, options=ReadOptions())
    corpus = read_labelled([path], *reading[:4], classes, reading.source_map)
    if corpus.files[0].text_column.casefold() == "origin":
        raise InputError(f"{path} has lost its column of texts, by which its rows are found.")
    return _File(path, reading, corpus)


def _has_a_samples_columns(path: str) -> bool:
    if path == PIPE or Path(path).is_fifo():
        raise InputError("Labels cannot come from a pipe. Give their file.")
    with contextlib.suppress(InputError), open_table(path) as table:
        return {name.casefold() for name in table.columns} >= set(SAMPLE_COLUMNS)
    return False  # It may need the command's flags.


def _joined(files: Sequence[_File], classes: Sequence[str], way_out: str) -> list[Labelled]:
    """Two samples may have drawn the same row. It counts once, with its last label."""
    found: dict[Any, Labelled] = {}
    for file in files:
        file_flags.announce("Labels", file.corpus)
        labels = [classes[n] for n in file.corpus.class_indices(classes, "the model's", way_out)]
        for identity, row in _rows(file, labels):
            if row.label is not None or identity not in found:
                found[identity] = row
    rows = list(found.values())
    if by_hand := sum(row.draw is None for row in rows):
        _log.info("%s rows were added to a sample by hand, and measure nothing.", f"{by_hand:,}")
    if skipped := sum(row.label is None for row in rows):
        _log.warning(
            "%s rows were skipped, above the last label. They may be of any class, which widens"
            " the intervals. Label them too.",
            f"{skipped:,}",
        )
    return rows


def _rows(file: _File, labels: Sequence[str]) -> Iterator[tuple[Any, Labelled]]:
    """Each with what tells it from other rows. Blanks below the last label are a random rest."""
    path, reading, corpus = file
    summary = corpus.files[0]
    labelled = iter(zip(corpus.origins, corpus.texts, labels, strict=True))
    is_sifted = "dropped by the label map" in summary.left_out
    with open_table(path, expecting(reading.options, reading.text, reading.label)) as table:
        text_choice = ColumnChoice(reading.text.flag, reading.text.named, [summary.text_column])
        text = choose_text_column(table, table.head, text_choice)
        label, origin = (
            look_up(table, table.head, n or "") for n in (summary.label_column, "origin")
        )
        found, waiting = list[tuple[str, Document, str | None]](), next(labelled, None)
        for row in table.rows:
            place = cell_text(origin.value(row)).strip() if origin else ""
            content = text_of(table, text, row)
            if waiting and (waiting[0][1], waiting[1]) == (row.number, content):
                found.append((place, content, waiting[2]))
                waiting = next(labelled, None)
            elif not (is_blank(content) or (is_sifted and label and label_text(label.value(row)))):
                found.append((place, content, None))
    is_sample = any(_ORIGIN.fullmatch(place) for place, _, _ in found)
    drawn = [
        n for n, (place, _, _) in enumerate(found) if _ORIGIN.fullmatch(place) or not is_sample
    ]
    last = max((n for n in drawn if found[n][2] is not None), default=-1)
    # A file that is mostly blanks is no sample. Its labelled rows are.
    if not is_sample and last >= 2 * len(labels):
        last = -1
    places = set[str]()
    for number, (place, content, name) in enumerate(found):
        source = _ORIGIN.fullmatch(place) if place not in places else None
        places.add(place)
        draw = (path, source[1] if source else "") if source or not is_sample else None
        if name is not None or (draw and number < last):
            identity = (place, str(content)) if source else (str(Path(path).resolve()), number)
            yield identity, Labelled(content, name, draw, is_sifted and draw is not None)
