"""The vectors that are kept on disk."""

import contextlib
import sqlite3
from pathlib import Path

import numpy as np
import pytest

from saim2_jax.features.pretrained import cache
from tests.encoders import fitted, write_bert
from tests.reviews import TARGET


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


@pytest.mark.parametrize("is_open", [False, True])
def test_a_locked_cache_is_waited_for_once(is_open, tiny, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(cache, "_SECONDS_TO_WAIT", 0.01)
    features = fitted(tiny)
    before, (database,) = features.transform(TARGET), tmp_path.rglob("cache.db")
    if not is_open:
        cache._opened.cache_clear()
    with contextlib.closing(sqlite3.connect(database)) as other:
        other.execute("BEGIN EXCLUSIVE")
        for _ in range(2):
            np.testing.assert_allclose(features.transform(TARGET), before, atol=1e-5)
    [message] = caplog.messages
    assert message.endswith("database is locked.")
    assert database.exists()
