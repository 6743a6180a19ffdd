import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, roc_auc_score

from saim2_jax.experiments.scores import macro_f1, mean_auc


@given(st.integers(0, 1000), st.integers(2, 5))
def test_scores_are_scikit_learns_even_with_ties_and_absent_classes(seed, classes):
    rng = np.random.default_rng(seed)
    labels = np.r_[np.arange(classes), rng.integers(classes, size=20)]
    probabilities = rng.dirichlet(np.ones(classes), len(labels)).round(1)
    expected = roc_auc_score(np.eye(classes)[labels], probabilities)
    assert mean_auc(probabilities, labels) == pytest.approx(expected)
    labels, predictions = labels[-4:], probabilities[-4:].argmax(axis=1)
    assert macro_f1(predictions, labels) == pytest.approx(
        f1_score(labels, predictions, average="macro")
    )
