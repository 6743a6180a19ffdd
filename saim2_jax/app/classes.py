"""A model's classes: the source's, any that only the target's labels have, and "unsure"."""

import collections
import difflib
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from saim2_jax.errors import InputError
from saim2_jax.features.examples import NEGATIVE, NEUTRAL, POSITIVE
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

FEWEST_ROWS_OF_NEW_CLASS = 3
NEW_CLASS_RULE = (
    f"A new class takes {FEWEST_ROWS_OF_NEW_CLASS} rows or more, a name unlike the others, and rows"
    " of more known classes beside it than there are new ones"
)
UNSURE = "unsure"
_ALIKE = 0.75  # Of two spellings, by difflib's ratio.


def one_column(values: Any, name: str, rows: int | None = None) -> list[Any]:
    """From a list, an array, a series, or a frame of one column."""
    if getattr(values, "ndim", 1) == 2 and values.shape[1] == 1:
        values = np.asarray(values)[:, 0]
    if isinstance(values, str | dict) or getattr(values, "ndim", 1) != 1:
        raise InputError(f"{name} must be a list or one column, with a value for each row.")
    values = list(values)
    if rows not in (None, len(values)):
        raise InputError(f"{name} has {len(values):,} values for {rows:,} rows.")
    return values


def class_places(y: Any, name: str, rows: int, classes: Sequence[Any]) -> np.ndarray:
    """`[rows]`: each label's place in `classes` however it is spelt, or -1 for no label."""
    spelt = list(map(spelling, classes))
    places = {label_key(label): place for place, label in enumerate(spelt)}
    labels = one_column(y, name, rows)
    labels = [
        "" if _is_padding(label) and "-1.0" not in places else spelling(label) for label in labels
    ]
    exact = dict.fromkeys(non_labels(set(labels), spelt), -1) | {x: i for i, x in enumerate(spelt)}
    found = {label: exact.get(label, places.get(label_key(label))) for label in set(labels)}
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
    """The labels' own. Or negative and positive, if all labels are those, the middle, or slips.

    `labels` may have gaps. The other arguments are as for `unify_labels`.
    """
    blank = non_labels(set(map(spelling, labels)))
    rows = [row for row, label in enumerate(labels) if spelling(label) not in blank]
    if len(rows) == len(labels):
        rows = _without_padding(labels)
    spelt = [label_text(labels[row]) for row in rows]
    counts, poles = collections.Counter(map(label_key, spelt)), {NEGATIVE, POSITIVE}
    spellings = {label_key(label): label for label in reversed(spelt)}
    middle = spellings.get(NEUTRAL) if middle is None else middle
    others = counts.keys() - poles - {label_key(label_text(middle))}
    slips = [
        key for key in others if counts[key] == 1 or (" " not in key and _is_misspelt(key, poles))
    ]
    if len(slips) == len(others) and 2 * sum(counts[key] for key in others) <= len(spelt):
        return with_middle_class([spellings.get(name, name) for name in sorted(poles)], middle)
    own = sorted(set(unify_labels(spelt, lambda number: place(rows[number]), in_python)))
    if not any(isinstance(labels[row], str) for row in rows):
        own = np.unique([labels[row] for row in rows]).tolist()
    is_named = label_key(label_text(middle)) in {label_key(label_text(name)) for name in own}
    return own if is_named else with_middle_class(own, middle)


def _is_padding(label: Any) -> bool:
    """scikit-learn's mark for a row without a label."""
    return isinstance(label, Real) and label == -1


def _without_padding(labels: Sequence[Any]) -> list[int]:
    """The rows with a label, where there are no gaps. Beside 0 and 1, -1 may be one or a class."""
    rows = [row for row, label in enumerate(labels) if not _is_padding(label)]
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
    """The target's labels that are no class yet, but for those that look like mistakes.

    A mistake is rare, or like a class's name, or one of as many new names as there are known ones.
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
    return is_cut_short or bool(difflib.get_close_matches(key, known, 1, _ALIKE))


def with_middle_class(classes: list[Any], middle: Any) -> list[Any]:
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
    """As numbers if the classes are, so that one array can hold them all."""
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
    """`[n]`: each row's likeliest class, or `UNSURE` if its probability is below that."""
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
    """`[k]`, if the classes are three numbers or more. Two are mostly codes, such as 0 and 1."""
    numbers = [as_number(label_key(label_text(name))) for name in classes]
    return None if len(numbers) < 3 or None in numbers else np.array(numbers, np.float64)
