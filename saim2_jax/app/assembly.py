"""The end that `fit` and `adapt` share: the target's shares, the cascade and the findings."""

import dataclasses
import json
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.app import cascade
from saim2_jax.app.annotations import Annotations
from saim2_jax.app.model import Model
from saim2_jax.app.options import SAIM2_PLUS, SELF_TRAINING, ModelOptions
from saim2_jax.app.predictor import Predictor
from saim2_jax.app.record import TrainingRecord
from saim2_jax.app.screening import Screen
from saim2_jax.app.target import Target
from saim2_jax.features.contract import Featurizer
from saim2_jax.features.distance import Centroid
from saim2_jax.features.matrices import stacked
from saim2_jax.features.problem import MIN_TARGET_ROWS, Problem
from saim2_jax.linear.examples import examples_of
from saim2_jax.methods.priors import share_findings
from saim2_jax.methods.solver import Solution, Solver
from saim2_jax.stats.estimates import Estimate
from saim2_jax.stats.evaluation import evaluate

_NEEDS_LABELS = "In this language, only a labelled random sample can give the shares."
_log = logging.getLogger(__name__)


class Learnt(NamedTuple):
    """A problem's classifiers, and what self-training found out about its target."""

    adapted: Predictor
    baseline: Predictor
    solution: Solution | None  # None if the target cannot be counted
    held_out: np.ndarray | None  # [M, k], out of fold where labelled; None if no model gives them
    margin: float | None  # if the count of predictions is the estimate of the shares
    estimate: Estimate | None  # of the shares, if that count is not
    findings: dict[str, Any]
    warnings: list[str]


def counted(
    method: Solver,
    solution: Solution,
    problem: Problem,
    adapted: Predictor,
    baseline: Predictor,
) -> Learnt:
    """What self-training has learnt. Its warnings are logged.

    A classifier that was told the shares predicts those, so its count estimates nothing.

    Args:
        method: With its settings.
        solution: What it gave.
        problem: What it was given.
        adapted: The solution as a classifier.
        baseline: The classifier that never saw the target.
    """
    for warning in solution.warnings:
        _log.warning("%s", warning)
    is_told = (method.target_prior, method.decision_prior) != ("estimate", "target")
    is_count = method.favour_rare_classes and not is_told
    return Learnt(
        adapted=adapted,
        baseline=baseline,
        solution=solution,
        held_out=solution.trained.probabilities,
        margin=solution.trained.margin if is_count else None,
        estimate=None if is_count else solution.trained.estimate,
        findings=solution.findings(problem.classes),
        warnings=solution.warnings,
    )


def assemble(
    options: ModelOptions,
    featurizer: Featurizer | None,
    screen: Screen | None,
    classes: Sequence[Any],
    problem: Problem,
    target: Target,
    record: TrainingRecord,
    learnt: Learnt,
) -> Model:
    """The model, with what a user asks first: the target's shares, and the accuracy there.

    Args:
        options: What it was asked to be.
        featurizer: None if its rows are features already.
        screen: None if it answers every row.
        classes: In the order of its probabilities.
        problem: What its classifiers learnt from.
        target: The rows of that problem's target.
        record: As yet without any shares.
        learnt: The classifiers.
    """
    record = record._replace(centroid=_centroid(problem, target))
    warnings, findings = [*target.set_apart.sentences(), *learnt.warnings], dict(learnt.findings)
    findings["without_opinion"] = target.set_apart.non_answers
    findings["not_understood"] = target.set_apart.unread.total()
    fitted_cascade = None
    if learnt.solution:
        probabilities = learnt.adapted.probabilities(problem.target)
        rows, held_out = record.annotations.rows, learnt.held_out
        if held_out is None:
            held_out = np.full_like(probabilities, np.nan)
        record = record._replace(
            annotations=record.annotations._replace(probabilities=held_out[rows])
        )
        if not record.needs_labels:
            record = record._replace(margin=learnt.margin, estimate=learnt.estimate)
        trained = learnt.solution.trained
        as_new = trained.out_of_fold if learnt.adapted.head else probabilities
        record, more = target.with_shares(record, probabilities, as_new, trained.out_of_fold)
        warnings = [*more, *warnings]
        if record.estimate:
            fitted_cascade = _cascade(featurizer, learnt.adapted, problem, target, probabilities)
        if learnt.adapted.method in (SELF_TRAINING, SAIM2_PLUS):
            findings |= _target_scores(record.annotations, learnt.solution, problem.classes)
    if record.estimate:
        findings |= share_findings(record.estimate, problem.classes)
    else:
        for name in "estimated_shares", "share_intervals", "share_level", "shares_rest_on":
            findings.pop(name, None)
        if record.needs_labels and record.rows >= MIN_TARGET_ROWS:
            _log.warning("%s", _NEEDS_LABELS)
            warnings.append(_NEEDS_LABELS)
    random_labels = record.annotations.take(record.annotations.is_random).label_count
    findings["target_rows"], findings["random_labels"] = record.rows, random_labels
    findings["picked_labels"] = record.annotations.label_count - random_labels
    return Model(
        options=options,
        featurizer=featurizer,
        kind=problem.kind,
        width=problem.target.shape[1],
        classes=tuple(classes),
        adapted=learnt.adapted,
        baseline=learnt.baseline,
        record=record,
        findings=findings,
        warnings=warnings,
        cascade=fitted_cascade,
        screen=screen,
    )


def _target_scores(
    annotations: Annotations, solution: Solution, classes: Sequence[str]
) -> dict[str, Any]:
    """The linear heads' cross-validated scores on the random labels, if there are any."""
    drawn = annotations.take(annotations.is_random & annotations.is_labelled)
    if not len(drawn.rows):
        return {}
    predicted = solution.trained.probabilities[drawn.rows].argmax(axis=1)
    scores = evaluate(drawn.labels, predicted, predicted, classes).adapted
    return {"target_scores": json.loads(json.dumps(dataclasses.asdict(scores)))}


def _centroid(problem: Problem, target: Target) -> Centroid | None:
    if problem.kind == "token_ids":
        return None
    first = next(iter(problem.other_views.values()), None)
    columns = first.target.shape[1] if first and first.kind == problem.kind else None
    rows = problem.target[target.is_drawn]
    if rows.shape[0] < MIN_TARGET_ROWS:
        rows = problem.without_examples().source
    return Centroid.of(rows[:, :columns], problem.kind)


def _cascade(
    featurizer: Featurizer | None,
    classifier: Predictor,
    problem: Problem,
    target: Target,
    probabilities: np.ndarray,
) -> cascade.Cascade | None:
    words = cascade.words_beside_encoder(featurizer)
    if not (featurizer and words and len(target.hashes) >= cascade.FEWEST_ROWS):
        return None
    view = next(view for view in problem.other_views.values() if view.kind == "terms")
    others, features = view.source, problem.source
    if not problem.examples:
        examples, _ = examples_of(3)
        others = stacked(others, words.transform(examples))
        features = stacked(features, featurizer.transform(examples))
    both = np.vstack([probabilities, classifier.probabilities(features)])
    return cascade.fit_cascade(words, target.documents, view.target, others, both)
