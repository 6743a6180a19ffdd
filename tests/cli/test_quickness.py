"""What makes the practitioner's commands quick. Their times are in `benchmarks.commands`."""

import collections

import numpy as np
import pytest

from benchmarks.seed_vectors import seed_texts
from saim2_jax.app import shares, themes
from saim2_jax.features import embeddings
from saim2_jax.features.pretrained import bert_encoder, encoders, kernels
from saim2_jax.features.pretrained.cache import VectorCache
from tests.reviews import skip_without_embeddings
from tests.support import ROOT, python

TARGET = ROOT / "examples" / "gadgets.csv"
pytestmark = pytest.mark.slow
natively = pytest.mark.skipif(not kernels.available(), reason="needs AVX2")


@pytest.mark.parametrize("features", ["tfidf", pytest.param("auto", marks=natively)])
def test_the_default_road_loads_neither_jax_nor_scikit_learn(features, tmp_path):
    script = f"""if True:
        import sys
        from saim2_jax.cli.main import main
        target = {str(TARGET)!r}
        for command, *flags in (
            ["fit", "--target=" + target, "--features={features}"],
            ["predict", "--input=" + target, "--output=out.csv"],
            ["shares", "--input=" + target, "--by=date"],
            ["adapt", "--target=" + target, "--new_model=later"],
        ):
            assert main([command, "--model=m", *flags]) == 0
        print("Loaded:", sorted(sys.modules.keys() & {{"jax", "flax", "sklearn"}}))
    """
    done = python("-c", script, cwd=tmp_path)
    skip_without_embeddings(done.stderr)
    assert done.stdout.endswith("Loaded: []\n"), done.stderr


@natively
def test_the_shipped_vectors_are_the_encoders_and_serve_no_other(saim2, tmp_path, monkeypatch):
    skip_without_embeddings(saim2("fit", f"--target={TARGET}", "--model=m")[2])
    monkeypatch.setenv("SAIM2_CACHE_DIR", str(tmp_path / "empty"))
    (spec, encode), texts = encoders.load(encoders.spec_of("english", None, 8)), seed_texts()
    found = VectorCache(spec).get(texts)
    assert found.keys() == set(texts), "Run python -m benchmarks.seed_vectors"
    # Another processor may round a token the other way.
    assert (
        np.linalg.norm(encode(texts[::20]) - [found[t] for t in texts[::20]], axis=1).max() < 0.04
    )
    assert not VectorCache(spec._replace(prefix="query: ")).get(texts)


def test_a_page_after_fit_reads_no_text_twice_and_computes_each_result_once(
    saim2, tmp_path, monkeypatch
):
    monkeypatch.setenv("SAIM2_CACHE_DIR", str(tmp_path / "cache"))
    read, calls, encode = (
        collections.Counter(),
        collections.Counter(),
        bert_encoder.BertEncoder.__call__,
    )

    def recorded(encoder, texts):
        read.update((encoder._spec.model, t) for t in texts if not t.endswith(embeddings._PROBE))
        return encode(encoder, texts)

    def counted(name, function):
        return lambda *arguments: calls.update([name]) or function(*arguments)

    monkeypatch.setattr(bert_encoder.BertEncoder, "__call__", recorded)
    for module, name in (shares, "_overall"), (shares, "_with_groups"), (themes, "propose_themes"):
        monkeypatch.setattr(module, name, counted(name, getattr(module, name)))
    skip_without_embeddings(saim2("fit", f"--target={TARGET}", "--model=m")[2])
    calls.clear()
    flags = f"--input={TARGET}", "--by=date", "--by=product", "--report=page.html"
    assert saim2("shares", "--model=m", *flags)[0] == 0
    assert len({model for model, _ in read}) == 2 and set(read.values()) == {1}
    # The groups are counted by both columns together, and by each alone.
    assert calls == {"_overall": 1, "_with_groups": 3, "propose_themes": 1}
