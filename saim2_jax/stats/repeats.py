"""What repeated rows are worth. A review that stands five times is one person's word."""

import numpy as np

BY_CHANCE = 0  # In place of the hash of a text that is short enough for many people to write.


def design_effects(hashes: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How many times the variance of each group's share is that of independent rows, `[G]`.

    If a group's distinct texts stand m times each, that is Kish's Σ m² / Σ m.

    Args:
        hashes: Of a sample's rows, `[n]`.
        groups: Each row's, from 0 to G - 1, `[n]`.
        weights: For how many rows of its group each one stands, `[n]`.
    """
    copies, _ = _copies(hashes, groups)
    # A sample holds only one in so many of a row's other copies.
    others = (copies - 1) * weights
    return 1 + np.bincount(groups, weights * others) / np.bincount(groups, weights)


def voices(hashes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For how many people each row speaks, `[n]`: 1 for a text's first row, and 0 for its repeats.

    The rows of short texts cannot be told from their repeats, so they share the voices out.

    Args:
        hashes: Of a sample's rows, `[n]`.
        groups: Each row's, `[n]`.
    """
    copies, is_first = _copies(hashes, groups)
    return np.where(hashes == BY_CHANCE, 1 / copies, is_first)


def _copies(hashes: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How often each row's text stands in its group, and whether the row is a long text's first.

    A short text is taken to stand as often as the typical long one, as after a join of two tables.
    """
    is_long, copies = hashes != BY_CHANCE, np.ones(len(hashes))
    pairs = np.column_stack([hashes, groups.astype(np.uint64)])[is_long]
    _, firsts, places, counts = np.unique(
        pairs, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    if len(counts):
        copies[is_long], copies[~is_long] = counts[places.ravel()], np.median(counts)
    return copies, np.isin(np.arange(len(hashes)), np.flatnonzero(is_long)[firsts])
