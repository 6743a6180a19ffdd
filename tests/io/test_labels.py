import pytest

from saim2_jax.errors import InputError
from saim2_jax.io.labels import (
    LabelMap,
    label_number,
    label_text,
    non_labels,
    unify_labels,
)


def unified(labels, **caller):
    return unify_labels([label_text(label) for label in labels], lambda i: f"row {i + 1}", **caller)


def test_spellings_of_one_label_are_one_class_under_the_most_common():
    labels = ["good ", "Good", "Good", "ＧＯＯＤ", "Café", "Cafe\u0301"]
    assert unified(labels) == ["Good"] * 4 + ["Café"] * 2


def test_spellings_of_one_number_are_one_class():
    assert unified([10, "10.0", "-1", -1.0, "2", "+2"]) == ["10", "10", "-1", "-1", "2", "2"]


def test_half_stars_are_classes():
    assert set(unified([4.5, 4.5, 1, 1, 3.5, 3.5])) == {"1", "3.5", "4.5"}


def test_what_means_no_label():
    markers = {
        "NA",
        "n/a",
        "<NA>",
        "None",
        "NULL",
        "\\N",
        "#N/A",
        "?",
        "-",
        "unsup",
        "Unlabeled",
        "[]",
    }
    assert non_labels(markers | {"good", "none", "-1", "nat"}) == markers
    assert non_labels({"+", "-", "NA"}) == {"NA"}
    assert non_labels({"0", "1", "-1", "None"}, classes=["0", "1", "None"]) == {"-1"}


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "A"], "two classes or more"),
        (["a", "a", "b", "b", "b."], "row 5 is the only row labelled 'b.'"),
        ([i / 7 for i in range(50)], "row 2: .* continuous"),
        (["a", "a", "b", "b", ["a", "b"]], "row 5 has several labels"),
        (["a", "a", "b", "b", "a, b", "a, b"], "row 5 has several labels"),
        (["a", "a", "b", "b", "b#a", "b#a"], "row 5 has several labels"),
        (["a", "a", "b", "b", "a/b", "a/b"], "row 5 has several labels"),
        (
            ["neg", "pos", "Negative", "positive"] * 2,
            "row 3: the label 'Negative' seems to mean 'neg'",
        ),
        (list(range(101)) * 2, "limit is 100 classes"),
    ],
)
def test_refusals(labels, message):
    with pytest.raises(InputError, match=message):
        unified(labels)
    with pytest.raises(InputError, match=message) as refusal:
        unified(labels, in_python=True)
    assert "--" not in str(refusal.value)


@pytest.mark.parametrize(
    "rules", ["1=neg,2=neg,3=drop,4=pos,5=pos", "1..2=neg, 3=, 4..5=pos", "<=2=neg,>3=pos,3=DROP"]
)
def test_stars_to_sentiment(rules):
    mapped = LabelMap.parse(rules).apply(["1", "2.0", "3", "4", "5"], str)
    assert list(mapped.values()) == ["neg", "neg", None, "pos", "pos"]


@pytest.mark.parametrize(
    "form",
    [
        "{}.0 out of 5 stars",
        "__label__{}",
        "{} stars",
        "{}/5",
        "{},0 von 5 Sternen",
        "5つ星のうち{}.0",
    ],
)
def test_ranges_find_the_rating_in_a_label(form):
    rules = LabelMap.parse("1..2=neg,3=drop,4..5=pos")
    mapped = rules.apply([form.format(stars) for stars in range(1, 6)], str)
    assert list(mapped.values()) == ["neg", "neg", None, "pos", "pos"]
    with pytest.raises(InputError, match="add 3=drop"):
        LabelMap.parse("<3=neg,>3=pos").apply([form.format(1), form.format(3)], str)


@pytest.mark.parametrize(
    ("label", "number"),
    [("★★☆☆☆", 2), ("-1 (bad)", -1), ("1-star", 1), ("class-2", 2), ("good", None), ("1|5", None)],
)
def test_label_number(label, number):
    assert label_number(label) == number


def test_labels_that_hold_numbers_can_still_be_named_in_full():
    rules = LabelMap.parse("__label__1=neg,1 star=neg")
    assert list(rules.apply(["__label__1", "1 star", "2 stars"], str).values()) == [
        "neg", "neg", "2 stars",
    ]  # fmt: skip


def test_a_map_keeps_other_labels_but_not_a_forgotten_rating():
    assert LabelMap.parse("3=drop").apply(["1", "3"], str) == {"1": "1", "3": None}
    with pytest.raises(InputError, match="says nothing of the label 3"):
        LabelMap.parse("1=neg,5=pos").apply(["1", "3", "5"], str)
    with pytest.raises(InputError, match="not OLD=NEW"):
        LabelMap.parse("1:neg")
