"""The distance between domains, and the weights that sources get by it."""

import numpy as np
import pytest
import scipy.sparse

from saim2_jax.features.distance import FAR, Centroid, distance
from saim2_jax.features.problem import Problem
from saim2_jax.linear.self_training import self_train


def rows_of(kind, domain, count, seed):
    usual, rng = np.random.default_rng(domain).normal(size=300), np.random.default_rng(seed)
    if kind == "embeddings":
        return usual + rng.normal(size=(count, 300))
    return scipy.sparse.csr_matrix(rng.random((count, 300)) < 0.04 * np.exp(usual), dtype="f4")


@pytest.mark.parametrize("kind", ["terms", "embeddings"])
@pytest.mark.parametrize("count", [50, 2000])
def test_a_sample_of_any_size_is_near_its_own_domain_only(kind, count):
    known, same, other = (
        Centroid.of(rows_of(kind, *of), kind) for of in [(0, 1000, 7), (0, count, 8), (1, count, 9)]
    )
    assert distance(known, same, kind) < 0.15 < FAR < distance(known, other, kind)


def test_a_large_unrelated_source_does_not_outvote_a_near_one():
    """The two sources read one group of terms in opposite ways."""
    near, far, target = (rows_of("terms", *of) for of in [(0, 300, 5), (1, 3000, 6), (0, 300, 7)])
    weights = np.random.default_rng(4).normal(size=300)
    above = lambda rows: np.int32(rows @ weights > np.median(rows @ weights))  # noqa: E731
    source, labels = scipy.sparse.vstack([near, far], "csr"), np.r_[above(near), 1 - above(far)]
    pooled = Problem(source, labels, target, ("a", "b"), "terms")
    weighed = pooled.replace(domains=np.repeat([0, 1], [300, 3000]))
    trained = [self_train(problem, rounds=0) for problem in (pooled, weighed)]
    assert trained[1].source_weights == pytest.approx([1, 0], abs=0.1)
    right = [np.mean(each.probabilities.argmax(axis=1) == above(target)) for each in trained]
    assert right[0] < 0.5 < 0.6 < right[1]
