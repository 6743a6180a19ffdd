"""The recipes of docs/deploying.md, as they are written."""

import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.themes import shop
from saim2_jax import SAIM2TextClassifier
from saim2_jax.processor import usable_cores, usable_threads
from tests.reviews import skip_without_embeddings
from tests.support import ROOT

DASK, SERVICE = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/deploying.md").read_text("utf-8"), re.DOTALL
)


@pytest.fixture
def model(saim2):
    status, _, stderr = saim2(
        "fit", f"--target={ROOT}/examples/gadgets.csv", "--model=runs/gadgets"
    )
    skip_without_embeddings(stderr)
    assert status == 0, stderr
    return SAIM2TextClassifier.load("runs/gadgets")


@pytest.mark.slow
def test_two_workers_give_one_processs_results_even_if_one_is_killed(model, tmp_path, monkeypatch):
    from dask.distributed import Client

    reviews = shop(1200).rename(columns={"brand": "product"})[["product", "text"]]
    reviews.loc[[3, 700], "text"] = None
    reviews.loc[100:199, "text"] = "No comment"  # A whole part gets no class.
    Path("reviews").mkdir()
    for start in range(0, 1200, 100):
        reviews[start : start + 100].to_parquet(f"reviews/{start:04}.parquet")
    exec(DASK, recipe := {"__name__": "recipe"})

    def state():
        from saim2_jax.features.pretrained import encoders
        from saim2_jax.processor import usable_threads

        return os.getpid(), encoders._encoder.cache_info().misses, usable_threads()

    monkeypatch.setenv("SAIM2_CACHE_DIR", str(tmp_path / "cache"))  # So the workers have work.
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with Client(**options) as client, ThreadPoolExecutor(1) as background:
        victim, survivor = (pid for pid, _, _ in client.run(state).values())
        running = background.submit(recipe["predict_and_count"], "runs/gadgets", "reviews", "out")
        while len(list(Path("out").glob("*.parquet"))) < 2 and not running.done():
            time.sleep(0.01)
        os.kill(victim, signal.SIGKILL)
        assert not running.done()
        counts = running.result(timeout=300)
        assert (survivor, 1, 1) in client.run(state).values()

    expected = reviews.assign(prediction=model.predict(reviews.text))
    found = pd.concat(pd.read_parquet(f"out/part.{part}.parquet") for part in range(12))
    assert found.prediction.fillna("").tolist() == expected.prediction.fillna("").tolist()
    assert counts.to_dict() == expected.groupby(["product", "prediction"]).size().to_dict()


@pytest.mark.slow
@pytest.mark.usefixtures("model")
def test_the_service_answers_requests_at_once_and_refuses_too_much():
    from fastapi.testclient import TestClient

    exec(SERVICE, recipe := {})
    with TestClient(recipe["app"]) as client, ThreadPoolExecutor(4) as users:

        def post(texts):
            return client.post("/predict", json=texts)

        answers = users.map(post, [["Sturdy and quiet.", "It leaks.", "No comment"]] * 8)
        assert [each.json() for each in answers] == [["positive", "negative", None]] * 8
        assert post([]).json() == []
        for bad in ["a"] * 1001, ["a" * 20_001], [5], "one text":
            assert post(bad).status_code == 422


@pytest.mark.parametrize(("given", "expected"), [("1", 1), ("1,4", 1), ("9999", None), ("", None)])
def test_a_worker_keeps_to_its_share_of_the_cores(given, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", given)
    assert usable_threads() == (expected or usable_cores())
