import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from saim2_jax import InputError
from saim2_jax.features import tfidf
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.registry import fit_features, fit_views

COUNTS = sparse.csr_matrix(np.random.default_rng(0).poisson(0.7, (30, 6)), dtype="f4")


def fit(**request):
    return fit_features(FeatureRequest(**request), COUNTS[:20], COUNTS[20:])


def test_the_idf_can_be_raised_to_a_power():
    np.testing.assert_allclose(fit(idf_power=2.0)[0].idf, fit()[0].idf ** 2, rtol=1e-6)


def test_joined_counts_part_into_the_views_of_each():
    _, terms, restored = fit_views(
        FeatureRequest("tfidf+msda", idf_power=2.0), COUNTS[:20], COUNTS[20:]
    )[1].values()
    alone, msda = fit(idf_power=2.0)[1], fit(name="msda", idf_power=2.0)[1]
    np.testing.assert_allclose(terms.target.toarray(), alone.target.toarray(), atol=1e-6)
    np.testing.assert_allclose(restored.target, msda.target, atol=1e-6)


@pytest.mark.parametrize(("power", "rows"), [(np.nan, COUNTS), (-1.0, COUNTS), (1.5, ["a b"])])
def test_a_power_that_cannot_be_used_is_refused(power, rows):
    with pytest.raises(InputError, match="--idf_power"):
        fit_features(FeatureRequest(idf_power=power), rows, rows)


def test_an_encoder_cannot_be_joined_to_counts():
    with pytest.raises(InputError, match="'english' need texts"):
        fit(name="tfidf+english")


def test_it_is_scikit_learns_to_the_last_bit_since_checkpoints_are_named_by_those(monkeypatch):
    monkeypatch.setattr(tfidf, "_BLOCK_ROWS", 64)
    rng = np.random.default_rng(0)
    counts = sparse.csr_matrix(rng.poisson(rng.random((300, 1)) ** 4 * rng.random(400)), dtype="f4")
    _, view = fit_features(FeatureRequest(), counts[:200], counts[200:])
    expected = TfidfTransformer(sublinear_tf=True).fit_transform(counts).toarray()
    np.testing.assert_array_equal(sparse.vstack(view[1:]).toarray(), expected)
