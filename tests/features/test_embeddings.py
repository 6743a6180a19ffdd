"""Pretrained encoders: a tiny one of our own, and real ones beside sentence-transformers."""

import dataclasses
import http.server
import json
import os
import shutil
import socket
import sys
import threading
from pathlib import Path

import huggingface_hub.constants
import numpy as np
import pytest
import safetensors.numpy
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from saim2_jax import SAIM2TextClassifier
from saim2_jax.data.datasets.tasks import TaskSpec
from saim2_jax.errors import InputError
from saim2_jax.experiments.run import Run
from saim2_jax.experiments.sweep.jobs import job_of
from saim2_jax.experiments.tasks import TaskLoader
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.embeddings import CentredEmbeddings
from saim2_jax.features.joined import views_of
from saim2_jax.features.pretrained import bert_encoder, cache, encoders, hub
from saim2_jax.features.pretrained.packing import batches, shortened
from saim2_jax.features.pretrained.presets import PRESETS, EncoderSpec
from saim2_jax.features.problem import Problem
from saim2_jax.features.registry import fit_features
from tests.reviews import LABELS, REVIEWS, SOURCE, TARGET, skip_without_embeddings
from tests.support import assert_refused, python, quick_method, quick_settings

WORDS = ["[UNK]", "[CLS]", "[SEP]", "query", *sorted({*" ".join(SOURCE + TARGET).split()})]
AWKWARD = [
    "Good one!",
    "",
    "  spaced \n out ",
    "Très BON 很好 🙂 İ ＡＢ",
    "word and more " * 300,
    *TARGET[:9],
]


def write_bert(folder, seed=0, pooling="mean_tokens", units=32):
    """Two layers of random weights, in the files that sentence-transformers writes."""
    rng, layers = np.random.default_rng(seed), {}
    shapes = dict.fromkeys(
        (f"attention.self.{part}" for part in ("query", "key", "value")), (units, units)
    )
    shapes |= {
        "attention.output.dense": (units, units),
        "intermediate.dense": (8, units),
        "output.dense": (units, 8),
    }
    shapes |= {"attention.output.LayerNorm": (units,), "output.LayerNorm": (units,)}
    shapes = {f"encoder.layer.{n}.{name}": shape for n in (0, 1) for name, shape in shapes.items()}
    for name, shape in (shapes | {"embeddings.LayerNorm": (units,)}).items():
        layers[f"{name}.weight"] = rng.normal(len(shape) == 1, 0.1, shape)
        layers[f"{name}.bias"] = rng.normal(0, 0.1, shape[0])
    for name, rows, spread in (
        ("word", len(WORDS), 1),
        ("position", 100, 0.1),
        ("token_type", 2, 0.1),
    ):
        layers[f"embeddings.{name}_embeddings.weight"] = rng.normal(0, spread, (rows, units))
    (folder / "1_Pooling").mkdir(parents=True, exist_ok=True)
    safetensors.numpy.save_file(
        {k: np.float32(v) for k, v in layers.items()}, folder / hub.WEIGHTS, {"format": "pt"}
    )
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.WordLevel(dict(zip(WORDS, range(999), strict=False)), "[UNK]")
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.save(str(folder / hub.TOKENIZER))
    config = {
        "model_type": "bert",
        "hidden_act": "gelu",
        "hidden_size": units,
        "intermediate_size": 8,
    }
    config |= {"num_hidden_layers": 2, "num_attention_heads": 4, "layer_norm_eps": 1e-12}
    modules = {"": "Transformer", "1_Pooling": "Pooling"}
    files = {
        "config.json": config | {"vocab_size": len(WORDS), "max_position_embeddings": 100},
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "pad_token": "[UNK]",
        },
        "modules.json": [
            {"name": str(n), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for n, (path, kind) in enumerate(modules.items())
        ],
        "1_Pooling/config.json": {
            "word_embedding_dimension": units,
            "pooling_mode_mean_tokens": False,
            f"pooling_mode_{pooling}": True,
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return str(folder)


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    monkeypatch.setenv("SAIM2_CACHE_DIR", str(tmp_path / "cache"))
    return write_bert(tmp_path / "tiny")


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach a network, but for the probe."""
    seen, call = [], bert_encoder.BertEncoder.__call__

    def recorded(encoder, texts):
        seen.extend(text for text in texts if "2nd one" not in text)
        return call(encoder, texts)

    monkeypatch.setattr(bert_encoder.BertEncoder, "__call__", recorded)
    return seen


def fitted(name, **options):
    return fit_features(FeatureRequest(name, **options), ["good", "bad plot"], ["good"])[0]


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


def located(name):
    try:
        return encoders.load(encoders.spec_of(name, ""))[1]
    except InputError as error:
        skip_without_embeddings(str(error))
        raise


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


@pytest.mark.slow
def test_a_local_copy_gets_its_prefix_and_a_cached_preset_needs_neither_network_nor_torch(tmp_path):
    located(PRESETS["english"].model)
    copy = shutil.copytree(hub.locate(PRESETS["english"].model, None).folder, tmp_path / "copy")
    assert encoders.spec_of(str(copy), None).prefix == "query: "
    script = (
        "import socket, sys; socket.socket.connect = socket.getaddrinfo = None\n"
        "from saim2_jax.features.pretrained import encoders\n"
        "_, encode = encoders.load(encoders.spec_of('english', None))\n"
        "print(encode(['good']).shape, 'torch' in sys.modules)"
    )
    outcome = python("-c", script)
    assert outcome.stdout.strip() == "(1, 384) False", outcome.stderr


@pytest.mark.slow
def test_no_network_gives_one_line(tmp_path):
    with socket.socket() as closed:  # Ours, and it listens to nobody.
        closed.bind(("127.0.0.1", 0))
        offline = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "HF_HOME": str(tmp_path),
        }
        outcome = python(
            "-m", "launch.main", "--features=english", cwd=tmp_path, no_proxy="127.0.0.1", **offline
        )
    assert_refused((outcome.returncode, "", outcome.stderr), "not cached", "tfidf")
    assert len(outcome.stderr.splitlines()) == 1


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
    every = bert_encoder.BertEncoder(hub.locate(tiny, None), spec, "mean").by_layer(long)
    assert np.abs(every[:, 0] - every[:, 1]).max() > 0.1
    weights = safetensors.numpy.load_file(Path(tiny, hub.WEIGHTS))
    safetensors.numpy.save_file(
        {k: v for k, v in weights.items() if ".1." not in k}, Path(tiny, hub.WEIGHTS)
    )
    first = bert_encoder.BertEncoder(hub.locate(tiny, None), spec._replace(layer=1), "mean")
    np.testing.assert_allclose(first(long), every[0], atol=1e-5)


def test_each_text_is_embedded_once_for_each_encoder_and_prefix(tiny, encoded):
    features = fitted(tiny)
    together = features.transform(["bad plot", "dull", "good", "dull"])
    np.testing.assert_array_equal(together[[1]], features.transform(["dull"]))
    fitted(tiny, prefix="query")
    fitted(write_bert(Path(tiny), seed=1))
    assert encoded == [
        "good",
        "bad plot",
        "dull",
        "query good",
        "query bad plot",
        "good",
        "bad plot",
    ]


def test_the_cache_is_bounded(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 100_000)
    fitted(tiny).transform([f"good {number}" for number in range(1500)])
    assert sum(path.stat().st_size for path in tmp_path.rglob("cache.db*")) < 150_000


def test_damage_to_the_cache_costs_only_time_and_only_once(tiny, tmp_path, encoded):
    features = fitted(tiny)
    before, (database,) = features.transform(TARGET), tmp_path.rglob("cache.db")
    whole = database.read_bytes()
    for start in range(0, len(whole), 2560):
        database.write_bytes(whole[:start] + bytes(512) + whole[start + 512 :])
        np.testing.assert_allclose(features.transform(TARGET), before, atol=1e-5)
    database.write_bytes(b"damaged" * 1000)
    features.transform(TARGET)
    encoded.clear()
    features.transform(TARGET)
    assert encoded == []


def test_a_note_does_not_change_an_encoder(tiny):
    features = fitted(tiny)
    before = features.transform(["dull"])
    for name in "notes.txt", "scores.json":
        Path(tiny, name).write_text("{}")
    np.testing.assert_array_equal(dataclasses.replace(features).transform(["dull"]), before)


def test_truncate_dim_is_heeded_but_for_a_classifier_that_was_fitted_without(tiny):
    whole = located(tiny)(TARGET[:3])
    Path(tiny, "config_sentence_transformers.json").write_text('{"truncate_dim": 8}')
    cut = whole[:, :8] / np.linalg.norm(whole[:, :8], axis=1, keepdims=True)
    np.testing.assert_allclose(located(tiny)(TARGET[:3]), cut, atol=1e-6)
    assert fitted(tiny).transform(["dull"]).shape == (1, 8)
    assert CentredEmbeddings(tiny, np.zeros(32, "f4")).transform(["dull"]).shape == (1, 32)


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


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """The folder of the model a/b in the hub's cache, which is all there is."""
    monkeypatch.setenv("SAIM2_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    (tmp_path / "models--a--b/refs").mkdir(parents=True)
    (tmp_path / "models--a--b/refs/main").write_text("1" * 40)
    write_bert(folder := tmp_path / "models--a--b/snapshots" / ("1" * 40), pooling="cls_token")
    (folder / "sentence_bert_config.json").write_text("{}")
    return folder


def test_a_cached_model_runs_offline_but_never_with_a_guess_for_its_pooling(offline):
    expected = located(str(offline))(["good plot"])
    np.testing.assert_array_equal(encoders.load(EncoderSpec("a/b"))[1](["good plot"]), expected)
    for file in "1_Pooling/config.json", "modules.json":
        (offline / file).unlink()
        with pytest.raises(InputError, match="only a part of it is cached"):
            fitted("a/b")


def test_vectors_are_not_reused_once_further_settings_arrive(offline):
    config = json.loads((offline / "config.json").read_text())
    (offline / "config.json").write_text(
        json.dumps(config | {"architectures": ["BertForMaskedLM"]})
    )
    (offline / "modules.json").rename(offline / "later")
    by_mean = fitted("a/b").mean
    (offline / "later").rename(offline / "modules.json")
    np.testing.assert_array_equal(fitted("a/b").mean, fitted(str(offline)).mean)
    assert np.abs(fitted("a/b").mean - by_mean).max() > 0.01


@pytest.mark.parametrize(
    ("code", "cause"),
    [("GatedRepo", "is gated"), ("RepoNotFound", "no such model, or it is private")],
)
def test_a_401_is_explained(tmp_path, code, cause):
    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("X-Error-Code", code)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        ours = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        script = "from saim2_jax.features.pretrained import hub; hub.locate('a/b', None)"
        outcome = python("-c", script, no_proxy="127.0.0.1", HF_HUB_OFFLINE="0", **ours)
        server.shutdown()
    assert cause in outcome.stderr.splitlines()[-1]


def test_a_changed_encoder_is_refused_by_its_revision_or_by_its_probe(tiny):
    features = fitted(tiny)
    write_bert(Path(tiny), seed=1)
    for stored in (features, dataclasses.replace(features, revision=None)):
        with pytest.raises(InputError, match="not as it was"):
            stored.transform(["good"])


def test_a_sweep_names_its_runs_anew_when_an_encoders_weights_change(tiny):
    def name():
        task = TaskSpec("synthetic", "novels:gadgets", features=f"tfidf+{tiny}")
        return job_of(Run(task, quick_method("saim2"), range(1)), "", TaskLoader()).name

    before = name()
    Path(tiny, "README.md").write_text("A note.")
    assert name() == before
    write_bert(Path(tiny), seed=1)
    assert name() != before


def test_a_released_model_keeps_the_prefix_that_its_path_gave_it(tiny, encoded, caplog):
    folder = str(Path(tiny).rename(Path(tiny).with_name("my-e5")))
    CentredEmbeddings(folder, np.zeros(32, "f4")).transform(["dull"])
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


@pytest.mark.slow
def test_joined_features_keep_each_view_and_are_saved_whole(tiny, tmp_path):
    views = views_of(*fit_features(FeatureRequest(f"tfidf+{tiny}"), SOURCE, TARGET))
    for name, view in zip(("tfidf", tiny), list(views.values())[1:], strict=True):
        alone = fit_features(FeatureRequest(name), SOURCE, TARGET)[1]
        assert view.kind == alone.kind and abs(view.target - alone.target).max() < 1e-6
    problem = Problem.of(views, np.equal(LABELS, "positive") * 1, "ab")
    decay = quick_method("saim2_plus").plan(problem).stages[1].weight_decay
    assert np.ptp(decay[:-32]) > 0 and np.ptp(decay[-32:]) == 0  # Only terms are weighed.
    model = SAIM2TextClassifier(
        f"tfidf+{tiny}", settings=quick_settings("saim2_plus"), prefix="query"
    )
    model.fit(SOURCE, LABELS, TARGET)
    model.save(tmp_path / "model")
    loaded = SAIM2TextClassifier.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict_proba(TARGET), model.predict_proba(TARGET))


@pytest.mark.slow
def test_the_targets_words_join_an_encoder_and_grow_when_it_adapts(tiny, tmp_path):
    quick = quick_settings("saim2_plus")
    model = SAIM2TextClassifier(tiny, settings=quick).fit(SOURCE[:100], LABELS[:100], SOURCE[100:])
    model.save(tmp_path / "model")
    later = SAIM2TextClassifier.load(tmp_path / "model").adapt(TARGET, settings=quick)
    before, after = (m.featurizer_.parts[1].vocabulary for m in (model, later))
    assert "flimsy" in after and "flimsy" not in before
    twins = (m.unadapted().predict_proba(TARGET) for m in (model, later))
    np.testing.assert_allclose(*twins, atol=1e-5)
