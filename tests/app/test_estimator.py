import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from saim2_jax import InputError, SAIM2Classifier
from saim2_jax.app import learning
from saim2_jax.app.options import SAIM2_PLUS
from saim2_jax.features.problem import MIN_TARGET_ROWS
from tests.support import quick_settings, toy_problem

PROBLEM, TARGET_LABELS = toy_problem()
NAMES = np.array(["bad", "good", "so-so"])
X, y, X_TARGET = PROBLEM.source, NAMES[PROBLEM.labels], PROBLEM.target
BOTH = sparse.vstack([X, X_TARGET], format="csr")
DOMAIN = np.repeat([1, -2], len(y))


def quick(**parameters):
    return SAIM2Classifier(settings=quick_settings(SAIM2_PLUS), **parameters)


@pytest.fixture(scope="module")
def fitted():
    return quick().fit(X, y, X_target=X_TARGET)


def assert_same_model(model, fitted):
    np.testing.assert_array_equal(model.predict_proba(X_TARGET), fitted.predict_proba(X_TARGET))


@pytest.fixture
def always_adapting(monkeypatch):
    """scikit-learn's checks give no target, so this makes one of the source's rows."""
    fit = learning.fit

    def with_target(options, classes, source, _, *rest):
        rows = np.arange(max(MIN_TARGET_ROWS, len(source.labels))) % len(source.labels)
        model = fit(options, classes, source, source.documents[rows], *rest)
        assert model.adapted.method == options.method
        return model

    monkeypatch.setattr(learning, "fit", with_target)


@pytest.mark.slow
@parametrize_with_checks(
    [
        SAIM2Classifier(seeds=1, settings=quick_settings(SAIM2_PLUS)),
        SAIM2Classifier("self_training"),
    ],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "shuffling changes the batches"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check, always_adapting):
    check(estimator)


def test_adaptation_beats_the_unadapted_model(fitted):
    truth = NAMES[TARGET_LABELS]
    assert fitted.score(X_TARGET, truth) > fitted.unadapted().score(X_TARGET, truth) + 0.03
    assert fitted.method_ == SAIM2_PLUS


def test_the_unadapted_model_is_source_only(fitted):
    assert_same_model(SAIM2Classifier("source_only").fit(X, y), fitted.unadapted())


def test_dense_and_sparse_give_the_same_result(fitted):
    dense = clone(fitted).fit(X.toarray().astype(float), y, X_TARGET.toarray().tolist())
    assert_same_model(dense, fitted)
    np.testing.assert_array_equal(
        fitted.predict_proba(X_TARGET.toarray()), fitted.predict_proba(X_TARGET.tocoo())
    )


def test_the_scale_of_the_features_does_not_matter(fitted):
    scaled = quick().fit(X * 1024, y, X_TARGET * 1024)
    np.testing.assert_array_equal(
        scaled.predict_proba(X_TARGET * 1024), fitted.predict_proba(X_TARGET)
    )


@pytest.mark.parametrize("mask", [-1, np.nan, None, "true labels"])
def test_sample_domain_never_reads_the_targets_labels(fitted, mask):
    masked = TARGET_LABELS if mask == "true labels" else [mask] * len(y)
    model = quick().fit(BOTH, np.array([*PROBLEM.labels, *masked]), sample_domain=DOMAIN)
    assert model.classes_.tolist() == [0, 1, 2]
    assert_same_model(model, fitted)


def test_in_a_pipeline(fitted):
    pipeline = make_pipeline(FunctionTransformer(), quick())
    with sklearn.config_context(enable_metadata_routing=False):
        pipeline.fit(BOTH, np.tile(y, 2), saim2classifier__sample_domain=DOMAIN)
    assert_same_model(pipeline, fitted)


def test_a_pipeline_can_transform_the_target_too(fitted):
    reverse = FunctionTransformer(lambda rows: rows[:, ::-1])
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = Pipeline(
            [("reverse", reverse), ("saim2", quick())], transform_input=["X_target"]
        )
        assert_same_model(pipeline.fit(X[:, ::-1], y, X_target=X_TARGET[:, ::-1])[-1], fitted)


def test_in_a_skada_pipeline(fitted):
    with sklearn.config_context(enable_metadata_routing=True):  # skada would leave it switched on.
        pytest.importorskip("skada")
        from skada import make_da_pipeline

        pipeline = make_da_pipeline(FunctionTransformer(), quick())
        pipeline.fit(BOTH.toarray(), np.r_[PROBLEM.labels, TARGET_LABELS], sample_domain=DOMAIN)
        score = pipeline.score(X_TARGET.toarray(), TARGET_LABELS, sample_domain=DOMAIN[len(y) :])
    assert score == fitted.score(X_TARGET, NAMES[TARGET_LABELS])


@pytest.mark.parametrize("target", [None, X_TARGET[:1], X_TARGET[:7]], ids=["none", "1", "7"])
def test_too_small_a_target_leaves_the_model_unadapted_and_says_so(fitted, target, caplog):
    model = quick().fit(X, y, target)
    assert model.method_ == "source_only"
    assert "not adapted" in model.warnings_[0]
    assert model.warnings_[0] in caplog.text
    assert_same_model(model, fitted.unadapted())


def test_a_class_of_one_row_gives_finite_probabilities():
    model = quick().fit(X, np.where(np.arange(len(y)) == 2, "rare", NAMES[PROBLEM.labels % 2]), X)
    np.testing.assert_allclose(model.predict_proba(X_TARGET).sum(axis=1), 1)


def with_nan(matrix):
    dense = matrix.toarray()
    dense[5, 3] = np.nan
    return dense


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": ["a"] * len(y)}, "one class"),
        ({"X": with_nan(X)}, r"X\[5\] has a NaN"),
        ({"X_target": sparse.csr_array(with_nan(X))}, r"X_target\[5\] has a NaN"),
        ({"X_target": X[:0]}, "X_target has no rows"),
        ({"X_target": X[:, :9]}, "X_target: .* 9 features"),
        ({"sample_domain": np.arange(len(y)) - 1}, "not both"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        quick().fit(**{"X": X, "y": y, "X_target": X_TARGET} | arguments)
