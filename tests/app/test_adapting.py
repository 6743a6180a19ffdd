"""`adapt`: a new model from a saved one, without its source."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from saim2_jax import InputError, SAIM2Classifier, SAIM2TextClassifier
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.registry import fit_features
from tests.reviews import LABELS, SOURCE, TARGET, TARGET_LABELS, read_csv, write_csv
from tests.support import ROOT, assert_refused, quick_settings

OWN_WORDS = ["responsive", "laggy"]


@pytest.fixture(scope="module")
def first():
    """Adapted to more of its own domain, and taught by labels there."""
    return SAIM2TextClassifier("tfidf").fit(
        SOURCE[:120], LABELS[:120], SOURCE[120:], LABELS[120:150] + [None] * 50
    )


@pytest.fixture(scope="module")
def adapted(first):
    return first.adapt(TARGET)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_it_learns_the_new_domains_own_words(first, adapted):
    assert not set(OWN_WORDS) & set(first.featurizer_.vocabulary)
    praise, blame = adapted.predict_proba(OWN_WORDS)[:, 1]
    assert praise > blame + 0.05
    assert adapted.score(TARGET, TARGET_LABELS) > first.score(TARGET, TARGET_LABELS) + 0.01


def test_the_unadapted_model_predicts_as_before_though_its_features_grew(first, adapted):
    texts = TARGET + SOURCE
    np.testing.assert_allclose(
        adapted.unadapted().predict_proba(texts), first.unadapted().predict_proba(texts), atol=1e-5
    )


def test_a_saved_model_adapts_to_the_same_model_and_holds_no_text(first, adapted, tmp_path):
    first.save(tmp_path / "first")
    stored = b"".join(contents(tmp_path / "first").values())
    assert not any(text.encode() in stored for text in SOURCE)
    again = SAIM2TextClassifier.load(tmp_path / "first").adapt(TARGET)
    again.save(tmp_path / "second")
    loaded = SAIM2TextClassifier.load(tmp_path / "second")
    np.testing.assert_array_equal(loaded.predict_proba(TARGET), adapted.predict_proba(TARGET))


def test_it_goes_on_from_what_was_adapted_and_taught():
    taught = SAIM2TextClassifier("tfidf").fit(
        SOURCE, LABELS, TARGET[:150], TARGET_LABELS[:60] + [None] * 90
    )
    later = taught.adapt(TARGET[150:])
    before, after, twin = (m.predict_proba(TARGET) for m in (taught, later, taught.unadapted()))
    assert np.abs(after - before).mean() < 0.2 * np.abs(twin - before).mean()


def test_five_adaptations_do_not_end_below_the_first_model(first, adapted):
    model = adapted
    for _ in range(4):
        model = model.adapt(TARGET)
    assert model.findings_["adaptations"] == 5
    assert model.score(TARGET, TARGET_LABELS) > first.score(TARGET, TARGET_LABELS)
    assert model.score(SOURCE, LABELS) > 0.8


def test_labels_set_the_shares_and_are_never_scored(first):
    model = first.adapt(TARGET, TARGET_LABELS[:60] + [None] * 140)
    share = model.shares_.shares["positive"]
    assert model.shares_.level == 95
    assert share.low < 100 * TARGET_LABELS.count("positive") / 200 < share.high
    later = model.adapt(TARGET)
    assert later.evaluate(TARGET + SOURCE, TARGET_LABELS + LABELS).left_out == 210


def test_shares_warns_only_of_another_domain(first, adapted):
    near, far = adapted.shares(TARGET[:100]), adapted.shares(SOURCE)
    assert near.distance < 0.1 < 0.45 < far.distance
    assert not near.warnings
    assert "far from" in far.warnings[0]
    assert "far from" in first.shares(TARGET).warnings[0]


def test_matrices_adapt_and_the_old_classifier_stays():
    _, (_, source, target) = fit_features(FeatureRequest(), SOURCE, TARGET)
    old = SAIM2Classifier(settings=quick_settings("saim2_plus")).fit(source, LABELS)
    before = old.predict_proba(target)
    new = old.adapt(target)
    np.testing.assert_array_equal(old.predict_proba(target), before)
    assert new.score(target, TARGET_LABELS) > old.score(target, TARGET_LABELS)


@pytest.mark.parametrize(
    ("texts", "settings", "phrase"),
    [
        (TARGET[:5], {}, "20 target rows"),
        ([], {}, "20 target rows"),
        (TARGET, {"steps": 9}, "no setting 'steps'"),
        (TARGET, {"target_prior": "source"}, "no source"),
    ],
)
def test_what_cannot_be_adapted_is_refused(first, texts, settings, phrase):
    with pytest.raises(InputError, match=phrase):
        first.adapt(texts, settings=settings)


def test_the_command_adapts_a_released_model_and_leaves_it(saim2):
    shutil.copytree(ROOT / "tests" / "stored_v1" / "model", "old")
    before, target = contents("old"), write_csv(Path("t.csv"), text=TARGET)
    adapt = "adapt", "--model=old", f"--target={target}"
    assert_refused(saim2(*adapt, "--new_model=./old", "--overwrite"), "another folder")
    status, stdout, stderr = saim2(*adapt, "--new_model=new", "--sample_to_label=sample.csv")
    assert status == 0, stderr
    assert "adapted once" in stdout
    assert contents("old") == before
    assert len(read_csv(Path("sample.csv"))) == 200
    old, new = (SAIM2TextClassifier.load(name) for name in ("old", "new"))
    assert new.score(TARGET, TARGET_LABELS) >= old.score(TARGET, TARGET_LABELS)
    assert_refused(saim2(*adapt, "--new_model=new"), "--overwrite")
