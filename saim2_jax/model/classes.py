"""A model's classes: the source's, any that only the target's labels have, and "unsure"."""

import collections
import difflib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from saim2_jax.data.labels import MAX_CLASSES, label_key, label_text, unify_labels
from saim2_jax.data.tables.table import as_number, shorten
from saim2_jax.errors import InputError
from saim2_jax.features.examples import NEGATIVE, NEUTRAL, POSITIVE

FEWEST_ROWS_OF_NEW_CLASS = 3
NEW_CLASS_RULE = (
    f"A new class takes {FEWEST_ROWS_OF_NEW_CLASS} rows or more, a name unlike the others, and rows"
    " of known classes beside it"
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


def spelling_of(label: Any) -> str:
    """Empty for None, NaN or pandas' NA."""
    return "" if (text := label_text(label)) == "<NA>" else text


def class_places(y: Any, name: str, rows: int, classes: Sequence[Any]) -> np.ndarray:
    """`[rows]`: each label's place in `classes` however it is spelt, or -1 for no label."""
    spelt = [label_text(label) for label in classes]
    places = {label_key(label): place for place, label in enumerate(spelt)}
    exact = {"": -1} | {label: place for place, label in enumerate(spelt)}
    labels = [spelling_of(label) for label in one_column(y, name, rows)]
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
    rows = [row for row, label in enumerate(labels) if spelling_of(label)]
    spelt = [spelling_of(labels[row]) for row in rows]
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


def new_classes(labels: Sequence[str], classes: Sequence[str]) -> list[str]:
    """The target's labels that are no class yet, but for those that look like mistakes.

    A mistake is rare, or near a class's name, or one of more new names than there are known ones.
    """
    known = {label_key(name) for name in classes}
    counts, spelling = collections.Counter[str](), dict[str, str]()
    for label, count in collections.Counter(filter(None, labels)).most_common():
        counts[label_key(label)] += count
        spelling.setdefault(label_key(label), label)
    new = [key for key in counts if key not in known]
    if len(new) > len(counts) - len(new) or len(known) + len(new) > MAX_CLASSES:
        return []
    return [
        spelling[key]
        for key in new
        if counts[key] >= FEWEST_ROWS_OF_NEW_CLASS and not _is_misspelt(key, known)
    ]


def _is_misspelt(key: str, known: set[str]) -> bool:
    if as_number(key) is not None:
        return all(as_number(name) is None for name in known)  # Stars, where words are wanted.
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
