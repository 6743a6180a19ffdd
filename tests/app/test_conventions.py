"""The estimators in scikit-learn's and skada's tools."""

import numpy as np
import pandas
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.preprocessing import FunctionTransformer

from saim2_jax import InputError, SAIM2Classifier, SAIM2TextClassifier, Unsplit
from saim2_jax.app.conventions import weighted_rows
from tests.reviews import LABELS, SOURCE, TARGET
from tests.support import quick_settings, toy_problem

PROBLEM, TARGET_LABELS = toy_problem()
X, y, X_TARGET = PROBLEM.source, PROBLEM.labels, PROBLEM.target
BOTH, DOMAIN = sparse.vstack([X, X_TARGET], format="csr"), np.repeat([1, -2], len(y))
MASKED = np.r_[y, np.full(len(y), -1)]


def quick(cls=SAIM2Classifier):
    return cls(
        method="source_only", settings=quick_settings("source_only") | {"learning_rate": 0.05}
    )


@pytest.mark.parametrize("routing", [False, True])
def test_a_grid_over_one_setting_does_not_score_the_targets_masked_rows(routing):
    search = GridSearchCV(quick(), {"settings__learning_rate": [1e-6, 0.05]}, cv=StratifiedKFold(2))
    with sklearn.config_context(enable_metadata_routing=routing):
        search.fit(BOTH, MASKED, sample_domain=DOMAIN)
    assert search.best_estimator_.settings == quick().settings
    assert search.best_score_ > 0.85


def test_score_takes_weights_and_a_targets_true_labels():
    model = quick().fit(BOTH, MASKED, sample_domain=DOMAIN)
    correct, weights = model.predict(X_TARGET) == TARGET_LABELS, np.arange(len(y))
    score = model.score(X_TARGET, TARGET_LABELS, weights, sample_domain=DOMAIN[len(y) :])
    assert score == pytest.approx(np.average(correct, weights=weights))
    assert model.score(BOTH, np.r_[y, 0 * y], sample_domain=DOMAIN) == model.score(X, y)
    assert quick().fit(X, y).score(BOTH, MASKED) == model.score(X, y) / 2


def test_cross_validation_gives_every_fold_the_whole_target_or_refuses():
    def target_rows(target):
        found = cross_validate(
            quick(), X, y, params={"X_target": target}, cv=2, return_estimator=True
        )
        return [model.findings_["target_rows"] for model in found["estimator"]]

    assert target_rows(Unsplit(X_TARGET)) == [120, 120]
    assert target_rows(X_TARGET[:100]) == [100, 100]
    with pytest.raises(ValueError, match="Unsplit"):
        target_rows(X_TARGET)
    with pytest.raises(ValueError, match="Unsplit"):
        GridSearchCV(quick(), {"seeds": [1]}, cv=2).fit(X, y, X_target=X_TARGET)


def test_looking_at_a_clone_does_not_change_what_it_accepts():
    twin = clone(quick())
    assert is_classifier(twin) and twin._repr_html_()
    assert twin.fit(X, y, X_target=X_TARGET).findings_["target_rows"] == 120


@pytest.mark.parametrize(
    "scorer",
    [
        "PredictionEntropyScorer",
        "SoftNeighborhoodDensity",
        "ImportanceWeightedScorer",
        "DeepEmbeddedValidation",
        "CircularValidation",
        "MixValScorer",
    ],
)
def test_skadas_scorers(scorer):
    with sklearn.config_context(enable_metadata_routing=True):  # skada would leave it switched on.
        pytest.importorskip("skada")
        from skada import make_da_pipeline, metrics

        rows, models = BOTH.toarray(), [make_da_pipeline(FunctionTransformer(), quick()), quick()]
        # That one takes only a pipeline or a PyTorch network.
        for model in models[: 1 if scorer == "DeepEmbeddedValidation" else 2]:
            model.fit(rows, MASKED, sample_domain=DOMAIN)
            assert np.isfinite(
                getattr(metrics, scorer)()(model, rows, MASKED, sample_domain=DOMAIN)
            )


def test_a_weight_repeats_its_row():
    weights = np.arange(len(y)) % 3 + (y == 0)
    rows = np.repeat(np.arange(len(y)), weights)
    weighted, repeated = quick().fit(X, y, sample_weight=weights), quick().fit(X[rows], y[rows])
    np.testing.assert_array_equal(weighted.predict_proba(X), repeated.predict_proba(X))
    weights = np.random.default_rng(0).random(100) * 1e6
    counts = np.bincount(weighted_rows(weights, np.ones(100, bool)), minlength=100)
    assert np.abs(counts - 2 * weights / weights.mean()).max() <= 1
    with pytest.raises(InputError, match="sample_weight must be 120"):
        quick().fit(X, y, sample_weight=-np.ones(120))


def test_y_may_be_a_frame_of_one_column_and_unknown_words_are_warned_of(caplog):
    frame = pandas.DataFrame({"label": LABELS})
    model = quick(SAIM2TextClassifier).set_params(features="tfidf").fit(SOURCE, frame, TARGET)
    assert model.score(SOURCE, frame) > 0.9
    assert "no word" not in caplog.text
    assert model.predict(["zork", "", TARGET[0]]).tolist()[:2] == [None, None]
    assert "2 text(s) have no word that the model knows" in caplog.text


@pytest.mark.parametrize(
    ("parameters", "labels"),
    [
        ({}, ["odd", *LABELS[1:]]),
        ({}, np.linspace(0, 1, 200)),
        ({}, ["a|b", *LABELS[1:]]),
        ({"method": "pblm", "features": "e5"}, LABELS),
    ],
)
def test_messages_name_no_flag(parameters, labels):
    with pytest.raises(InputError) as refusal:
        SAIM2TextClassifier(**parameters).fit(SOURCE, labels, TARGET)
    assert "--" not in str(refusal.value)
