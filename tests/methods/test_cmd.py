import numpy as np

from saim2_jax.core.divergences import central_moment_discrepancy
from saim2_jax.training.inference import embed
from saim2_jax.training.loop import train
from tests.support import quick_method, toy_problem

PROBLEM, _ = toy_problem()


def test_the_penalty_brings_the_domains_moments_together():
    def discrepancy(weight):
        method = quick_method("cmd", cmd_weight=weight)
        params = train(method, PROBLEM, [0]).params
        source, target = (embed(method, params, x)[0] for x in (PROBLEM.source, PROBLEM.target))
        return central_moment_discrepancy(source, target, 5)

    assert discrepancy(1.0) < discrepancy(0.0) / 2


def test_steps_are_adagrads_however_small_the_gradient():
    (stage,) = quick_method("cmd", learning_rate=0.5).stages(PROBLEM)
    adagrad = stage.descent()
    first, state = adagrad.update(np.array(3e-5), adagrad.init(np.array(0.0)))
    second, _ = adagrad.update(np.array(4e-5), state)
    np.testing.assert_allclose([first, second], [-0.5, -0.5 * 4 / 5], rtol=1e-5)
