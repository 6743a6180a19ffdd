"""A method's settings: each has a default, a line of help and a range."""

import dataclasses
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from saim2_jax.errors import InputError


class Range(NamedTuple):
    """The values that a setting allows, and how to describe them to the user."""

    description: str
    holds: Callable[[Any], bool]


class LogUniform(NamedTuple):
    """Numbers between two positive ends, each order of magnitude as likely as any other."""

    low: float
    high: float


# For each setting that is worth tuning, a list of values or a `LogUniform`.
SearchSpace = dict[str, Sequence[Any]]

ANY = Range("anything", lambda value: True)
POSITIVE = Range("above 0", lambda value: 0 < value < math.inf)
NOT_NEGATIVE = Range("0 or more", lambda value: 0 <= value < math.inf)
BELOW_ONE = Range("in [0, 1)", lambda value: 0 <= value < 1)

MOST_COUNTED = 10_000_000  # Of steps, rows in a batch and the like.

_KINDS = {
    bool: (bool, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str, "text"),
}


def up_to(most: int) -> Range:
    """The range from 1 to `most`."""
    return Range(f"from 1 to {most:,}", lambda value: 1 <= value <= most)


def one_of(*choices: str) -> Range:
    """The range that allows only these `choices`."""
    return Range(f"one of {', '.join(choices)}", lambda value: value in choices)


def setting(default: Any, help: str, allowed: Range = ANY, added: bool = False) -> Any:
    """A field of a method, and a flag of the commands.

    Args:
        default: A number, bool or text, which also fixes the type. Only floats are traced.
        help: The flag's line of help.
        allowed: Its range.
        added: Whether it is new in a released method. At its default it then renames no stored
            work.
    """
    metadata = {"help": help, "allowed": allowed, "added": added}
    metadata["pytree_node"] = isinstance(default, float)
    return dataclasses.field(default=default, metadata=metadata)


def static(**options: Any) -> Any:
    """A field of a stage that decides shapes or control flow, so that changing it recompiles.

    Args:
        **options: Those of `dataclasses.field`, such as `default`.
    """
    return dataclasses.field(metadata={"pytree_node": False}, **options)


def check_setting(field: dataclasses.Field, value: Any) -> None:
    """Raises `InputError` if a value has the wrong type, or is out of range.

    Args:
        field: A method's field, made by `setting`.
        value: What it was given.
    """
    if "help" not in field.metadata or type(field.default) not in _KINDS:
        raise InputError(f"The field {field.name} must be a setting() of a number, bool or text.")
    kind, kind_name = _KINDS[type(field.default)]
    if not isinstance(value, kind):
        raise InputError(f"{field.name} must be {kind_name}, and is {value!r}.")
    allowed = field.metadata["allowed"]
    if type(field.default) is int and allowed in (POSITIVE, NOT_NEGATIVE) and allowed.holds(value):
        allowed = Range(f"at most {MOST_COUNTED:,}", lambda count: count <= MOST_COUNTED)
    if not allowed.holds(value):
        raise InputError(f"{field.name} must be {allowed.description}, and is {value!r}.")
