"""From the labels that people type to classes."""

import collections
import dataclasses
import operator
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

from saim2_jax.errors import InputError
from saim2_jax.io.tables.table import as_number, cell_text, is_missing, shorten

MAX_CLASSES = 100
DROP = "drop"

_EXAMPLE_MAP = "--label_map=1..2=negative,3=drop,4..5=positive"
_MAX_FRACTIONAL_CLASSES = 11  # Half stars from 0 to 5.
_FASTTEXT_PREFIX = "__label__"
_NUMBERS = re.compile(r"(?:(?<![^\W_])[-−])?\d+(?:[.,]\d+)?", re.ASCII)
_NO_LABEL = re.compile(
    r"\?+|\[\]|unsup(ervised)?|(un|not?[ _])label(l?ed)?|unk(nown)?"
    r"|unrated|missing|skip(ped)?|tbd|todo",
    re.IGNORECASE,
)
_SENTIMENTS = re.compile(
    r"(?P<negative>neg|n[eé]gati(e?f|v[eo]?)|bad)|(?P<positive>pos|positi(e?f|v[eo]?)|good)"
    r"|(?P<neutral>neu|neutr(al|e|o)?|netral)"
)
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}


def spelling(cell: Any) -> str:
    """A cell without stray spaces. A list of several labels gives "a|b"."""
    if isinstance(cell, list):
        return "|".join(sorted({label_text(item) for item in cell} - {""}))
    return " ".join(unicodedata.normalize("NFC", cell_text(cell)).split())


def label_text(cell: Any) -> str:
    """A label as it is spelt, or "" for none. Only the other labels can tell whether "-" is one."""
    return "" if is_missing(text := spelling(cell)) and text != "-" else text


def folded(text: str) -> str:
    """The same whatever its case and spacing."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    return text.replace("İ", "i").replace("ı", "i").casefold()


def label_key(label: str) -> str:
    """The same for every spelling of one label: "Good " and "good", "1" and "1.0"."""
    label = folded(label).removeprefix(_FASTTEXT_PREFIX)
    if (number := as_number(label)) is not None and abs(number) < 1e15:
        return repr(number + 0.0)  # Adding 0.0 turns -0.0 into 0.0.
    return label


def means_no_label(label: str) -> bool:
    return is_missing(label) or _NO_LABEL.fullmatch(label) is not None


def non_labels(labels: Collection[str], classes: Collection[str] = ()) -> set[str]:
    """Those that mean "no label" and are none of the `classes`. Beside numbers, -1 does."""
    known = set(map(label_key, classes)) | ({"-"} if "+" in labels else set())
    has_codes = any(as_number(name) is not None for name in classes)
    found = (x for x in labels if means_no_label(x) or (has_codes and as_number(x) == -1))
    return {label for label in found if label_key(label) not in known}


def sentiment_of(label: str) -> str | None:
    """The same for the usual names of one sentiment, such as "neg" and "bad"."""
    return found.lastgroup if (found := _SENTIMENTS.fullmatch(label_key(label))) else None


def label_number(label: str) -> float | None:
    """The rating in "4", "__label__4", "4 stars", "4.0 out of 5 stars" or "★★★★☆"."""
    if (number := as_number(label_key(label))) is not None:
        return number
    if re.fullmatch(r"[★⭐☆\ufe0f ]+", label):
        return label.count("★") + label.count("⭐")
    numbers = [as_number(found) or 0.0 for found in _NUMBERS.findall(label_key(label))]
    # Of two, the larger is the top of the scale, which some languages put first.
    return min(numbers) if len(numbers) in (1, 2) and "|" not in label else None


def class_order(label: str) -> tuple[float, str]:
    """Sorts numbers by size and words by the alphabet, which puts 0, bad and negative first."""
    return as_number(label) or 0.0, label_key(label)


class LabelRule(NamedTuple):
    """`OLD=NEW`. `bounds` are what a rating must satisfy, if `old` is a number or a range."""

    old: str
    new: str
    bounds: tuple[tuple[Callable[[float, float], bool], float], ...]

    @classmethod
    def parse(cls, text: str) -> "LabelRule":
        old, _, new = (part.strip() for part in text.rpartition("="))
        if not old or old in _COMPARISONS:
            raise InputError(f"{shorten(text)} is not OLD=NEW. Write, say, {_EXAMPLE_MAP}.")
        ends: list[tuple[Any, str]] = [(operator.eq, old)]
        if found := re.fullmatch(r"([<>]=?)(.+)", old):
            ends = [(_COMPARISONS[found[1]], found[2])]
        elif found := re.fullmatch(r"(.+?)\.\.(.+)", old):
            ends = [(operator.ge, found[1]), (operator.le, found[2])]
        bounds = tuple((holds, n) for holds, end in ends if (n := as_number(end)) is not None)
        return cls(old, new or DROP, bounds if len(bounds) == len(ends) else ())

    @property
    def is_range(self) -> bool:
        return bool(self.bounds) and as_number(self.old) is None

    def matches(self, label: str) -> bool:
        if label_key(label) == label_key(self.old):
            return True
        number = label_number(label) if self.bounds else None
        return number is not None and all(holds(number, end) for holds, end in self.bounds)


@dataclasses.dataclass(frozen=True)
class LabelMap:
    """Rules such as `1..2=negative,3=drop,>3=positive`. The first that matches a label applies."""

    rules: tuple[LabelRule, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "LabelMap":
        return cls(tuple(map(LabelRule.parse, filter(str.strip, text.split(",")))))

    def classes(self) -> list[str]:
        return [rule.new for rule in self.rules if rule.new.casefold() != DROP]

    def apply(self, labels: Iterable[str], place: Callable[[str], str]) -> dict[str, str | None]:
        """What each label becomes; None if it is dropped. `place` says where a label first is."""
        mapped: dict[str, str | None] = {}
        untouched, ratings_got_names = [], False
        for label in labels:
            if rule := next((rule for rule in self.rules if rule.matches(label)), None):
                mapped[label] = new = None if rule.new.casefold() == DROP else rule.new
                ratings_got_names |= bool(new and rule.bounds) and as_number(rule.new) is None
            else:
                mapped[label] = label
                untouched += [label] if label_number(label) is not None else []
        if untouched and ratings_got_names:
            raise InputError(
                f"{place(untouched[0])}: --label_map says nothing of the label {untouched[0]}. Give"
                f" it a class, or add {label_number(untouched[0]):g}={DROP}."
            )
        return mapped

    def idle_rules(self, labels: Collection[str]) -> list[LabelRule]:
        return [rule for rule in self.rules if not any(map(rule.matches, labels))]


def unify_labels(
    labels: Sequence[str], place: Callable[[int], str], in_python: bool = False
) -> list[str]:
    """Each label in the most common spelling of its class.

    Refuses what cannot be learnt from. `place(i)` says where label i stands, for the message,
    which names no flag if the caller is `in_python`.
    """
    counts = collections.Counter(labels)
    keys = {label: label_key(label) for label in counts}
    spelling: dict[str, str] = {}
    sizes: collections.Counter[str] = collections.Counter()
    for label, count in counts.most_common():
        spelling.setdefault(keys[label], label)
        sizes[keys[label]] += count

    def where(key: str) -> str:
        return place(next(i for i, label in enumerate(labels) if keys[label] == key))

    for label in sorted(non_labels(counts)) if in_python else ():  # A file's are left out.
        raise InputError(f"{where(keys[label])} is {shorten(label)}, no label. Leave that row out.")
    if fault := _fault_of(spelling, sizes, where):
        raise InputError(f"{fault[0]}{'' if in_python else fault[1]}.")
    return [spelling[keys[label]] for label in labels]


def _fault_of(
    spelling: dict[str, str], sizes: collections.Counter[str], where: Callable[[str], str]
) -> tuple[str, str] | None:
    """Why these classes cannot be learnt, and how a command's flags mend that."""
    numbers = {key: as_number(key) for key in spelling}
    fractions = [key for key, number in numbers.items() if number and number % 1]
    if fractions and len(spelling) > min(_MAX_FRACTIONAL_CLASSES, sizes.total() / 2):
        return (
            f"{where(fractions[0])}: the label {spelling[fractions[0]]} is one of {len(spelling):,}"
            " values on a continuous scale, not a class. Cut the scale into classes",
            ", as in --label_map='<0=negative,0=drop,>0=positive'",
        )
    for key, label in spelling.items():
        parts = {label_key(part.strip("[]'\" ")) for part in re.split(r"[|,;#]", label)}
        joined = {label_key(part) for part in re.split(r"[/+&]| and ", label)}
        is_list = len(parts - {""}) > 1 and ("|" in label or parts & spelling.keys())
        if numbers[key] is None and (is_list or (len(joined) > 1 and joined <= spelling.keys())):
            return (
                f"{where(key)} has several labels, {shorten(label)}, and a text can have only one."
                " Choose one, or leave such rows out",
                ", as in --label_map='a|b=drop'",
            )
    named: dict[str | None, str] = {}
    for key, label in spelling.items():
        if sentiment_of(key) and (first := named.setdefault(sentiment_of(key), label)) != label:
            return (
                f"{where(key)}: the label {shorten(label)} seems to mean {shorten(first)}, which"
                " other rows have. Give the class one name",
                f", as with --label_map={label}={first}",
            )
    rarest = min(sizes, key=sizes.__getitem__)
    if len(spelling) > MAX_CLASSES:
        return (
            f"{where(rarest)}: {shorten(spelling[rarest])} is one of {len(spelling):,} different"
            f" labels, and the limit is {MAX_CLASSES} classes. Merge them",
            " with --label_map, or check --label_column",
        )
    if len(spelling) == 1:
        return (
            f"{where(rarest)} and every other labelled row is {shorten(spelling[rarest])}."
            " Learning takes two classes or more",
            "",
        )
    if sizes[rarest] == 1:
        return (
            f"{where(rarest)} is the only row labelled {shorten(spelling[rarest])}. If that is a"
            " typing error, correct it; if not, add rows, or merge or drop the class",
            " with --label_map=OLD=NEW or OLD=drop",
        )
    return None
