"""Whether a share rises or falls over a whole series, which no single step may show."""

import numpy as np
from scipy.special import ndtri

from saim2_jax.stats.differences import Difference
from saim2_jax.stats.groups import GroupShares, Posterior
from saim2_jax.stats.tallies import Tally

_ERROR_RATE = 0.08  # Of all trends of a table together. It leaves room below one in ten.
UNKNOWN = Difference.of(0, -1, 1)


def class_trends(
    found: GroupShares, periods: np.ndarray, times: np.ndarray, series: int, margin: float = 0
) -> list[Difference]:
    """For each class, the change from the first period to the last along a fitted line.

    Args:
        found: The estimates for G groups and k classes.
        periods: `[T]`, the places of one series' groups.
        times: `[T]`, when each begins, in any unit.
        series: How many series the table has.
        margin: As for `differences`.
    """
    shares = np.array([found.estimates[place].shares for place in periods])
    if len(periods) < 2:
        return [UNKNOWN] * shares.shape[1]
    own = Posterior(found.alone.mean[periods], found.alone.variance[periods])
    weights, errors = _change(times, own)
    tests = series * (shares.shape[1] if shares.shape[1] > 2 else 1)  # Two mirror each other.
    centre, reach = np.sum(weights * own.mean, axis=0), _quantile(tests) * errors + margin
    points, low, high = np.sum(weights * shares, axis=0), centre - reach, centre + reach
    # As in `differences`: the gap's relative error, and the reported change inside its interval.
    low = np.minimum(low - found.gap_errors * np.abs(low), points)
    high = np.maximum(high + found.gap_errors * np.abs(high), points)
    return list(map(Difference.of, *np.clip([points, low, high], -1, 1)))


def tally_trends(tally: Tally, times: np.ndarray) -> list[Difference]:
    """The same for each of t questions.

    Args:
        tally: `[T, t]`, of the periods.
        times: `[T]`, when each begins.
    """
    found = []
    for shares, rows in zip(tally.shares.T, tally.rows.T, strict=True):
        if np.count_nonzero(rows) < 2:
            found.append(UNKNOWN)
            continue
        usual = (shares @ rows + 1) / (rows.sum() + 2)  # Laplace's rule keeps a variance above 0.
        own = Posterior(shares[rows > 0, None], usual * (1 - usual) / rows[rows > 0, None])
        weights, [error] = _change(times[rows > 0], own)
        # The second term is the continuity correction: half a row of the period that weighs most.
        reach = (
            _quantile(tally.hits.shape[1]) * error + np.max(np.abs(weights.T) / rows[rows > 0]) / 2
        )
        change = np.sum(weights * own.mean)
        found.append(Difference.of(*np.clip([change, change - reach, change + reach], -1, 1)))
    return found


def _change(times: np.ndarray, values: Posterior) -> tuple[np.ndarray, np.ndarray]:
    """The c `[T, k]` for which Σ c y is the change along the line, and its standard errors `[k]`.

    This is weighted least squares. If the periods scatter around the line more than their variances
    explain, as with one spike, the errors grow by that much.
    """
    precision, x = 1 / values.variance.clip(1e-9), (times[:, None] - times.min()) / np.ptp(times)
    x = x - np.sum(precision * x, axis=0) / precision.sum(axis=0)
    spread = np.sum(precision * x**2, axis=0)
    weights = precision * x / spread
    level = np.sum(precision * values.mean, axis=0) / precision.sum(axis=0)
    residuals = values.mean - level - x * np.sum(weights * values.mean, axis=0)
    dispersion = np.sum(precision * residuals**2, axis=0) / max(len(times) - 2, 1)
    return weights, np.sqrt(np.maximum(dispersion, 1) / spread)


def _quantile(tests: int) -> float:
    return float(ndtri(1 - _ERROR_RATE / tests / 2))
