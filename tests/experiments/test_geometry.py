import json

import jax
import numpy as np
import pytest

from saim2_jax.core.sliced_wasserstein import random_directions
from saim2_jax.experiments import geometry
from saim2_jax.experiments.geometry import Cloud
from tests.support import python

RNG = np.random.default_rng(0)


def test_a_margin_is_the_signed_distance_to_the_nearest_boundary():
    # The boundaries are x = 1 between classes 0 and 1, and y = 0 between 0 and 2.
    classifier = {"kernel": np.array([[0, 4.0, 0], [0, 0, 2]]), "bias": np.array([0, -4.0, 0])}
    cloud = Cloud(np.array([[0.0, -3], [-5, -2], [1.5, -9]]), np.array([0, 0, 0]))
    np.testing.assert_allclose(geometry.margins(classifier, cloud), [1, 2, -0.5])
    assert geometry.error(classifier, cloud) == pytest.approx(1 / 3)


def test_separation_counts_standard_deviations_whatever_the_scale():
    cloud = Cloud(np.array([[-1.0, 7], [1, -7], [5, 7], [7, -7]]), np.array([0, 0, 1, 1]))
    for scale in (1, 30):
        assert geometry.separation(cloud._replace(points=scale * cloud.points)) == pytest.approx(6)


@pytest.mark.parametrize("rank", [0, 1, 3])
def test_the_effective_rank_counts_even_directions_wherever_they_lie(rank):
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(8, 8)))[0][:rank]
    points = 5 + np.vstack([axes, -axes, np.zeros(8)])
    assert geometry.effective_rank(points) == pytest.approx(rank)


def test_the_distance_is_pots():
    x, y = RNG.normal(size=(900, 5)), 2 * RNG.random((1300, 5))
    directions = np.float64(random_directions(jax.random.key(0), 256, 5)).T
    ot = pytest.importorskip("ot")
    expected = ot.sliced_wasserstein_distance(x, y, projections=directions)
    assert geometry.distance(x, y) == pytest.approx(expected, rel=0.01)


def test_the_joint_error_is_0_where_both_agree_and_1_where_they_contradict():
    labels = np.arange(100) % 2
    cloud = Cloud(RNG.normal(size=(100, 2)) + 9 * labels[:, None], labels)
    assert geometry.joint_error(cloud, cloud, cloud) == 0
    assert geometry.joint_error(cloud, cloud, cloud._replace(labels=1 - labels)) == 1


@pytest.mark.slow
def test_the_panels_share_one_projection():
    """Without numba's compiler, which would take UMAP a minute."""
    script = (
        "import json, numpy as np\n"
        "from saim2_jax.experiments.analyses import Cloud, project\n"
        "labels, rng = np.arange(20) % 2, np.random.default_rng(0)\n"
        "cloud = lambda: Cloud(rng.normal(size=(20, 5)) + 30 * labels[:, None], labels)\n"
        "first, second = cloud(), cloud()\n"
        "print(json.dumps(project({'a': first, 'b': second._replace(labels=1 - labels)})))"
    )
    outcome = python("-c", script, NUMBA_DISABLE_JIT="1")
    assert outcome.returncode == 0, outcome.stderr
    a, b = (np.mean(classes, axis=1) for classes in json.loads(outcome.stdout).values())
    assert np.linalg.norm(a - b[::-1], axis=1).max() < 0.3 * np.linalg.norm(a[0] - a[1])
