"""The labels that a user hands in for target rows, and what they say of the fitted model."""

import dataclasses
import json
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from saim2_jax.data.labels import label_key, label_text
from saim2_jax.data.tables.table import shorten
from saim2_jax.errors import InputError
from saim2_jax.features.problem import Problem, TargetLabels
from saim2_jax.features.profile import Profile
from saim2_jax.methods.teacher.class_shares import Estimate
from saim2_jax.methods.teacher.findings import estimate_findings, share_findings
from saim2_jax.methods.teacher.prediction_powered import Moments, wilson_interval
from saim2_jax.model.classes import NEW_CLASS_RULE, like_classes, new_classes
from saim2_jax.model.evaluation import evaluate
from saim2_jax.model.rating_offsets import rating_findings
from saim2_jax.model.seen import Seen, checksum
from saim2_jax.model.shares import doubt_of_randomness, profiles_if_calibrated
from saim2_jax.training.fitting import MIN_TARGET_ROWS, Fitted

_log = logging.getLogger(__name__)


def one_column(values: Any, name: str, rows: int | None = None) -> list[Any]:
    """From a list, an array, a series, or a frame of one column."""
    if getattr(values, "ndim", 1) == 2 and values.shape[1] == 1:
        values = np.asarray(values)[:, 0]
    if isinstance(values, str | dict) or getattr(values, "ndim", 1) != 1:
        raise InputError(f"{name} must be a list or one column, with a value for each row.")
    values = list(values)
    if rows not in (None, len(values)):
        raise InputError(f"{name} has {len(values):,} values for {rows:,} rows.")
    return values


def class_places(y: Any, name: str, rows: int, classes: Sequence[Any]) -> np.ndarray:
    """`[rows]`: each label's place in `classes` however it is spelt, or -1 for None, NaN or ""."""
    spelt = [label_text(label) for label in classes]
    places = {label_key(label): place for place, label in enumerate(spelt)}
    exact = {"": -1, "<NA>": -1} | {label: place for place, label in enumerate(spelt)}
    labels = [label_text(label) for label in one_column(y, name, rows)]
    found = {label: exact.get(label, places.get(label_key(label))) for label in set(labels)}
    for row, label in enumerate(labels):
        if found[label] is None:
            rule = f" {NEW_CLASS_RULE}." if name == "y_target" else ""
            raise InputError(
                f"{name}[{row}] is {shorten(label)}, which is none of the classes "
                f"({', '.join(map(shorten, spelt))}). Put None for a row without a label.{rule}"
            )
    return np.array([found[label] for label in labels], np.int32)


def with_new_classes(classes: list[Any], y_target: Any, rows: int) -> list[Any]:
    """And after them those that only the target's labels have."""
    if y_target is None:
        return classes
    labels = [label_text(label) for label in one_column(y_target, "y_target", rows)]
    new = new_classes(
        [label for label in labels if label != "<NA>"], list(map(label_text, classes))
    )
    if new:
        names = " and ".join(map(shorten, new))
        _log.warning("The target's labels bring a class that the source lacks: %s.", names)
    return [*classes, *like_classes(new, classes)]


def target_labels_of(
    y_target: Any, hand_picked: Any, rows: int, classes: Sequence[Any]
) -> TargetLabels | None:
    if y_target is None:
        return None
    places = class_places(y_target, "y_target", rows, classes)
    is_picked = (
        [hand_picked] * rows
        if np.isscalar(hand_picked)
        else one_column(hand_picked, "hand_picked", rows)
    )
    labelled = np.flatnonzero(places >= 0).astype(np.int32)
    is_random = ~np.array(is_picked, bool)[labelled]
    return TargetLabels(labelled, places[labelled], is_random) if len(labelled) else None


def look_back(
    fitted: Fitted,
    problem: Problem,
    source_prints: np.ndarray,
    target_prints: np.ndarray,
    sifted: bool,
) -> tuple[Fitted, Seen]:
    """Adds what a user asks first to the findings: the target's shares, and the accuracy there."""
    none = np.zeros(0, np.int32)
    rows, labels, is_random = problem.target_labels or (none, none, none.astype(bool))
    findings: dict[str, Any] = fitted.findings | {
        "target_rows": len(target_prints),
        "random_labels": int(is_random.sum()),
        "picked_labels": int((~is_random).sum()),
    }
    if (
        "share_intervals" not in findings
        and len(target_prints) >= MIN_TARGET_ROWS
        and problem.kind != "token_ids"
    ):
        findings = estimate_findings(problem) | findings
    if sifted and findings.get("shares_rest_on") == "labels":
        # The other rows are not like the labelled ones, so their predictions would bias the shares.
        counted = np.bincount(labels[is_random], minlength=len(problem.classes)) / is_random.sum()
        interval = wilson_interval(counted, is_random.sum(), level := findings["share_level"])
        findings |= share_findings(Estimate(counted, *interval, level, "labels"), problem.classes)
    findings |= rating_findings(fitted, findings, problem.target)
    on_target, warnings = Moments.of(fitted.adapted.probabilities(problem.target)), []
    if "cross_validated" in findings and is_random.any():
        held_out = findings["cross_validated"]
        by_row = dict(zip(held_out["rows"], held_out["probabilities"], strict=True))
        predicted = np.argmax([by_row[row] for row in rows[is_random].tolist()], axis=1)
        scores = evaluate(labels[is_random], predicted, predicted, problem.classes).adapted
        findings["target_scores"] = json.loads(json.dumps(dataclasses.asdict(scores)))
    if is_random.any():  # Judged by the model that has not learnt their labels.
        before = fitted.unadapted.probabilities(problem.target)
        warnings = doubt_of_randomness(Moments.of(before[rows[is_random]]), Moments.of(before))
    taught = target_prints[rows]
    domain = problem.target if len(target_prints) >= MIN_TARGET_ROWS else problem.source
    seen = Seen(
        np.unique(source_prints),
        np.unique(taught),
        checksum(target_prints[~np.isin(target_prints, taught)]),
        checksum(taught[is_random], labels[is_random]),
        on_target.mean,
        np.array(findings.get("class_profiles", profiles_if_calibrated(on_target))),
        None if problem.kind == "token_ids" else Profile.of(domain, problem.kind),
    )
    for warning in warnings:
        _log.warning("%s", warning)
    return fitted._replace(findings=findings, warnings=fitted.warnings + warnings), seen
