import jax
import numpy as np
import pytest

from saim2_jax.core.networks import ACTIVATIONS
from saim2_jax.errors import InputError
from saim2_jax.methods.source_only import SourceOnly
from saim2_jax.training import inference, plain_network
from saim2_jax.training.fitting import Ensemble
from tests.support import toy_problem

ROWS = toy_problem()[0].target


def ensemble(**settings):
    method, rng = SourceOnly(**settings), np.random.default_rng(0)
    shapes = jax.eval_shape(lambda: method.init(jax.random.key(0), 64, 3))
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.3, (2, *leaf.shape)).astype("f4"), shapes)
    return Ensemble(method, params, 4.0)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("depth", "rows"), [(1, ROWS), (3, ROWS.toarray())])
def test_it_is_the_network_that_jax_trains(activation, depth, rows, monkeypatch):
    monkeypatch.setattr(plain_network, "_BLOCK_ROWS", 50)
    method, params, scale = model = ensemble(activation=activation, depth=depth)
    with jax.default_matmul_precision("highest"):
        expected = [f(method, params, scale * rows) for f in (inference.predict, inference.embed)]
    np.testing.assert_allclose(model.plain().by_seed(rows), expected[0], atol=1e-5)
    np.testing.assert_allclose(model.plain().embeddings(rows, 1), expected[1][1], atol=1e-5)


def test_a_row_that_overflows_is_named(monkeypatch):
    monkeypatch.setattr(plain_network, "_BLOCK_ROWS", 50)
    rows = ROWS.toarray()
    rows[70] = 3e38
    with pytest.raises(InputError, match="Row 71 "):
        ensemble().probabilities(rows)
