"""Kish's design effect, for rows that stand several times."""

import numpy as np

from saim2_jax.stats.repeats import BY_CHANCE, design_effects, voices


def effects(hashes, groups=None, weight=1.0):
    groups = np.zeros(len(hashes), int) if groups is None else np.array(groups)
    return design_effects(np.array(hashes, np.uint64), groups, np.full(len(hashes), weight))


def test_short_texts_count_each_time_unless_all_rows_are_repeated():
    assert effects([1, 2, 3, *[BY_CHANCE] * 9]) == effects([BY_CHANCE] * 9) == 1
    assert effects([1, 2, 3, BY_CHANCE] * 4) == 4


def test_copies_count_only_within_their_group():
    np.testing.assert_allclose(effects([1, 1, 1, 2, 1, 3], [0, 0, 0, 0, 1, 1]), [10 / 4, 1])


def test_a_sample_gives_about_the_effect_of_its_file():
    rng = np.random.default_rng(0)
    sample = rng.choice(np.repeat(np.arange(1, 20_001), 5), 20_000, replace=False)
    np.testing.assert_allclose(effects(sample, weight=5.0), 5, rtol=0.05)


def test_a_join_that_repeats_every_row_adds_no_voice():
    hashes, groups = np.uint64([7, 8, 7, BY_CHANCE, BY_CHANCE]), np.array([0, 0, 1, 0, 0])
    np.testing.assert_array_equal(voices(hashes, groups), 1)
    joined = voices(np.tile(hashes, 5), np.tile(groups, 5)).reshape(5, -1)
    np.testing.assert_allclose(joined.sum(axis=0), 1)
    assert not joined[1:, :3].any()
