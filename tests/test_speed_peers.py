"""The yardstick must be the same algorithm."""

import dataclasses
import json

import jax
import numpy as np
import pytest

from benchmarks.pages import fill_in
from benchmarks.speed import __main__ as speed
from benchmarks.speed.peer import Settings
from saim2_jax.core.gmm import Mixture
from saim2_jax.core.networks import init_network
from saim2_jax.core.pseudo_dataset import PseudoDataset, draw_pseudo_batch
from saim2_jax.core.sliced_wasserstein import random_directions
from saim2_jax.methods.saim2 import Anchor, Saim2
from saim2_jax.training.placement import place_problem
from tests.support import ROOT, loss_of, toy_problem


def test_the_peers_have_our_settings():
    assert Settings()._asdict().items() <= dataclasses.asdict(Saim2()).items()


@pytest.mark.slow
def test_every_pytorch_variant_has_our_gradient():
    torch = pytest.importorskip("torch")
    from benchmarks.speed.torch_peer import Features, TorchSaim2

    (problem, _), key = toy_problem(), jax.random.key(0)
    data, params = place_problem(problem, "sparse"), init_network(key, 64, 50, 3)
    pseudo = PseudoDataset(jax.random.uniform(key, (3, 10, 50)), np.full(3, 10))
    anchor = Anchor(pseudo, Mixture(np.full(3, 1 / 3), None, None), np.ones(3, bool))
    stage = Saim2().plan(problem).stages[1]
    expected = jax.jit(jax.grad(loss_of(stage)))(params, anchor, key, data)

    keys = jax.random.split(key, 3)
    rows = data.draw(keys[0], 128, 128).rows.chosen
    drawn = draw_pseudo_batch(keys[1], pseudo, anchor.mixture.weights, 128)
    batch = rows, *drawn, random_directions(keys[2], 16, 50)
    two_seeds = lambda array: torch.tensor(np.stack([array, array]))  # noqa: E731
    rows, samples, labels, directions = map(two_seeds, batch)
    names = [(layer, part) for layer in ("encoder", "classifier") for part in ("kernel", "bias")]
    weights = [two_seeds(params[layer][part]) for layer, part in names]
    for product in ("dense", "csr", "bag"):
        features = Features(problem.source, problem.labels, problem.target, product)
        model = TorchSaim2(features, weights, Settings())
        model.equation_6(rows.long(), samples, labels.long(), directions).backward()
        for (layer, part), ours in zip(names, model.weights, strict=True):
            np.testing.assert_allclose(ours.grad[1], expected[layer][part], atol=1e-4)


def test_the_page_holds_the_committed_measurements():
    page = (ROOT / speed.PAGE).read_text("utf-8")
    assert fill_in(page, speed.sections(json.loads((ROOT / speed.RESULTS).read_text()))) == page
    with pytest.raises(ValueError, match="no place for step"):
        fill_in(page.replace("<!-- step -->", ""), {"step": ""})
