"""An encoder's vectors: of a tiny one of our own, and of real ones beside sentence-transformers."""

import dataclasses
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from saim2_jax.app import migration
from saim2_jax.errors import InputError
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.embeddings import CentredEmbeddings
from saim2_jax.features.pretrained import bert_encoder, encoders, hub
from saim2_jax.features.pretrained.packing import batches, shortened
from saim2_jax.features.pretrained.presets import PRESETS
from saim2_jax.features.registry import fit_features
from tests.encoders import WORDS, fitted, located, write_bert
from tests.reviews import REVIEWS, TARGET

AWKWARD = [
    "Good one!",
    "",
    "  spaced \n out ",
    "Très BON 很好 🙂 İ ＡＢ",
    "word and more " * 300,
    *TARGET[:9],
]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["english", "multilingual"])
def test_a_preset_in_8_bits_is_near_its_floats_and_alike_in_any_batch(name, monkeypatch, tmp_path):
    monkeypatch.setenv("SAIM2_CACHE_DIR", str(tmp_path))
    located(PRESETS[name].model)
    texts = [*AWKWARD, *(row["text"] for row in REVIEWS)]
    rounded, view = fit_features(FeatureRequest(name, bits=8), texts, texts[:1])
    spec, encode = rounded._encoder
    together = encode(texts)
    alone = np.vstack([encode([text]) for text in texts[:12]])
    np.testing.assert_allclose(alone, together[:12], atol=1e-6 * (not bert_encoder.rounds(spec)))
    # As on another processor, which must neither refuse the model nor take those cached vectors.
    monkeypatch.setenv("SAIM2_NATIVE", "0")
    elsewhere = dataclasses.replace(rounded).transform(texts)
    assert np.sum(elsewhere * view.source, axis=1).min() > 0.98
    floats = encoders.load(PRESETS[name])[1](texts)
    np.testing.assert_allclose(elsewhere, rounded._centred(floats), atol=1e-5)


def reference(name, texts):
    if not os.environ.get("CI"):
        pytest.importorskip("sentence_transformers")
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name).encode(texts, normalize_embeddings=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [PRESETS["english"].model, PRESETS["multilingual"].model, "FacebookAI/xlm-roberta-base"]
)
def test_real_models_give_the_vectors_of_sentence_transformers(name, monkeypatch):
    monkeypatch.setattr(encoders, "_with_torch", None)
    np.testing.assert_allclose(located(name)(AWKWARD), reference(name, AWKWARD), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "pooling", ["mean_tokens", "cls_token", "max_tokens", "weightedmean_tokens"]
)
def test_a_model_has_its_own_pooling_and_an_unknown_one_goes_through_the_extra(tmp_path, pooling):
    folder = write_bert(tmp_path, pooling=pooling)
    assert (bert_encoder.pooling_of(hub.locate(folder, None)) is None) == pooling.startswith(
        "weighted"
    )
    np.testing.assert_allclose(located(folder)(AWKWARD), reference(folder, AWKWARD), atol=1e-5)


@given(st.lists(st.integers(2, 300), min_size=1, max_size=80))
def test_every_text_is_packed_once_and_whole_in_a_few_shapes(lengths):
    texts, found = [list(range(n, n + length)) for n, length in enumerate(lengths)], {}
    for (ids, positions, numbers), places in batches(texts, 512):
        assert ids.shape in ((8, 64), (4, 128), (2, 256), (1, 512), (1, 24), (1, 64), (1, 128))
        assert (ids.size < 512) == (sum(lengths) <= 128)
        for row, number in np.argwhere(places >= 0):
            assert places[row, number] not in found
            found[places[row, number]] = ids[row, numbers[row] == number].tolist()
            assert positions[row, numbers[row] == number].tolist() == list(
                range(lengths[places[row, number]])
            )
    assert found == dict(enumerate(texts))


def test_a_long_text_keeps_both_ends_and_layers_above_the_chosen_one_are_not_read(tiny):
    assert shortened(list(range(10)), 4, keep_end=True) == [0, 1, 8, 9]
    assert shortened(list(range(10)), 4, keep_end=False) == [0, 1, 2, 9]
    spec = encoders.spec_of(tiny, None)._replace(length=8)
    long = ["good " + "plot " * 900 + word for word in ("bad", "great")]

    def vectors(layer):
        files = hub.locate(tiny, None)
        return bert_encoder.BertEncoder(files, spec._replace(layer=layer), "mean")(long)

    first, last = vectors(1), vectors(None)
    assert np.abs(last[0] - last[1]).max() > 0.1
    assert np.abs(first - last).max() > 0.1
    weights = safetensors.numpy.load_file(Path(tiny, hub.WEIGHTS))
    safetensors.numpy.save_file(
        {k: v for k, v in weights.items() if ".1." not in k}, Path(tiny, hub.WEIGHTS)
    )
    np.testing.assert_allclose(vectors(1), first, atol=1e-5)


def test_truncate_dim_is_heeded_but_for_a_classifier_that_was_fitted_without(tiny):
    whole = located(tiny)(TARGET[:3])
    Path(tiny, "config_sentence_transformers.json").write_text('{"truncate_dim": 8}')
    cut = whole[:, :8] / np.linalg.norm(whole[:, :8], axis=1, keepdims=True)
    np.testing.assert_allclose(located(tiny)(TARGET[:3]), cut, atol=1e-6)
    assert fitted(tiny).transform(["dull"]).shape == (1, 8)
    uncut = CentredEmbeddings(tiny, np.zeros(32, "f4"), truncates=False)
    assert uncut.transform(["dull"]).shape == (1, 32)


def test_a_bert_with_only_its_vocabulary_runs_in_jax(tiny, monkeypatch):
    monkeypatch.setattr(encoders, "_with_torch", None)
    expected = located(tiny)(TARGET[:3])
    Path(tiny, hub.TOKENIZER).unlink()
    Path(tiny, "tokenizer_config.json").unlink()
    Path(tiny, hub.VOCABULARY).write_text("\n".join(WORDS))
    np.testing.assert_allclose(located(tiny)([t.upper() for t in TARGET[:3]]), expected, atol=1e-6)


@pytest.mark.slow
def test_half_precision_weights_run_in_float32_through_the_extra(tmp_path):
    folder = write_bert(tmp_path, pooling="weightedmean_tokens")
    weights = safetensors.numpy.load_file(tmp_path / hub.WEIGHTS)
    vectors = []
    for kind in "float32", "float16":
        halves = {name: np.float16(array).astype(kind) for name, array in weights.items()}
        safetensors.numpy.save_file(halves, tmp_path / hub.WEIGHTS, {"format": "pt"})
        config = json.loads((tmp_path / "config.json").read_text()) | {"dtype": kind}
        (tmp_path / "config.json").write_text(json.dumps(config))
        vectors.append(located(folder)(TARGET[:5]))
    np.testing.assert_allclose(*vectors, atol=1e-6)


def test_a_released_model_keeps_the_prefix_that_its_path_gave_it(tiny, encoded, caplog):
    folder = str(Path(tiny).rename(Path(tiny).with_name("my-e5")))
    stored = {"kind": "embeddings", "fields": {"model": folder}}
    migration._upgrade_encoders(stored)
    CentredEmbeddings(mean=np.zeros(32, "f4"), **stored["fields"]).transform(["dull"])
    assert encoded == ["query: dull"]
    assert fitted(folder).prefix == "" and "set the prefix" in caplog.text


def test_faults_get_one_line(tiny, monkeypatch):
    Path(tiny, hub.WEIGHTS).write_text("damaged")
    for name, phrase in (
        (tiny, "cannot be loaded"),
        (f"{tiny}/absent", "no such folder"),
        ("tfidf+", "different"),
    ):
        with pytest.raises(InputError, match=phrase):
            fitted(name)
    with pytest.raises(InputError, match="prefix is for a pretrained"):
        fitted("tfidf", prefix="query:")
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match="pip install 'sentence-transformers"):
        fitted(write_bert(Path(tiny), pooling="lasttoken"))
