"""What a method assumes of the target's class shares: `--target_prior` and its like."""

from collections.abc import Mapping, Sequence

import numpy as np

from saim2_jax.errors import InputError
from saim2_jax.methods.problem import Problem
from saim2_jax.methods.settings import Range
from saim2_jax.methods.teacher.teacher import Teacher

SHARES_EXAMPLE = "shares such as neg=0.1,pos=0.9"


def prior_range(*keywords: str) -> Range:
    """Catches a misspelt prior before any data is read. Class names can only be checked later."""
    description = f"{', '.join(keywords)}, or {SHARES_EXAMPLE}"
    return Range(description, lambda text: text in keywords or "=" in text)


TARGET_PRIOR = prior_range("source", "estimate", "balanced")
TARGET_PRIOR_HELP = f"The target's class shares: {TARGET_PRIOR.description}."


def resolve_prior(
    prior: str,
    problem: Problem,
    known: Mapping[str, np.ndarray] | None = None,
    flag: str = "target_prior",
) -> np.ndarray:
    """The shares `[k]` that the text stands for. `known` has those that the caller worked out."""
    if known and prior in known:
        return known[prior]
    if prior == "source":
        if not problem.own_rows:
            raise InputError(
                f"There is no source to take the shares from. Give another {flag}, such as "
                "balanced."
            )
        return problem.without_examples().source_shares
    if prior == "balanced":
        return np.full(len(problem.classes), 1 / len(problem.classes))
    if prior == "estimate":
        return Teacher(problem).shares_to_train_with()
    try:
        return _parse_shares(prior, problem.classes)
    except ValueError as error:
        example = ",".join(f"{name}={1 / len(problem.classes):.2g}" for name in problem.classes)
        raise InputError(f"{flag}={prior}: {error}. Write it like {example}.") from error


def _parse_shares(text: str, classes: Sequence[str]) -> np.ndarray:
    shares = np.zeros(len(classes))
    rest = text
    while rest:  # Split at "=" first, since a class's name may hold a comma.
        name, _, rest = rest.partition("=")
        number, _, rest = rest.partition(",")
        place = _find_class(name.strip(), classes)
        if shares[place]:
            raise ValueError(f"it names {classes[place]!r} twice")
        shares[place] = _parse_share(number.strip())
    if not shares.all():
        raise ValueError(f"it has no share for {classes[int(shares.argmin())]!r}")
    if abs(shares.sum() - 1) > 0.005 * len(classes) + 1e-9:  # Rounding, as in 0.33 three times.
        raise ValueError(f"the shares add up to {shares.sum():g} and not 1")
    return shares / shares.sum()


def _parse_share(text: str) -> float:
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = np.nan
    if not 0 < share < 1:
        raise ValueError(f"{text!r} is not a share above 0 and below 1")
    return share


def _find_class(name: str, classes: Sequence[str]) -> int:
    """By its name in any case, or by a beginning that only it has. Numbers are never cut short."""
    folded = [label.casefold() for label in classes]
    matches = [i for i, label in enumerate(classes) if label == name]
    matches = matches or [i for i, label in enumerate(folded) if label == name.casefold()]
    if not matches and name[:1].isalpha():
        matches = [i for i, label in enumerate(folded) if label.startswith(name.casefold())]
    if len(matches) != 1:
        raise ValueError(f"{name!r} is not the name of one class")
    return matches[0]
