"""Pivots: words and word pairs that are common in both domains and that tell of the label."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
import scipy.special

from saim2_jax.errors import InputError


class Pivots(NamedTuple):
    """The most informative comes first."""

    words: np.ndarray  # [P, 2] token ids; the second is 0 in a pivot of one word
    classes: np.ndarray  # [P], the source class in the largest share of whose rows it stands


def choose_pivots(
    source: np.ndarray, labels: np.ndarray, target: np.ndarray, count: int, threshold: int
) -> Pivots:
    """Up to `count` pivots, by their mutual information with the source's labels.

    `source` and `target` are rows of token ids. A pivot stands in `threshold` rows of each.
    """
    terms, presence = _presence(np.vstack([source, target]).astype(np.int64))
    in_source, in_target = presence[: len(source)], presence[len(source) :]
    common = np.minimum(in_source.getnnz(axis=0), in_target.getnnz(axis=0)) >= threshold
    if not common.any():
        raise InputError(
            f"No word stands in {threshold} texts of each domain, so there are no pivots. "
            "Lower pivot_threshold, or give more texts."
        )
    one_hot = np.eye(labels.max() + 1)[labels]
    with_term, class_sizes = in_source[:, common].T @ one_hot, one_hot.sum(axis=0)
    best = np.argsort(-_mutual_information(with_term, class_sizes), kind="stable")[:count]
    classes = np.argmax(with_term[best] / class_sizes, axis=1)
    return Pivots(terms[common][best].astype(np.int32), classes.astype(np.int32))


def _presence(ids: np.ndarray) -> tuple[np.ndarray, scipy.sparse.csr_matrix]:
    """All unigrams and bigrams `[T, 2]`, and whether each row holds them `[rows, T]`."""
    base = ids.max() + 1
    following = np.pad(ids[:, 1:], ((0, 0), (0, 1)))
    codes = np.hstack([ids * base, ids * base + following])
    terms, columns = np.unique(codes[codes > 0], return_inverse=True)
    entries = np.ones(len(columns), bool), (np.nonzero(codes)[0], columns)
    presence = scipy.sparse.csr_matrix(entries, (len(ids), len(terms)))
    return np.stack(np.divmod(terms, base), axis=1), presence


def _mutual_information(with_term: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
    """`[T]`, from how many rows of each class hold each term `[T, k]`."""
    joint = np.stack([with_term, class_sizes - with_term], axis=1) / class_sizes.sum()
    independent = joint.sum(axis=2, keepdims=True) * joint.sum(axis=1, keepdims=True)
    return scipy.special.rel_entr(joint, independent).sum(axis=(1, 2))
