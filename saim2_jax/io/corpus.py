"""Reads the texts, and the labels, out of users' files, and keeps account of every row."""

import collections
import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from saim2_jax.errors import InputError, NoLabelsError
from saim2_jax.io.documents import Document, form_of, is_blank
from saim2_jax.io.labels import LabelMap, label_key, label_number, non_labels, spelling
from saim2_jax.io.tables.columns import Column, look_up, named_column, text_of
from saim2_jax.io.tables.folder import TABLE_SUFFIXES
from saim2_jax.io.tables.reading import open_table
from saim2_jax.io.tables.roles import guess_label_column, guess_text_column
from saim2_jax.io.tables.table import HEAD_ROWS, ReadOptions, Row, Table, shorten

CHUNK_ROWS, _CHUNK_CHARACTERS = 2_048, 10_000_000


@dataclasses.dataclass(frozen=True)
class ColumnChoice:
    """Which column to take: the one `named`, or else a `preferred` one, or else a guess."""

    flag: str  # What a message tells the user to set.
    named: str | None = None
    preferred: Sequence[str] = ()

    def names(self) -> list[str]:
        """The names to look for: the one that was given, or else the preferred ones."""
        return [self.named] if self.named else list(self.preferred)


@dataclasses.dataclass(frozen=True)
class FileSummary:
    """What was read from one file, and what was left out."""

    name: str
    format: str
    text_column: str
    label_column: str | None
    rows: int
    left_out: dict[str, int]  # Rows by cause.
    notes: list[str]
    is_sifted: bool = False  # The label map dropped some rows.

    @property
    def used(self) -> int:
        """How many rows were kept."""
        return self.rows - sum(self.left_out.values())

    def __str__(self) -> str:
        columns = f"text in {self.text_column!r}"
        if self.label_column:
            columns += f", label in {self.label_column!r}"
        causes = ", ".join(f"{count:,} {cause}" for cause, count in self.left_out.items())
        left_out = f"; left out {causes}" if causes else ""
        return f"{self.name} ({self.format}): {self.used:,} rows, {columns}{left_out}"


@dataclasses.dataclass
class Corpus:
    """The usable rows of one or more files. `labels` is empty if they were not asked for."""

    texts: list[Document] = dataclasses.field(default_factory=list)
    labels: list[str] = dataclasses.field(default_factory=list)
    files: list[FileSummary] = dataclasses.field(default_factory=list)
    origins: list[tuple[str, int]] = dataclasses.field(default_factory=list)

    def place(self, index: int) -> str:
        """Where a text came from, such as "books.csv, line 7".

        Args:
            index: The text's index in `texts`.
        """
        return "{} {}".format(*self.origins[index])

    def class_indices(self, classes: Sequence[str], whose: str, way_out: str) -> np.ndarray:
        """`[rows]`: each label's index in `classes`, however it is spelt.

        Args:
            classes: The known classes. Any other label is refused.
            whose: Whose classes the error calls them, such as "the source's".
            way_out: The setting that the error suggests, such as "--label_map".
        """
        by_key = {label_key(name): index for index, name in enumerate(classes)}
        indices = {label: by_key.get(label_key(label)) for label in dict.fromkeys(self.labels)}
        for label, index in indices.items():
            if index is None:
                raise InputError(
                    f"{self.place(self.labels.index(label))}: the label {shorten(label)} is not one"
                    f" of {whose} classes ({', '.join(map(shorten, classes))}). Correct it, or"
                    f" rename or drop it with {way_out}."
                )
        return np.array([indices[label] for label in self.labels], np.int32)


def read_texts(paths: Sequence[str | Path], text: ColumnChoice, options: ReadOptions) -> Corpus:
    """The texts alone. No other column is kept, so a label in these files cannot reach training.

    Args:
        paths: Files, folders, or "-" for standard input.
        text: Which column holds the text.
        options: What the user has said about the files.
    """
    corpus = Corpus()
    tables = {path for path in paths if Path(path).suffix.lower() in TABLE_SUFFIXES}
    for path in paths:
        is_table_among_texts = path in tables and tables != set(paths)
        own_options = _as_columns(options) if is_table_among_texts else options
        with open_table(path, expecting(own_options, text)) as table:
            column = choose_text_column(table, table.head, text)
            _add_rows(corpus, table, column, None, zip(table.rows, itertools.repeat("")), {})
    return corpus


def read_labelled(
    paths: Sequence[str | Path],
    text: ColumnChoice,
    label: ColumnChoice,
    options: ReadOptions,
    label_map: str = "",
    classes: Sequence[str] = (),
    fallback_label_map: str = "",
) -> Corpus:
    """The rows that have both a text and a label.

    Args:
        paths: Files, folders, or "-" for standard input.
        text: Which column holds the text.
        label: Which column holds the label.
        options: What the user has said about the files.
        label_map: Rules that rename, merge or drop labels, as `--label_map` takes them.
        classes: The classes of a model that these rows are for, if there is one.
        fallback_label_map: The map that this model was fitted with. Without a `label_map`, it is
            used on a file whose labels are not the model's classes already.
    """
    corpus, known = Corpus(), set(map(label_key, classes))
    labels_by_file, classes_by_file = [], []
    options = _as_columns(options)  # One text a line has no labels.
    for path in paths:
        with open_table(path, expecting(options, text, label)) as table:
            rows = list(table.rows)
        if not rows:
            raise InputError(f"{table.name} has no rows of data.")
        # Many files are sorted by label, so the sample is spread over all rows.
        sample = rows[:: math.ceil(len(rows) / HEAD_ROWS)]
        text_column = choose_text_column(table, sample, text)
        label_column = _choose_label_column(table, sample, label, text_column, known)

        labels = [spelling(label_column.value(row)) for row in rows]
        distinct = list(dict.fromkeys(labels))
        blank = non_labels(distinct, classes)
        are_classes = known.issuperset(map(label_key, set(distinct) - blank))
        rules = LabelMap.parse(label_map or ("" if are_classes else fallback_label_map))
        # A word such as "unknown" is a label after all if a rule names it.
        found = [x for x in distinct if x not in blank or any(r.matches(x) for r in rules.rules)]
        mapped = rules.apply(found, partial(_first_place, table, rows, labels))

        _add_rows(corpus, table, text_column, label_column, zip(rows, labels, strict=True), mapped)
        if not corpus.files[-1].used:
            message = f"No row has both a text and a label in {corpus.files[-1]}."
            raise InputError(message) if found else NoLabelsError(message)
        labels_by_file.append(found)
        classes_by_file.append({label_key(new): new for new in mapped.values() if new})
    rules = LabelMap.parse(label_map)
    _check_map_was_used(rules, corpus.files, labels_by_file, known)
    _check_files_agree(corpus.files, classes_by_file, known | set(map(label_key, rules.classes())))
    return corpus


def text_chunks(table: Table, column: Column) -> Iterator[tuple[list[Row], list[Document]]]:
    """Rows with their texts, a chunk at a time. There is always a last chunk, which may be empty.

    Args:
        table: The open file.
        column: The text's column.
    """
    rows, texts, characters = [], [], 0
    for row in table.rows:
        rows.append(row)
        texts.append(text_of(table, column, row))
        characters += len(str(texts[-1]))
        if len(rows) == CHUNK_ROWS or characters > _CHUNK_CHARACTERS:
            yield rows, texts
            rows, texts, characters = [], [], 0
    yield rows, texts


def expecting(options: ReadOptions, *choices: ColumnChoice) -> ReadOptions:
    """The options, with the columns' names added so that they help to find the header.

    Args:
        options: What the user has said about the file.
        *choices: The columns that will be read. The text's must come first.
    """
    names = [name for choice in choices for name in choice.names()]
    names += [part for name in names if "+" in name for part in name.split("+")]
    return dataclasses.replace(options, expected_columns=names, text_columns=choices[0].names())


def _as_columns(options: ReadOptions) -> ReadOptions:
    """The options without `--separator=none`, for a file that must have columns."""
    return dataclasses.replace(options, separator=options.separator or None)


def choose_text_column(table: Table, sample: Sequence[Row], choice: ColumnChoice) -> Column:
    """The column that the user named, or else the one that looks like the text.

    Args:
        table: The open file.
        sample: Some of its rows.
        choice: What is known of the column.
    """
    if choice.named and table.columns:
        return named_column(table, sample, choice.named, choice.flag)
    return guess_text_column(table, sample, choice.flag, choice.preferred)


def _choose_label_column(
    table: Table, sample: Sequence[Row], choice: ColumnChoice, text: Column, known: set[str]
) -> Column:
    if choice.named:
        column = named_column(table, sample, choice.named, choice.flag)
        if text.overlaps(column):
            raise InputError(
                f"{table.name}: {column.name!r} cannot be both the text and the label."
            )
        return column
    for name in choice.preferred:
        if (found := look_up(table, sample, name)) and not text.overlaps(found):
            return found
    is_class = (lambda label: label_key(label) in known) if known else None
    return guess_label_column(table, sample, text, choice.flag, is_class)


def _first_place(table: Table, rows: list[Row], labels: list[str], label: str) -> str:
    return table.place(rows[labels.index(label)].number)


def _check_map_was_used(
    rules: LabelMap, files: Sequence[FileSummary], by_file: Sequence[list[str]], known: set[str]
) -> None:
    """Warns of rules that match no label, and refuses ranges where no label is a number.

    A map may be meant for some of the files only, and a rating may happen to be absent from all.
    """
    labels = [label for of_file in by_file for label in of_file]
    unused = rules.unused_rules(labels)
    matches_nothing = len(unused) == len(rules.rules)
    if not rules.rules or (matches_nothing and known.issuperset(map(label_key, labels))):
        return
    ranges = [rule.old for rule in unused if rule.is_range]
    if matches_nothing and ranges and all(label_number(label) is None for label in labels):
        raise InputError(
            f"{files[0].name}: --label_map has the range {ranges[0]}, but labels such as"
            f" {shorten(labels[0])} hold no number. Name them, as in OLD=NEW, or choose another"
            " --label_column."
        )
    classes = known | set(map(label_key, rules.classes()))
    for file, of_file in zip(files, by_file, strict=True):
        is_untouched = len(rules.unused_rules(of_file)) == len(rules.rules)
        holds_classes = classes.issuperset(map(label_key, of_file))
        if is_untouched and (matches_nothing or not holds_classes):
            file.notes.append(
                f"{file.name}: --label_map matches no label, and changed nothing. The labels are"
                f" such as {', '.join(map(shorten, of_file[:5]))}."
            )
    words = [shorten(rule.old) for rule in unused if not rule.bounds]
    if words and not matches_nothing:
        files[-1].notes.append(f"--label_map names {', '.join(words)}, which no row is labelled.")


def _check_files_agree(
    files: Sequence[FileSummary], classes: Sequence[dict[str, str]], named: set[str]
) -> None:
    """Refuses two files that share fewer than two classes, unless all of those were `named`.

    A file with 0 and 1 and one with bad and good surely have the same two classes, but only a map
    can say which is which.
    """

    def listed(spellings: dict[str, str]) -> str:
        return ", ".join(map(shorten, sorted(spellings.values())[:5]))

    pairs = itertools.combinations(zip(files, classes, strict=True), 2)
    for (one, first), (other, second) in pairs:
        both_have_several = min(len(first), len(second)) >= 2
        shared = first.keys() & second.keys()
        if both_have_several and len(shared) < 2 and not named.issuperset(first | second):
            raise InputError(
                f"{one.name} has the labels {listed(first)}, and {other.name} has {listed(second)}."
                " Say which are the same with --label_map=OLD=NEW, or name every class, as in"
                " a=a,b=b."
            )


def _add_rows(
    corpus: Corpus,
    table: Table,
    text: Column,
    label: Column | None,
    rows: Iterator[tuple[Row, str]],
    mapped: dict[str, str | None],
) -> None:
    """Adds a file's usable rows and its summary. `mapped` has the class of each real label."""
    left_out, before = collections.Counter[str](), len(corpus.texts)
    prefix, is_sifted = f"{table.name}, {table.row_word}", False
    for row, spelt in rows:
        if is_blank(content := text_of(table, text, row)):
            left_out["with no text"] += 1
        elif label and not mapped.get(spelt):
            left_out["dropped by the label map" if spelt in mapped else "with no label"] += 1
            is_sifted |= spelt in mapped
        else:
            corpus.texts.append(content)
            if class_name := mapped.get(spelt):
                corpus.labels.append(class_name)
            corpus.origins.append((prefix, row.number))
    if corpus.texts and (first := form_of(corpus.texts)) != (last := form_of(corpus.texts[-1:])):
        raise InputError(f"{corpus.files[0].name} holds {first}, and {table.name} {last}.")
    summary = FileSummary(
        name=table.name,
        format=table.describe(),
        text_column=text.name,
        label_column=label.name if label else None,
        rows=len(corpus.texts) - before + left_out.total(),
        left_out=dict(left_out),
        is_sifted=is_sifted,
        notes=table.notes,
    )
    corpus.files.append(summary)
