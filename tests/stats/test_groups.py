"""Groups' shares and their differences, on simulated models whose errors are known."""

import numpy as np
import pytest
from scipy.special import softmax

from saim2_jax.stats.differences import differences, differences_of_tally
from saim2_jax.stats.groups import Groups, group_shares
from saim2_jax.stats.prediction_powered import Moments, prediction_powered_shares, wilson_interval
from saim2_jax.stats.tallies import Tally


def table(rng, rates, size, labelled=200, styles=0.0, skill=4):
    """The estimates, each group's true share of the first class, and the drawn rows.

    A group's `styles` move all of its scores, and nothing but the labels tells of that.
    """
    groups = np.repeat(np.arange(len(rates)), size)
    labels = (rng.random(len(groups)) >= np.repeat(rates, size)).astype(int)
    logits = skill * np.eye(2)[labels] + rng.normal(size=(len(labels), 2))
    logits[:, 0] += np.broadcast_to(styles, len(rates))[groups]
    scores, rows = softmax(logits, axis=1), rng.permutation(len(labels))[:labelled]
    sums, sizes = scores.reshape(-1, size, 2).sum(axis=1), np.full(len(rates), size)
    drawn = groups[rows], labels[rows], scores[rows]
    overall = prediction_powered_shares(scores[rows], labels[rows], Moments.of(scores))
    tally = Groups(sizes, sums, scores.T @ scores, np.full(len(rates), 0.05))
    return group_shares(tally, *drawn, overall, None), 1 - labels.reshape(-1, size).mean(1), drawn


def ends(found):
    return np.array([estimate[:3] for estimate in found.estimates])[:, :, 0].T


def verdicts(found, size, as_periods):
    count = len(found.estimates)
    before = [max(place - 1, 0) if as_periods else None for place in range(count)]
    return [each[0].verdict for each in differences(found, np.full(count, size), before) if each]


@pytest.mark.parametrize("rates", [[0.25] * 10, np.linspace(0.05, 0.45, 10), [0.1] * 8 + [0.7] * 2])
def test_groups_borrow_strength_and_their_intervals_hold(rates):
    rng, records = np.random.default_rng(0), []
    for _ in range(30):
        found, truth, (groups, labels, _) = table(rng, rates, 300)
        (shares, low, high), labelled = ends(found), np.bincount(groups)
        own = np.bincount(groups, labels == 0) / labelled
        own_low, own_high = wilson_interval(own, labelled, 0.95)
        holds = (low <= truth) & (truth <= high)
        records.append(
            [holds, abs(shares - truth), abs(own - truth), high - low, own_high - own_low]
        )
    coverage, error, own_error, width, own_width = np.mean(records, axis=(0, 2))
    assert coverage > 0.9 and error < 0.55 * own_error and width < 0.55 * own_width


def test_labels_tell_a_style_from_a_difference():
    rng, holds, invented = np.random.default_rng(0), [], 0
    for _ in range(40):
        found, truth, _ = table(rng, [0.5, 0.5], 1000, styles=[-2, 2], skill=2)
        _, low, high = ends(found)
        holds.append((low <= truth) & (truth <= high))
        invented += set(verdicts(found, 1000, False)) != {"undecided"}
    assert np.mean(holds) > 0.9 and invented <= 4


def test_a_group_without_labelled_rows_has_a_useful_interval():
    found, truth, _ = table(np.random.default_rng(0), [0.2] * 100, 50, labelled=60)
    _, low, high = ends(found)[:, (bare := [e.labels == 0 for e in found.estimates])]
    assert sum(bare) > 40 and np.max(high - low) < 0.4
    assert np.mean((low <= truth[bare]) & (truth[bare] <= high)) > 0.9


@pytest.mark.parametrize("as_periods", [False, True])
@pytest.mark.parametrize(("groups", "size"), [(2, 345), (12, 345), (60, 30)])
def test_at_most_one_table_in_ten_invents_a_difference(groups, size, as_periods):
    rng = np.random.default_rng(0)
    tables = [verdicts(table(rng, [0.1] * groups, size)[0], size, as_periods) for _ in range(60)]
    assert np.mean([set(each) != {"undecided"} for each in tables]) <= 0.1


def test_a_month_that_doubles_is_found():
    rng, rates = np.random.default_rng(0), [0.1] * 11 + [0.2]
    last = [verdicts(table(rng, rates, 345, skill=6)[0], 345, True)[-1] for _ in range(60)]
    assert last.count("higher") >= 48


def test_a_series_that_is_always_high_does_not_seem_to_rise():
    rng, before = np.random.default_rng(0), [n - bool(n % 6) for n in range(30)]
    tables = (table(rng, [0.1] * 24 + [0.3] * 6, 70, skill=6)[0] for _ in range(40))
    changes = [differences(found, np.full(30, 70), before)[25:] for found in tables]
    centres = [(each[0].low + each[0].high) / 2 for rows in changes for each in rows]
    assert abs(np.mean(centres)) < 2


def test_a_difference_of_counts_is_newcombes():
    # The first example of Newcombe (1998), Statistics in Medicine 17, 873: 56 of 70, 48 of 80.
    rows = np.array([[80], [70]])
    _, (change,) = differences_of_tally(Tally(np.array([[48], [56]]), rows, rows), [0, 0])
    assert change == (20, 5.24, 33.39, "higher")
