"""Shares of rows that stream past, from a simulated model whose errors are known."""

import numpy as np
import pytest

from saim2_jax.errors import InputError
from saim2_jax.model.counting import Sample, ShareCounter
from saim2_jax.model.seen import Seen, checksum, fingerprints
from saim2_jax.stats.prediction_powered import prediction_powered_shares
from saim2_jax.stats.shares import Estimate
from tests.support import population

RNG = np.random.default_rng(1)
GROUPS = {
    name: population(RNG, [bad, 1 - bad], 1.5, 3000) for name, bad in (("x", 0.1), ("y", 0.6))
}
LABELS, PREDICTED = (np.concatenate(parts) for parts in zip(*GROUPS.values(), strict=True))
NAMES, PRINTS = np.repeat(["x", "y"], 3000), np.arange(6000, dtype=np.uint64)
ESTIMATE = Estimate(*np.array([[0.35, 0.65], [0.3, 0.6], [0.4, 0.7]]))
PROFILES = np.array([PREDICTED[label == LABELS].mean(axis=0) for label in (0, 1)])
SEEN = Seen(
    PRINTS[:0], PRINTS[:0], checksum(PRINTS), checksum(PRINTS[:0]), None, 6000, ESTIMATE, PROFILES
)


def count(seen=SEEN, sample=None, rows=slice(None), chunk=700):
    counter = ShareCounter("ab", None, seen, sample)
    for part in np.array_split(np.arange(6000)[rows], 6000 // chunk):
        counter.add(PREDICTED[part], PRINTS[part], NAMES[part].tolist())
    return counter.result(str)


def test_without_labels_groups_are_not_flattened_and_the_target_has_the_fits_figure():
    shares = count()
    assert shares.shares["a"] == (35, 30, 40)
    assert np.ptp([predicted[:, 0].mean() for _, predicted in GROUPS.values()]) < 0.25
    for name, truth in ("x", 10), ("y", 60):
        estimate, low, high = shares.groups[name].shares["a"]
        assert estimate == pytest.approx(truth, abs=2) and low < truth < high
    assert count(rows=slice(3000)).shares["a"] == pytest.approx(
        shares.groups["x"].shares["a"], abs=0.1
    )
    assert count(chunk=6000) == shares


def test_a_model_without_an_estimate_claims_no_interval():
    assert count(seen=None).shares["a"][1:] == (0, 100)


def test_labelled_rows_find_their_groups_and_are_not_counted_twice():
    rows = RNG.permutation(6000)[:400]
    shares = count(sample=Sample(PRINTS[rows], LABELS[rows], PREDICTED[rows]))
    for name, found in [("xy", shares), *shares.groups.items()]:
        inside, given = np.isin(NAMES, list(name)), np.isin(np.arange(6000), rows)
        expected = prediction_powered_shares(
            PREDICTED[inside & given], LABELS[inside & given], PREDICTED[inside & ~given]
        )
        np.testing.assert_allclose(found.shares["a"], 100 * np.array(expected[:3])[:, 0], atol=0.01)
    assert shares.warnings == []


def test_labels_that_the_model_has_learnt_stand_alone():
    rows = RNG.permutation(6000)[:100]
    by_heart = Sample(PRINTS[rows], LABELS[rows], np.eye(2)[LABELS[rows]])
    share = count(SEEN._replace(taught=PRINTS[rows]), by_heart).shares["a"]
    assert share.estimate == pytest.approx(100 * np.mean(LABELS[rows] == 0))


def test_labels_that_are_no_random_sample_are_doubted():
    rows = PREDICTED[:, 0].argsort()[:100]
    assert (
        "random sample"
        in count(sample=Sample(PRINTS[rows], LABELS[rows], PREDICTED[rows])).warnings[0]
    )


def test_too_many_groups_are_refused():
    with pytest.raises(InputError, match="over 10,000 groups"):
        ShareCounter("ab", None, None).add(
            np.ones((10_001, 2)), np.zeros(10_001, "u8"), range(10_001)
        )


def test_a_fingerprint_survives_a_spreadsheet_and_a_matrixs_type():
    assert len(set(fingerprints(["=Good  one\r\n", "'=good one"]))) == 1
    assert len(set(fingerprints(["good", "good!", ""]))) == 3
    assert len(set(fingerprints(np.array([[0, 1], [1, 0], [0, 0], [0, 1]])))) == 3
