"""Finds the text and the label among a table's columns, or says why it cannot."""

import collections
import re
from collections.abc import Callable, Sequence

from saim2_jax.errors import InputError, NoLabelsError
from saim2_jax.io.dates import is_time
from saim2_jax.io.labels import sentiment_of
from saim2_jax.io.tables.columns import (
    EVERY,
    Column,
    filled_cells,
    leaf_columns,
    list_columns,
    look_up,
    mean_words,
)
from saim2_jax.io.tables.names import (
    is_count_or_id_name,
    is_date_name,
    is_label_name,
    is_reply_name,
    is_text_name,
    is_title_name,
    may_be_reply_name,
    name_key,
)
from saim2_jax.io.tables.prose import may_be_text
from saim2_jax.io.tables.table import Row, Table, as_number

_MAX_UNNAMED_CLASSES = 20  # In a column whose name does not say that it holds labels.
_STUDIED_CELLS = 300  # Of each column, in judging how wordy and how varied it is.
_PROSE_WORDS = 2  # The mean number of words from which a column holds prose,
_SENTENCE_WORDS = 4  # and that from which it holds sentences.
_CLEAR_LEAD = 3  # A column wins outright with this many times the words or cells of another.

Cells = dict[Column, list[str]]  # Each column's cells in the sample, without the empty ones.


def guess_text_column(
    table: Table, sample: Sequence[Row], flag: str, preferred: Sequence[str] = ()
) -> Column:
    """The first of the `preferred` columns that holds words, or else the only one that can be text.

    Args:
        table: The open file. Doubts about the choice are added to its notes.
        sample: Some of its rows.
        flag: What an error tells the user to set.
        preferred: Names of columns to try first, such as those that a model was fitted on.

    Raises:
        InputError: No column looks like the text, or several do.
    """
    if table.text_position is not None:
        return Column(table.columns[table.text_position], table.text_position)
    columns = leaf_columns(table, sample) or [Column("text", 0)]
    if len(columns) > 1 and (column := _preferred_text_column(table, sample, preferred)):
        return column

    cells = {column: filled_cells(column, sample) for column in _not_inherited(table, columns)}
    cells = {
        c: filled for c, filled in cells.items() if may_be_text(c.name, filled[:_STUDIED_CELLS])
    }
    candidates = list(cells)
    if len(columns) > 1:
        candidates = _TextColumns(_without_lists(table, cells), len(sample)).candidates()
    if not candidates:
        cause = "no column holds text, such as reviews or comments" if sample else "it has no rows"
        raise InputError(_asking_to_choose(table, sample, cause, flag, columns))
    if len(candidates) > 1:
        cause = "several columns could be the text"
        raise InputError(_asking_to_choose(table, sample, cause, flag, candidates))
    column = candidates[0]
    if is_reply_name(column.name):
        table.notes.append(
            f"{table.name}: the text, {column.name!r}, may be a reply or a translation."
        )
    return column


def _preferred_text_column(
    table: Table, sample: Sequence[Row], preferred: Sequence[str]
) -> Column | None:
    for name in preferred:
        column = look_up(table, sample, name)
        cells = filled_cells(column, sample) if column else []
        if mean_words(cells) > 1 and may_be_text(name, cells[:_STUDIED_CELLS]):
            return column
    if joined := [name for name in preferred if "+" in name]:
        table.notes.append(f"{table.name} lacks a part of {joined[0]!r}, so one column was read.")
    return None


def _without_lists(table: Table, cells: Cells) -> Cells:
    """Leaves out columns within lists, such as `hashtags[].text`, if another one holds prose."""
    plain = {column: filled for column, filled in cells.items() if EVERY not in column.path}
    if not any(_words_per_cell(filled) >= _PROSE_WORDS for filled in plain.values()):
        return cells
    for column, filled in cells.items():
        if column in plain:
            continue
        if is_text_name(column.name) and _words_per_cell(filled) >= _SENTENCE_WORDS:
            table.notes.append(f"{table.name}: --text_column='{column.name}' has other texts.")
    return plain


def _words_per_cell(cells: list[str]) -> float:
    return mean_words(cells[:_STUDIED_CELLS])


class _TextColumns:
    """Sorts a table's columns into sets by their names and cells, to find the one with the text."""

    def __init__(self, cells: Cells, rows: int) -> None:
        self.cells = cells
        self.words = {column: _words_per_cell(filled) for column, filled in cells.items()}
        self.named = {c for c in cells if is_text_name(c.name)}
        self.not_replies = {c for c in cells if not may_be_reply_name(c.name)}
        self.empty = {c for c in cells if not cells[c]}
        self.sparse = {c for c in cells if 0 < len(cells[c]) <= rows / 8}
        self.prose = {c for c in cells if self.words[c] >= _PROSE_WORDS}
        self.varied = {c for c in cells if self._is_varied(c)}
        self.unique = {c for c in self.not_replies - self.sparse if self._is_mostly_unique(c)}
        self.sentences = {
            c for c in self.unique if self.words[c] >= _SENTENCE_WORDS and not is_title_name(c.name)
        }

    def candidates(self) -> list[Column]:
        """One column if the choice is clear; else all that could be the text, likeliest first."""
        tier = self._best_tier()
        strong = tier & (self.sentences | self.named)
        ranked = [
            column
            for column in self.cells
            if column in tier and not any(self._is_far_fuller(other, column) for other in strong)
        ]
        ranked.sort(key=lambda column: -self.words[column])
        if not ranked:
            return []
        best = ranked[0]
        if len(ranked) > 1 and self.words[best] <= _CLEAR_LEAD * self.words[ranked[1]]:
            return ranked
        return [best, *self._rivals_of(best)]

    def _best_tier(self) -> set[Column]:
        """The eligible columns with the strongest signs of being the text."""
        tiers = (
            self.named & self.varied,
            self.named & self.prose,
            # A column that is named as the text, but is empty so far, still wins over a title.
            self.named & self.empty if self.prose else self.named,
            self.prose & self.varied,
            self.varied,
        )
        eligible = self._eligible()
        for tier in tiers:
            if tier & eligible:
                return tier & eligible
        return set()

    def _eligible(self) -> set[Column]:
        """Replies and translations are ruled out where the review itself seems to be there."""
        if self.named & self.not_replies & (self.varied | self.empty):
            return self.not_replies
        if self.sentences:
            return {column for column in self.cells if not is_reply_name(column.name)}
        return set(self.cells)

    def _rivals_of(self, best: Column) -> list[Column]:
        """Columns that could still be the text, since the `best` is sparse or may be a reply."""
        if is_reply_name(best.name):
            rivals = self.unique & self.prose
        elif best not in self.not_replies:
            rivals = self.sentences
        else:
            rivals = {column for column in self.sentences if self._is_far_fuller(column, best)}
        return [column for column in self.cells if column in rivals]

    def _is_far_fuller(self, column: Column, other: Column) -> bool:
        """Whether `other` is sparse, and `column` has far more cells and far more words in all."""
        length_ratio = max(1, self.words[other] / max(self.words[column], 1))
        needed = _CLEAR_LEAD * len(self.cells[other]) * length_ratio
        return other in self.sparse and len(self.cells[column]) > needed

    def _is_varied(self, column: Column) -> bool:
        """False of numbers and ids, and of a few short values, such as products or labels."""
        if self.words[column] >= _SENTENCE_WORDS:
            return True
        return self.words[column] > 0.5 and not _has_few_values(self.cells[column][:_STUDIED_CELLS])

    def _is_mostly_unique(self, column: Column) -> bool:
        cells = self.cells[column]
        return len(set(cells)) > max(1, len(cells) / 2)


def guess_label_column(
    table: Table,
    sample: Sequence[Row],
    text: Column,
    flag: str,
    is_class: Callable[[str], bool] | None = None,
) -> Column:
    """The only column that can be the label.

    Args:
        table: The open file.
        sample: Some of its rows.
        text: The text's column, which cannot be the label too.
        flag: What an error tells the user to set.
        is_class: Whether a cell is one of a model's classes, if there is a model.

    Raises:
        NoLabelsError: No column looks like the label.
        InputError: Several do.
    """
    others = [column for column in leaf_columns(table, sample) if not text.overlaps(column)]
    if table.format == "folder":
        others = others[1:]  # The first holds the files' names.
    if not others:
        message = f"{table.name} has texts but no labels: it was read as {table.format}."
        if table.row_word == "line":
            message += " If a character sets them apart, give --separator."
        raise NoLabelsError(message)

    cells = {c: filled_cells(c, sample) for c in others if not _is_prediction_name(c.name)}
    candidates = _not_inherited(table, _label_candidates(table, cells, is_class))
    if not candidates:
        cause = "it has no labels, as no column looks like the label"
        raise NoLabelsError(_asking_to_choose(table, sample, cause, flag, others))
    if len(candidates) > 1:
        cause = "several columns could be the label"
        raise InputError(_asking_to_choose(table, sample, cause, flag, candidates))
    return candidates[0]


def _is_prediction_name(name: str) -> bool:
    """Whether `saim2 predict` wrote the column. A model's guesses are never taken for labels."""
    return re.fullmatch(r"prediction( \d+)?", name_key(name)) is not None


def _label_candidates(
    table: Table, cells: Cells, is_class: Callable[[str], bool] | None
) -> list[Column]:
    """The columns with the strongest signs of being the label. Names count before contents."""
    columns = list(cells)
    named = [c for c in columns if is_label_name(c.name)]
    with_few_values = [c for c in columns if _has_few_values(cells[c])]
    with_classes = []
    if is_class:
        with_classes = [c for c in columns if sum(map(is_class, cells[c])) > 0.9 * len(cells[c])]

    def plausible(unnamed: list[Column]) -> list[Column]:
        own = [column for column in unnamed if not _is_inherited(table, column)]
        return [column for column in own if _may_be_labels(column.name, cells[column])]

    return (
        [column for column in columns if name_key(column.name) == "label"]
        or [column for column in named if column in with_classes]
        or [column for column in named if column in with_few_values]
        or named
        or plausible(with_classes)
        or plausible(with_few_values)
        or plausible(columns if len(columns) == 1 else [])
    )


def _may_be_labels(name: str, cells: Sequence[str]) -> bool:
    """Whether a column with no label's name could hold labels. Dates, counts and ids cannot."""
    if is_date_name(name) or is_count_or_id_name(name) or not cells:
        return False
    values = [value for value, _ in collections.Counter(cells).most_common()]
    numbers = [number for number in map(as_number, values) if number is not None]
    if len(numbers) == len(values):
        return _numbers_may_be_labels(name, numbers)

    codes = [value for value in values if re.search(r"\d{3}|\d\.\d+\.\d", value)]
    if len(codes) > len(values) / 2:  # Ids or versions.
        return False
    if len(values) == len(cells) > _MAX_UNNAMED_CLASSES:  # Many values, and none is repeated.
        return False
    if any(map(sentiment_of, values)):
        return True
    commonest = values[:7]
    return sum(map(is_time, commonest)) <= len(commonest) / 2


def _numbers_may_be_labels(name: str, numbers: list[float]) -> bool:
    """Whether a column's distinct `numbers`, commonest first, are scores or codes of classes."""
    if any(number % 1 != 0 for number in numbers):
        return True
    if max(numbers) > _MAX_UNNAMED_CLASSES:
        return False
    # In a column of counts, 0 is both the lowest value and the commonest.
    is_like_counts = len(numbers) > 2 and numbers[0] == min(numbers) == 0
    if not is_like_counts:
        return True
    # Codes of classes may look the same. In a file without a header they get the benefit of the
    # doubt, unless they skip three values or more.
    has_no_name = re.fullmatch(r"column \d+", name) is not None
    return has_no_name and max(numbers) < len(numbers) + 2


def _not_inherited(table: Table, columns: list[Column]) -> list[Column]:
    """Those that nested reviews have themselves, if any: a shop's rating is not its reviews'."""
    return [column for column in columns if not _is_inherited(table, column)] or columns


def _is_inherited(table: Table, column: Column) -> bool:
    return bool(table.inherited) and table.columns[column.position] in table.inherited


def _has_few_values(cells: Sequence[str]) -> bool:
    distinct = len(set(map(name_key, cells)))
    return 2 <= distinct <= min(_MAX_UNNAMED_CLASSES, 0.7 * len(cells))


def _asking_to_choose(
    table: Table, sample: Sequence[Row], cause: str, flag: str, columns: Sequence[Column]
) -> str:
    return (
        f"{table.name}: {cause}. Set {flag} to the name or number of one of:"
        f" {list_columns(columns, sample)}."
    )
