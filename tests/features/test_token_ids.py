import pytest

from saim2_jax.errors import InputError
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.registry import fit_features
from saim2_jax.features.token_limits import TokenLimits


def test_rows_keep_the_order_and_the_end_of_the_known_words():
    texts = ["Good, not bad", "bad, not good"], ["not rare"]
    ids, (_, source, target) = fit_features(
        FeatureRequest(token_limits=TokenLimits(3, 3), is_private=False), *texts
    )
    assert ids.vocabulary == ("not", "bad", "good")
    assert source.tolist() == [[3, 1, 2], [2, 1, 3]]
    assert target.tolist() == [[1, 0, 0]]
    assert ids.transform(["good good bad rare not", ""]).tolist() == [[3, 2, 1], [0, 0, 0]]


def test_texts_without_words_are_refused():
    with pytest.raises(InputError, match="no words"):
        fit_features(
            FeatureRequest(token_limits=TokenLimits(3, 3), is_private=False), ["..."], [""]
        )
