"""Makes a model's contents, from a source or from another model. Both take the same road."""

import dataclasses
import itertools
import json
import logging
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from saim2_jax.data.documents import Documents, is_blank
from saim2_jax.data.labels import class_order, label_text
from saim2_jax.data.tables.table import shorten
from saim2_jax.errors import InputError
from saim2_jax.features.contract import FeatureRequest, Featurizer, View
from saim2_jax.features.joined import views_of, with_terms_of
from saim2_jax.features.languages import language_warnings
from saim2_jax.features.matrices import kind_of_numbers
from saim2_jax.features.preparing import Material, prepare, resolved
from saim2_jax.features.problem import Problem, TargetLabels, numbered_domains
from saim2_jax.features.profile import Profile
from saim2_jax.features.stand_ins import with_stand_ins
from saim2_jax.methods import make_method
from saim2_jax.methods.contract import Method
from saim2_jax.methods.teacher.verdict import Verdict, share_findings
from saim2_jax.model import classes as naming
from saim2_jax.model.contents import DEFAULT_METHOD, Contents, Given, Options
from saim2_jax.model.inheriting import grown, inherited_by, settings_to_adapt
from saim2_jax.model.networks import kept
from saim2_jax.model.seen import Seen, checksum, fingerprints
from saim2_jax.progress import Progress
from saim2_jax.stats.evaluation import evaluate
from saim2_jax.stats.prediction_powered import (
    Moments,
    doubt_of_randomness,
    prediction_powered_shares,
)
from saim2_jax.training.fitting import MIN_TARGET_ROWS, Ensemble, Fitted, fit_beside_baseline

MAX_SEEDS = 1_000
_log = logging.getLogger(__name__)


def method_of(options: Options) -> Method:
    """Raises `InputError` if any option is wrong."""
    if not isinstance(options.seeds, numbers.Integral) or not 1 <= options.seeds <= MAX_SEEDS:
        raise InputError(f"seeds must be from 1 to {MAX_SEEDS:,}, and is {options.seeds!r}.")
    first = options.random_state
    if isinstance(first, numbers.Integral) and not 0 <= first < 2**32 - MAX_SEEDS:
        raise InputError(f"random_state must be from 0 to about 2**32, and is {first}.")
    return make_method(options.method, **(options.settings or {}))


def fit(
    options: Options,
    source: Documents,
    y: np.ndarray,
    domains: np.ndarray,
    target: Documents,
    given: Given,
    progress: Progress,
) -> Contents:
    """As `Model.fit`."""
    method, warnings = method_of(options), []
    distinct, places = np.unique(y, return_inverse=True)
    if len(distinct) == 1:
        raise InputError(f"y has one class only, {distinct[0]}. Learning takes two or more.")
    labels = _labels_of(given, target)
    if len(distinct):
        classes = naming.with_middle_class(distinct.tolist(), options.middle_class)
    else:
        classes = naming.classes_without_source(
            labels, options.middle_class, "y_target[{}]".format, in_python=True
        )
    classes = _with_new_classes(classes, labels)
    order = sorted(range(len(classes)), key=lambda place: class_order(str(classes[place])))
    classes = [classes[place] for place in order]
    target, placed = _without_blanks(target, _placed(given, labels, classes))
    if not (len(distinct) or target):
        raise InputError("X_target has only empty texts.")
    material = Material(
        source,
        np.argsort(order)[places],
        target,
        tuple(map(str, classes)),
        numbered_domains(domains),
        placed,
    )
    featurizer = None
    if options.features is None:
        kind = options.kind or kind_of_numbers(source, target)
        problem = material.problem({"features": View(kind, source, target)})
    else:
        request = FeatureRequest(options.features, method.token_limits(), prefix=options.prefix)
        request = resolved(request, material)
        featurizer, problem = prepare(request, material, method.takes_examples, progress, "X")
        if material.is_text and (source or problem.examples):
            warnings = language_warnings(request.name, source, target)
    for warning in warnings:
        _log.warning("%s", warning)
    problem = with_stand_ins(problem)
    fitted = fit_beside_baseline(method, problem, _seeds(options), progress=progress)
    fitted = fitted._replace(warnings=warnings + fitted.warnings)
    return _contents(
        options,
        featurizer,
        classes,
        problem,
        fitted,
        fingerprints(source),
        fingerprints(target),
        given,
    )


def adapt(
    old: Contents,
    target: Documents,
    given: Given,
    settings: Mapping[str, Any] | None,
    progress: Progress,
) -> Contents:
    """As `Model.adapt`. The new features and classes begin with the old ones."""
    labels = _labels_of(given, target)
    classes = _with_new_classes(list(old.classes), labels)
    target, placed = _without_blanks(target, _placed(given, labels, classes))
    prints, featurizer, seen = fingerprints(target), old.featurizer, old.seen
    if len(prints) < MIN_TARGET_ROWS:
        raise InputError(
            f"Adapting takes {MIN_TARGET_ROWS} target rows or more, and there are {len(prints)}."
        )
    network, all_settings = settings_to_adapt(old, settings or {})
    method = make_method(DEFAULT_METHOD, **all_settings)
    if placed and seen:  # Labels that the model knows by heart can measure nothing.
        is_new = ~seen.learnt_labels_of(prints[placed.rows])
        placed = placed._replace(is_random=placed.is_random & is_new)
    if featurizer:
        featurizer = with_terms_of(featurizer, target)
        target = featurizer.transform(target, progress)
    view = View(old.kind or kind_of_numbers(target), target[:0], target)
    problem = Problem.of(
        views_of(featurizer, view) if featurizer else {"features": view},
        np.zeros(0, np.int32),
        map(str, classes),
        target_labels=placed,
        inherited=inherited_by(old, view, len(classes), placed is not None),
    )
    start = grown(network, target.shape[1], len(classes))
    options = old.options._replace(
        method=method.name, settings=settings, seeds=len(start.params["classifier"]["bias"])
    )
    ensemble = Ensemble(method, start.params, start.scale)
    fitted = fit_beside_baseline(
        method, problem, _seeds(options), start=ensemble, progress=progress
    )
    learnt = np.r_[seen.source, seen.taught] if seen else prints[:0]
    new = _contents(options, featurizer, classes, problem, fitted, learnt, prints, given)
    assert problem.inherited is not None
    findings = {
        "adaptations": old.findings.get("adaptations", 0) + 1,
        "distance": round(problem.inherited.distance, 3),
    }
    return dataclasses.replace(
        new,
        baseline=old.baseline._replace(runner=grown(old.baseline.runner, new.width, len(classes))),
        findings={**new.findings, **findings},
        metadata=json.loads(json.dumps(old.metadata)),
    )


def _contents(
    options: Options,
    featurizer: Featurizer | None,
    classes: Sequence[Any],
    problem: Problem,
    fitted: Fitted,
    learnt: np.ndarray,
    prints: np.ndarray,
    given: Given,
) -> Contents:
    """With what a user asks first: the target's shares, and the accuracy there.

    `learnt` and `prints` are the fingerprints of other labelled rows, and of the target's.
    """
    none, verdict, warnings = np.zeros(0, np.int32), fitted.verdict, []
    rows, labels, is_random = problem.target_labels or (none, none, none.astype(bool))
    findings = fitted.findings | {
        "target_rows": len(prints),
        "random_labels": int(is_random.sum()),
        "picked_labels": int((~is_random).sum()),
    }
    has_target = len(prints) >= MIN_TARGET_ROWS
    if has_target and problem.kind != "token_ids":
        verdict = verdict or Verdict.on(problem)
    if verdict and is_random.any():
        held_out, truth = verdict.probabilities[rows[is_random]], labels[is_random]
        warnings = doubt_of_randomness(Moments.of(held_out), Moments.of(verdict.probabilities))
        if given.sifted and verdict.estimate.labels:  # The other rows are not like these.
            verdict = verdict._replace(
                estimate=prediction_powered_shares(held_out, truth, held_out[:0])
            )
        if fitted.verdict:
            predicted = verdict.decisions[rows[is_random]].argmax(axis=1)
            scores = evaluate(truth, predicted, predicted, problem.classes).adapted
            findings["target_scores"] = json.loads(json.dumps(dataclasses.asdict(scores)))
    for warning in warnings:
        _log.warning("%s", warning)
    first = next(iter(problem.other_views.values()), None)
    columns = first.target.shape[1] if first and first.kind == problem.kind else None
    domain = (problem.target if has_target else problem.without_examples().source)[:, :columns]
    profiles = verdict.profiles(fitted.adapted.probabilities(problem.target)) if verdict else None
    if problem.inherited and profiles is not None:  # Or every month's chance would stay in them.
        profiles = problem.inherited.moved(problem.inherited.profiles, profiles)
    seen = Seen(
        source=np.unique(learnt),
        taught=np.unique(taught := prints[rows]),
        target_checksum=checksum(prints[~np.isin(prints, taught)]),
        labels_checksum=checksum(taught[is_random], labels[is_random]),
        profile=None if problem.kind == "token_ids" else Profile.of(domain, problem.kind),
        rows=len(prints),
        estimate=verdict and verdict.estimate,
        profiles=profiles,
    )
    return Contents(
        options=options,
        featurizer=featurizer,
        kind=problem.kind,
        width=problem.target.shape[1],
        classes=tuple(classes),
        adapted=kept(fitted.adapted),
        baseline=kept(fitted.unadapted),
        seen=seen,
        findings=findings | (share_findings(verdict.estimate, problem.classes) if verdict else {}),
        warnings=fitted.warnings + warnings,
    )


def _seeds(options: Options) -> range:
    first: Any = options.random_state
    if not isinstance(first, numbers.Integral):
        first = check_random_state(first).randint(2**31)
    return range(int(first), int(first) + int(options.seeds))


def _labels_of(given: Given, target: Documents) -> list[Any]:
    rows = len(target) if isinstance(target, list) else target.shape[0]
    return (
        [None] * rows if given.labels is None else naming.one_column(given.labels, "y_target", rows)
    )


def _with_new_classes(classes: list[Any], labels: Sequence[Any]) -> list[Any]:
    """And after them those that only the target's labels have."""
    new = naming.new_classes(list(map(naming.spelling_of, labels)), list(map(label_text, classes)))
    if new:
        _log.warning("The target's labels bring a new class: %s.", " and ".join(map(shorten, new)))
    return [*classes, *naming.like_classes(new, classes)]


def _placed(given: Given, labels: Sequence[Any], classes: Sequence[Any]) -> TargetLabels | None:
    places = naming.class_places(labels, "y_target", len(labels), classes)
    rows, is_picked = np.flatnonzero(places >= 0).astype(np.int32), given.hand_picked
    if not len(rows):
        return None
    if not np.isscalar(is_picked):
        is_picked = naming.one_column(is_picked, "hand_picked", len(labels))
    return TargetLabels(
        rows, places[rows], ~np.broadcast_to(np.array(is_picked, bool), len(labels))[rows]
    )


def _without_blanks(
    target: Documents, given: TargetLabels | None
) -> tuple[Documents, TargetLabels | None]:
    """Empty texts would count in the shares."""
    if not isinstance(target, list):
        return target, given
    is_kept = ~np.array([*map(is_blank, target)], bool)
    if given:
        rows, labels, is_random = (array[is_kept[given.rows]] for array in given)
        places = np.cumsum(is_kept, dtype=np.int32) - 1
        given = TargetLabels(places[rows], labels, is_random) if len(rows) else None
    return list(itertools.compress(target, is_kept)), given
