"""Sums over rows that stream past. Memory grows with the groups and the labelled rows alone."""

import collections
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from saim2_jax.app.sample import among
from saim2_jax.errors import InputError
from saim2_jax.features.matrices import Kind, Matrix
from saim2_jax.stats.groups import Groups
from saim2_jax.stats.style import Styles, sketch

MAX_GROUPS = 10_000
# A group's style moves its mean score by about so many of a score's noise, at a distance of 1.
_STYLE = {"embeddings": 0.3, "terms": 3.0}
_UNKNOWN_STYLE = 0.3


class Tally:
    """Of each group: its rows, those of the model's own target, its scores and its style."""

    def __init__(self, classes: int, kind: Kind | None) -> None:
        self._classes, self._style = classes, _STYLE.get(kind or "")
        self._sums: dict[Hashable, np.ndarray] = {}
        self._squares, self._products = 0.0, np.zeros(())

    @property
    def keys(self) -> list[Hashable]:
        return list(self._sums)

    def add(
        self, keys: Sequence[Hashable], is_own: np.ndarray, scores: np.ndarray, features: Matrix
    ) -> None:
        style = sketch(features) if self._style else scores[:, :0]
        rows = np.column_stack([np.ones(len(keys)), is_own, scores, style])
        places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
        summed = _summed(rows, [places[key] for key in keys], len(places))
        for key, sums in zip(places, summed, strict=True):
            self._sums[key] = sums + self._sums.get(key, 0)
        if len(self._sums) > MAX_GROUPS:
            raise InputError(f"There are over {MAX_GROUPS:,} groups. Group by something coarser.")
        self._squares += np.sum(style**2)
        self._products = self._products + scores.T @ rows[:, 2:]

    def groups(self, place_of: Mapping[Hashable, int]) -> tuple[Groups, np.ndarray]:
        """With each key in its place; and the share of each group that is of the own target."""
        places = [*map(place_of.get, self._sums)]
        size = max(place_of.values()) + 1
        k = self._classes
        sums = _summed(np.array(list(self._sums.values())), places, size)
        rows, own, scores, products = sums[:, 0], sums[:, 1], sums[:, 2 : 2 + k], self._products
        styles, has_rows = np.full(size, _UNKNOWN_STYLE), rows > 0
        if self._style:
            found = Styles(sums[has_rows, 2 + k :], self._squares, products[:, k:])
            distances = found.distances(rows[has_rows], scores[has_rows], products[:, :k])
            styles[has_rows] = self._style * distances
        return Groups(rows, scores, products[:, :k], styles), own / rows.clip(1)


def _summed(rows: np.ndarray, places: Sequence[Any], size: int) -> np.ndarray:
    members = np.ones(len(rows)), (places, range(len(rows)))
    return scipy.sparse.csr_array(members, (size, len(rows))) @ rows


class Homes:
    """Finds labelled rows in the stream. Of equal texts, any may be the one that was drawn."""

    def __init__(self, prints: np.ndarray) -> None:
        self._sorted, self._wanted = np.unique(prints), collections.Counter(prints.tolist())
        self._met = collections.Counter[int]()
        self._keys = collections.defaultdict[int, list[Hashable]](list)
        self._rng = np.random.default_rng(0)

    def add(self, prints: np.ndarray, keys: Sequence[Hashable]) -> None:
        for row in np.flatnonzero(among(prints, self._sorted)).tolist():
            kept = self._keys[print_ := int(prints[row])]
            self._met[print_] += 1
            if len(kept) < self._wanted[print_]:
                kept.append(keys[row])
            elif (place := self._rng.integers(self._met[print_])) < len(kept):
                kept[place] = keys[row]

    def of(self, prints: np.ndarray) -> list[Any]:
        """Each one's key, or None. No row of the stream serves twice."""
        left = {print_: iter(self._keys[print_]) for print_ in prints.tolist()}
        return [next(left[print_], None) for print_ in prints.tolist()]
