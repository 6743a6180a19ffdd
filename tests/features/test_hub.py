"""Finding an encoder: offline, refused, or changed since it was used."""

import dataclasses
import http.server
import json
import shutil
import socket
import threading
from pathlib import Path

import huggingface_hub.constants
import numpy as np
import pytest

from saim2_jax.datasets.tasks import TaskSpec
from saim2_jax.errors import InputError
from saim2_jax.experiments.run import Run
from saim2_jax.experiments.sweep.jobs import job_of
from saim2_jax.experiments.tasks import TaskLoader
from saim2_jax.features.pretrained import encoders, hub
from saim2_jax.features.pretrained.presets import PRESETS, EncoderSpec
from tests.encoders import fitted, located, write_bert
from tests.support import assert_refused, python, quick_method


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


def test_a_note_does_not_change_an_encoder(tiny):
    features = fitted(tiny)
    before = features.transform(["dull"])
    for name in "notes.txt", "scores.json":
        Path(tiny, name).write_text("{}")
    np.testing.assert_array_equal(dataclasses.replace(features).transform(["dull"]), before)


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
