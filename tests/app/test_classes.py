"""Classes that the source lacks, "unsure", ratings, and the words that decide."""

import json
from pathlib import Path

import numpy as np
import pytest

from saim2_jax import InputError, SAIM2Classifier, SAIM2TextClassifier
from saim2_jax.app.classes import class_places, classes_without_source, new_classes
from saim2_jax.app.explanation import deciding_words
from tests.reviews import LABELS, SOURCE, TARGET, read_csv, write_csv
from tests.support import assert_refused, quick_settings

QUICK = quick_settings("saim2_plus") | {"hidden_units": 50}


def bumps(places, seed):
    """Embeddings of 80 rows around each place on a line, and each row's place."""
    labels = np.repeat(places, 80)
    rows = 0.1 * np.random.default_rng(seed).normal(size=(len(labels), 8))
    return rows + np.outer(labels - 3, np.full(8, 0.15)), labels


@pytest.fixture(scope="module")
def model():
    return SAIM2TextClassifier("tfidf").fit(SOURCE, LABELS, X_target=TARGET)


@pytest.mark.parametrize(
    "method", ["self_training", pytest.param("saim2_plus", marks=pytest.mark.slow)]
)
def test_a_middle_class_is_found_without_labels(method):
    target, stars = bumps([1, 3, 5], 1)
    model = SAIM2Classifier(
        method, settings=QUICK if method == "saim2_plus" else None, middle_class=3
    ).fit(*bumps([1, 5], 0), target)
    assert model.classes_.tolist() == [1, 3, 5]
    assert model.score(target, stars) > 0.9
    assert model.shares_.shares["3"].low < 100 / 3 < model.shares_.shares["3"].high
    assert np.abs(model.predict_rating(target) - stars).mean() < 0.7


@pytest.mark.slow
@pytest.mark.parametrize("has_source", [True, False])
def test_labels_bring_a_class_that_lies_elsewhere(has_source):
    source, (target, truth) = bumps([1, 5], 0), bumps([1, 3, 5], 1)
    target[truth == 3] += 0.3 * np.tile([1, -1], 4)
    given = [label if row % 5 == 0 else None for row, label in enumerate(truth.tolist())]
    model = SAIM2Classifier(settings=QUICK)
    if has_source:
        model = model.fit(*source, target, given)
    else:
        model = model.fit(*source).adapt(target, given)
    assert model.score(target, truth) > 0.9


@pytest.mark.parametrize(
    ("label", "count", "is_new"),
    [
        ("neutral", 3, True),
        ("neutral", 2, False),
        ("postive", 9, False),
        ("neg", 9, False),
        ("3", 9, False),
        ("good", 9, False),
        ("?", 9, False),
        ("unknown", 9, False),
    ],
)
def test_a_slip_of_the_pen_is_no_new_class(label, count, is_new):
    found = new_classes(["Positive"] * 5 + [label] * count, ["negative", "positive"])
    assert found == [label] * is_new


def test_a_second_pair_of_names_is_no_pair_of_new_classes():
    assert new_classes(["negative", "positive", "gut", "mies"] * 5, ["negative", "positive"]) == []


@pytest.mark.slow
def test_minus_one_pads_the_targets_labels_unless_it_is_a_class():
    source, (target, truth) = bumps([0, 1], 0), bumps([0, 1], 1)
    padded = np.where(np.arange(len(truth)) % 8, -1, truth)
    model = SAIM2Classifier(settings=QUICK).fit(*source, target, padded)
    assert model.classes_.tolist() == [0, 1] and model.findings_["random_labels"] == 20
    assert class_places([-1, 1, "?"], "y", 3, [-1, 1]).tolist() == [0, 1, -1]
    assert classes_without_source(padded.tolist(), None, str) == [0, 1]
    assert classes_without_source([-1, 0, 1, None] * 3, None, str) == [-1, 0, 1]
    with pytest.raises(InputError, match="-1 may be a class"):
        classes_without_source([-1, 0, 1] * 3, None, str)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"Positive": 9}, ["Positive", "negative"]),
        ({"positive": 9, "neutral": 1}, ["negative", "neutral", "positive"]),
        ({"positive": 9, "postive": 2, "huh": 1}, ["negative", "positive"]),
        ({"positive": 7, "other": 3}, ["other", "positive"]),
        ({"positive": 7, "not positive": 3}, ["not positive", "positive"]),
        ({"neg": 5, "pos": 5, "?": 8, "NA": 3}, ["neg", "pos"]),
        (
            {"negative": 5, "positive": 5, "very positive": 2},
            ["negative", "positive", "very positive"],
        ),
    ],
)
def test_without_a_source_the_labels_decide_the_classes(counts, expected):
    labels = [None, *(label for label, count in counts.items() for _ in range(count))]
    assert sorted(classes_without_source(labels, None, str)) == expected


@pytest.mark.parametrize(
    ("places", "middle", "phrase"),
    [([1, 5], 5, "lacks"), ([1, 2, 5], 3, "between two"), ([1, 5], "neutral", "as strings")],
)
def test_a_wrong_middle_class_is_refused(places, middle, phrase):
    with pytest.raises(InputError, match=phrase):
        SAIM2Classifier(middle_class=middle).fit(*bumps(places, 0))


def test_unsure_is_the_answer_below_the_confidence(model):
    confidence = model.predict_proba(TARGET).max(axis=1)
    answers = model.predict(TARGET, unsure_below=np.median(confidence))
    expected = np.where(confidence < np.median(confidence), "unsure", model.predict(TARGET))
    assert answers.tolist() == expected.tolist()
    with pytest.raises(InputError, match="from 0 to 1"):
        model.predict(TARGET, unsure_below=80)


def test_removing_the_deciding_words_moves_a_prediction_more_than_removing_others(model):
    rng, texts = np.random.default_rng(0), TARGET[:50]
    deciding = model.explain(texts)
    others = [
        rng.permutation([word for word in text.split() if word not in words])[: len(words)]
        for text, words in zip(texts, deciding, strict=True)
    ]
    chosen = np.arange(len(texts)), model.predict_proba(texts).argmax(axis=1)

    def without(removed):
        pairs = zip(texts, removed, strict=True)
        cut = [" ".join(w for w in text.split() if w not in words) for text, words in pairs]
        return model.predict_proba(cut)[chosen]

    assert np.mean(without(deciding) < without(others)) > 0.95
    assert without(deciding).mean() < without(others).mean() - 0.1


@pytest.mark.parametrize("trials", [8, 500])
def test_the_deciding_words_of_a_long_text_are_found_in_groups(trials):
    weights = {"Superb": 3, "isn't": 2, "fine": 1, "dull": -1}

    def predict(texts):
        odds = np.exp([sum(weights.get(word, 0) for word in text.split()) for text in texts])
        return np.column_stack([np.ones(len(odds)), odds]) / (1 + odds[:, None])

    text = " ".join([*weights, *(f"word{number}" for number in range(300))])
    found = deciding_words([text, "", "plain words"], predict, 3, trials)
    assert found == [["superb", "isn't", "fine"], [], []]


@pytest.mark.slow
def test_the_commands_give_a_middle_class_ratings_and_reasons(saim2):
    stars = [{"negative": 1, "positive": 5}[label] for label in LABELS]
    write_csv(Path("s.csv"), text=SOURCE, label=stars)
    write_csv(Path("t.csv"), text=[*TARGET[:3], "and the"], label=[1, 3, 5, 3])
    write_csv(Path("pool.csv"), text=TARGET)
    fit = (
        "fit",
        "--source=s.csv",
        "--target=pool.csv",
        "--model=m",
        "--features=tfidf",
    )
    assert_refused(saim2(*fit, "--middle_class=5"), "lacks")
    assert saim2(*fit, "--middle_class=3")[0] == 0
    predict = "predict", "--model=m", "--input=t.csv", "--output=p.csv"
    assert saim2(*predict, "--explain", "--unsure_below=1")[0] == 0
    rows = read_csv(Path("p.csv"))
    ratings = np.array([float(row["expected_rating"]) for row in rows])
    assert {row["prediction"] for row in rows} == {"unsure"}
    assert set(rows[0]["deciding_words"].split(", ")) <= set(rows[0]["text"].split())
    result = json.loads(saim2("evaluate", "--model=m", "--input=t.csv", "--json")[1])
    error = np.abs(ratings - [1, 3, 5, 3]).mean()
    assert result["mean_absolute_error"]["adapted"] == pytest.approx(error, abs=1e-3)
