import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer

from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.registry import fit_features
from saim2_jax.io.documents import FeatureRow


def fit_rows(*domains):
    return fit_features(FeatureRequest(), *([*map(FeatureRow, rows)] for rows in domains))


def test_real_values_stay_as_they_are_whatever_their_indices():
    features, (kind, source, target) = fit_rows(["7:0.5 0:-2", ""], ["4000000000:1e1"])
    assert source.toarray().tolist() == [[-2, 0.5, 0], [0, 0, 0]]
    assert target.toarray().tolist() == [[0, 0, 10]]
    assert kind == "embeddings"
    unseen_too = features.transform(["3:9 7:1 5000000000:9"])
    assert unseen_too.toarray().tolist() == [[0, 1, 0]]


def test_counts_are_weighed_as_words_are():
    features, (_, source, _) = fit_rows(["1:3 2:1", "2:2"], ["1:1 3:1"])
    counts = np.array([[3, 1, 0], [0, 2, 0], [1, 0, 1]])
    expected = TfidfTransformer(sublinear_tf=True).fit_transform(counts).toarray()
    np.testing.assert_allclose(source.toarray(), expected[:2], rtol=1e-6)
    np.testing.assert_allclose(features.transform(["1:1 3:1"]).toarray(), expected[2:], rtol=1e-6)
