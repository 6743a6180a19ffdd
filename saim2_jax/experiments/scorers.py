"""Scores of one trained model that need no label of the target, and so may choose a setting."""

import numpy as np
import scipy.optimize
import scipy.sparse
from scipy.special import entr, expit, softmax

from saim2_jax.experiments import geometry
from saim2_jax.features.matrices import Kind, Matrix, stacked

# Each with whether the highest value is the best.
SCORERS = {
    "held_out_accuracy": True,
    "importance_weighted": True,
    "entropy": False,
    "neighbourhood_density": True,
    "bound": False,
}
# It chooses by the target's test labels, and so only shows what there was to get.
ORACLE = "oracle"
_TEMPERATURE = 0.05  # Saito et al.'s.


def weighted_accuracy(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """100 Σ_i w_i [ŷ_i = y_i] / Σ_i w_i.

    Args:
        probabilities: `[n, k]`, whose largest is ŷ.
        labels: `[n]`, the y.
        weights: `[n]`, the w.
    """
    return 100 * float(np.average(probabilities.argmax(axis=1) == labels, weights=weights))


def importance_weights(source: Matrix, target: Matrix, rows: Matrix, kind: Kind) -> np.ndarray:
    """p_T(x) / p_S(x) of `rows`, up to a factor (Sugiyama et al., JMLR 2007).

    That is the odds of a logistic regression which tells the domains apart. It reads the features,
    at unit length on average, so that all models of them get the same weights.

    Args:
        source: `[N, d]`.
        target: `[M, d]`.
        rows: `[n, d]`, the held-out rows to weigh.
        kind: What the columns are. Token ids are compared as bags of words.
    """
    both = stacked(source, target, rows)
    both = _bags_of_words(both) if kind == "token_ids" else both
    squares = both.multiply(both) if scipy.sparse.issparse(both) else both**2
    both = both / (np.sqrt(squares.sum() / both.shape[0]) or 1)
    is_target = np.repeat([0, 1], [source.shape[0], target.shape[0]])
    weights = _logistic_regression(both[: len(is_target)], is_target)
    return softmax(both[len(is_target) :] @ weights)


def _logistic_regression(rows: Matrix, labels: np.ndarray) -> np.ndarray:
    """The weights `[d]` of scikit-learn's at C = 1, whose import is a tenth of a run's time."""

    def loss(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
        weights, logits = unknowns[1:], rows @ unknowns[1:] + unknowns[0]
        value = np.sum(np.logaddexp(0, logits) - labels * logits) + weights @ weights / 2
        errors = expit(logits) - labels
        return value / len(labels), np.r_[errors.sum(), rows.T @ errors + weights] / len(labels)

    start, options = np.zeros(1 + rows.shape[1]), {"gtol": 1e-4, "maxiter": 500}
    return scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x[1:]


def entropy(probabilities: np.ndarray) -> float:
    """-(1/m) Σ_i Σ_c p_ic log p_ic (Morerio et al., ICLR 2018).

    Args:
        probabilities: `[m, k]`, of the target.
    """
    return float(entr(probabilities).sum(axis=1).mean())


def neighbourhood_density(probabilities: np.ndarray) -> float:
    """Soft neighbourhood density (Saito et al., ICCV 2021).

    It is the `entropy` of the softmax over j ≠ i of cos(p_i, p_j) / T.

    Args:
        probabilities: `[m, k]`, of the target.
    """
    unit = probabilities / np.linalg.norm(probabilities, axis=1, keepdims=True)
    similarities = unit @ unit.T / _TEMPERATURE
    np.fill_diagonal(similarities, -np.inf)
    return entropy(softmax(similarities, axis=1))


def bound(
    source_error: float,
    pseudo_error: float,
    source: np.ndarray,
    target: np.ndarray,
    pseudo: np.ndarray,
    tau: float,
) -> float:
    """Eq. 7 without its constant: e_S + D(S, P) + D(T, P) + (1 - τ) + e_S,P.

    e_S,P is the least e_S + e_P of any classifier. The model's own is used in its place, which can
    only raise the bound.

    Args:
        source_error: e_S, on held-out rows.
        pseudo_error: e_P, on the pseudo-dataset.
        source: `[n, p]`, the source's embeddings S.
        target: `[m, p]`, the target's embeddings T.
        pseudo: `[l, p]`, the pseudo-dataset P.
        tau: τ, the confidence that its samples exceed.
    """
    distances = geometry.distance(source, pseudo) + geometry.distance(target, pseudo)
    return source_error + distances + (1 - tau) + (source_error + pseudo_error)


def _bags_of_words(ids: np.ndarray) -> scipy.sparse.csr_matrix:
    rows, places = np.nonzero(ids)
    bags = scipy.sparse.csr_matrix(
        (np.ones(len(rows)), (rows, ids[rows, places].astype(int))), (len(ids), int(ids.max()) + 1)
    )
    return bags.sign()
