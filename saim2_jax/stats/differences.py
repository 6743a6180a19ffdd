"""Which differences between groups are more than chance, and more than style.

The intervals of one table hold together (Bonferroni), so many groups bring no more false alarms
than two. They allow for the chance in who happened to write, even if every row is labelled.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from saim2_jax.stats.groups import GroupShares
from saim2_jax.stats.prediction_powered import wilson_interval

# The chance that any of a table's intervals misses. Periods' intervals are cautious by themselves,
# and those of other groups need some room to keep the promise of one table in ten.
_RISK_OF_PERIODS, _RISK_OF_GROUPS = 0.1, 0.06
_LIKE_THE_OTHER = 0.75  # All the way would be too bold for small groups, whose counts are skewed.
_FEWEST_TO_POOL = 6  # Among fewer, a period would pull the one before it towards itself.
Verdict = Literal["higher", "lower", "undecided"]


class Difference(NamedTuple):
    """In percentage points."""

    points: float
    low: float
    high: float
    verdict: Verdict

    @classmethod
    def of(cls, points: float, low: float, high: float) -> "Difference":
        points, low, high = (round(100 * float(each), 2) + 0.0 for each in (points, low, high))
        return cls(points, low, high, "higher" if low > 0 else "lower" if high < 0 else "undecided")


def differences(
    found: GroupShares, rows: np.ndarray, before: Sequence[int | None], doubt: float = 0
) -> list[list[Difference]]:
    """`[G][k]`: each group less the one `before` it, or with None less all other rows.

    A group that is its own `before` has none. `doubt` widens every interval on both sides.
    """
    shares, alone, pooled = np.array([e.shares for e in found.estimates]), found.alone, found.pooled
    is_period, earlier, is_compared = _pairs(before)
    if not is_compared.any():
        return [[] for _ in rows]
    # Of several series, one that is always high would be pulled down, and then seem to rise.
    if len(rows) < _FEWEST_TO_POOL or np.sum(~is_compared) > 1:
        pooled = alone
    sizes = rows[:, None].astype(float)

    def beside(of_period: np.ndarray, of_rest: np.ndarray, power: int = 1) -> np.ndarray:
        weighted = sizes**power * of_rest
        rest = (weighted.sum(axis=0) - weighted) / (sizes.sum() - sizes) ** power
        return np.where(is_period, of_period[earlier], rest)

    # The group in question speaks for itself. What it is compared with borrows from all.
    points, centre = shares - beside(shares, shares), alone.mean - beside(pooled.mean, alone.mean)
    variance = alone.variance + beside(pooled.variance, alone.variance, power=2)
    # As in Wilson's interval, the end nearer to 0 has the chance of a group that is like the other.
    excess = found.row_variances - beside(found.row_variances, found.row_variances)
    near = np.maximum(variance - _LIKE_THE_OTHER * excess.clip(0) / sizes, variance / 2)
    level = _level(is_period, is_compared, shares.shape[1] if shares.shape[1] > 2 else 1)
    slack = doubt + 0.5 / sizes  # Counts are whole numbers.
    low = centre - ndtri((1 + level) / 2) * np.where(centre > 0, near, variance) ** 0.5 - slack
    high = centre + ndtri((1 + level) / 2) * np.where(centre < 0, near, variance) ** 0.5 + slack
    low = np.minimum(low - found.gap_errors * np.abs(low), points).clip(-1)
    high = np.maximum(high + found.gap_errors * np.abs(high), points).clip(max=1)
    return _listed(is_compared, points, low, high)


def differences_of_counts(
    counts: np.ndarray, rows: np.ndarray, before: Sequence[int | None]
) -> list[list[Difference]]:
    """As `differences`, of `counts` `[G, t]` among random `rows`, by Newcombe's interval."""
    is_period, earlier, is_compared = _pairs(before)
    if not (is_compared.any() and counts.size):
        return [[] for _ in rows]
    sizes, level = rows[:, None], _level(is_period, is_compared, counts.shape[1])
    other_sizes = np.where(is_period, sizes[earlier], sizes.sum() - sizes)
    others = np.where(is_period, counts[earlier], counts.sum(axis=0) - counts) / other_sizes
    own = counts / sizes
    own_low, own_high = wilson_interval(own, sizes, level)
    other_low, other_high = wilson_interval(others, other_sizes, level)
    low = own - others - np.hypot(own - own_low, other_high - others)
    high = own - others + np.hypot(own_high - own, others - other_low)
    return _listed(is_compared, own - others, low, high)


def _pairs(before: Sequence[int | None]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which groups are periods `[G, 1]`, the one before each `[G]`, and which are compared."""
    is_period = np.array([place is not None for place in before])[:, None]
    is_compared = [len(before) > 1 and place != own for own, place in enumerate(before)]
    return is_period, np.array([place or 0 for place in before]), np.array(is_compared)


def _level(is_period: np.ndarray, is_compared: np.ndarray, columns: int) -> float:
    """Of one interval. With one comparison Bonferroni would leave no room for a rough variance."""
    risk = _RISK_OF_PERIODS if is_period.any() else _RISK_OF_GROUPS
    return 1 - risk / max(columns * is_compared.sum(), 2)


def _listed(is_compared: np.ndarray, *columns: np.ndarray) -> list[list[Difference]]:
    return [
        list(map(Difference.of, *ends)) if has_one else []
        for has_one, *ends in zip(is_compared, *columns, strict=True)
    ]
