"""Domains are padded so that new files need no compiling, and that changes no result."""

import chex
import jax
import numpy as np
import pytest

from saim2_jax.methods.pretraining import Pretraining
from saim2_jax.methods.source_only import SourceOnly
from saim2_jax.training import loop, steps, trainer
from tests.support import quick_method, toy_problem

PROBLEM, _ = toy_problem(rows=90)


@pytest.mark.parametrize(("name", "path"), [("saim2", "dense"), ("saim2_plus", "sparse")])
@pytest.mark.slow
def test_padding_changes_nothing(name, path, monkeypatch):
    method = quick_method(name, steps=5)
    assert trainer.Trainer(method, method.stages(PROBLEM), PROBLEM, [0])._is_padded
    padded = loop.train(method, PROBLEM, [0], loop.TrainOptions(path=path))
    monkeypatch.setattr(trainer, "own_code", lambda *_: "a user's")
    unpadded = loop.train(method, PROBLEM, [0], loop.TrainOptions(path=path))
    for ours, exact in zip(padded.stages, unpadded.stages, strict=True):
        chex.assert_trees_all_close(ours.params, exact.params, atol=2e-3)
        np.testing.assert_allclose(ours.losses, exact.losses, rtol=1e-3)


def test_domains_of_another_length_are_not_traced_again():
    method, traces = quick_method("saim2_plus"), []

    def count(event, seconds, fun_name="", **_):
        traces.extend([fun_name] * (fun_name in ("begin", "advance") and "trace" in event))

    steps.advance.clear_cache()
    jax.monitoring.register_event_duration_secs_listener(count)
    try:
        loop.train(method, PROBLEM, [0], loop.TrainOptions(path="sparse"))
        first = len(traces)
        loop.train(method, toy_problem(rows=111)[0], [0], loop.TrainOptions(path="sparse"))
    finally:
        jax.monitoring.unregister_event_duration_listener(count)
    assert len(traces) == first > 0


def test_a_stage_of_your_own_sees_the_true_rows():
    class Counting(Pretraining, kw_only=True):
        def terms(self, params, context, key, data):
            sizes.add((len(data.labels), data.target.shape[0]))
            return super().terms(params, context, key, data)

    class Mine(SourceOnly, kw_only=True):
        def stages(self, problem):
            return [self.make_stage(Counting, steps=1)]

    sizes = set()
    loop.train(Mine(), PROBLEM, [0])
    assert sizes == {(72, 90), (90, 90)}  # The pilot that chooses the steps holds a fifth out.
