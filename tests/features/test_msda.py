import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from saim2_jax import InputError, SAIM2TextClassifier
from saim2_jax.features import msda
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.registry import fit_features
from saim2_jax.progress import silent
from tests.reviews import LABELS, SOURCE, TARGET, TARGET_LABELS
from tests.support import quick_settings

MSDA = FeatureRequest("msda")


def plain_layer(rows, noise):
    """The paper's E[P] E[Q]⁻¹, with a constant feature that is never blanked."""
    rows = np.c_[rows, np.ones(len(rows))]
    scatter, kept = rows.T @ rows, np.r_[np.full(rows.shape[1] - 1, 1 - noise), 1]
    expected_q = scatter * np.outer(kept, kept)
    np.fill_diagonal(expected_q, scatter.diagonal() * kept)
    return ((scatter * kept)[:-1] @ np.linalg.pinv(expected_q)).T


@given(st.integers(0, 99), st.floats(0.1, 0.95), st.sampled_from([np.array, sparse.csr_matrix]))
def test_a_layer_is_the_least_squares_fit_over_every_corruption(seed, noise, form):
    rows = np.random.default_rng(seed).poisson(1.0, (12, 4)).astype(float)
    masks = np.array(list(itertools.product([0, 1], repeat=4)))
    chances = np.repeat(np.where(masks, 1 - noise, noise).prod(axis=1), len(rows))[:, None]
    corrupted = np.c_[(masks[:, None] * rows).reshape(-1, 4), np.ones(len(chances))]
    wanted = np.tile(rows[:, :3], (len(masks), 1))
    expected = np.linalg.lstsq(chances**0.5 * corrupted, chances**0.5 * wanted)[0]
    np.testing.assert_allclose(msda.fit_layer(form(rows), noise, 3), expected, atol=1e-5)


def test_counts_give_the_plain_closed_solution_in_blocks(monkeypatch):
    for name, size in {"_INPUT_TERMS": 20, "_RESTORED_TERMS": 9, "_BLOCK": 7}.items():
        monkeypatch.setattr(msda, name, size)
    rates = np.linspace(0.2, 2, 25)
    counts = sparse.csr_matrix(np.random.default_rng(0).poisson(rates, (60, 25)), dtype="f4")
    fitted, view = fit_features(MSDA, counts[:40], counts[40:])
    frequencies = counts.getnnz(axis=0)
    assert list(frequencies[fitted.columns]) == sorted(frequencies, reverse=True)[:20]

    rows = 10 * fitted.parts[0].transform(counts).toarray()[:, fitted.columns]
    for noise in (0.9, 0.5):
        rows = np.tanh(np.c_[rows, np.ones(60)] @ plain_layer(rows, noise))[:, :9]
    rows -= rows.mean(axis=0)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    np.testing.assert_allclose(np.vstack(view[1:]), rows, atol=1e-3)
    np.testing.assert_allclose(fitted.transform(counts), rows, atol=1e-3)


def test_memory_does_not_follow_the_vocabulary(monkeypatch):
    for name, size in {"_INPUT_TERMS": 300, "_RESTORED_TERMS": 50}.items():
        monkeypatch.setattr(msda, name, size)
    counts = sparse.random(2000, 5000, 0.002, "csr", "f4", np.random.default_rng(0)).ceil()
    tracemalloc.start()
    msda.Msda.fit(MSDA, counts[:1000], counts[1000:], silent)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4e6  # The rows would take 40 MB dense, and the terms' scatter 100.


@pytest.mark.parametrize("features", ["msda", "tfidf+msda"])
def test_a_model_learns_from_them_and_is_saved(features, tmp_path):
    model = SAIM2TextClassifier(features, "source_only", settings=quick_settings("source_only"))
    model.fit(SOURCE, LABELS, X_target=TARGET).save(tmp_path / "model")
    loaded = SAIM2TextClassifier.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(TARGET), model.predict_proba(TARGET))
    assert loaded.score(TARGET, TARGET_LABELS) > 0.7
    assert loaded.predict_known(["", "zzz", TARGET[0]])[1].tolist() == [False, False, True]


def test_equal_texts_and_no_target_give_finite_rows():
    _, view = fit_features(MSDA._replace(is_private=False), ["good kettle"] * 3, [])
    assert np.isfinite(view.source).all() and view.target.shape == (0, view.source.shape[1])


def test_a_prefix_is_refused():
    with pytest.raises(InputError, match=r"prefix .* the features are msda"):
        fit_features(MSDA._replace(prefix="query: "), SOURCE, TARGET)
