"""Reads a stream of texts for counting, with a bounded amount of the encoder's work.

The words guess every row, and the encoder reads a random sample once the stream has ended.
`stats.extrapolation` joins the two.
"""

import heapq
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.app.seen import fingerprints
from saim2_jax.features.matrices import Matrix
from saim2_jax.io.documents import Documents

SURVEYED_ROWS = 10_000
_ROWS_FOR_A_LABEL = 4  # More, so that the sample never limits what labels can tell.
Chunk = tuple[Documents, list[Hashable] | None]  # texts, none of them empty, and their groups' keys


class Batch(NamedTuple):
    """Rows that the model has read, or that its words have only guessed."""

    probabilities: np.ndarray  # [n, k]
    features: Matrix | None  # None if they are only guessed
    prints: np.ndarray  # [n]
    keys: list[Hashable] | None = None
    texts: Documents = ()  # none if they are only guessed
    unknown: int = 0  # how many have nothing that the model knows
    guesses: np.ndarray | None = None  # [n, k], if these are a sample of rows that came as guesses
    weight: float = 1  # for how many rows each one stands


def sampled(
    chunks: Iterable[Chunk],
    guess: Callable[[Documents], np.ndarray],
    read: Callable[[Documents], Batch],
    labels: int,
) -> Iterator[Batch]:
    """Each chunk as guesses, and last the sample: all rows, if there are few enough."""
    size, rng = SURVEYED_ROWS + _ROWS_FOR_A_LABEL * labels, np.random.default_rng(0)
    kept, rows = list[tuple[float, int, Any, Hashable]](), 0  # The highest lots stay.
    for texts, keys in (chunk for chunk in chunks if chunk[0]):
        yield Batch(guess(texts), None, fingerprints(texts), keys)
        lots = rng.random(len(texts)).tolist()
        for row in zip(lots, itertools.count(rows), texts, keys or itertools.repeat(())):
            (heapq.heappush if len(kept) < size else heapq.heappushpop)(kept, row)
        rows += len(texts)
    if kept:
        _, _, texts, keys = map(list, zip(*sorted(kept, key=lambda row: row[1]), strict=True))
        yield read(texts)._replace(keys=keys, guesses=guess(texts), weight=rows / len(kept))
