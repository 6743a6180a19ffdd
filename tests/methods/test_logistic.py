import numpy as np
from sklearn.linear_model import LogisticRegression

from saim2_jax.methods.registry import make_method
from saim2_jax.training.inference import predict
from saim2_jax.training.loop import train
from tests.support import toy_problem


def test_it_finds_scikit_learns_solution():
    problem, _ = toy_problem(classes=3)
    method = make_method("logistic", steps=1000, weight_decay=1e-3)
    ours = predict(method, train(method, problem, [0]).params, problem.target)[0]
    weights = np.full(len(problem.labels), 1 / (2e-3 * len(problem.labels)))  # The same as C.
    theirs = (
        LogisticRegression()
        .fit(problem.source, problem.labels, weights)
        .predict_proba(problem.target)
    )
    np.testing.assert_allclose(ours, theirs, atol=0.02)
