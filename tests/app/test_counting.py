"""Shares of rows that stream past, from a simulated model whose errors are known."""

import numpy as np
import pytest

from saim2_jax.app.counting import NOT_RANDOM, ShareCounter
from saim2_jax.app.sample import Sample
from saim2_jax.app.seen import Seen, checksum, fingerprints
from saim2_jax.app.survey import Batch
from saim2_jax.errors import InputError
from saim2_jax.io.crossed_groups import Grouping
from saim2_jax.stats.prediction_powered import SKIPPED
from saim2_jax.stats.shares import Estimate
from tests.support import population

RNG = np.random.default_rng(1)
# The model's own target is x and y. Of z, next month's rows, it knows nothing.
TRUTH = {"x": 10, "y": 60, "z": 80}
GROUPS = [population(RNG, [bad / 100, 1 - bad / 100], 1.5, 3000) for bad in TRUTH.values()]
LABELS, PREDICTED = (np.concatenate(parts) for parts in zip(*GROUPS, strict=True))
NAMES, PRINTS, OWN = np.repeat(list(TRUTH), 3000), np.arange(9000, dtype="u8"), np.arange(6000)
SEEN = Seen.nothing(2)._replace(
    target=PRINTS[OWN],
    target_checksum=checksum(PRINTS[OWN]),
    rows=6000,
    estimate=Estimate(*np.array([[0.35, 0.65], [0.3, 0.6], [0.4, 0.7]])),
    profiles=np.array([PREDICTED[label == LABELS].mean(axis=0) for label in (0, 1)]),
)
DRAWN = RNG.permutation(6000)[:300]


def sample_of(rows, **columns):
    yes = np.ones(len(rows), bool)
    return Sample(PRINTS[rows], LABELS[rows], PREDICTED[rows], yes, ~yes)._replace(**columns)


def count(seen=SEEN, given=None, rows=OWN, chunks=8):
    counter = ShareCounter("ab", None, seen, Grouping.as_given(["name"]), given)
    for part in np.array_split(rows, chunks):
        keys = [(name,) for name in NAMES[part].tolist()]
        counter.add(Batch(PREDICTED[part], None, PRINTS[part], keys))
    return counter.result()


def remembering(rows):
    seen = SEEN._replace(sample=sample_of(rows), taught=np.sort(PRINTS[rows]))
    return seen._replace(estimate=SEEN.estimate._replace(labels=len(rows)), rows=0)


def assert_holds(share, rows):
    assert share.low <= 100 * np.mean(LABELS[rows] == 0) <= share.high


def test_without_labels_groups_are_not_flattened_and_the_target_has_the_fits_figure():
    shares = count()
    assert shares.shares["a"] == (35, 30, 40)
    plain = 100 * np.ptp([predicted[:, 0].mean() for _, predicted in GROUPS[:2]])
    assert plain < shares.differences["y"]["a"].points < TRUTH["y"] - TRUTH["x"]
    for name in "xy":
        assert_holds(shares.groups[name].shares["a"], name == NAMES)
    assert count(chunks=1) == shares


def test_a_model_without_an_estimate_claims_no_interval_and_no_difference():
    shares = count(Seen.nothing(2))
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
    labels = {"seen": remembering(DRAWN)} if is_remembered else {"given": sample_of(DRAWN)}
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
    share = count(SEEN._replace(source=np.sort(PRINTS[DRAWN])), by_heart).shares["a"]
    assert share.estimate == pytest.approx(100 * np.mean(LABELS[DRAWN] == 0), abs=0.01)


def test_labels_that_are_plainly_no_random_sample_measure_nothing():
    shares = count(given=sample_of(PREDICTED[OWN, 0].argsort()[:100]))
    assert shares.warnings == [NOT_RANDOM] and shares.shares == count().shares


def test_too_many_groups_are_refused():
    counter = ShareCounter("ab", None, SEEN, Grouping.as_given(["id"]))
    with pytest.raises(InputError, match="over 10,000 groups"):
        counter.add(Batch(np.ones((10_001, 2)), None, np.zeros(10_001, "u8"), range(10_001)))


def test_a_fingerprint_survives_a_spreadsheet_and_a_matrixs_type():
    assert len(set(fingerprints(["=Good  one\r\n", "'=good one"]))) == 1
    assert len(set(fingerprints(["good", "good!", ""]))) == 3
    assert len(set(fingerprints(np.array([[0, 1], [1, 0], [0, 0], [0, 1]])))) == 3
