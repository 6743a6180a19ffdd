"""Each class's share among rows that stream past, overall and by group, with intervals."""

import collections
import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.errors import InputError
from saim2_jax.features.matrices import Kind, Matrix
from saim2_jax.features.profile import FAR, Profile
from saim2_jax.model.seen import Seen, checksum
from saim2_jax.stats.prediction_powered import (
    Moments,
    doubt_of_randomness,
    prediction_powered_shares,
)
from saim2_jax.stats.shares import Estimate, shares_of_other_rows

MAX_GROUPS = 10_000
_PROFILE_ERROR = 0.5  # How far off a change from the model's own target may be, as a share of it.

RESTS_ON = {
    "labels": "{labels:,} labelled rows, taken to be a random sample. The intervals hold however"
    " bad the model is.",
    "texts": "the texts alone. It assumes that people praise and complain here much as in the"
    " texts that the model learnt from. Labelled rows would settle it.",
    "fit": "the estimate for the model's own target, and on how these texts differ from those. It"
    " assumes that the model errs here as it does there. Labelled rows would settle it.",
    "predictions": "the model's uncorrected predictions, as it holds no estimate of its errors."
    " For an interval, fit it again on 20 target texts or more, or give labelled rows.",
}
_FAR = (
    "These texts are far from those that the model was fitted on, so the shares may be outside"
    " their intervals. Adapt the model to them (saim2 adapt), or give labelled rows.",
    "These texts are far from those that the model was fitted on. The intervals hold all the same,"
    " and a model that is adapted to them (saim2 adapt) may narrow them.",
)


class Share(NamedTuple):
    """In percent."""

    estimate: float
    low: float
    high: float


@dataclasses.dataclass(frozen=True)
class Shares:
    shares: dict[str, Share]  # by class
    level: int  # of the intervals, in percent
    rests_on: str  # completes "It rests on ..."
    rows: int
    labelled_rows: int = 0
    groups: dict[Any, "Shares"] = dataclasses.field(default_factory=dict)
    warnings: list[str] = dataclasses.field(default_factory=list)
    distance: float | None = None  # from what the model was fitted on: 0 is alike, 1 unrelated

    @classmethod
    def of(cls, estimate: Estimate, classes: Sequence[Any], rows: int, basis: str) -> "Shares":
        """`basis` is a key of `RESTS_ON`, for an estimate that rests on no labels."""
        percent = np.round(100 * np.clip(estimate[:3], 0, 1), 2).T.tolist()
        shares = dict(zip(map(str, classes), map(Share._make, percent), strict=True))
        rests_on = RESTS_ON["labels" if estimate.labels else basis].format(labels=estimate.labels)
        return cls(shares, round(100 * estimate.level), rests_on, rows, estimate.labels)


class Sample(NamedTuple):
    """Labelled rows, drawn at random. They may be among the rows that stream past."""

    prints: np.ndarray  # [n]
    labels: np.ndarray  # [n]
    probabilities: np.ndarray  # [n, k]
    groups: Sequence[Hashable] | None = None  # if unknown, those of the equal rows in the stream
    is_sifted: bool = False  # Rows of some kind, such as neutral ones, were left out of it.


class ShareCounter:
    """Its memory grows with the groups and the labelled rows, and not with the other rows."""

    def __init__(
        self,
        classes: Sequence[Any],
        kind: Kind | None,
        seen: Seen | None,
        sample: Sample | None = None,
    ) -> None:
        self._classes, self._kind, self._seen, self._sample = classes, kind, seen, sample
        self._none = Moments.of(np.zeros((0, len(classes))))
        self._moments: dict[Hashable, Moments] = {}
        self._checksum = np.zeros(1, np.uint64)
        self._profile: Profile | None = None
        # For each labelled text, how often it stands in each group.
        self._met: dict[int, collections.Counter[Hashable]] = {
            print_: collections.Counter() for print_ in (sample.prints.tolist() if sample else ())
        }

    def add(
        self, probabilities: np.ndarray, prints: np.ndarray, groups: Sequence[Hashable]
    ) -> None:
        places = collections.defaultdict(list)
        for place, (print_, group) in enumerate(zip(prints.tolist(), groups, strict=True)):
            places[group].append(place)
            if print_ in self._met:
                self._met[print_][group] += 1
        for group, rows in places.items():
            self._moments[group] = Moments.of(probabilities[rows]).plus(
                self._moments.get(group, self._none)
            )
        if len(self._moments) > MAX_GROUPS:
            raise InputError(f"There are over {MAX_GROUPS:,} groups. Group by something coarser.")
        if self._seen:
            self._checksum += checksum(prints[~np.isin(prints, self._seen.taught)])

    def compare(self, matrix: Matrix) -> None:
        """Takes in the rows' features, to tell whether they are like those of the fit."""
        if self._seen and (profile := self._seen.profile_of(matrix, self._kind)):
            self._profile = profile.plus(self._profile) if self._profile else profile

    def result(self, name_of: Callable[[Any], Any] | None = None) -> Shares:
        """By group too if there is `name_of`. Groups that get one name are joined."""
        shares = self._shares(name_of)
        apart = self._seen.distance_from(self._profile, self._kind) if self._seen else None
        if apart is None:
            return shares
        warnings = [_FAR[self._sample is not None]] * (apart >= FAR)
        return dataclasses.replace(
            shares, distance=round(apart, 3), warnings=warnings + shares.warnings
        )

    def _shares(self, name_of: Callable[[Any], Any] | None) -> Shares:
        whole, groups = self._none, dict[Any, Moments]()
        for group, moments in self._moments.items():
            whole, name = whole.plus(moments), name_of(group) if name_of else None
            groups[name] = moments.plus(groups.get(name, self._none))
        if not whole.rows:
            raise InputError("There is no text to count.")
        groups, seen, sample = groups if name_of else {}, self._seen, self._sample
        at_fit = None
        if seen and seen.estimate and seen.target_checksum == self._checksum:
            at_fit = Shares.of(seen.estimate, self._classes, whole.rows, "texts")
        if sample is None:
            overall = at_fit or self._corrected(whole, whole)
            by_group = {name: self._corrected(moments, whole) for name, moments in groups.items()}
            return dataclasses.replace(overall, rows=whole.rows, groups=by_group)

        homes, is_met = self._homes(sample)
        names = [name_of(home) if name_of and home is not _NOWHERE else _NOWHERE for home in homes]
        has_learnt = (
            np.zeros(len(homes), bool) if seen is None else seen.learnt_labels_of(sample.prints)
        )
        if (
            seen is not None
            and at_fit
            and seen.labels_checksum == checksum(sample.prints, sample.labels)
        ):
            overall = at_fit
        else:
            overall = self._powered(whole, np.ones(len(homes), bool), is_met, has_learnt)
        warnings = doubt_of_randomness(Moments.of(sample.probabilities[~has_learnt]), whole)
        if groups and (lost := names.count(_NOWHERE)):
            warnings.append(f"{lost:,} labelled rows are in no group, so they count only overall.")
        by_group = {
            name: self._powered(moments, np.array([n == name for n in names]), is_met, has_learnt)
            for name, moments in groups.items()
        }
        return dataclasses.replace(overall, rows=whole.rows, groups=by_group, warnings=warnings)

    def _homes(self, sample: Sample) -> tuple[list[Any], np.ndarray]:
        """Each labelled row's group, and whether the row was in the stream too."""
        rng, homes = np.random.default_rng(0), list[Any]()
        left = {print_: counts.copy() for print_, counts in self._met.items()}
        for counts in (left[print_] for print_ in sample.prints.tolist()):
            if not counts.total():
                homes.append(_NOWHERE)
                continue
            # Of equal texts in several groups, any may be the one that was drawn.
            homes.append(
                list(counts)[
                    rng.multinomial(1, np.divide([*counts.values()], counts.total())).argmax()
                ]
            )
            counts[homes[-1]] -= 1
        return list(sample.groups or homes), np.array([home is not _NOWHERE for home in homes])

    def _powered(
        self, moments: Moments, chosen: np.ndarray, is_met: np.ndarray, has_learnt: np.ndarray
    ) -> Shares:
        assert self._sample is not None
        if not chosen.any():
            guess = self._corrected(moments, moments)
            shares = {name: Share(s.estimate, 0.0, 100.0) for name, s in guess.shares.items()}
            return Shares(shares, 95, "no labelled row, so it is a guess.", moments.rows)
        probabilities = self._sample.probabilities
        rest = moments.plus(Moments.of(probabilities[chosen & is_met]), sign=-1)
        # Predictions help only if they are alike on both sides. Otherwise the labels stand alone.
        if has_learnt[chosen].any() or self._sample.is_sifted or rest.rows < 1:
            rest = self._none
        estimate = prediction_powered_shares(
            probabilities[chosen], self._sample.labels[chosen], rest
        )
        return Shares.of(estimate, self._classes, moments.rows, "labels")

    def _corrected(self, moments: Moments, whole: Moments) -> Shares:
        seen, rows = self._seen, moments.rows
        if seen is None or seen.estimate is None or seen.profiles is None:
            vague = Estimate(moments.mean, 0 * moments.mean, 0 * moments.mean + 1, level=1)
            return Shares.of(vague, self._classes, rows, "predictions")
        own, noise = seen.estimate, whole.covariance / rows
        found = shares_of_other_rows(own, seen.profiles, moments.mean, noise, own.shares)
        found = found.widened(_PROFILE_ERROR * (found.shares - own.shares))
        return Shares.of(found, self._classes, rows, "fit")


_NOWHERE = object()  # The group of a labelled row that is not in the stream.
