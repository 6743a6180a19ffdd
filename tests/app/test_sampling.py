"""The bounded samples of a file."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from saim2_jax import InputError
from saim2_jax.app import sampling
from saim2_jax.app.annotations import Annotations
from saim2_jax.app.hashes import NOT_FOUND, hashes_of, locate

NO_HASHES = hashes_of([])


def draw(keys, size, chunks=1, wanted=NO_HASHES):
    parts = np.array_split(np.arange(len(keys)), chunks)
    chunks = (([str(row) for row in part], [keys[row] for row in part]) for part in parts)
    return sampling.draw_sample(chunks, size, wanted)


@given(st.integers(0, 2**31), st.integers(1, 60), st.integers(2, 30))
def test_a_sample_is_bounded_has_every_group_and_ignores_the_chunks(seed, size, chunks):
    keys = np.random.default_rng(seed).zipf(2, 500).clip(max=20).tolist()
    wanted = hashes_of(["7", "499", "absent"])
    sample, whole = draw(keys, size, chunks, wanted), draw(keys, size, 1, wanted)
    assert sample.documents == whole.documents
    assert len(sample.documents) <= 1.5 * (size + 12) + 20
    assert [sample.keys[group] for group in sample.groups] == [
        keys[int(t)] for t in sample.documents
    ]
    np.testing.assert_allclose(
        np.bincount(sample.groups, sample.weights), [keys.count(key) for key in sample.keys]
    )
    assert [sample.keys[group] for group in sample.annotated_groups] == [keys[7], keys[499]]


def test_a_small_group_is_read_whole_and_a_large_one_gets_most_of_the_sample():
    sample = draw(["large"] * 20_000 + ["small"] * 30, size=200, chunks=50)
    assert np.bincount(sample.groups)[1] == 30 and np.bincount(sample.groups)[0] > 190
    assert np.mean([int(text) for text in sample.documents[:190]]) == pytest.approx(9500, abs=1500)


def test_fit_reads_the_rows_that_shares_does():
    rows, is_drawn = sampling.target_rows(900, Annotations.none(2), 50)
    assert list(map(str, rows)) == draw([()] * 900, 50, 7).documents and is_drawn.all()


def test_too_many_groups_and_no_rows_are_refused():
    with pytest.raises(InputError, match="over 10,000 groups"):
        draw(range(10_001), 10)
    with pytest.raises(InputError, match="no text"):
        draw([], 10)


def test_a_large_sources_sample_keeps_its_rare_classes_and_small_files():
    labels, domains = np.zeros((2, 200_000), int)
    labels[:7], domains[-30:] = 1, 1
    rows = sampling.source_rows(labels, domains)
    assert labels[rows].sum() == 7 and domains[rows].sum() == 30
    assert len(rows) <= sampling.ENCODED_SOURCE_ROWS + 37


def test_a_hash_survives_a_spreadsheet_and_a_matrixs_type():
    assert len(set(hashes_of(["=Good  one\r\n", "'=good one"]))) == 1
    assert len(set(hashes_of(["good", "good!", ""]))) == 3
    assert len(set(hashes_of(np.array([[0, 1], [1, 0], [0, 0], [0, 1]])))) == 3


def test_no_row_is_located_twice():
    places = locate(hashes_of(["a", "a", "a", "b"]), hashes_of(["a", "c", "a"]))
    assert sorted(places[:2]) == [0, 2] and places[2:].tolist() == [NOT_FOUND] * 2
