"""`fit` without a source, and with its default features. The slow tests need the real encoders."""

import json
from pathlib import Path

import huggingface_hub.constants
import numpy as np
import pytest

from saim2_jax import InputError, SAIM2TextClassifier
from saim2_jax.io.tokens import terms
from tests.reviews import (
    FRENCH,
    REVIEWS,
    TARGET,
    TARGET_LABELS,
    read_csv,
    skip_without_embeddings,
    write_csv,
)
from tests.support import ROOT, assert_refused

GADGETS, LABELLED = (ROOT / "examples" / f"gadgets{name}.csv" for name in ("", "_labelled"))
QUICK = ("--features=tfidf",)
TEXTS, TRUTH = ([row[name] for row in REVIEWS] for name in ("text", "label"))


@pytest.fixture
def fit(saim2):
    def fit(*flags, target=GADGETS):
        status, _, stderr = saim2("fit", f"--target={target}", "--model=m", "--overwrite", *flags)
        skip_without_embeddings(stderr)
        assert status == 0, stderr
        return SAIM2TextClassifier.load("m")

    return fit


def test_one_file_is_enough_and_python_gives_the_same_model(fit):
    model = fit(*QUICK, "--text_column=text")
    assert model.predict(["terrible, a waste of money", "great, works perfectly"]).tolist() == [
        "negative",
        "positive",
    ]
    texts = [row["text"] for row in read_csv(GADGETS)]
    in_python = SAIM2TextClassifier("tfidf").fit(X_target=texts)
    np.testing.assert_array_equal(in_python.predict_proba(TEXTS), model.predict_proba(TEXTS))
    assert "Class shares" in in_python.report(X_target=texts)
    assert fit(*QUICK, "--middle_class=mixed").classes_.tolist() == [
        "mixed",
        "negative",
        "positive",
    ]


@pytest.mark.slow
def test_labels_alone_bring_their_own_classes(fit):
    names = [{"negative": "Refund", "positive": "Keep"}[label] for label in TARGET_LABELS]
    write_csv(Path("t.csv"), text=TARGET)
    write_csv(Path("l.csv"), text=TARGET[:60], outcome=names[:60])
    model = fit(*QUICK, "--target_labels=l.csv", "--label_column=outcome", target="t.csv")
    scores = model.evaluate(TARGET, names)
    assert (model.classes_.tolist(), scores.left_out) == (["Keep", "Refund"], 60)
    assert scores.adapted.accuracy > 85 and model.shares_.level == 95


@pytest.mark.slow
def test_labels_that_are_numbers_stay_numbers():
    labels = [int(label == "positive") for label in TARGET_LABELS[:60]] + [None] * 140
    model = SAIM2TextClassifier("tfidf")
    assert model.fit(X_target=TARGET, y_target=labels).classes_.tolist() == [0, 1]


@pytest.mark.slow
def test_empty_texts_change_nothing_and_french_labels_are_no_other_language():
    model = SAIM2TextClassifier("tfidf")
    labels = ["récent"] * 3 + [None] * 15 + ["ancien"] * 3 + [None] * 3
    plain = model.fit(X_target=FRENCH, y_target=labels).findings_
    assert (
        model.fit(X_target=["", " ", *FRENCH], y_target=[None, "ancien", *labels]).findings_
        == plain
    )
    assert not any("language" in warning for warning in model.warnings_)


def test_what_cannot_be_learnt_without_a_source_is_refused(saim2):
    command = "fit", f"--target={GADGETS}", "--model=m", *QUICK
    write_csv(Path("one.csv"), text=TEXTS[:5], label=["spam"] * 5)
    write_csv(Path("slip.csv"), text=TEXTS, label=["postive", *TRUTH[1:]])
    assert_refused(saim2(*command, "--target_labels=one.csv"), "one.csv, line 2", "two classes")
    assert_refused(saim2(*command, "--target_labels=slip.csv"), "slip.csv, line 2", "'postive'")
    assert_refused(saim2(*command, "--label_column=product"), "--target_labels")
    assert_refused(saim2(*command, "--target_prior=source"), "no source")
    with pytest.raises(InputError, match="as X_target"):
        SAIM2TextClassifier().fit(TEXTS)
    assert not Path("m").exists()


def test_without_the_encoder_it_stops_and_names_tfidf(saim2, monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "empty"))
    assert_refused(saim2("fit", f"--target={GADGETS}", "--model=m"), "--features=tfidf")
    assert not Path("m").exists()


@pytest.mark.slow
def test_a_language_that_the_features_cannot_read_is_neither_adapted_to_nor_counted(fit):
    target, labels = write_csv(Path("fr.csv"), text=FRENCH), ["negative", "positive"] * 12
    model = fit(*QUICK, target=target)
    assert "over to French" in model.warnings_[0] and "labelled random sample" in model.warnings_[1]
    assert (model.method_, model.shares_) == ("source_only", None)
    for use in model.shares, model.adapt:
        with pytest.raises(InputError, match="French"):
            use(FRENCH)
    lenient = fit(*QUICK, "--noabstain", target=target)
    assert lenient.shares(FRENCH).shares["negative"][1:] == (0, 100)
    assert lenient.adapt(FRENCH).shares_ is None

    write_csv(Path("labels.csv"), text=FRENCH[:16], label=labels[:16])
    taught = fit(*QUICK, "--picked_labels=labels.csv", target=target)
    assert (taught.method_, taught.shares_) == ("self_training", None)
    assert "estimated_shares" not in taught.findings_
    _, low, high = fit(*QUICK, "--target_labels=labels.csv", target=target).shares_.shares[
        "negative"
    ]
    assert 20 < low < 50 < high < 80


@pytest.mark.slow
def test_french_reviews_are_counted_from_an_english_source(fit):
    model = fit(f"--source={LABELLED}", target=write_csv(Path("fr.csv"), text=FRENCH))
    assert "multilingual" in model.featurizer_.describe()
    assert model.score(FRENCH, ["negative", "positive"] * 12) > 0.9
    estimate, low, high = model.shares_.shares["negative"]
    assert low < 50 < high and estimate == pytest.approx(50, abs=15)


@pytest.mark.slow
def test_topics_get_neither_the_examples_nor_the_question(fit):
    rows = read_csv(GADGETS)
    write_csv(
        Path("s.csv"),
        text=[row["text"] for row in rows[:60]],
        label=[row["product"] for row in rows[:60]],
    )
    model = fit("--source=s.csv")
    assert model.featurizer_.parts[0].prefix == "query: "
    vocabulary = set(model.featurizer_.parts[1].vocabulary)
    assert vocabulary and vocabulary <= {term for row in rows for term in terms(row["text"])}
    texts, products = ([row[name] for row in rows[60:]] for name in ("text", "product"))
    assert model.score(texts, products) > 0.5  # Many name no product, and the commonest has 0.4.


@pytest.mark.slow
def test_stars_get_ratings_that_follow_their_own_probabilities(fit, saim2):
    model = fit(f"--source={ROOT / 'examples' / 'novels.csv'}")
    assert "positive or negative" in model.featurizer_.parts[0].prefix
    ratings = model.predict_rating(TEXTS)
    np.testing.assert_allclose(ratings, model.predict_proba(TEXTS) @ np.arange(1, 6))
    assert np.mean((ratings > 3) == np.equal(TRUTH, "positive")) > 0.8
    assert json.loads(Path("m/model.json").read_text())["parameters"]["features"] == "auto"
    with pytest.raises(InputError, match="cannot read French"):
        model.adapt(FRENCH)
