"""The distance between domains, and the weights that sources get by it."""

import numpy as np
import pytest
import scipy.sparse

from saim2_jax.features.problem import Problem
from saim2_jax.features.profile import FAR, Profile, distance
from saim2_jax.methods.teacher.sources import weigh_sources
from saim2_jax.methods.teacher.teacher import Teacher


def rows_of(kind, domain, count, seed):
    usual, rng = np.random.default_rng(domain).normal(size=300), np.random.default_rng(seed)
    if kind == "embeddings":
        return usual + rng.normal(size=(count, 300))
    return scipy.sparse.csr_matrix(rng.random((count, 300)) < 0.04 * np.exp(usual), dtype="f4")


@pytest.mark.parametrize("kind", ["terms", "embeddings"])
@pytest.mark.parametrize("count", [50, 2000])
def test_a_sample_of_any_size_is_near_its_own_domain_only(kind, count):
    known, same, other = (
        Profile.of(rows_of(kind, *of), kind) for of in [(0, 1000, 7), (0, count, 8), (1, count, 9)]
    )
    assert distance(known, same, kind) < 0.15 < FAR < distance(known, other, kind)


@pytest.mark.parametrize("kind", ["terms", "embeddings"])
def test_the_profiles_of_chunks_add_up(kind):
    rows = rows_of(kind, 0, 90, 1)
    added = Profile.of(rows[:20], kind).plus(Profile.of(rows[20:], kind))
    for part, whole in zip(added, Profile.of(rows, kind), strict=True):
        np.testing.assert_allclose(part, whole)


def test_a_large_unrelated_source_does_not_outvote_a_near_one():
    """The two sources read one group of terms in opposite ways."""
    near, far, target = (rows_of("terms", *of) for of in [(0, 300, 5), (1, 3000, 6), (0, 300, 7)])
    weights = np.random.default_rng(4).normal(size=300)
    above = lambda rows: np.int32(rows @ weights > np.median(rows @ weights))  # noqa: E731
    source, labels = scipy.sparse.vstack([near, far], "csr"), np.r_[above(near), 1 - above(far)]
    pooled = Problem(source, labels, target, ("a", "b"), "terms")
    weighed = pooled.replace(domains=np.repeat([0, 1], [300, 3000]))
    assert weigh_sources(weighed, weighed.views["features"]).weights == pytest.approx(
        [1, 0], abs=0.05
    )
    right = [
        np.mean(Teacher(problem).teach(np.full(2, 0.5), 0).labels.argmax(1) == above(target))
        for problem in (pooled, weighed)
    ]
    assert right[0] < 0.5 < 0.65 < right[1]
