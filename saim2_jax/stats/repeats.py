"""What repeated rows are worth. A review that stands five times is one person's word."""

import numpy as np

BY_CHANCE = 0  # In place of the hash of a text that is short enough for many people to write.


def design_effects(hashes: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How many times the variance of each group's share is that of independent rows, `[G]`.

    If a group's distinct texts stand m times each, that is Kish's Σ m² / Σ m. A short text is taken
    to be repeated as often as the typical long one, as it is after a join of two tables.

    Args:
        hashes: Of a sample's rows, `[n]`.
        groups: Each row's, from 0 to G - 1, `[n]`.
        weights: For how many rows of its group each one stands, `[n]`.
    """
    is_long, copies = hashes != BY_CHANCE, np.ones(len(hashes))
    if is_long.any():
        pairs = np.column_stack([hashes, groups.astype(np.uint64)])[is_long]
        _, places, counts = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
        copies[is_long], copies[~is_long] = counts[places.ravel()], np.median(counts)
    # A sample holds only one in so many of a row's other copies.
    others = (copies - 1) * weights
    return 1 + np.bincount(groups, weights * others) / np.bincount(groups, weights)
