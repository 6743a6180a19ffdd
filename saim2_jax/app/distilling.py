"""Fits a model's `Shortcut`, and finds how sure its words must be to settle a text."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import scipy.sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from saim2_jax.app.contents import Runner
from saim2_jax.app.shortcut import Shortcut, words_beside_encoder
from saim2_jax.features.contract import Featurizer, View
from saim2_jax.features.examples import examples_of
from saim2_jax.features.privacy import FEWEST_TEXTS
from saim2_jax.features.problem import Problem
from saim2_jax.methods.teacher.ridge import FoldedRidge, assign_folds

_BUDGET = 0.003  # Of macro-F1, with the whole model's answers taken for the truth.
_ODD_TEXTS = 0.05  # So many of the target's own texts count as unfamiliar.
_FEWEST_ROWS, _FEWEST_OF_A_CLASS = 300, 10  # With fewer, nothing shows how often the words err.


def distilled(
    featurizer: Featurizer | None, network: Runner, problem: Problem, target: Sequence[str]
) -> Shortcut | None:
    """None unless the features are an encoder's and the words. `target` are the problem's texts."""
    if not (featurizer and (words := words_beside_encoder(featurizer)) and len(target)):
        return None
    view = next(view for view in problem.other_views.values() if view.kind == "terms")
    others, features = view.source, problem.source
    if not problem.examples:  # They teach the words of praise and blame that the target lacks.
        examples = examples_of(3)[0]
        others = scipy.sparse.vstack([others, words.transform(examples)], "csr")
        features = scipy.sparse.vstack([features, featurizer.transform(examples)], "csr")
    of_others, of_target = network.probabilities(features), network.probabilities(problem.target)

    ridge = FoldedRidge(View("terms", others, view.target), assign_folds(others, view.target), True)
    members = np.vstack([of_others, of_target]).astype(np.float32)
    fit = ridge.fit(members[..., None], np.ones(len(members), np.float32))
    scores = ridge.scores(fit)[len(of_others) :, :, 0]  # Out of fold.
    slopes, bias = _calibration(scores, of_target)
    is_familiar = view.target.getnnz(axis=0) >= FEWEST_TEXTS
    shortcut = Shortcut(words, fit.weights.mean(axis=2).T @ slopes, bias, is_familiar, 0, np.inf)

    familiarity = shortcut.familiarity(target)
    least = float(np.quantile(familiarity, _ODD_TEXTS))
    guesses, answers = softmax(scores @ slopes + bias, axis=1), of_target.argmax(axis=1)
    confidence = _least_confidence(scores, guesses, answers, familiarity >= least)
    return dataclasses.replace(shortcut, least_familiarity=least, least_confidence=confidence)


def _calibration(scores: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A `[k - 1, k]` and b `[k]`, so that softmax(scores A + b) fits probabilities `[n, k]`."""
    rows, classes = wanted.shape
    each_class = np.tile(scores, (classes, 1)), np.repeat(range(classes), rows)
    fitted = LogisticRegression(max_iter=500).fit(*each_class, 100 * (wanted.T.ravel() + 1e-6))
    first = classes - len(fitted.coef_)  # Of two classes, scikit-learn gives only the second.
    return np.pad(fitted.coef_.T, ((0, 0), (first, 0))), np.pad(fitted.intercept_, (first, 0))


def _least_confidence(
    scores: np.ndarray, guesses: np.ndarray, answers: np.ndarray, is_familiar: np.ndarray
) -> float:
    """The surest `guesses` `[M, k]` are settled until their mistakes use up the budget.

    To answer a for b costs (1 / n_a + 1 / n_b) / 2k of macro-F1, with n the classes' sizes.
    Mistakes are too rare to be only counted, so half the cost is what a fitted curve expects.
    """
    one_hot = np.eye(guesses.shape[1])
    sizes, guessed = one_hot[answers].sum(axis=0), guesses.argmax(axis=1)
    if len(answers) < _FEWEST_ROWS or np.sort(sizes)[-2] < _FEWEST_OF_A_CLASS:
        return np.inf
    slopes, bias = _calibration(scores, one_hot[answers])
    chances = (one_hot[answers] + softmax(scores @ slopes + bias, axis=1)) / 2
    prices = 1 / sizes.clip(1) / (2 * len(sizes))
    costs = np.sum(chances * (1 - one_hot[guessed]) * (prices + prices[guessed, None]), axis=1)
    confidence = guesses.max(axis=1)
    order = np.argsort(-confidence, kind="stable")
    beyond = order[np.cumsum((costs * is_familiar)[order]) > _BUDGET]
    return float(np.nextafter(confidence[beyond[0] if len(beyond) else order[-1]], 2))
