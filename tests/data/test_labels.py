import pytest

from saim2_jax.data.labels import LabelMap, blank_missing_numbers, label_text, unify_labels
from saim2_jax.errors import InputError


def unified(labels):
    return unify_labels([label_text(label) for label in labels], lambda i: f"row {i + 1}")


def test_spellings_of_one_label_are_one_class_under_the_most_common():
    labels = ["good ", "Good", "Good", "ＧＯＯＤ", "Café", "Cafe\u0301"]
    assert unified(labels) == ["Good"] * 4 + ["Café"] * 2


def test_spellings_of_one_number_are_one_class():
    assert unified([10, "10.0", "-1", -1.0, "2", "+2"]) == ["10", "10", "-1", "-1", "2", "2"]


def test_half_stars_are_classes():
    assert set(unified([4.5, 4.5, 1, 1, 3.5, 3.5])) == {"1", "3.5", "4.5"}


def test_na_is_missing_among_numbers_only():
    assert blank_missing_numbers(["1", "NA", "0"]) == ["1", "", "0"]
    assert blank_missing_numbers(["EU", "NA"]) == ["EU", "NA"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "A"], "two classes or more"),
        (["a", "a", "b", "b", "b."], "row 5 is the only row labelled 'b.'"),
        ([i / 7 for i in range(50)], "row 2: .* continuous"),
        (["a", "a", "b", "b", ["a", "b"]], "row 5 has several labels"),
        (["a", "a", "b", "b", "a, b", "a, b"], "row 5 has several labels"),
        (list(range(101)) * 2, "limit is 100 classes"),
    ],
)
def test_refusals(labels, message):
    with pytest.raises(InputError, match=message):
        unified(labels)


@pytest.mark.parametrize(
    "rules", ["1=neg,2=neg,3=drop,4=pos,5=pos", "1..2=neg, 3=, 4..5=pos", "<=2=neg,>3=pos,3=DROP"]
)
def test_stars_to_sentiment(rules):
    mapped = LabelMap.parse(rules).apply(["1", "2.0", "3", "4", "5"], str)
    assert list(mapped.values()) == ["neg", "neg", None, "pos", "pos"]


def test_a_map_keeps_other_labels_but_not_a_forgotten_rating():
    assert LabelMap.parse("3=drop").apply(["1", "3"], str) == {"1": "1", "3": None}
    with pytest.raises(InputError, match="says nothing of the label 3"):
        LabelMap.parse("1=neg,5=pos").apply(["1", "3", "5"], str)
    with pytest.raises(InputError, match="not OLD=NEW"):
        LabelMap.parse("1:neg")
