"""The one road to the class shares of rows that stream past, for `fit` and `shares` alike.

Labels measure where they can: those that the model remembers, and any that are given now. Rows that
no sample was drawn from are read against the model's own target.
"""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.app.sample import Sample, among, drawn_from_here, is_by_heart, is_even
from saim2_jax.app.seen import Seen, checksum
from saim2_jax.app.shares import Shares
from saim2_jax.app.survey import Batch
from saim2_jax.app.tally import Homes, Tally
from saim2_jax.errors import InputError
from saim2_jax.features.matrices import Kind
from saim2_jax.features.profile import FAR, Profile
from saim2_jax.io.crossed_groups import Grouping
from saim2_jax.stats.differences import Difference, differences
from saim2_jax.stats.extrapolation import extrapolate
from saim2_jax.stats.groups import Drawn, Groups, group_shares
from saim2_jax.stats.prediction_powered import (
    FEWEST_RANDOM_LABELS,
    SKIPPED,
    Moments,
    looks_random,
    prediction_powered_shares,
)
from saim2_jax.stats.shares import Estimate, joined, shares_of_other_rows

NOT_RANDOM = (
    "The labelled rows are plainly no random sample of these texts, so they measure nothing. Draw"
    " a sample with --sample_to_label."
)
NOT_FOUND = (
    "{:,} labelled rows were not drawn from these texts, so they measure nothing here. Draw a"
    " sample with --sample_to_label."
)
_FAR = (
    "These texts are far from those that the model was fitted on, which widens the intervals."
    " Adapt the model to them (saim2 adapt), or label a sample of them."
)
_PROFILE_ERROR = 0.5  # How far off a change from the model's own target may be, as a share of it.
_FAR_MARGIN = 0.15  # Of a share, in an unrelated domain.
_PURE = 0.8  # So much of a group must be what a sample was drawn from.


class _Measuring(NamedTuple):
    """The random rows that were found in the stream."""

    sample: Sample
    keys: list[Hashable]
    is_own: np.ndarray  # [n]: of the model's own target
    is_new: np.ndarray  # [n]: not remembered
    is_blind: bool  # The predictions say nothing that the labels could check.
    warnings: list[str]


class _Surveyed(NamedTuple):
    """The rows that the model read, of a stream that its words guessed."""

    keys: Sequence[Hashable]
    guesses: np.ndarray  # [n, k]
    scores: np.ndarray  # [n, k]

    def parts(self, guessed: Sequence[Moments], homes: np.ndarray) -> list[Moments]:
        rows, sums = np.array([part.rows for part in guessed]), np.array([p.sums for p in guessed])
        found = extrapolate(rows, sums, homes.astype(int), self.guesses, self.scores)
        return [
            Moments.of(self.scores[homes == n]).standing_for(
                part.rows, found.sums[n], found.doubts[n]
            )
            for n, part in enumerate(guessed)
        ]

    def groups(self, guessed: Groups, read: Groups, place_of: Mapping[Hashable, int]) -> Groups:
        homes = np.array([place_of[key] for key in self.keys])
        found = extrapolate(guessed.rows, guessed.scores, homes, self.guesses, self.scores)
        whole = Moments.of(self.scores).standing_for(guessed.rows.sum(), found.sums.sum(axis=0), 0)
        return Groups(guessed.rows, found.sums, whole.products, read.styles, found.doubts)


class ShareCounter:
    """`given` are labelled rows beside those that the model has `seen`, each of one of `draws`."""

    def __init__(
        self,
        classes: Sequence[Any],
        kind: Kind | None,
        seen: Seen,
        grouping: Grouping | None = None,
        given: Sample | None = None,
        draws: np.ndarray | None = None,
    ) -> None:
        self._classes, self._kind, self._seen, self._grouping = classes, kind, seen, grouping
        given = given or seen.sample.take(np.zeros(0, int))
        scores = seen.sample.in_place_of(given.prints, given.probabilities)
        self._given = given._replace(probabilities=scores)
        self._draws = np.zeros(len(scores), int) if draws is None else draws
        kept = seen.sample.beside(given)
        self._kept = kept.take(kept.is_random)
        self._homes = Homes(np.r_[given.prints, self._kept.prints])
        self._tally, self._guesses = Tally(len(classes), kind), Tally(len(classes), None)
        self._surveyed: _Surveyed | None = None
        # Of the rows that are not of the model's own target, and of those that are.
        self._parts = [Moments.of(scores[:0])] * 2
        self._checksum = np.zeros(1, np.uint64)
        self._profile: Profile | None = None

    def add(self, batch: Batch) -> None:
        """A sample of rows that came as guesses must be the last."""
        seen, prints = self._seen, batch.prints
        keys = batch.keys or [()] * len(prints)
        scores = seen.sample.in_place_of(prints, batch.probabilities).astype(np.float64)
        is_own = among(prints, seen.target)
        if batch.guesses is None:
            self._parts = [
                Moments.of(scores[is_own == n]).plus(p) for n, p in enumerate(self._parts)
            ]
            self._homes.add(prints, keys)
            self._checksum += checksum(prints[~among(prints, seen.taught)])
        else:
            guesses = seen.sample.in_place_of(prints, batch.guesses).astype(np.float64)
            self._surveyed = _Surveyed(keys, guesses, scores)
            self._parts = self._surveyed.parts(self._parts, is_own)
        if batch.features is None:
            self._guesses.add(keys, is_own, scores, None)
            return
        if profile := seen.profile_of(batch.features, self._kind):
            self._profile = profile.plus(self._profile) if self._profile else profile
        if self._grouping:
            self._tally.add(keys, is_own, scores, seen.compared(batch.features))

    def estimate(self) -> Estimate | None:
        """None if the given rows are plainly no random sample."""
        measuring = self._measuring()
        return None if NOT_RANDOM in measuring.warnings else self._overall(measuring)[0]

    def result(self) -> Shares:
        if not self._whole.rows:
            raise InputError("There is no text to count.")
        measuring, apart = self._measuring(), self._distance
        estimate, basis = self._overall(measuring)
        shares = dataclasses.replace(
            Shares.of(estimate, self._classes, self._whole.rows, basis),
            distance=None if apart is None else round(apart, 3),
            warnings=[_FAR] * (basis != "labels" and (apart or 0) >= FAR) + measuring.warnings,
        )
        return self._with_groups(shares, estimate, measuring) if self._grouping else shares

    @property
    def _whole(self) -> Moments:
        return self._parts[0].plus(self._parts[1])

    @property
    def _distance(self) -> float | None:
        return self._seen.distance_from(self._profile, self._kind)

    def _measuring(self) -> _Measuring:
        seen, given = self._seen, self._given
        is_found = np.array([key is not None for key in self._homes.of(given.prints)], bool)
        is_drawn = drawn_from_here(is_found, self._draws)
        lost = given.take(~is_drawn).labelled
        warnings, given = [NOT_FOUND.format(lost)] * bool(lost), given.take(is_drawn)
        given = given.take(given.is_random)
        is_new = ~np.isin(given.prints, seen.sample.prints[seen.sample.is_random])
        is_learnt = seen.is_forgotten(given.prints)
        tested = given.take(is_new & ~is_learnt)
        if len(tested.prints) and not given.is_sifted.any():
            is_own = among(tested.prints, seen.target)
            whole = self._whole if self._is_even(is_own) else self._parts[int(is_own.mean() > 0.5)]
            if not looks_random(tested.probabilities, whole):
                warnings.append(NOT_RANDOM)
                given, is_learnt, is_new = given.take(~is_new), is_learnt[~is_new], is_new[~is_new]
        sample = given.joined(self._kept)
        keys = self._homes.of(sample.prints)
        is_met = np.array([key is not None for key in keys], bool)
        is_new = np.pad(is_new & ~among(given.prints, seen.taught), (0, len(self._kept.prints)))
        sample = sample.take(is_met)
        return _Measuring(
            sample,
            [key for key in keys if key is not None],
            among(sample.prints, seen.target),
            is_new[is_met],
            is_by_heart(is_learnt) or bool(sample.is_sifted.any()),
            warnings,
        )

    def _is_even(self, is_own: np.ndarray) -> bool:
        return is_even(is_own, self._parts[1].rows / self._whole.rows)

    def _overall(self, measuring: _Measuring) -> tuple[Estimate, str]:
        """With a key of `RESTS_ON`."""
        seen, whole = self._seen, self._whole
        is_own_target = whole.rows == seen.rows and self._checksum == seen.target_checksum
        own = seen.estimate if is_own_target else None
        if own and not measuring.is_new.any() and (own.labels or not len(measuring.keys)):
            return own, "labels" if own.labels else "texts"
        if self._is_even(measuring.is_own):
            return self._of_part(measuring, np.ones(len(measuring.keys), bool), whole, own)
        found = [
            self._of_part(measuring, measuring.is_own == n, part, None)
            for n, part in enumerate(self._parts)
        ]
        estimates, bases = zip(*found, strict=True)
        if "labels" not in bases:
            return self._guessed(whole)
        is_measured = set(bases) == {"labels"}
        estimate = joined(estimates, [part.rows for part in self._parts], is_measured)
        return estimate, "labels" if is_measured else "part"

    def _of_part(
        self, measuring: _Measuring, chosen: np.ndarray, part: Moments, own: Estimate | None
    ) -> tuple[Estimate, str]:
        guess = (own, "texts") if own else self._guessed(part)
        sample = measuring.sample.take(chosen)
        if not sample.labelled:
            return guess
        scores = sample.probabilities
        if measuring.is_blind:
            scores = np.broadcast_to(part.mean, scores.shape)
        measured = prediction_powered_shares(scores, sample.labels, part)
        # A few remembered rows of a slice of the target may say less than all its others do.
        is_meant = measuring.is_new[chosen].any() or 2 * part.rows > self._seen.rows
        is_enough = is_meant and sample.labelled >= FEWEST_RANDOM_LABELS
        is_narrower = np.sum(measured.high - measured.low) < np.sum(guess[0].high - guess[0].low)
        return (measured, "labels") if is_enough or is_narrower else guess

    def _guessed(self, part: Moments) -> tuple[Estimate, str]:
        own, profiles = self._seen.estimate, self._seen.profiles
        if own is None or profiles is None:
            return Estimate(part.mean, 0 * part.mean, 0 * part.mean + 1, level=1), "predictions"
        noise = self._whole.covariance / max(part.rows, 1) + part.doubt
        found = shares_of_other_rows(own, profiles, part.mean, noise, own.shares)
        found = found.widened(_PROFILE_ERROR * (found.shares - own.shares))
        return found.widened(_FAR_MARGIN * (self._distance or 0)), "fit"

    def _with_groups(self, shares: Shares, overall: Estimate, measuring: _Measuring) -> Shares:
        assert self._grouping is not None
        tally = self._guesses if self._guesses.keys else self._tally
        keys, classes, sample = tally.keys, list(shares.shares), measuring.sample
        layout, places = self._grouping.arranged(keys)
        place_of = dict(zip(keys, places, strict=True))
        groups, own_shares = tally.groups(place_of)
        if self._surveyed:
            groups = self._surveyed.groups(groups, self._tally.groups(place_of)[0], place_of)
        homes = np.array([place_of[key] for key in measuring.keys], int)
        drawn = Drawn(homes, sample.labels, sample.probabilities)
        if not self._is_even(measuring.is_own):
            is_fair = np.where(measuring.is_own, own_shares[homes], 1 - own_shares[homes]) >= _PURE
            is_fair |= measuring.is_new & self._is_even(measuring.is_own[measuring.is_new])
            drawn = Drawn._make(column[is_fair] for column in drawn)
        before = [group.before for group in layout]
        if shares.basis == "predictions":
            means = groups.scores / groups.rows[:, None]
            estimates = [overall._replace(shares=mean) for mean in means]
            changes: list[list[Difference]] = [[] for _ in layout]
        else:
            found = group_shares(groups, drawn, overall, self._seen.profiles, measuring.is_blind)
            skipped = np.sum(sample.labels == SKIPPED) / max(len(sample.labels), 1)
            estimates = found.estimates
            changes = differences(found, groups.rows, before, skipped * (shares.basis == "labels"))
        rows = zip(layout, estimates, groups.rows.astype(int).tolist(), strict=True)
        return dataclasses.replace(
            shares,
            groups={group.name: Shares.of(e, classes, size, "group") for group, e, size in rows},
            differences={
                group.name: dict(zip(classes, change, strict=True))
                for group, change in zip(layout, changes, strict=True)
                if change
            },
            layout=layout,
        )
