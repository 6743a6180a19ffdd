import numpy as np
import pytest

from saim2_jax.errors import InputError
from saim2_jax.methods.priors import resolve_prior
from saim2_jax.methods.problem import Problem
from saim2_jax.methods.registry import make_method

SENTIMENTS = ("negative", "neutral", "positive")


def resolve(text, classes):
    labels = np.array([0, *range(len(classes))])
    return resolve_prior(text, Problem(None, labels, None, classes))


@pytest.mark.parametrize(
    ("text", "classes", "shares"),
    [
        ("source", SENTIMENTS, [0.5, 0.25, 0.25]),
        ("balanced", SENTIMENTS, [1 / 3] * 3),
        ("pos=0.9,neg=0.1", ("negative", "positive"), [0.1, 0.9]),
        (" NEG = 20%, neu=30% ,Positive=0.5,", SENTIMENTS, [0.2, 0.3, 0.5]),
        ("neg=0.33,neu=0.33,pos=0.33", SENTIMENTS, [1 / 3] * 3),
        ("-1=0.25,1=0.75", ("-1", "1"), [0.25, 0.75]),
        ("bad, sadly=0.4,bad=0.6", ("bad", "bad, sadly"), [0.6, 0.4]),
    ],
)
def test_shares_are_read(text, classes, shares):
    np.testing.assert_allclose(resolve(text, classes), shares)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ne=0.5,pos=0.5", "'ne' is not the name of one class"),
        ("neg=0.5,pos=0.5", "no share for 'neutral'"),
        ("neg=0.5,neg=0.5", "twice"),
        ("neg=0.5,neu=0.4,pos=0.4", "add up to 1.3"),
        ("neg=0,neu=0.5,pos=0.5", "'0' is not a share"),
        ("neg=nan,neu=0.5,pos=0.5", "'nan' is not a share"),
        ("neg=half", "'half' is not a share"),
    ],
)
def test_bad_shares_are_refused_with_an_example(text, cause):
    with pytest.raises(InputError, match=f"{cause}.*negative=0.33,neutral=0.33"):
        resolve(text, SENTIMENTS)


def test_a_misspelt_keyword_is_refused_before_any_data_is_read():
    with pytest.raises(InputError, match="target_prior must be source, estimate"):
        make_method("saim2_plus", target_prior="estimated")
