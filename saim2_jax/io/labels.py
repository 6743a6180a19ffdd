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
    """A cell without stray spaces. A list of several labels gives "a|b".

    Args:
        cell: A label of any type.
    """
    if isinstance(cell, list):
        return "|".join(sorted({label_text(item) for item in cell} - {""}))
    return " ".join(unicodedata.normalize("NFC", cell_text(cell)).split())


def label_text(cell: Any) -> str:
    """A label as it is spelt, or "" if the cell is empty.

    "-" is kept, since it is a class in a file that also has "+".

    Args:
        cell: A label of any type.
    """
    return "" if is_missing(text := spelling(cell)) and text != "-" else text


def folded(text: str) -> str:
    """A key that is the same for texts that differ only in case or spacing.

    Args:
        text: A label or a group's name.
    """
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    return text.replace("İ", "i").replace("ı", "i").casefold()


def label_key(label: str) -> str:
    """A key that is the same for every spelling of one label: "Good " and "good", "1" and "1.0".

    Args:
        label: The label as text.
    """
    label = folded(label).removeprefix(_FASTTEXT_PREFIX)
    if (number := as_number(label)) is not None and abs(number) < 1e15:
        return repr(number + 0.0)  # Adding 0.0 turns -0.0 into 0.0.
    return label


def means_no_label(label: str) -> bool:
    """Whether the cell is empty, or says "?", "unlabelled", "skip" or the like.

    Args:
        label: The cell as text.
    """
    return is_missing(label) or _NO_LABEL.fullmatch(label) is not None


def non_labels(labels: Collection[str], classes: Collection[str] = ()) -> set[str]:
    """Those of the labels that mean "no label".

    Args:
        labels: A column's values. If they include "+", then "-" is a label.
        classes: Known classes, which are always labels. If any is a number, -1 means no label.
    """
    known = set(map(label_key, classes))
    if "+" in labels:
        known.add("-")
    has_codes = any(as_number(name) is not None for name in classes)
    found = (x for x in labels if means_no_label(x) or (has_codes and as_number(x) == -1))
    return {label for label in found if label_key(label) not in known}


def sentiment_of(label: str) -> str | None:
    """The sentiment that a label names, such as "negative" for "neg" and "bad"; or None.

    Args:
        label: The label as text.
    """
    return found.lastgroup if (found := _SENTIMENTS.fullmatch(label_key(label))) else None


def label_number(label: str) -> float | None:
    """The rating in "4", "__label__4", "4 stars", "4.0 out of 5 stars" or "★★★★☆"; or None.

    Args:
        label: The label as text.
    """
    if (number := as_number(label_key(label))) is not None:
        return number
    if re.fullmatch(r"[★⭐☆\ufe0f ]+", label):
        return label.count("★") + label.count("⭐")
    numbers = [as_number(found) or 0.0 for found in _NUMBERS.findall(label_key(label))]
    # Of two, the larger is the top of the scale, which some languages put first.
    return min(numbers) if len(numbers) in (1, 2) and "|" not in label else None


def class_order(label: str) -> tuple[float, str]:
    """A sort key: numbers by size and words by the alphabet, which puts 0, bad and negative first.

    Args:
        label: A class's name.
    """
    return as_number(label) or 0.0, label_key(label)


class LabelRule(NamedTuple):
    """`OLD=NEW`. `bounds` are what a rating must satisfy, if `old` is a number or a range."""

    old: str
    new: str
    bounds: tuple[tuple[Callable[[float, float], bool], float], ...]

    @classmethod
    def parse(cls, text: str) -> "LabelRule":
        """Reads one rule.

        Args:
            text: Such as `bad=negative`, `1..2=negative` or `>0=positive`. An empty NEW means
                `DROP`.
        """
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
        """Whether `old` is a range or a comparison, and not one label."""
        return bool(self.bounds) and as_number(self.old) is None

    def matches(self, label: str) -> bool:
        """Whether the rule applies to a label, by its spelling or by the rating in it.

        Args:
            label: The label as text.
        """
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
        """Reads a map.

        Args:
            text: Rules with commas between them. An empty text gives a map that changes nothing.
        """
        return cls(tuple(map(LabelRule.parse, filter(str.strip, text.split(",")))))

    def classes(self) -> list[str]:
        """The classes that the rules produce."""
        return [rule.new for rule in self.rules if rule.new.casefold() != DROP]

    def apply(self, labels: Iterable[str], place: Callable[[str], str]) -> dict[str, str | None]:
        """What each label becomes, or None if it is dropped.

        A map that gives names to some ratings is refused if it leaves another rating a number.

        Args:
            labels: The distinct labels.
            place: Says where a label first stands, for the message.
        """
        mapped: dict[str, str | None] = {}
        unmapped_ratings = []
        has_named_a_rating = False
        for label in labels:
            rule = next((rule for rule in self.rules if rule.matches(label)), None)
            if rule is None:
                mapped[label] = label
                if label_number(label) is not None:
                    unmapped_ratings.append(label)
            elif rule.new.casefold() == DROP:
                mapped[label] = None
            else:
                mapped[label] = rule.new
                if rule.bounds and as_number(rule.new) is None:
                    has_named_a_rating = True
        if unmapped_ratings and has_named_a_rating:
            first = unmapped_ratings[0]
            raise InputError(
                f"{place(first)}: --label_map says nothing of the label {first}. Give"
                f" it a class, or add {label_number(first):g}={DROP}."
            )
        return mapped

    def unused_rules(self, labels: Collection[str]) -> list[LabelRule]:
        """The rules that match none of the labels.

        Args:
            labels: The distinct labels.
        """
        return [rule for rule in self.rules if not any(map(rule.matches, labels))]


def unify_labels(
    labels: Sequence[str], place: Callable[[int], str], in_python: bool = False
) -> list[str]:
    """Each label in the commonest spelling of its class.

    Args:
        labels: Each row's label.
        place: Says where label i stands, for a message.
        in_python: Whether the caller is the Python interface. Messages then name no flags, and a
            label that means "no label" is refused. A file's reader has left those out already.

    Raises:
        InputError: The labels are not classes that can be learnt.
    """
    counts = collections.Counter(labels)
    keys = {label: label_key(label) for label in counts}
    spellings: dict[str, str] = {}
    sizes: collections.Counter[str] = collections.Counter()
    for label, count in counts.most_common():
        spellings.setdefault(keys[label], label)
        sizes[keys[label]] += count

    def where(key: str) -> str:
        return place(next(i for i, label in enumerate(labels) if keys[label] == key))

    if in_python and (blank := non_labels(counts)):
        label = min(blank)
        raise InputError(f"{where(keys[label])} is {shorten(label)}, no label. Leave that row out.")
    fault = (
        _continuous_scale(spellings, sizes, where)
        or _several_labels(spellings, where)
        or _synonyms(spellings, where)
        or _unusable_sizes(spellings, sizes, where)
    )
    if fault:
        raise InputError(f"{fault.message}." if in_python else f"{fault.message}{fault.flags}.")
    return [spellings[keys[label]] for label in labels]


class _Fault(NamedTuple):
    """Why classes cannot be learnt. The checks below take classes by their `label_key`."""

    message: str
    flags: str = ""  # The end of the message in a command: the flags that mend it.


def _continuous_scale(
    spellings: dict[str, str], sizes: collections.Counter[str], where: Callable[[str], str]
) -> _Fault | None:
    fractions = [key for key in spellings if (number := as_number(key)) and number % 1]
    if fractions and len(spellings) > min(_MAX_FRACTIONAL_CLASSES, sizes.total() / 2):
        return _Fault(
            f"{where(fractions[0])}: the label {spellings[fractions[0]]} is one of"
            f" {len(spellings):,} values on a continuous scale, not a class. Cut the scale into"
            " classes",
            ", as in --label_map='<0=negative,0=drop,>0=positive'",
        )
    return None


def _several_labels(spellings: dict[str, str], where: Callable[[str], str]) -> _Fault | None:
    for key, label in spellings.items():
        listed = {label_key(part.strip("[]'\" ")) for part in re.split(r"[|,;#]", label)}
        is_list = len(listed - {""}) > 1 and ("|" in label or listed & spellings.keys())
        # "Food and drink" is one class, unless "food" and "drink" are classes too.
        joined = {label_key(part) for part in re.split(r"[/+&]| and ", label)}
        joins_classes = len(joined) > 1 and joined <= spellings.keys()
        if as_number(key) is None and (is_list or joins_classes):
            return _Fault(
                f"{where(key)} has several labels, {shorten(label)}, and a text can have only one."
                " Choose one, or leave such rows out",
                ", as in --label_map='a|b=drop'",
            )
    return None


def _synonyms(spellings: dict[str, str], where: Callable[[str], str]) -> _Fault | None:
    by_sentiment: dict[str, str] = {}
    for key, label in spellings.items():
        sentiment = sentiment_of(key)
        if sentiment and (first := by_sentiment.setdefault(sentiment, label)) != label:
            return _Fault(
                f"{where(key)}: the label {shorten(label)} seems to mean {shorten(first)}, which"
                " other rows have. Give the class one name",
                f", as with --label_map={label}={first}",
            )
    return None


def _unusable_sizes(
    spellings: dict[str, str], sizes: collections.Counter[str], where: Callable[[str], str]
) -> _Fault | None:
    """Too many classes, only one, or a class of one row."""
    rarest = min(sizes, key=lambda key: sizes[key])
    if len(spellings) > MAX_CLASSES:
        return _Fault(
            f"{where(rarest)}: {shorten(spellings[rarest])} is one of {len(spellings):,} different"
            f" labels, and the limit is {MAX_CLASSES} classes. Merge them",
            " with --label_map, or check --label_column",
        )
    if len(spellings) == 1:
        return _Fault(
            f"{where(rarest)} and every other labelled row is {shorten(spellings[rarest])}."
            " Learning takes two classes or more"
        )
    if sizes[rarest] == 1:
        return _Fault(
            f"{where(rarest)} is the only row labelled {shorten(spellings[rarest])}. If that is a"
            " typing error, correct it; if not, add rows, or merge or drop the class",
            " with --label_map=OLD=NEW or OLD=drop",
        )
    return None
