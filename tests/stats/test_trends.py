import numpy as np
import pytest

from saim2_jax.stats.differences import differences_of_tally
from saim2_jax.stats.estimates import Estimate
from saim2_jax.stats.groups import Groups, group_shares
from saim2_jax.stats.tallies import Tally
from saim2_jax.stats.trends import UNKNOWN, class_trends, tally_trends
from tests.support import population

MONTHS = np.arange(12)


def verdicts(rates, trials=100):
    """Of a classifier that is right about nine times in ten, on months of 345 rows."""
    rng, found = np.random.default_rng(0), []
    for _ in range(trials):
        scores = np.array([population(rng, [p, 1 - p], 2.5, 345)[1] for p in rates])
        flat, shares = scores.reshape(-1, 2), np.array([np.mean(rates), 1 - np.mean(rates)])
        groups = Groups(np.full(12, 345), scores.sum(axis=1), flat.T @ flat, np.zeros(12))
        overall = Estimate(shares, shares - 0.03, shares + 0.03)
        fit = group_shares(groups, MONTHS[:0], MONTHS[:0], flat[:0], overall, None)
        found.append(class_trends(fit, MONTHS, MONTHS, 1)[0].verdict)
    return found


def test_a_steady_rise_is_found_and_a_flat_series_seldom_has_a_trend():
    assert verdicts(np.linspace(0.1, 0.2, 12)).count("higher") >= 90
    assert verdicts(np.full(12, 0.15)).count("undecided") >= 90


def test_the_change_is_along_the_line_in_time_and_one_spike_is_no_trend():
    times, rows = np.array([0, 1, 2, 10]), np.full((4, 3), 1000.0)
    rows[1:, 2] = 0  # Only one period has any row to count.
    shares = np.column_stack([0.1 + 0.02 * times, [0.1, 0.5, 0.1, 0.1], np.ones(4)])
    steady, spike, lone = tally_trends(Tally(shares * rows, rows, rows), times)
    assert (steady.points, steady.verdict, spike.verdict, lone) == (
        20,
        "higher",
        "undecided",
        UNKNOWN,
    )


def test_weighted_rows_count_for_fewer_and_a_group_without_any_has_no_difference():
    is_hit, weights = np.array([[1], [0], [1], [1]], bool), np.array([3.0, 1, 5, 5])
    tally = Tally.of(is_hit, np.array([[1], [1], [1], [0]]), weights, np.array([0, 0, 1, 2]), 3)
    assert tally.shares[:, 0].tolist() == [0.75, 1, 0]
    assert tally.rows[:, 0] == pytest.approx([1.6, 1, 0])
    first, _, third = differences_of_tally(tally, [None] * 3)
    assert first[0].points == -25 and third == [None]


def test_the_interval_of_a_few_rows_ends_on_whole_rows():
    estimate = Estimate(np.array([0.45]), np.array([0.25]), np.array([0.66]))
    assert [(e.low[0], e.high[0]) for e in map(estimate.among, (2, 4, 300))] == [
        (0, 1),
        (0.25, 0.75),
        (0.25, 0.66),
    ]
