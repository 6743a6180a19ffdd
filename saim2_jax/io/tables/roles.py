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
    is_date_name,
    is_label_name,
    is_reply_name,
    is_tally_name,
    is_text_name,
    is_title_name,
    may_be_reply_name,
    name_key,
)
from saim2_jax.io.tables.table import Row, Table, as_number

_MAX_UNNAMED_CLASSES = 20


def guess_text_column(
    table: Table, sample: Sequence[Row], flag: str, preferred: Sequence[str] = ()
) -> Column:
    """The only column that can be the text; or the first of `preferred` that holds words."""
    if table.text_position is not None:
        return Column(table.columns[table.text_position], table.text_position)
    columns = leaf_columns(table, sample) or [Column("text", 0)]
    if len(columns) == 1:
        return columns[0]
    for name in preferred:
        found = look_up(table, sample, name)
        if found and mean_words(filled_cells(found, sample)) > 1:
            return found
    if joined := [name for name in preferred if "+" in name]:
        table.notes.append(f"{table.name} lacks a part of {joined[0]!r}, so one column was read.")
    cells = {column: filled_cells(column, sample) for column in _own_first(table, columns)}
    plain = {column: filled for column, filled in cells.items() if EVERY not in column.path}
    if any(mean_words(filled[:300]) >= 2 for filled in plain.values()):  # Not hashtags[].text.
        for column in cells.keys() - plain.keys():
            if is_text_name(column.name) and mean_words(cells[column][:300]) >= 4:
                table.notes.append(f"{table.name}: --text_column='{column.name}' has other texts.")
        cells = plain
    candidates = _text_candidates(cells, len(sample))
    if len(candidates) != 1:
        raise _undecided(table, sample, "text", candidates, columns, flag)
    if is_reply_name(name := candidates[0].name):
        table.notes.append(f"{table.name}: the text, {name!r}, may be a reply or a translation.")
    return candidates[0]


def _text_candidates(cells: dict[Column, list[str]], rows: int) -> list[Column]:
    """The text alone, where that is clear; else its rivals, the wordiest first."""
    words = {column: mean_words(filled[:300]) for column, filled in cells.items()}
    prose = {c for c in cells if words[c] >= 2}
    # A few short values, repeated, are a product's name or a label.
    varied = {c for c in cells if words[c] > 0.5 and not _has_few_values(cells[c][:300])}
    varied |= {c for c in cells if words[c] >= 4}
    sparse = {c for c in cells if 0 < len(cells[c]) <= rows / 8}
    own = {c for c in cells if not may_be_reply_name(c.name)}
    unique = {c for c in own - sparse if len(set(cells[c])) > max(1, len(cells[c]) / 2)}
    sentences = {c for c in unique if words[c] >= 4 and not is_title_name(c.name)}
    named = {c for c in cells if is_text_name(c.name)}

    def dwarfs(full: Column, other: Column) -> bool:
        needed = 3 * len(cells[other]) * max(1, words[other] / max(words[full], 1))
        return other in sparse and len(cells[full]) > needed

    if any(c in varied or not cells[c] for c in named & own):
        eligible = own
    else:
        eligible = {c for c in cells if not (sentences and is_reply_name(c.name))}
    tiers = (
        named & varied,
        named & prose,
        # A column that is named as the text, and is empty so far, is not to be replaced by a title.
        {c for c in named if not cells[c] or not prose},
        prose & varied,
        varied,
    )
    tier = next((tier & eligible for tier in tiers if tier & eligible), set())
    full = tier & (sentences | named)
    found = [c for c in cells if c in tier and not any(dwarfs(other, c) for other in full)]
    found.sort(key=lambda column: -words[column])
    if not found or any(words[found[0]] <= 3 * words[c] for c in found[1:2]):
        return found
    best = found[0]
    doubts = {c for c in sentences if dwarfs(c, best) or best not in own}
    doubts |= unique & prose if is_reply_name(best.name) else set()
    return [best, *(c for c in cells if c in doubts)]


def guess_label_column(
    table: Table,
    sample: Sequence[Row],
    text: Column,
    flag: str,
    is_class: Callable[[str], bool] | None = None,
) -> Column:
    """The only column that can be the label. `is_class` tells the labels a model knows."""
    others = [column for column in leaf_columns(table, sample) if not text.overlaps(column)]
    if table.format == "folder":
        others = others[1:]
    if not others:
        hint = " If a character sets them apart, give --separator." * (table.row_word == "line")
        raise NoLabelsError(
            f"{table.name} has texts but no labels: it was read as {table.format}.{hint}"
        )
    columns = [c for c in others if not re.fullmatch(r"prediction( \d+)?", name_key(c.name))]
    cells = {column: filled_cells(column, sample) for column in columns}
    few_values = [column for column in columns if _has_few_values(cells[column])]
    named = [column for column in columns if is_label_name(column.name)]
    known = [
        column
        for column in columns
        if is_class and sum(map(is_class, cells[column])) > 0.9 * len(cells[column])
    ]

    def unnamed(rivals: list[Column]) -> list[Column]:
        rivals = [c for c in rivals if table.columns[c.position] not in table.inherited]
        return [column for column in rivals if _may_be_labels(column.name, cells[column])]

    candidates = _own_first(
        table,
        [column for column in columns if name_key(column.name) == "label"]
        or [column for column in named if column in known]
        or [column for column in named if column in few_values]
        or named
        or unnamed(known)
        or unnamed(few_values)
        or unnamed(columns if len(columns) == 1 else []),
    )
    if len(candidates) == 1:
        return candidates[0]
    raise _undecided(table, sample, "label", candidates, others, flag)


def _may_be_labels(name: str, cells: Sequence[str]) -> bool:
    """For a column whose name does not say so: false of dates, counts and ids."""
    if is_date_name(name) or is_tally_name(name) or not cells:
        return False
    counts = collections.Counter(cells)
    values = [value for value, _ in counts.most_common()]
    if None not in (numbers := [as_number(value) for value in values]):
        whole = [number for number in numbers if number is not None and number % 1 == 0]
        # Counts start with many zeros. Without a header, so may the codes of a few classes.
        is_count = numbers[0] == 0 and len(whole) > 2 and min(whole) == 0
        is_count &= not re.fullmatch(r"column \d+", name) or max(whole, default=0) >= len(whole) + 2
        return len(whole) < len(numbers) or not (is_count or max(whole) > _MAX_UNNAMED_CLASSES)
    if sum(bool(re.search(r"\d{3}|\d\.\d+\.\d", value)) for value in values) > len(values) / 2:
        return False
    if len(values) == len(cells) > _MAX_UNNAMED_CLASSES:
        return False
    return any(map(sentiment_of, values)) or sum(map(is_time, values[:7])) <= len(values[:7]) / 2


def _own_first(table: Table, candidates: list[Column]) -> list[Column]:
    """A shop's rating or description is no rival to that of its reviews."""
    return [c for c in candidates if table.columns[c.position] not in table.inherited] or candidates


def _has_few_values(cells: Sequence[str]) -> bool:
    distinct = len(set(map(name_key, cells)))
    return 2 <= distinct <= min(_MAX_UNNAMED_CLASSES, 0.7 * len(cells))


def _undecided(
    table: Table,
    sample: Sequence[Row],
    role: str,
    candidates: Sequence[Column],
    columns: Sequence[Column],
    flag: str,
) -> InputError:
    cause = "several columns could be" if candidates else "no column looks like"
    cause = f"it has no labels, as {cause}" if role == "label" and not candidates else cause
    return (NoLabelsError if role == "label" and not candidates else InputError)(
        f"{table.name}: {cause} the {role}. Set {flag} to the name or number of one of:"
        f" {list_columns(candidates or columns, sample)}."
    )
