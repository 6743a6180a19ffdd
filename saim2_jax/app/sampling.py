"""Bounded random samples, so that a long file costs a model no more than a short one.

Every row gets a random number, its lot, and the rows with the lowest lots are kept. `fit` and
`shares` deal the same lots, so they read the same rows of a file.
"""

import logging
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.app.annotations import Annotations
from saim2_jax.app.hashes import hashes_of
from saim2_jax.errors import InputError
from saim2_jax.io.documents import Documents, size_of, take

# How many rows of a file are read: by an encoder, and by any other features.
ENCODED_ROWS, COUNTED_ROWS = 10_000, 50_000
ENCODED_SOURCE_ROWS = 6_000
MAX_GROUPS = 10_000
_ROWS_FOR_A_LABEL = 4  # More are read, so that the sample never limits what labels can tell.
_ROWS_OF_A_KIND = 100  # Of each class in each source, so that no rare one is lost.
Chunk = tuple[Documents, Sequence[Hashable] | None]  # rows, and their groups' keys
_log = logging.getLogger(__name__)


class Sample(NamedTuple):
    """Random rows of a file, with more of its small groups. Arrays are `[n]`."""

    documents: Documents
    groups: np.ndarray  # places among the `keys`
    weights: np.ndarray  # for how many rows of its group each one stands
    is_uniform: np.ndarray  # These alone are a simple random sample of the whole file.
    keys: list[Hashable]
    # Rows of the file that have an annotation's hash, whether they are in the sample or not.
    annotated_hashes: np.ndarray
    annotated_groups: np.ndarray

    def by_column(self, column: int) -> "Sample":
        """The same rows, grouped by only one of two columns.

        Args:
            column: Its place in a key.
        """
        keys: list[Any] = self.keys
        return self._replace(keys=[key[column : column + 1] for key in keys])

    def among(self, rows: np.ndarray) -> "Sample":
        """Some of its rows, which stand for a part of the file. A group left empty is dropped.

        Args:
            rows: Their places.
        """
        kept, groups = np.unique(self.groups[rows], return_inverse=True)
        is_annotated = np.isin(self.annotated_groups, kept)
        return Sample(
            documents=take(self.documents, rows),
            groups=groups,
            weights=self.weights[rows],
            is_uniform=self.is_uniform[rows],
            keys=[self.keys[group] for group in kept],
            annotated_hashes=self.annotated_hashes[is_annotated],
            annotated_groups=np.searchsorted(kept, self.annotated_groups[is_annotated]),
        )


class _Pool(NamedTuple):
    """The rows that may still end up in the sample."""

    documents: Documents
    lots: np.ndarray
    groups: np.ndarray
    hashes: np.ndarray  # 0 if there are no annotations to look for


def lots_of(rows: int) -> np.ndarray:
    """The lots of a file's first rows.

    Args:
        rows: How many.
    """
    return np.random.default_rng(0).random(rows)


def draw_sample(chunks: Iterable[Chunk], size: int, wanted: np.ndarray) -> Sample:
    """Samples rows that stream past. Memory grows only with the sample and the groups.

    Args:
        chunks: The file. A matrix must come whole.
        size: How many rows to draw from the whole file. The groups get up to half as many again.
        wanted: The hashes of annotated rows, which are looked for on the way.
    """
    size += _ROWS_FOR_A_LABEL * len(wanted)
    rng, numbers = np.random.default_rng(0), dict[Hashable, int]()
    pool, sizes = None, np.zeros(MAX_GROUPS, int)
    for documents, keys in chunks:
        rows = size_of(documents)
        keys = [()] * rows if keys is None else keys
        groups = np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)
        if len(numbers) > MAX_GROUPS:
            raise InputError(f"There are over {MAX_GROUPS:,} groups. Group by something coarser.")
        sizes += np.bincount(groups, minlength=MAX_GROUPS)
        hashes = hashes_of(documents) if len(wanted) else np.zeros(rows, np.uint64)
        new = _Pool(documents, rng.random(rows), groups, hashes)
        if pool is not None:
            columns = map(np.concatenate, zip(pool[1:], new[1:], strict=True))
            new = _Pool([*pool.documents, *documents], *columns)
        pool = _pruned(new, size, wanted) if len(new.lots) > 2 * size else new
    if pool is None or not len(pool.lots):
        raise InputError("There is no text to count.")

    is_uniform, is_drawn, is_annotated = _choose(pool, size, wanted)
    groups = pool.groups[is_drawn]
    return Sample(
        documents=take(pool.documents, np.flatnonzero(is_drawn)),
        groups=groups,
        weights=sizes[groups] / np.bincount(groups)[groups],
        is_uniform=is_uniform[is_drawn],
        keys=list(numbers),
        annotated_hashes=pool.hashes[is_annotated],
        annotated_groups=pool.groups[is_annotated],
    )


def target_rows(rows: int, annotations: Annotations, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of a target that a model learns from: random ones, and all that are annotated.

    Args:
        rows: How many the target has.
        annotations: Of the target.
        size: As for `draw_sample`.

    Returns:
        Their places in rising order, and for each whether it is of the random ones.
    """
    counted = np.delete(np.arange(rows), annotations.rows[~annotations.is_counted])
    size += _ROWS_FOR_A_LABEL * int(annotations.is_random.sum())
    drawn = counted[np.argsort(lots_of(len(counted)))[:size]]
    places = np.union1d(drawn, annotations.rows)
    _announce("target", len(places), rows)
    return places, np.isin(places, drawn)


def source_rows(labels: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """The rows of a source that an encoder reads, in rising order.

    Args:
        labels: `[N]`.
        domains: `[N]`, the number of each row's source.
    """
    lots = lots_of(len(labels))
    kinds = np.unique(np.column_stack([labels, domains]), axis=0, return_inverse=True)[1].ravel()
    is_drawn = _ranks(np.zeros_like(kinds), lots) < ENCODED_SOURCE_ROWS
    rows = np.flatnonzero(is_drawn | (_ranks(kinds, lots) < _ROWS_OF_A_KIND))
    _announce("source", len(rows), len(labels))
    return rows


def _choose(pool: _Pool, size: int, wanted: np.ndarray) -> tuple[np.ndarray, ...]:
    """Which rows are of the uniform sample, which of the whole sample, and which are annotated.

    A row that is none of these can never become one, however many more rows follow.
    """
    is_uniform = _ranks(np.zeros_like(pool.groups), pool.lots) < size
    of_each_group = max(size // 2 // (pool.groups.max() + 1), 1)
    is_drawn = is_uniform | (_ranks(pool.groups, pool.lots) < of_each_group)
    wanted = np.sort(wanted)
    times = np.searchsorted(wanted, pool.hashes, "right") - np.searchsorted(wanted, pool.hashes)
    return is_uniform, is_drawn, _ranks(pool.hashes, pool.lots) < times


def _pruned(pool: _Pool, size: int, wanted: np.ndarray) -> _Pool:
    _, is_drawn, is_annotated = _choose(pool, size, wanted)
    rows = np.flatnonzero(is_drawn | is_annotated)
    return _Pool(take(pool.documents, rows), pool.lots[rows], pool.groups[rows], pool.hashes[rows])


def _ranks(kinds: np.ndarray, lots: np.ndarray) -> np.ndarray:
    """Each row's place from 0 among the rows of its kind, by their lots."""
    order, ranks = np.lexsort((lots, kinds)), np.empty(len(lots), int)
    ranks[order] = np.arange(len(lots)) - np.searchsorted(kinds[order], kinds[order])
    return ranks


def _announce(domain: str, sampled: int, rows: int) -> None:
    if sampled < rows:
        _log.info("The model reads %s of the %s's %s rows.", f"{sampled:,}", domain, f"{rows:,}")
