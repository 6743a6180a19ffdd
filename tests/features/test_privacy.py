"""A model's folder can be handed to anyone."""

from pathlib import Path

import pytest

from saim2_jax.errors import InputError
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.privacy import has_unexplained_number, may_hold_contact
from saim2_jax.features.registry import fit_features
from saim2_jax.features.token_limits import TokenLimits
from tests.reviews import LABELS, SOURCE, TARGET, write_csv

CONFESSION = "I am Odile Varnhagen and my dialysis reminder failed."
REPEATS = [CONFESSION, CONFESSION.upper(), f"RT @a: {CONFESSION}"] * 4
REPEATS += [f"{text}. {CONFESSION}" for text in TARGET[:9]]
CONTACTS = {
    "5550142733": "5550142733",
    "+33 6 12 34 56 78": "56",
    "(555) 014-2733": "555",
    "odile.v@example.org": "odile",
    "https://example.org/odile": "odile",
    "@odile_v": "odile",
    "12 Larkspur Hill Road": "larkspur",
    "4 rue des Glycines": "glycines",
    "Calle Almendros 12": "almendros",
    "Lerchenstraße 7": "lerchenstrasse",
    "ZZ9 4QX": "4qx",
}
REQUESTS = [FeatureRequest(), FeatureRequest(token_limits=TokenLimits(5000, 50))]


def words(featurizer):
    return {word for term in featurizer.vocabulary for word in term.split()}


@pytest.mark.parametrize("request_", REQUESTS)
def test_a_word_is_kept_from_five_different_texts_on(request_):
    def kept(texts):
        return words(fit_features(request_, SOURCE + texts, TARGET + texts)[0])

    assert "varnhagen" not in kept(REPEATS)
    mentions = [f"{text} varnhagen" for text in TARGET[:5]]
    assert "varnhagen" not in kept(mentions[:4]) and "varnhagen" in kept(mentions)
    with pytest.raises(InputError, match="5 different texts"):
        fit_features(request_, ["good", "bad"] * 9, [])


@pytest.mark.parametrize("contact", CONTACTS)
def test_numbers_and_addresses_are_not_kept_however_common(contact):
    texts = [f"{text} {contact} flimsy" for text in TARGET]
    for request in REQUESTS:
        assert CONTACTS[contact] not in words(fit_features(request, SOURCE, texts)[0])
    extended = words(fit_features(FeatureRequest(), SOURCE, [])[0].extended(texts + REPEATS))
    assert "flimsy" in extended and not {CONTACTS[contact], "varnhagen"} & extended


@pytest.mark.parametrize(
    "contact",
    [
        *CONTACTS,
        *("0151–555–0173", "０９０－５５５５－０１７３", "٠٥٥٥٠١٤٢٧٣", "1-800-EXAMPLE"),
        *("five five five oh one four two", "odile (at) example.org", "odile[at]example[.]org"),
        *("odile at example dot com", "odile＠example．org", "example.org/u/odile", "Example.Com"),
        *("odile_v", "bit.ly/abc", "31 Fern Way", "31 fern rise", "Flat 2b", "5 Star Lane"),
        *("Rose Cottage, Fern Lane", "P.O. Box seven", "Kerkstraat", "Am Hang 3", "中山路八号"),
    ],
)
def test_a_passage_with_any_sign_of_a_contact_is_doubtful(contact):
    passage = f"It broke, so ask {contact} about it."
    assert may_hold_contact(passage) or has_unexplained_number(passage)


@pytest.mark.parametrize(
    "passage",
    [
        "It broke in 2 days, and cost $19.99.",
        "Way too small, and 3 weeks late... 1 star.",
        "The battery is at 20% after 2.5 hours, e.g. at work.",
        "Die Lieferung kam viel zu spät.",
    ],
)
def test_a_plain_complaint_is_not(passage):
    assert not may_hold_contact(passage) and not has_unexplained_number(passage)


def test_no_file_of_a_model_quotes_a_text_or_names_a_folder(saim2):
    Path("Varnhagen").mkdir()
    write_csv(Path("s.csv"), text=SOURCE, label=LABELS)
    target = write_csv(Path("Varnhagen/t.csv"), text=TARGET + REPEATS, shop=["a"] * 221)
    target.write_text(f"Exported by Odile Varnhagen\n\n{target.read_text()}")
    flags = "--source=s.csv", f"--target={target}", "--model=m", "--features=tfidf"
    assert saim2("fit", *flags)[0] == 0
    saved = b"".join(path.read_bytes() for path in Path("m").iterdir()).lower()
    assert b"t.csv, line " in saved
    assert not [text for text in ("varnhagen", "dialysis", *TARGET) if text.encode() in saved]
