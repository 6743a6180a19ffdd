"""An encoder's vectors beside the words."""

import numpy as np
import pytest

from saim2_jax import SAIM2TextClassifier
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.problem import Problem
from saim2_jax.features.registry import fit_features, fit_views
from tests.reviews import LABELS, SOURCE, TARGET
from tests.support import quick_method


@pytest.mark.slow
def test_joined_features_keep_each_view_and_are_saved_whole(tiny, tmp_path):
    _, views = fit_views(FeatureRequest(f"tfidf+{tiny}"), SOURCE, TARGET)
    for name, view in zip(("tfidf", tiny), list(views.values())[1:], strict=True):
        alone = fit_features(FeatureRequest(name), SOURCE, TARGET)[1]
        assert view.kind == alone.kind and abs(view.target - alone.target).max() < 1e-6
    problem = Problem.of(views, np.equal(LABELS, "positive") * 1, "ab")
    decay = quick_method("saim2_plus").plan(problem).stages[1].weight_decay
    assert np.ptp(decay[:-32]) > 0 and np.ptp(decay[-32:]) == 0  # Only terms are weighed.
    model = SAIM2TextClassifier(f"tfidf+{tiny}", prefix="query")
    model.fit(SOURCE, LABELS, TARGET)
    model.save(tmp_path / "model")
    loaded = SAIM2TextClassifier.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict_proba(TARGET), model.predict_proba(TARGET))


@pytest.mark.slow
def test_the_targets_words_join_an_encoder_and_grow_when_it_adapts(tiny, tmp_path):
    model = SAIM2TextClassifier(tiny).fit(SOURCE[:100], LABELS[:100], SOURCE[100:])
    model.save(tmp_path / "model")
    later = SAIM2TextClassifier.load(tmp_path / "model").adapt(TARGET)
    before, after = (m.featurizer_.parts[1].vocabulary for m in (model, later))
    assert "flimsy" in after and "flimsy" not in before
    twins = (m.unadapted().predict_proba(TARGET) for m in (model, later))
    np.testing.assert_allclose(*twins, atol=1e-5)
