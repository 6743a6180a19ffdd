"""What the encoder is spared: texts that leave the cascade early, and rows beyond a sample."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest

from saim2_jax import SAIM2TextClassifier
from saim2_jax.app import sampling
from saim2_jax.app.cascade import Cascade
from saim2_jax.datasets.synthetic import SYNTHETIC
from saim2_jax.features import embeddings
from saim2_jax.features.tfidf import Tfidf
from tests.encoders import write_bert
from tests.reviews import LABELS, SOURCE, read_csv, write_csv

POOL = list(SYNTHETIC.read(None, "gadgets", "source").documents)
POOL_LABELS = np.array(SYNTHETIC.classes)[SYNTHETIC.read(None, "gadgets", "source").labels]
NEW = list(SYNTHETIC.read(None, "gadgets", "test").documents)


@pytest.fixture(scope="module", autouse=True)
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAIM2_CACHE_DIR", str(folder / "cache"))
        yield write_bert(folder / "tiny")


def fit(encoder, target=POOL, **labels):
    classifier = SAIM2TextClassifier(encoder)
    return classifier.fit(SOURCE, LABELS, target, **labels)


@pytest.fixture(scope="module")
def model(encoder):
    return fit(encoder)


@pytest.fixture
def read(monkeypatch):
    """The texts whose vectors are asked for."""
    asked, embed = [], embeddings.embed

    def recorded(texts, *others):
        asked.extend(texts)
        return embed(texts, *others)

    monkeypatch.setattr(embeddings, "embed", recorded)
    return asked


def reading_all(model):
    whole = copy.copy(model)
    whole.model_ = dataclasses.replace(model.model_, cascade=None)
    return whole


def test_the_words_answer_for_many_texts_as_the_whole_model_would(model, read):
    predicted = model.predict(NEW)
    assert 0 < len(read) < 0.9 * len(NEW)  # A random encoder leaves the words unsure of most.
    assert np.mean(predicted != reading_all(model).predict(NEW)) < 0.015


def test_a_prediction_depends_on_its_text_alone(model, tmp_path):
    together = model.predict_proba(NEW[:60])
    model.save(tmp_path / "model")
    for other in SAIM2TextClassifier.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        alone = np.vstack([other.predict_proba([text]) for text in NEW[:60]])
        np.testing.assert_allclose(alone, together, atol=1e-5)


def test_known_words_among_strange_ones_never_exit_early(model, read):
    cascade = model.model_.cascade
    sure = [NEW[row] for row in np.flatnonzero(cascade.early_exits(NEW)[1])]
    strange = [f"{text} {'el cargador nunca funciona bien ' * 3}." for text in sure]
    model.predict(strange)
    assert read == strange


@pytest.mark.parametrize("ending", ["It is not.", "But then it stopped", "I wish!", "It wasn’t."])
def test_a_text_that_ends_on_a_turn_never_exits_early(model, ending):
    cascade = model.model_.cascade
    sure = [NEW[row] for row in np.flatnonzero(cascade.early_exits(NEW)[1])]
    turned = [f"{text}. {ending}" for text in sure]
    cascade = dataclasses.replace(cascade, least_familiarity=0)  # The endings' words are new to it.
    assert dataclasses.replace(cascade, heeds_negation=False).early_exits(turned)[1].any()
    assert not cascade.early_exits(turned)[1].any()


def test_a_short_text_never_exits_early(model):
    cascade, short = model.model_.cascade, [text[:110] for text in NEW]
    assert dataclasses.replace(cascade, heeds_negation=False).early_exits(short)[1].any()
    assert not cascade.early_exits(short)[1].any()


def test_a_small_target_gets_every_text_read(encoder, read):
    small = fit(encoder, POOL[:100])
    read.clear()
    small.predict(NEW)
    assert read == NEW


def test_evaluate_scores_and_explain_explains_what_predict_gives(model, read):
    labels = np.array(SYNTHETIC.classes)[SYNTHETIC.read(None, "gadgets", "test").labels]
    assert model.evaluate(NEW, labels).adapted.accuracy == pytest.approx(
        100 * model.score(NEW, labels), abs=0.01
    )
    cascade, words = model.model_.cascade, model.explain(NEW[:12])
    _, exits = cascade.early_exits(NEW[:12])
    assert 0 < exits.sum() < 12
    for text, deciding in zip(NEW, words, strict=False):
        assert deciding and all(word in text.lower() for word in deciding)


def test_shares_of_a_short_file_are_the_count_of_reading_it_all(model):
    by, is_negative = np.arange(len(NEW)) % 3, reading_all(model).predict(NEW) == "negative"
    for name, group in model.shares(NEW, by=by).groups.items():
        count = 100 * is_negative[by == name].mean()
        assert group.shares["negative"].estimate == pytest.approx(count, abs=0.01)


def test_shares_of_a_long_file_read_a_sample_and_hold(model, read, monkeypatch, saim2, tmp_path):
    sad, glad = (np.flatnonzero(name == POOL_LABELS) for name in ("negative", "positive"))
    rng = np.random.default_rng(0)
    rows = np.r_[rng.choice(glad, 2_700), rng.choice(sad, 2_300), sad[:3]]  # A sorted file.
    texts, by = [f"{POOL[row]} ." for row in rows], ["a"] * 3_000 + ["b"] * 2_000 + ["c"] * 3
    whole = model.shares(texts, by=by)
    monkeypatch.setattr(sampling, "ENCODED_ROWS", 600)
    read.clear()
    ours = model.shares(texts, by=by)
    assert 600 <= len(read) <= 603
    assert [group.rows for group in ours.groups.values()] == [3_000, 2_000, 3]
    for name, group in ours.groups.items():
        found, expected = group.shares["negative"], whole.groups[name].shares["negative"]
        assert found.low <= expected.estimate <= found.high
    assert ours.shares["negative"].estimate == pytest.approx(
        whole.shares["negative"].estimate, abs=3
    )
    gap, whole_gap = (each.differences["b"]["negative"] for each in (ours, whole))
    assert gap.points == pytest.approx(whole_gap.points, abs=6)

    model.save("model")
    write_csv(tmp_path / "long.csv", text=texts, shop=by)
    status, out, _ = saim2("shares", "--model=model", "--input=long.csv", "--by=shop")
    assert status == 0 and str(ours.groups["b"].shares["negative"]) in out


def test_labels_of_every_row_are_exact_however_long_the_file(model, monkeypatch):
    monkeypatch.setattr(sampling, "ENCODED_ROWS", 50)
    labels = np.array(SYNTHETIC.classes)[SYNTHETIC.read(None, "gadgets", "test").labels]
    share = round(100 * np.mean(labels == "negative"), 2)
    assert model.shares(NEW, labels).shares["negative"] == (share, share, share)


def test_fit_and_adapt_read_a_sample_and_count_all_rows(encoder, read, monkeypatch):
    monkeypatch.setattr(sampling, "ENCODED_ROWS", 150)
    picked = np.flatnonzero(POOL_LABELS == "negative")[:120]  # They must not sway the share.
    labels = [label if row in picked else None for row, label in enumerate(POOL_LABELS)]
    model = fit(encoder, y_target=labels, hand_picked=True)
    assert {POOL[row] for row in picked} <= set(read)
    assert len(set(read) & set(POOL)) <= 150 + 120
    assert model.shares_.rows == len(POOL)
    plain = fit(encoder).shares_.shares["positive"].estimate
    assert model.shares_.shares["positive"].estimate == pytest.approx(plain, abs=3)
    assert model.shares(POOL).shares == model.shares_.shares
    read.clear()
    later = model.adapt(NEW)
    assert len(set(read) & set(NEW)) <= 150 and later.shares_.rows == len(NEW)


def test_the_cascade_grows_with_the_words_of_an_adapted_model(model):
    later = model.adapt(NEW)
    assert later.model_.cascade.weights.shape[0] == len(later.featurizer_.parts[1].idf)


def test_predict_shows_the_whole_files_progress_and_resumes(model, saim2, tmp_path, monkeypatch):
    from saim2_jax.cli import console
    from saim2_jax.features.pretrained.bert_encoder import BertEncoder
    from saim2_jax.io import corpus

    monkeypatch.setattr(corpus, "CHUNK_ROWS", 500)
    monkeypatch.setitem(console._SECONDS_BETWEEN_LINES, False, 0)
    monkeypatch.setattr(console, "_SECONDS_WORTH_TELLING", 0)
    monkeypatch.setattr(console, "_SECONDS_WORTH_A_LINE", 0)
    model.save("model")
    write_csv(
        tmp_path / "new.csv", text=[f"zork zork zork zork {n} {NEW[0]}" for n in range(1_500)]
    )
    encoded, call = [], BertEncoder.__call__

    def until_stopped(encoder, texts):
        if len(encoded) == 1_000 and "zork" in texts[0] and not stops:
            stops.append(True)
            raise KeyboardInterrupt
        encoded.extend(text for text in texts if "zork" in text)
        return call(encoder, texts)

    stops, command = [], ("predict", "--model=model", "--input=new.csv", "--output=out.csv")
    monkeypatch.setattr(BertEncoder, "__call__", until_stopped)
    status, _, errors = saim2(*command)
    assert status != 0 and "reading 1000/1500, 00:0" in errors
    assert not (tmp_path / "out.csv").exists()
    assert saim2(*command)[0] == 0
    assert len(encoded) == len(read_csv(tmp_path / "out.csv")) == 1_500


def test_the_ends_of_a_long_text_answer_only_if_they_are_sure_and_the_words_agree(model, read):
    cascade = dataclasses.replace(model.model_.cascade, least_confidence=2.0, least_familiarity=0)
    staged = dataclasses.replace(model.model_, cascade=cascade)
    whole, of_words = staged.read(NEW).probabilities[:, 0], cascade.probabilities(NEW)[:, 0]
    sad = " ".join([NEW[np.minimum(whole, of_words).argmax()]] * 9)
    contrary = dataclasses.replace(cascade, weights=-cascade.weights, bias=-cascade.bias)
    for stage, lengths in (cascade, [32]), (contrary, [32, len(sad.split())]):
        read.clear()
        assert dataclasses.replace(staged, cascade=stage).predict([sad]).classes.tolist() == [0]
        assert [len(text.split()) for text in read] == lengths


def test_a_negation_at_the_end_is_a_turn_in_praise_and_none_in_a_complaint():
    words = Tfidf(("awful", "lovely", "not"), np.ones(3, "f4"))
    weights = np.array([[9.0, 0], [0, 9], [1, 0]])
    cascade = Cascade(words, weights, np.zeros(2), np.ones(3, bool), 0, 0.9)
    texts = [
        f"{f'This is very {word} and ' * 8}it is not what it was." for word in ("awful", "lovely")
    ]
    probabilities, exits = cascade.early_exits(texts)
    assert probabilities.argmax(axis=1).tolist() == [0, 1] and exits.tolist() == [True, False]
