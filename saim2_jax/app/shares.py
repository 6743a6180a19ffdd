"""A file's class shares, as a pure function of a model's predictions on a sample of it.

Random labels measure where they can: those that the model keeps, and any that are given now. Rows
that no labels were drawn from are counted by the model alone.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.app.annotations import Annotations, is_even
from saim2_jax.app.hashes import locate
from saim2_jax.app.record import TrainingRecord
from saim2_jax.app.results import Shares
from saim2_jax.app.sampling import Sample
from saim2_jax.app.screening import NO_OPINIONS, NONE_APART, SetApart
from saim2_jax.features.distance import FAR
from saim2_jax.io.crossed_groups import Group, Grouping
from saim2_jax.stats.differences import Difference, differences
from saim2_jax.stats.estimates import Estimate, adjusted_shares, counted_shares, joined
from saim2_jax.stats.groups import Groups, GroupShares, group_shares
from saim2_jax.stats.prediction_powered import (
    FEWEST_RANDOM_LABELS,
    Moments,
    looks_random,
    prediction_powered_shares,
)
from saim2_jax.stats.repeats import design_effects
from saim2_jax.stats.style import style_distances, sum_by
from saim2_jax.stats.trends import UNKNOWN, class_trends

NOT_RANDOM = (
    "The labelled rows are plainly no random sample of these texts, so they measure nothing. Draw"
    " a sample with --sample_to_label."
)
_NOT_FOUND = (
    "{:,} labelled rows were not drawn from these texts, so they measure nothing here. Draw a"
    " sample with --sample_to_label."
)
_FAR = (
    "These texts are far from those that the model was fitted on, which widens the intervals."
    " Adapt the model to them (saim2 adapt), or label a sample of them."
)
_FACTS = f"The shares are unknown, since {NO_OPINIONS}. Is this the right column?"
_UNMEASURED = "predictions", "facts"  # The bases of an interval from 0 to 1.
_FAR_MARGIN = 0.15  # Of a share, in an unrelated domain.
# A change from the model's own target may be off by this part of itself. Terms learn little of a
# rare class from a few labels, and may then miss half of its rise or double it.
_CHANGE_ERROR, _CHANGE_ERROR_OF_TERMS = 0.5, 1.0
_PURE = 0.8  # So much of a group must be of the part that a sample was drawn from.
# At a distance of 1, a group's style moves its mean score by about so many of a score's noise.
_STYLE = {"embeddings": 0.3, "terms": 3.0}
_UNKNOWN_STYLE = 0.3


class Predictions(NamedTuple):
    """What a model makes of a sample of a file."""

    sample: Sample
    probabilities: np.ndarray  # [n, k]; out of fold where the model has learnt a row's label
    is_own: np.ndarray  # [n]: whether the row is of the model's own target
    given: Annotations  # the labels that came with the file
    features: Any = None  # [n, d], by which the groups' styles are compared
    kind: str | None = None  # of those features
    distance: float | None = None  # of the file from the model's own target
    hashes: np.ndarray | None = None  # [n], for `design_effects`
    set_apart: SetApart = (
        NONE_APART  # the file's texts that get no class, and are not in the sample
    )
    holds_no_opinions: bool = False


class _Measurement(NamedTuple):
    """The random annotated rows that were found in the file. Arrays are `[m]`."""

    annotations: Annotations
    groups: np.ndarray  # places among the sample's keys
    is_own: np.ndarray
    is_new: np.ndarray  # The model does not keep it.
    labels_alone: bool  # The labels cannot check the predictions, and so stand alone.
    warnings: list[str]


def class_shares(
    predicted: Predictions,
    record: TrainingRecord,
    classes: Sequence[Any],
    grouping: Grouping | None = None,
) -> Shares:
    """Each class's share of the file, and of each group with its difference from the others.

    Args:
        predicted: The model's predictions on a sample.
        record: What the model keeps of its training.
        classes: Their names.
        grouping: What the sample's keys stand for, if groups are wanted.
    """
    measured = _measurement(predicted, record)
    estimate, basis = _overall(predicted, record, measured)
    shares = dataclasses.replace(
        Shares.of(estimate, classes, round(predicted.sample.weights.sum()), basis),
        distance=None if predicted.distance is None else round(predicted.distance, 3),
        without_opinion=predicted.set_apart.non_answers,
        not_understood=predicted.set_apart.unread.total(),
        has_unused_labels=bool(measured.warnings),
    )
    warnings = [*measured.warnings, *predicted.set_apart.sentences()]
    if basis == "facts" or shares.is_far:
        warnings.insert(0, _FAR if shares.is_far else _FACTS)
    shares = dataclasses.replace(shares, warnings=warnings)
    if grouping is None:
        return shares
    grouped = _with_groups(shares, estimate, predicted, record, measured, grouping)
    if len(grouping.columns) == 1:
        return grouped
    by_column = []
    for number, column in enumerate(grouping.apart()):
        alone = predicted._replace(sample=predicted.sample.by_column(number))
        by_column.append(_with_groups(shares, estimate, alone, record, measured, column))
    trend = {} if grouping.time is None else by_column[grouping.time].trend
    return dataclasses.replace(grouped, by_column=by_column, trend=trend)


def overall_estimate(predicted: Predictions, record: TrainingRecord) -> tuple[Estimate, str]:
    """The whole file's shares, with what they rest on as a key of `RESTS_ON`.

    Args:
        predicted: The model's predictions on a sample.
        record: What the model keeps of its training.
    """
    return _overall(predicted, record, _measurement(predicted, record))


def _measurement(predicted: Predictions, record: TrainingRecord) -> _Measurement:
    sample, given, warnings = predicted.sample, predicted.given, []
    is_here = given.drawn_from_here(locate(given.hashes, sample.annotated_hashes))
    if lost := given.take(~is_here).label_count:
        warnings.append(_NOT_FOUND.format(lost))
    kept = record.annotations.take(record.annotations.is_random)
    given = given.take(is_here & given.is_random)

    is_new = ~np.isin(given.hashes, kept.hashes)
    tested = given.take(is_new & ~np.isin(given.hashes, record.learnt))
    if len(tested.hashes) and not given.is_sifted.any():
        is_own = np.isin(tested.hashes, record.target)
        drawn_from = np.ones_like(predicted.is_own)
        if not is_even(is_own, _own_share(predicted)):
            drawn_from = predicted.is_own == (is_own.mean() > 0.5)
        if not looks_random(tested.probabilities, _moments(predicted, drawn_from)):
            warnings.append(NOT_RANDOM)
            given = given.take(~is_new)

    both = given.joined(kept.not_in(given))
    places = locate(both.hashes, sample.annotated_hashes)
    found = both.take(places >= 0)
    labels_alone = record.knows_by_heart(found.hashes) or bool(found.is_sifted.any())
    return _Measurement(
        annotations=found,
        groups=sample.annotated_groups[places[places >= 0]],
        is_own=np.isin(found.hashes, record.target),
        is_new=~np.isin(found.hashes, record.annotations.hashes),
        labels_alone=labels_alone or bool(np.isnan(found.probabilities).any()),
        warnings=warnings,
    )


def _overall(
    predicted: Predictions, record: TrainingRecord, measured: _Measurement
) -> tuple[Estimate, str]:
    """Labels that were drawn from only the model's target, or only the rest, measure that part."""
    everything = np.ones_like(predicted.is_own)
    if is_even(measured.is_own, _own_share(predicted)):
        return _of_part(predicted, everything, record, measured, np.ones_like(measured.is_own))
    parts = [is_own for is_own in (False, True) if is_own in predicted.is_own]
    found = [
        _of_part(predicted, predicted.is_own == is_own, record, measured, measured.is_own == is_own)
        for is_own in parts
    ]
    estimates, bases = zip(*found, strict=True)
    if "labels" not in bases:
        return _without_labels(predicted, everything, record)
    is_measured = set(bases) == {"labels"}
    rows = [predicted.sample.weights[predicted.is_own == is_own].sum() for is_own in parts]
    return joined(estimates, rows, is_measured), "labels" if is_measured else "part"


def _of_part(
    predicted: Predictions,
    is_inside: np.ndarray,
    record: TrainingRecord,
    measured: _Measurement,
    is_its_label: np.ndarray,
) -> tuple[Estimate, str]:
    guess, basis = _without_labels(predicted, is_inside, record)
    drawn, part = measured.annotations.take(is_its_label), _moments(predicted, is_inside)
    if not drawn.label_count:
        return guess, basis
    scores = drawn.probabilities
    if measured.labels_alone:
        scores = np.broadcast_to(part.mean, scores.shape)
    estimate = prediction_powered_shares(scores, drawn.labels, part)
    # The few kept labels of a small slice of the target may say less than all its others do.
    is_meant = measured.is_new[is_its_label].any() or 2 * part.rows > record.rows
    is_enough = is_meant and drawn.label_count >= FEWEST_RANDOM_LABELS
    is_narrower = np.sum(estimate.high - estimate.low) < np.sum(guess.high - guess.low)
    if is_enough or (is_narrower and basis not in _UNMEASURED):
        return estimate, "labels"
    return guess, basis


def _without_labels(
    predicted: Predictions, is_inside: np.ndarray, record: TrainingRecord
) -> tuple[Estimate, str]:
    probabilities, weights = predicted.probabilities[is_inside], predicted.sample.weights[is_inside]
    if predicted.holds_no_opinions:
        return _unmeasured(probabilities, weights), "facts"
    if _is_counted(record, predicted.is_own[is_inside]):
        assert record.margin is not None
        estimate, basis = counted_shares(probabilities, weights, record.margin), "texts"
    elif record.estimate is not None and record.confusion is not None:
        part = Moments.of(probabilities, weights)
        # Chance parts these rows from the model's own target, unless they are that target.
        overlap = min(weights[predicted.is_own[is_inside]].sum() ** 2 / part.rows / record.rows, 1)
        covariance = part.covariance * (1 - overlap) * (1 / part.rows + part.sampling)
        error = _CHANGE_ERROR_OF_TERMS if predicted.kind == "terms" else _CHANGE_ERROR
        estimate = adjusted_shares(part.mean, covariance, record.confusion, record.estimate, error)
        basis = "texts" if overlap > 0.99 and not record.estimate.labels else "fit"
    else:
        return _unmeasured(probabilities, weights), "predictions"
    if predicted.distance is not None and predicted.distance >= FAR:
        estimate = estimate.widened(_FAR_MARGIN * predicted.distance)
    return estimate, basis


def _unmeasured(probabilities: np.ndarray, weights: np.ndarray) -> Estimate:
    shares = counted_shares(probabilities, weights, 0).shares
    return Estimate(shares, np.zeros_like(shares), np.ones_like(shares), level=1)


def _is_counted(record: TrainingRecord, is_own: np.ndarray) -> bool:
    """Whether rows are counted as they are predicted, and not corrected by the confusion matrix.

    On its own target, a model's threshold is set so that its count is right already.
    """
    return record.margin is not None and (record.confusion is None or is_own.mean() > 0.5)


def _with_groups(
    shares: Shares,
    overall: Estimate,
    predicted: Predictions,
    record: TrainingRecord,
    measured: _Measurement,
    grouping: Grouping,
) -> Shares:
    layout, places = grouping.arranged(predicted.sample.keys)
    of_rows, of_labels = (
        np.array(places)[predicted.sample.groups],
        np.array(places)[measured.groups],
    )
    sizes, annotations = np.bincount(of_rows, predicted.sample.weights), measured.annotations
    is_used = annotations.is_labelled
    if not is_even(measured.is_own, _own_share(predicted)):
        own = np.bincount(of_rows, predicted.sample.weights * predicted.is_own) / sizes
        is_fair = np.where(measured.is_own, own[of_labels], 1 - own[of_labels]) >= _PURE
        is_fair |= measured.is_new & is_even(
            measured.is_own[measured.is_new], _own_share(predicted)
        )
        is_used = is_used & is_fair

    groups = _groups(predicted, of_rows, np.bincount(of_labels, minlength=len(sizes)))
    changes: list[list[Difference]] = [[] for _ in layout]
    if shares.basis not in _UNMEASURED:
        drawn = of_labels[is_used], annotations.labels[is_used]
        scores = np.nan_to_num(annotations.probabilities[is_used])
        found = group_shares(
            groups, *drawn, scores, overall, record.confusion, measured.labels_alone
        )
        estimates = found.estimates
    if shares.basis in _UNMEASURED or (shares.basis == "texts" and record.confusion is None):
        # Each group's count, so that the headline is exactly their weighted mean.
        rows_of = np.split(np.argsort(of_rows, kind="stable"), np.bincount(of_rows).cumsum()[:-1])
        estimates = [_without_labels(predicted, rows, record)[0] for rows in rows_of]
    if shares.basis == "texts" and record.confusion is None:
        # The groups' model allows for a group's style, which its count's interval does not.
        estimates = [
            count.no_surer_than(modelled)
            for count, modelled in zip(estimates, found.estimates, strict=True)
        ]
    classes, trends = list(shares.shares), {}
    if shares.basis not in _UNMEASURED:
        skipped = np.mean(~annotations.is_labelled) if shares.basis == "labels" else 0.0
        found = found._replace(estimates=estimates)
        changes = differences(found, groups.rows, [group.before for group in layout], skipped)
        trends = _trends(found, layout, changes, skipped)
    by_series = {name: dict(zip(classes, each, strict=True)) for name, each in trends.items()}
    is_one_series = grouping.time is not None and len(grouping.columns) == 1

    return dataclasses.replace(
        shares,
        trend=by_series.get(None, dict.fromkeys(classes, UNKNOWN)) if is_one_series else {},
        group_trends={} if is_one_series else by_series,
        groups={
            group.name: Shares.of(estimate.among(round(size)), classes, round(size), "group")
            for group, estimate, size in zip(layout, estimates, sizes, strict=True)
        },
        differences={
            group.name: dict(zip(classes, change, strict=True))
            for group, change in zip(layout, changes, strict=True)
            if change
        },
        layout=layout,
    )


def _trends(
    found: GroupShares, layout: Sequence[Group], changes: list[list[Difference]], margin: float
) -> dict[Any, list[Difference]]:
    """For each series. That of two periods is their difference, so the two cannot disagree."""
    series: dict[Any, list[int]] = {}
    for place, group in enumerate(layout):
        if group.period:
            series.setdefault(group.series, []).append(place)
    trends = {}
    for name, places in series.items():
        days = np.array([layout[place].day for place in places])
        trends[name] = (
            changes[places[1]]
            if len(places) == 2
            else class_trends(found, np.array(places), days, len(series), margin)
        )
    return trends


def _groups(predicted: Predictions, of_rows: np.ndarray, labelled: np.ndarray) -> Groups:
    """Each group has its effective sample size for its rows, so repeats make no verdict."""
    probabilities, weights = predicted.probabilities, predicted.sample.weights
    sizes = np.bincount(of_rows, weights)
    sampling = np.bincount(of_rows, weights * (weights - 1)) / sizes**2
    if predicted.hashes is not None:
        effective = np.ceil(sizes / design_effects(predicted.hashes, of_rows, weights))
        weights = weights * np.minimum(np.maximum(effective, labelled) / sizes, 1)[of_rows]
    rows, whole = np.bincount(of_rows, weights), Moments.of(probabilities, weights)
    styles = np.full(len(rows), _UNKNOWN_STYLE)
    if predicted.kind in _STYLE:
        distances = style_distances(predicted.features, probabilities, of_rows)
        styles = _STYLE[predicted.kind] * distances
    sums = sum_by(of_rows, weights[:, None] * probabilities)
    return Groups(
        rows.round(), sums, whole.products, styles, sampling[:, None, None] * whole.covariance
    )


def _own_share(predicted: Predictions) -> float:
    return float(np.average(predicted.is_own, weights=predicted.sample.weights))


def _moments(predicted: Predictions, is_inside: np.ndarray) -> Moments:
    return Moments.of(predicted.probabilities[is_inside], predicted.sample.weights[is_inside])
