"""Pivots: words and word pairs that are common in both domains and that predict the label."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
import scipy.special

from saim2_jax.errors import InputError


class Pivots(NamedTuple):
    """The chosen pivots, the most informative first."""

    words: np.ndarray  # [P, 2] token ids; the second is 0 in a pivot of one word
    classes: np.ndarray  # [P], the source class in which each is commonest


def choose_pivots(
    source: np.ndarray,
    labels: np.ndarray,
    target: np.ndarray,
    count: int,
    threshold: int,
    odds: float = 1.0,
) -> Pivots:
    """Chooses pivots by their mutual information with the source's labels.

    Args:
        source: `[N, T]`, rows of token ids.
        labels: `[N]`, the source's classes.
        target: `[M, T]`, rows of token ids.
        count: The most pivots to choose.
        threshold: A pivot stands in at least this many rows of each domain.
        odds: A pivot is at least this many times as common in one class as in another. Without
            that, words such as "the" rank high by their number alone, and then make up most of the
            labels.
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
    shares = with_term / class_sizes
    ranking = np.argsort(-_mutual_information(with_term, class_sizes), kind="stable")
    is_predictive = shares.max(axis=1) >= odds * shares.min(axis=1)
    best = ranking[is_predictive[ranking]][:count]
    if not len(best):
        raise InputError(
            f"No word of both domains is {odds:g} times as common in one class as in another, so "
            "there are no pivots. Lower pivot_odds or pivot_threshold, or give more texts."
        )
    classes = np.argmax(shares[best], axis=1)
    return Pivots(terms[common][best].astype(np.int32), classes.astype(np.int32))


def join_texts(rows: np.ndarray) -> np.ndarray:
    """`[tokens]`: all texts' ids in one sequence, with a single 0 after each text.

    Args:
        rows: `[n, T]`, token ids, with 0 after a text's end.
    """
    padded = np.pad(rows.astype(np.int32), ((0, 0), (0, 1)))
    follows_token = np.pad(rows > 0, ((0, 0), (1, 0)))
    return padded[(padded > 0) | follows_token]


def next_pivots(ids: np.ndarray, pivots: np.ndarray) -> np.ndarray:
    """`[tokens]`: which pivot comes next after each token: 1 to P, or 0 for none.

    A pair wins over its first word, and its second word does not count again.

    Args:
        ids: `[tokens]`, from `join_texts`.
        pivots: `[P, 2]`, the pivots' token ids.
    """
    size = max(ids.max(), pivots.max()) + 1
    numbers = scipy.sparse.csr_array((np.arange(1, len(pivots) + 1), pivots.T), (size, size))
    padded = np.pad(ids, (0, 2))
    pair_here = np.where(padded[1:] > 0, numbers[padded[:-1], padded[1:]], 0)
    word_next = np.where(pair_here[:-1] > 0, 0, numbers[padded[1:-1], np.zeros_like(ids)])
    return np.where(pair_here[1:] > 0, pair_here[1:], word_next).astype(np.int32)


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
