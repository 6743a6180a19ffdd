"""What Theorem 1 and the paper's margins come to for one model, in its embedding space."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.special import entr

from saim2_jax.core.networks import Params
from saim2_jax.core.pseudo_dataset import PseudoDataset
from saim2_jax.core.sliced_wasserstein import random_directions
from saim2_jax.training.loop import Trained

_DIRECTIONS = 256
_QUANTILES = (np.arange(500) + 0.5) / 500


class Cloud(NamedTuple):
    """Labelled embeddings."""

    points: np.ndarray  # [n, p]
    labels: np.ndarray  # [n]


def pseudo_cloud(samples: Any, confident: Any, weights: np.ndarray) -> Cloud:
    """A pseudo-dataset as one cloud, with its classes in the mixture's proportions.

    Args:
        samples: `[k, size, p]`, as in `PseudoDataset`.
        confident: `[k]`, as in `PseudoDataset`.
        weights: `[k]`, the mixture's.
    """
    usable = np.asarray(PseudoDataset(samples, confident).usable)
    sizes = np.clip(np.round(weights * np.min(usable / weights)), 1, usable).astype(int)
    points = [of_class[:size] for of_class, size in zip(samples, sizes, strict=True)]
    return Cloud(np.vstack(points), np.repeat(np.arange(len(sizes)), sizes))


def kept_pseudo_dataset(trained: Trained, seed: int) -> Cloud | None:
    """The samples that one seed adapted to, or None if its method draws none.

    Args:
        trained: The method's training.
        seed: The seed's index.
    """
    for kept in (stage.kept for stage in trained.stages):
        if kept and "confident" in kept:
            return pseudo_cloud(*(kept[name][seed] for name in ("samples", "confident", "weights")))
    return None


def error(classifier: Params, cloud: Cloud) -> float:
    """The share of points that are misclassified.

    Args:
        classifier: A softmax layer's `kernel` `[p, k]` and `bias` `[k]`.
        cloud: The points and their true classes.
    """
    return float(np.mean(margins(classifier, cloud) <= 0))


def margins(classifier: Params, cloud: Cloud) -> np.ndarray:
    """`[n]`: the distance to the nearest boundary of the true class; negative on its wrong side.

    min over j ≠ y of (logit_y - logit_j) / ‖w_y - w_j‖

    Args:
        classifier: A softmax layer's `kernel` `[p, k]` and `bias` `[k]`.
        cloud: The points and their true classes.
    """
    weights = classifier["kernel"].T
    logits = cloud.points @ weights.T + classifier["bias"]
    gaps = np.take_along_axis(logits, cloud.labels[:, None], axis=1) - logits
    lengths = np.linalg.norm(weights[:, None] - weights, axis=2)[cloud.labels]
    is_own = cloud.labels[:, None] == np.arange(len(weights))
    return np.where(is_own, np.inf, gaps / np.maximum(lengths, 1e-12)).min(axis=1)


def separation(cloud: Cloud) -> float:
    """The gap between the two nearest classes' means, in standard deviations along that gap.

    Unlike a margin, it does not grow when the whole space is stretched.

    Args:
        cloud: The points and their true classes.
    """
    classes = [cloud.points[cloud.labels == label] for label in np.unique(cloud.labels)]

    def between(a: np.ndarray, b: np.ndarray) -> float:
        gap = a.mean(axis=0) - b.mean(axis=0)
        return float(gap @ gap / max(np.sqrt((np.var(a @ gap) + np.var(b @ gap)) / 2), 1e-12))

    return min((between(a, b) for i, a in enumerate(classes) for b in classes[:i]), default=0.0)


def effective_rank(points: np.ndarray) -> float:
    """exp(-Σ_i s_i log s_i), with s_i the share of the variance along the ith principal axis.

    It is r for points `[n, p]` that spread evenly in r dimensions.

    Args:
        points: `[n, p]`.
    """
    variances = np.linalg.svd(points - points.mean(axis=0), compute_uv=False) ** 2
    return float(np.exp(entr(variances / variances.sum()).sum())) if variances.any() else 0.0


def distance(x: np.ndarray, y: np.ndarray) -> float:
    """D of Eq. 7: the root of the squared SWD that Eq. 6 minimises, on a grid of quantiles.

    Args:
        x: `[n, p]`.
        y: `[m, p]`.
    """
    directions = _directions(x.shape[1])

    def quantiles(points: np.ndarray) -> np.ndarray:
        return np.sort(directions @ points.T)[:, (_QUANTILES * len(points)).astype(int)]

    return float(np.sqrt(np.mean((quantiles(x) - quantiles(y)) ** 2)))


@functools.cache
def _directions(width: int) -> np.ndarray:
    return np.asarray(random_directions(jax.random.key(0), _DIRECTIONS, width))


def joint_error(source: Cloud, held_out: Cloud, pseudo: Cloud) -> float:
    """e_S,P: the error on the source plus that on the pseudo-dataset, of one h fitted to both.

    Args:
        source: The source's training rows, to which h is fitted.
        held_out: The source's test rows, on which its error is measured.
        pseudo: The pseudo-dataset, which serves for both.
    """
    from sklearn.linear_model import LogisticRegression  # Slow to import.

    weights = np.concatenate([np.full(len(c.labels), 1 / len(c.labels)) for c in (source, pseudo)])
    model = LogisticRegression(max_iter=500).fit(
        np.vstack([source.points, pseudo.points]),
        np.concatenate([source.labels, pseudo.labels]),
        weights / weights.mean(),
    )
    return float(sum(1 - model.score(*cloud) for cloud in (held_out, pseudo)))
