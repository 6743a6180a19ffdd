"""A model's folder can be handed to anyone."""

from pathlib import Path

import pytest

from saim2_jax.errors import InputError
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.privacy import without_contacts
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


@pytest.mark.parametrize("contact", CONTACTS)
def test_a_quotation_loses_numbers_and_addresses_and_nothing_else(contact):
    quoted = without_contacts(f"Broke in 2 Days! Write to {contact}; Thanks.")
    assert quoted.startswith("Broke in 2 Days! Write to ") and quoted.endswith(" Thanks.")
    assert "[…]" in quoted and not any(map(str.isalnum, quoted[26:-8]))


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
