"""Shares of a file and its groups, from a simulated model whose errors are known."""

import numpy as np
import pytest

from saim2_jax.app.annotations import Annotations
from saim2_jax.app.record import TrainingRecord
from saim2_jax.app.sampling import Sample
from saim2_jax.app.shares import NOT_RANDOM, Predictions, class_shares
from saim2_jax.io.crossed_groups import Grouping
from saim2_jax.stats.estimates import Estimate
from saim2_jax.stats.prediction_powered import SKIPPED
from tests.support import population

RNG = np.random.default_rng(1)
# The model's own target is x and y. Of z, next month's rows, it knows nothing.
TRUTH = {"x": 10, "y": 60, "z": 80}
GROUPS = [population(RNG, [bad / 100, 1 - bad / 100], 1.5, 3000) for bad in TRUTH.values()]
LABELS, PREDICTED = (np.concatenate(parts) for parts in zip(*GROUPS, strict=True))
NAMES, HASHES, OWN = np.repeat(list(TRUTH), 3000), np.arange(9000, dtype="u8"), np.arange(6000)
UNKNOWING = TrainingRecord(HASHES[:0], HASHES[OWN], 6000, Annotations.none(2))
SHARES = np.array([0.35, 0.65])
CONFUSION = np.array([PREDICTED[label == LABELS].mean(axis=0) for label in (0, 1)])
RECORD = UNKNOWING._replace(
    estimate=Estimate(SHARES, SHARES - 0.05, SHARES + 0.05),
    confusion=CONFUSION + PREDICTED[OWN].mean(axis=0) - SHARES @ CONFUSION,
)
DRAWN = RNG.permutation(6000)[:300]


def sample_of(rows, **columns):
    table = Annotations.of([""] * len(rows), LABELS[rows], [0, 1])
    return table._replace(hashes=HASHES[rows], probabilities=PREDICTED[rows])._replace(**columns)


def count(record=RECORD, given=None, rows=OWN, read=slice(None), probabilities=PREDICTED):
    """`read` picks the rows that the model predicts."""
    keys, groups = np.unique(NAMES[rows], return_inverse=True)
    weights = (np.bincount(groups) / np.bincount(groups[read]))[groups[read]]
    keys = [(key,) for key in keys.tolist()]
    sample = Sample(None, groups[read], weights, weights > 0, keys, HASHES[rows], groups)
    given, rows = given or Annotations.none(2), rows[read]
    predicted = Predictions(sample, probabilities[rows], np.isin(rows, OWN), given)
    return class_shares(predicted, record, "ab", Grouping.as_given(["name"]))


def remembering(rows):
    estimate = RECORD.estimate._replace(labels=len(rows))
    return RECORD._replace(annotations=sample_of(rows), estimate=estimate)


def assert_holds(share, rows):
    assert share.low <= 100 * np.mean(LABELS[rows] == 0) <= share.high


def test_without_labels_groups_are_not_flattened_and_the_target_has_the_fits_figure():
    shares = count()
    assert shares.shares["a"] == (35, 30, 40)
    plain = 100 * np.ptp([predicted[:, 0].mean() for _, predicted in GROUPS[:2]])
    assert plain < shares.differences["y"]["a"].points < TRUTH["y"] - TRUTH["x"]
    for name in "xy":
        assert_holds(shares.groups[name].shares["a"], name == NAMES)


@pytest.mark.parametrize(
    "record", [RECORD, UNKNOWING._replace(margin=1.0)], ids=["adjusted", "count"]
)
@pytest.mark.parametrize("first", [0, 2990, 5990])
def test_without_labels_the_headline_is_the_groups_weighted_mean(record, first):
    rows = np.arange(first, 9000)
    rows = rows[(LABELS[rows] == 1) | (NAMES[rows] != "z")]  # One group has no such row at all.
    shares = count(record, rows=rows)
    sizes, estimates = np.transpose(
        [(g.rows, g.shares["a"].estimate) for g in shares.groups.values()]
    )
    assert shares.shares["a"].estimate == pytest.approx(
        np.average(estimates, weights=sizes), abs=0.02
    )
    if record.margin:
        assert shares.shares["a"].estimate == pytest.approx(
            100 * np.mean(PREDICTED[rows, 0] > 0.5), abs=0.01
        )


def test_a_sample_of_the_file_widens_the_intervals_which_still_hold():
    rng, held = np.random.default_rng(0), []
    whole = count(given=sample_of(DRAWN))
    for _ in range(20):
        found = count(given=sample_of(DRAWN), read=rng.permutation(6000)[:300])
        for name, (_, low, high) in ((name, found.groups[name].shares["a"]) for name in "xy"):
            held.append(low < 100 * np.mean(LABELS[name == NAMES] == 0) < high)
    assert found.rows == 6000 and np.mean(held) >= 0.9
    assert np.ptp(found.shares["a"]) > np.ptp(whole.shares["a"])


def test_a_model_without_an_estimate_claims_no_interval_and_no_difference():
    shares = count(UNKNOWING)
    assert shares.shares["a"][1:] == shares.groups["x"].shares["a"][1:] == (0, 100)
    assert not shares.differences


def test_labels_give_one_answer_whether_remembered_or_given_or_both():
    given = count(given=sample_of(DRAWN))
    assert (given.level, given.labelled_rows, given.warnings) == (95, 300, [])
    assert given.groups["x"].labelled_rows == np.sum(DRAWN < 3000)
    assert given.differences["y"]["a"].verdict == "higher"
    assert count(remembering(DRAWN)) == given
    assert count(remembering(DRAWN), sample_of(DRAWN)) == given
    assert count(remembering(DRAWN[:100]), sample_of(DRAWN[100:])).shares == given.shares


def test_the_shares_are_exact_when_every_row_is_labelled():
    shares = count(given=sample_of(OWN))
    for found, rows in (shares, OWN), (shares.groups["x"], NAMES == "x"):
        assert found.shares["a"] == pytest.approx([100 * np.mean(LABELS[rows] == 0)] * 3, abs=0.01)


def test_a_sample_of_other_rows_measures_nothing():
    later = np.arange(6000, 9000)
    shares = count(given=sample_of(DRAWN), rows=later)
    assert shares.shares == count(rows=later).shares and shares.labelled_rows == 0
    assert "300 labelled rows were not drawn from these texts" in shares.warnings[0]
    # A few of its texts stand in any month.
    assert count(given=sample_of(DRAWN), rows=np.r_[later, DRAWN[:30]]).labelled_rows == 0


@pytest.mark.parametrize("is_remembered", [False, True])
def test_a_sample_of_a_part_of_the_file_is_not_taken_for_one_of_all_of_it(is_remembered):
    labels = {"record": remembering(DRAWN)} if is_remembered else {"given": sample_of(DRAWN)}
    shares = count(rows=np.arange(9000), **labels)
    assert shares.basis == "part" and shares.groups["z"].labelled_rows == 0
    assert_holds(shares.shares["a"], slice(None))
    _, low, high = shares.groups["z"].shares["a"]
    assert low < TRUTH["z"] < high < low + 60


def test_a_part_of_the_target_is_measured_by_its_own_remembered_rows():
    shares = count(remembering(DRAWN), rows=OWN[:3000])
    assert shares.labelled_rows == np.sum(DRAWN < 3000)
    assert_holds(shares.shares["a"], OWN[:3000])


def test_rows_that_were_picked_by_hand_measure_nothing():
    picked = np.setdiff1d(np.flatnonzero(LABELS[OWN] == 0), DRAWN)[:100]
    both = sample_of(np.r_[DRAWN, picked], is_random=np.arange(400) < 300)
    assert count(given=both).shares == count(given=sample_of(DRAWN)).shares


def test_skipped_rows_widen_the_interval_by_what_they_could_be():
    labels = LABELS[DRAWN]
    labels[np.flatnonzero(labels == 0)[:50]] = SKIPPED  # The labeller left out what was painful.
    shares = count(given=sample_of(DRAWN, labels=labels))
    assert shares.labelled_rows == 250
    assert_holds(shares.shares["a"], OWN)
    assert_holds(shares.groups["y"].shares["a"], NAMES == "y")


def test_labels_that_the_model_has_learnt_and_not_remembered_stand_alone():
    by_heart = sample_of(DRAWN, probabilities=np.eye(2)[LABELS[DRAWN]])
    share = count(RECORD._replace(learnt=np.sort(HASHES[DRAWN])), by_heart).shares["a"]
    assert share.estimate == pytest.approx(100 * np.mean(LABELS[DRAWN] == 0), abs=0.01)


def test_labels_that_are_plainly_no_random_sample_measure_nothing():
    shares = count(given=sample_of(PREDICTED[OWN, 0].argsort()[:100]))
    assert shares.warnings == [NOT_RANDOM] and shares.shares == count().shares
