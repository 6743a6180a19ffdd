"""A model's classes: the source's, any that only the target's labels have, and "unsure"."""

import collections
import difflib
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from saim2_jax.errors import InputError
from saim2_jax.io.labels import (
    MAX_CLASSES,
    label_key,
    label_text,
    non_labels,
    sentiment_of,
    spelling,
    unify_labels,
)
from saim2_jax.io.tables.table import as_number, shorten
from saim2_jax.linear.examples import NEGATIVE, NEUTRAL, POSITIVE

FEWEST_ROWS_OF_NEW_CLASS = 3
NEW_CLASS_RULE = (
    f"A new class takes {FEWEST_ROWS_OF_NEW_CLASS} rows or more, a name unlike the others, and rows"
    " of more known classes beside it than there are new ones"
)
UNSURE = "unsure"
_MISSPELLING_SIMILARITY = 0.75  # By difflib's ratio.


def one_column(values: Any, name: str, rows: int | None = None) -> list[Any]:
    """The values as a list.

    Args:
        values: A list, an array, a series, or a frame of one column.
        name: The argument's name, for a message.
        rows: How many values there must be. None takes any number.
    """
    if getattr(values, "ndim", 1) == 2 and values.shape[1] == 1:
        values = np.asarray(values)[:, 0]
    if isinstance(values, str | dict) or getattr(values, "ndim", 1) != 1:
        raise InputError(f"{name} must be a list or one column, with a value for each row.")
    values = list(values)
    if rows not in (None, len(values)):
        raise InputError(f"{name} has {len(values):,} values for {rows:,} rows.")
    return values


def class_places(y: Any, name: str, rows: int, classes: Sequence[Any]) -> np.ndarray:
    """`[rows]`: each label's index in `classes` however it is spelt, or -1 for no label.

    Args:
        y: A label for each row, in any form that `one_column` takes.
        name: The argument's name, for a message.
        rows: How many labels there must be.
        classes: The known classes. Any other label is refused.
    """
    spelt = list(map(spelling, classes))
    by_key = {label_key(label): index for index, label in enumerate(spelt)}
    is_minus_one_a_class = label_key("-1") in by_key
    labels = [
        "" if _is_minus_one(label) and not is_minus_one_a_class else spelling(label)
        for label in one_column(y, name, rows)
    ]
    by_spelling = dict.fromkeys(non_labels(set(labels), spelt), -1)
    by_spelling |= {label: index for index, label in enumerate(spelt)}
    found = {label: by_spelling.get(label, by_key.get(label_key(label))) for label in set(labels)}
    for row, label in enumerate(labels):
        if found[label] is None:
            rule = f" {NEW_CLASS_RULE}." if name == "y_target" else ""
            raise InputError(
                f"{name}[{row}] is {shorten(label)}, which is none of the classes "
                f"({', '.join(map(shorten, spelt))}). Put None for a row without a label.{rule}"
            )
    return np.array([found[label] for label in labels], np.int32)


def classes_without_source(
    labels: Sequence[Any], middle: Any, place: Callable[[int], str], in_python: bool = False
) -> list[Any]:
    """The classes of a model that has no source.

    They are negative and positive if every label is one of those, the middle class, or a typing
    error. Otherwise they are the labels' own.

    Args:
        labels: The target's labels, of which any may be missing.
        middle: A class to add between the two others, or None.
        place: Says where label i stands, for a message.
        in_python: As for `unify_labels`.
    """
    blank = non_labels(set(map(spelling, labels)))
    rows = [row for row, label in enumerate(labels) if spelling(label) not in blank]
    if len(rows) == len(labels):
        rows = _rows_with_labels(labels)
    spelt = [label_text(labels[row]) for row in rows]
    first_spellings = {label_key(label): label for label in reversed(spelt)}
    if middle is None:
        middle = first_spellings.get(NEUTRAL)

    if _are_sentiments(spelt, middle):
        sentiments = [first_spellings.get(name, name) for name in (NEGATIVE, POSITIVE)]
        return with_middle_class(sentiments, middle)
    own = sorted(set(unify_labels(spelt, lambda number: place(rows[number]), in_python)))
    if not any(isinstance(labels[row], str) for row in rows):
        own = np.unique([labels[row] for row in rows]).tolist()
    has_middle = label_key(label_text(middle)) in {label_key(label_text(name)) for name in own}
    return own if has_middle else with_middle_class(own, middle)


def _are_sentiments(labels: Sequence[str], middle: Any) -> bool:
    """Whether half or more are negative, positive or the `middle`, and the rest typing errors."""
    counts, sentiments = collections.Counter(map(label_key, labels)), {NEGATIVE, POSITIVE}
    others = counts.keys() - sentiments - {label_key(label_text(middle))}
    are_errors = all(
        counts[key] == 1 or (" " not in key and _is_misspelt(key, sentiments)) for key in others
    )
    return are_errors and sum(counts[key] for key in others) <= len(labels) / 2


def _is_minus_one(label: Any) -> bool:
    """Whether it is the number -1, which in scikit-learn marks a row without a label."""
    return isinstance(label, Real) and label == -1


def _rows_with_labels(labels: Sequence[Any]) -> list[int]:
    """The labelled rows, where no label is empty. -1 means no label, except beside 1 alone.

    Beside 0 and 1 it could be either, and is refused unless half of the rows or more have it.
    """
    rows = [row for row, label in enumerate(labels) if not _is_minus_one(label)]
    others = {spelling(labels[row]).removesuffix(".0") for row in rows}
    if len(rows) == len(labels) or others == {"1"}:
        return list(range(len(labels)))
    if others == {"0", "1"} and 2 * len(rows) > len(labels):
        raise InputError(
            "In y_target, -1 may be a class or mean no label. Put None for a row without a label,"
            " or give the classes as strings."
        )
    return rows


def new_classes(labels: Sequence[str], classes: Sequence[str]) -> list[str]:
    """The target's labels that are no class yet, except those that look like mistakes.

    A label is a mistake if it is rare, or like a class's name. Several new labels are all mistakes
    unless the target has more known classes than that.

    Args:
        labels: The target's label for each row.
        classes: The known classes.
    """
    known = {label_key(name) for name in classes}
    counts, spellings = collections.Counter[str](), dict[str, str]()
    blank = non_labels(set(labels), classes) | {"", "-1"}
    for label, count in collections.Counter(x for x in labels if x not in blank).most_common():
        counts[label_key(label)] += count
        spellings.setdefault(label_key(label), label)
    new = [key for key in counts if key not in known]
    needed = 1 if len(new) == 1 else len(new) + 1  # Known classes among the labels.
    if len(counts) - len(new) < needed or len(known) + len(new) > MAX_CLASSES:
        return []
    return [
        spellings[key]
        for key in new
        if counts[key] >= FEWEST_ROWS_OF_NEW_CLASS and not _is_misspelt(key, known)
    ]


def _is_misspelt(key: str, known: set[str]) -> bool:
    if as_number(key) is not None:
        return all(as_number(name) is None for name in known)  # Stars, where words are wanted.
    if sentiment_of(key) in set(map(sentiment_of, known)) - {None}:
        return True
    is_cut_short = any(name.startswith(key) or key.startswith(name) for name in known)
    return is_cut_short or bool(difflib.get_close_matches(key, known, 1, _MISSPELLING_SIMILARITY))


def with_middle_class(classes: list[Any], middle: Any) -> list[Any]:
    """The two classes, with a middle class appended.

    Args:
        classes: The source's classes.
        middle: The new class. None leaves the classes as they are.
    """
    if middle is None:
        return classes
    spelt = label_text(middle)
    if not spelt or label_key(spelt) in {label_key(label_text(name)) for name in classes}:
        raise InputError(f"The middle class must be one that the source lacks, and is {spelt!r}.")
    if len(classes) != 2:
        raise InputError(
            f"A middle class lies between two, and the source has {len(classes)} classes."
        )
    return [*classes, *like_classes([spelt], classes)]


def like_classes(labels: Sequence[str], classes: Sequence[Any]) -> list[Any]:
    """The labels in the type of the classes, so that one array can hold them all.

    Args:
        labels: The names of new classes.
        classes: The known classes: strings, or numbers.
    """
    if isinstance(classes[0], str):
        return list(labels)
    numbers = [as_number(label) for label in labels]
    for label, number in zip(labels, numbers, strict=True):
        if number is None or isinstance(classes[0], bool):
            raise InputError(
                f"The new class {shorten(label)} is not of the type of {classes[0]!r}. "
                "Give all labels as strings."
            )
    return [
        int(n) if isinstance(classes[0], int) and n == int(n) else n
        for n in numbers
        if n is not None
    ]


def decisions(probabilities: np.ndarray, classes: np.ndarray, unsure_below: float) -> np.ndarray:
    """`[n]`: each row's likeliest class, or `UNSURE`.

    Args:
        probabilities: `[n, k]`.
        classes: `[k]`, their names.
        unsure_below: A row is unsure if its highest probability is below this.
    """
    if not 0 <= unsure_below <= 1:
        raise InputError(
            f"unsure_below must be a probability from 0 to 1, and is {unsure_below:g}."
        )
    likeliest = classes[probabilities.argmax(axis=1)]
    if not unsure_below:
        return likeliest
    if UNSURE in (label_key(str(name)) for name in classes):
        raise InputError(f"unsure_below cannot be used, since {UNSURE!r} is one of the classes.")
    return np.where(probabilities.max(axis=1) < unsure_below, UNSURE, likeliest.astype(object))


def ratings_of(classes: Sequence[Any]) -> np.ndarray | None:
    """`[k]`: the classes as numbers, or None unless they are three numbers or more.

    Two numbers are mostly codes, such as 0 and 1, and no ratings.

    Args:
        classes: The classes' names.
    """
    numbers = [as_number(label_key(label_text(name))) for name in classes]
    return None if len(numbers) < 3 or None in numbers else np.array(numbers, np.float64)
