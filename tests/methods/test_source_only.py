import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from saim2_jax.methods.problem import Problem
from saim2_jax.methods.registry import make_method
from saim2_jax.training.fitting import fit_beside_baseline


def test_only_the_default_network_is_widened_and_only_for_many_classes():
    def units(classes, **settings):
        return make_method("source_only", **settings).sized_for(classes).hidden_units

    assert [units(classes) for classes in (2, 3, 31, 1000)] == [50, 50, 496, 1024]
    assert (units(31, steps=300), units(31, hidden_units=20)) == (50, 20)


@pytest.mark.slow
def test_with_many_dense_classes_it_keeps_up_with_logistic_regression():
    rng, labels = np.random.default_rng(1), np.arange(3100) % 31
    means = rng.normal(1, 0.3, (31, 128))
    source, test = np.float32(np.maximum(0, means[labels] + rng.normal(size=(2, 3100, 128))))
    problem = Problem(source, labels, test, tuple(map(str, range(31))))
    model = fit_beside_baseline(make_method("source_only"), problem, [0]).adapted
    ours = np.mean(model.probabilities(test).argmax(axis=1) == labels)
    assert ours > LogisticRegression(max_iter=500).fit(source, labels).score(test, labels) - 0.01
