import pytest

from saim2_jax.app.passages import Boilerplate, clauses, with_lead_in
from saim2_jax.features.privacy import may_hold_contact
from tests.reviews import SOURCE, TARGET

COMPLAINTS, PRAISE = SOURCE[:40], TARGET[:40]


def without_boilerplate(texts, others):
    return list(map(Boilerplate.of(texts, others).removed_from, texts))


def test_what_a_site_adds_to_texts_of_every_class_is_removed():
    def dressed(texts):
        badges = "✅ Trip Verified |", "Not Verified |"
        return [
            f"{badges[n % 2]} Rated {n % 5} of 5: {text}. Read more" for n, text in enumerate(texts)
        ]

    expected = [f"{text}." for text in COMPLAINTS]
    assert without_boilerplate(dressed(COMPLAINTS), dressed(PRAISE)) == expected


def test_an_opening_needs_no_mark_after_it_and_no_other_class():
    texts = [f"Verified Purchase {text}" for text in COMPLAINTS[1:]]
    assert without_boilerplate([COMPLAINTS[0], *texts], []) == COMPLAINTS


def test_a_common_complaint_stays_and_opening_handles_go():
    texts = [f"It came late. {text}" for text in COMPLAINTS]
    assert without_boilerplate(texts, PRAISE) == texts
    assert without_boilerplate([f"@shop @help {text}" for text in texts], PRAISE) == texts


def test_an_address_that_a_clause_cuts_in_two_shows_in_the_second_part():
    text = "It never came to 12 St. mary's road, where I waited all day."
    second = clauses(text)[1]
    assert not may_hold_contact(second) and may_hold_contact(with_lead_in(second, text))


@pytest.mark.parametrize(
    "parts",
    [
        ["The food was good", ", ", "but the service was lousy."],
        ["The food was good", " ", "and the service was lousy."],
        ["Rude staff.", " ", "The food and the wine were cold, dull, dear."],
        ["Le plat était bon", " ", "mais le service était lent."],
        ["房间很干净", "，", "但是服务很差。"],
    ],
)
def test_a_clause_ends_at_a_turn_and_not_within_a_list(parts):
    assert clauses("".join(parts)) == parts[::2]
