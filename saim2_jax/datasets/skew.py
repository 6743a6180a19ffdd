"""Skewed splits for the imbalance experiments: besides scoring, the one use of target labels."""

import numpy as np

from saim2_jax.datasets.dataset import Split
from saim2_jax.errors import InputError


def check_share(share: float | None, which: str) -> None:
    """Refuses a share that is not between 0 and 1.

    Args:
        share: The positive class's share, or None if it is not set.
        which: "target" or "test", which names the flag in the message.
    """
    if share is not None and not 0 < share < 1:
        raise InputError(f"--{which}_positive_share must lie between 0 and 1, and is {share}.")


def skewed_rows(split: Split, positive_share: float | None, classes: int, which: str) -> np.ndarray:
    """The indices of the most rows, in file order, among which the last class has a given share.

    Rows are dropped at random, the same ones for every seed and method.

    Args:
        split: The rows to choose from.
        positive_share: The last class's share. None keeps all rows.
        classes: The number of classes.
        which: "target" or "test", which names the flag in a message.
    """
    if positive_share is None:
        return np.arange(split.size)
    flag = f"--{which}_positive_share"
    check_share(positive_share, which)
    if split.labels is None:
        raise InputError(f"{flag} needs labels to drop rows by, and this data set's pool has none.")
    is_positive = split.labels == classes - 1
    groups = np.flatnonzero(is_positive), np.flatnonzero(~is_positive)
    shares = positive_share, 1 - positive_share
    total = min(len(group) / share for group, share in zip(groups, shares, strict=True))
    sizes = [round(total * share) for share in shares]
    if min(sizes) == 0:
        raise InputError(f"{flag}={positive_share} leaves a class with no rows.")
    rng = np.random.default_rng(0)
    kept = [rng.permutation(group)[:size] for group, size in zip(groups, sizes, strict=True)]
    return np.sort(np.concatenate(kept))
