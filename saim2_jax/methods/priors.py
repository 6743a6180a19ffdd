"""What a method assumes of the target's class shares: `--target_prior` and its like."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from saim2_jax.errors import InputError
from saim2_jax.features.problem import Problem
from saim2_jax.linear.self_training import self_train
from saim2_jax.methods.settings import Range
from saim2_jax.stats.estimates import Estimate

SHARES_EXAMPLE = "shares such as neg=0.1,pos=0.9"


def _prior_range(*keywords: str) -> Range:
    """Catches a misspelt prior before any data is read. Class names can only be checked later."""
    description = f"{', '.join(keywords)}, or {SHARES_EXAMPLE}"
    return Range(description, lambda text: text in keywords or "=" in text)


TARGET_PRIOR = _prior_range("source", "estimate", "balanced")
TARGET_PRIOR_HELP = f"The target's class shares: {TARGET_PRIOR.description}."
DECISION_PRIOR = _prior_range("target", "balanced", "source")
DECISION_PRIOR_HELP = f"The class shares of the rows to be predicted: {DECISION_PRIOR.description}."
FAVOUR_HELP = "Decide for the best macro-F1, where rare classes would be lost."
FALLBACK_HELP = "Do not adapt if the data contradict target_prior=source or balanced."


def resolve_prior(prior: str, problem: Problem, flag: str = "target_prior") -> np.ndarray:
    """The class shares `[k]` that a setting stands for.

    Args:
        prior: The setting: source, balanced, estimate, or the shares by name.
        problem: For its classes, and for the rows that the shares are taken from.
        flag: The setting's name, for a message.
    """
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
        return self_train(problem).shares
    try:
        return _parse_shares(prior, problem.classes)
    except ValueError as error:
        example = ",".join(f"{name}={1 / len(problem.classes):.2g}" for name in problem.classes)
        raise InputError(f"{flag}={prior}: {error}. Write it like {example}.") from error


def share_findings(estimate: Estimate, classes: Sequence[str]) -> dict[str, Any]:
    """The target's estimated shares, as JSON.

    Args:
        estimate: Of those shares.
        classes: Their names.
    """
    return {
        "estimated_shares": by_class(estimate.shares, classes),
        "share_intervals": by_class(np.column_stack([estimate.low, estimate.high]), classes),
        "share_level": estimate.level,
        "shares_rest_on": "labels" if estimate.labels else "texts",
    }


def by_class(values: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """Rounded numbers by name, as JSON.

    Args:
        values: `[k]` or `[k, n]`.
        classes: Their names.
    """
    return dict(zip(classes, np.round(np.asarray(values, float), 4).tolist(), strict=True))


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
