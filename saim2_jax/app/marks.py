"""What is known of each target row before learning: its label, and whether that can measure."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from saim2_jax.app.classes import class_places, one_column
from saim2_jax.app.contents import Given
from saim2_jax.app.sample import Sample, among, is_by_heart, is_even
from saim2_jax.app.seen import Seen
from saim2_jax.app.tally import Homes
from saim2_jax.features.problem import TargetLabels
from saim2_jax.io.documents import Documents, is_blank
from saim2_jax.stats.prediction_powered import SKIPPED

_SAME_TARGET = 0.98  # Of a new target's rows, for the old one's sample to be a sample of it.


class Marks(NamedTuple):
    """`[M]` each."""

    labels: np.ndarray  # `SKIPPED` for a row without one
    is_drawn: np.ndarray  # at random, whether or not it then got a label
    is_sifted: np.ndarray
    is_counted: np.ndarray

    @classmethod
    def of(cls, given: Given, name: str, rows: int, classes: Sequence[Any]) -> Self:
        """`name` is that of the labels' argument."""

        def mask(values: Any, name: str) -> np.ndarray:
            values = values if np.isscalar(values) else one_column(values, name, rows)
            return np.broadcast_to(np.array(values, bool), rows)

        labels = np.full(rows, SKIPPED, np.int32)
        if given.labels is not None:
            labels = class_places(given.labels, name, rows, classes)
        is_counted = ~mask(given.uncounted, "uncounted")
        is_drawn = (labels != SKIPPED) | mask(given.skipped, "skipped")
        is_drawn &= is_counted & ~mask(given.hand_picked, "hand_picked")
        return cls(labels, is_drawn, is_drawn & given.sifted, is_counted)

    @property
    def is_labelled(self) -> np.ndarray:
        return self.labels != SKIPPED

    def without_blanks(self, rows: Documents) -> tuple[Documents, "Marks"]:
        """Empty texts would count in the shares."""
        if not isinstance(rows, list):
            return rows, self
        is_kept = ~np.array([*map(is_blank, rows)], bool)
        return list(itertools.compress(rows, is_kept)), self.take(is_kept)

    def take(self, rows: np.ndarray) -> "Marks":
        return Marks._make(column[rows] for column in self)

    def only_teaching(self) -> Self:
        return self._replace(is_drawn=np.zeros_like(self.is_drawn))

    def target_labels(self) -> TargetLabels | None:
        rows = np.flatnonzero(self.is_labelled).astype(np.int32)
        return TargetLabels(rows, self.labels[rows], self.is_drawn[rows]) if len(rows) else None

    def sample(self, prints: np.ndarray, probabilities: np.ndarray) -> Sample:
        every_row = Sample(prints, self.labels, probabilities, self.is_drawn, self.is_sifted)
        return every_row.take(self.is_labelled | self.is_drawn)

    def after(self, seen: Seen, prints: np.ndarray) -> "Marks":
        """For a model that has `seen` another target, or this one.

        Its own sample still measures its own target, and no target of which that is only a part.
        """
        is_own, known = among(prints, seen.target), seen.sample
        is_learnt = seen.is_forgotten(prints)
        marks = self._replace(
            is_drawn=self.is_drawn & ~(is_learnt & is_by_heart(is_learnt[self.is_drawn]))
        )
        if is_own.mean() < _SAME_TARGET:
            is_fair = is_even(is_own[marks.is_drawn], is_own[marks.is_counted].mean())
            return marks if is_fair else marks.only_teaching()
        known = known.beside(marks.sample(prints, prints))
        free, homes = np.flatnonzero(~marks.is_labelled), Homes(known.prints)
        homes.add(prints[free], free.tolist())
        marks = Marks._make(column.copy() for column in marks)
        for place, row in enumerate(homes.of(known.prints)):
            if row is not None:
                marks.labels[row], marks.is_drawn[row] = known.labels[place], known.is_random[place]
                marks.is_sifted[row] = known.is_sifted[place]
        return marks
