"""Which differences between groups are more than chance, and more than style.

The intervals of one table hold together (Bonferroni), so many groups bring no more false alarms
than two. They allow for the chance in who happened to write, even if every row is labelled.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from saim2_jax.stats.groups import GroupShares
from saim2_jax.stats.tallies import Tally

# The family-wise error rate. At most one table in ten should have a false alarm. Periods' intervals
# are conservative already, but those of other groups need a lower nominal rate to achieve that.
_ERROR_RATE_OF_PERIODS, _ERROR_RATE_OF_GROUPS = 0.1, 0.06
# How far a group's variance moves to that which it would have if there were no difference. All the
# way would give too many false alarms in small groups, whose counts are skewed.
_NULL_VARIANCE_WEIGHT = 0.75
_FEWEST_TO_POOL = 6  # Among fewer periods, each would pull the one before it towards itself.
Verdict = Literal["higher", "lower", "undecided"]


class Difference(NamedTuple):
    """A difference between two shares, with its interval, in percentage points."""

    points: float
    low: float
    high: float
    verdict: Verdict

    @classmethod
    def of(cls, points: float, low: float, high: float) -> "Difference":
        """Converts fractions to points. There is a verdict if the interval leaves out 0.

        Args:
            points: The difference, as a fraction.
            low: Its interval's lower end, as a fraction.
            high: The upper end.
        """
        points, low, high = _in_points(points), _in_points(low), _in_points(high)
        if low > 0:
            return cls(points, low, high, "higher")
        if high < 0:
            return cls(points, low, high, "lower")
        return cls(points, low, high, "undecided")


def _in_points(fraction: float) -> float:
    return round(100 * float(fraction), 2) + 0.0  # Adding 0.0 turns -0.0 into 0.0.


def differences(
    found: GroupShares, rows: np.ndarray, before: Sequence[int | None], margin: float = 0
) -> list[list[Difference]]:
    """Each group's shares less those of its reference: the period before, or all other rows.

    Args:
        found: The estimates for G groups and k classes.
        rows: `[G]`, the groups' sizes.
        before: For each group, the index of the period before it; its own index if it is the first
            period; or None to compare it with all other rows.
        margin: A margin, as a fraction, that is added to both sides of every interval.

    Returns:
        `[G][k]` differences. A group with no reference has an empty list.
    """
    is_period, earlier, is_compared = _pairs(before)
    if not is_compared.any():
        return [[] for _ in rows]
    shares = np.array([estimate.shares for estimate in found.estimates])
    sizes = rows[:, None].astype(float)

    # A group is judged by its own rows, but the period before it borrows from all periods. With
    # several series that would shrink one that is always high, which would then seem to rise.
    has_several_series = np.sum(~is_compared) > 1
    can_pool = len(rows) >= _FEWEST_TO_POOL and not has_several_series
    own, of_periods = found.alone, found.pooled if can_pool else found.alone

    def reference(if_period: np.ndarray, if_rest: np.ndarray, power: int = 1) -> np.ndarray:
        """The earlier period's value, or the other groups' weighted mean.

        The variance of such a mean takes the weights to the `power` 2.
        """
        weighted = sizes**power * if_rest
        rest = (weighted.sum(axis=0) - weighted) / (sizes.sum() - sizes) ** power
        return np.where(is_period, if_period[earlier], rest)

    points = shares - reference(shares, shares)
    centre = own.mean - reference(of_periods.mean, own.mean)
    variance = own.variance + reference(of_periods.variance, own.variance, power=2)
    # As in Wilson's interval, the end nearer to 0 uses the variance that the group would have if
    # it were like its reference.
    excess = (found.row_variances - reference(found.row_variances, found.row_variances)).clip(0)
    null_variance = np.maximum(variance - _NULL_VARIANCE_WEIGHT * excess / sizes, variance / 2)

    classes = shares.shape[1]
    tests_per_group = classes if classes > 2 else 1  # Two classes mirror each other.
    z = ndtri((1 + _level(is_period, is_compared, tests_per_group)) / 2)
    margin = margin + 0.5 / sizes  # The second term is the continuity correction.
    low = centre - z * np.where(centre > 0, null_variance, variance) ** 0.5 - margin
    high = centre + z * np.where(centre < 0, null_variance, variance) ** 0.5 + margin
    # Allow for the gap's relative error, and keep the reported difference inside its interval.
    low = np.minimum(low - found.gap_errors * np.abs(low), points).clip(-1)
    high = np.maximum(high + found.gap_errors * np.abs(high), points).clip(max=1)
    return [
        list(map(Difference.of, points[group], low[group], high[group])) if compared else []
        for group, compared in enumerate(is_compared)
    ]


def differences_of_tally(
    tally: Tally, before: Sequence[int | None]
) -> list[list[Difference | None]]:
    """As `differences`, for plain counts such as those of themes, by Newcombe's interval.

    Args:
        tally: Of G groups and t questions.
        before: As for `differences`.

    Returns:
        `[G][t]`, with None where a group or its reference has no row to count.
    """
    is_period, earlier, is_compared = _pairs(before)
    other = Tally(*(np.where(is_period, sums[earlier], sums.sum(axis=0) - sums) for sums in tally))
    is_known = is_compared[:, None] & (tally.rows > 0) & (other.rows > 0)
    level = _level(is_period, is_compared, tally.hits.shape[1])
    (own_low, own_high), (other_low, other_high) = tally.interval(level), other.interval(level)
    points = tally.shares - other.shares
    low = points - np.hypot(tally.shares - own_low, other_high - other.shares)
    high = points + np.hypot(own_high - tally.shares, other.shares - other_low)
    return [
        [Difference.of(*ends) if known else None for known, *ends in zip(*group, strict=True)]
        for group in zip(is_known, points, low, high, strict=True)
    ]


def _pairs(before: Sequence[int | None]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which groups are periods `[G, 1]`, the one before each `[G]`, and which are compared."""
    is_period = np.array([place is not None for place in before])[:, None]
    is_compared = [len(before) > 1 and place != own for own, place in enumerate(before)]
    return is_period, np.array([place or 0 for place in before]), np.array(is_compared)


def _level(is_period: np.ndarray, is_compared: np.ndarray, columns: int) -> float:
    """Each interval's level, by Bonferroni's correction.

    A single comparison counts as two, to leave some room for the error of its variance.
    """
    error_rate = _ERROR_RATE_OF_PERIODS if is_period.any() else _ERROR_RATE_OF_GROUPS
    return 1 - error_rate / max(columns * is_compared.sum(), 2)
