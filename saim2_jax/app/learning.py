"""Makes a model's contents, from a source or from another model. Both take the same road."""

import dataclasses
import json
import logging
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from saim2_jax.app import bounding
from saim2_jax.app import classes as naming
from saim2_jax.app.contents import DEFAULT_METHOD, Contents, Given, Options
from saim2_jax.app.counting import NOT_RANDOM
from saim2_jax.app.distilling import distilled
from saim2_jax.app.inheriting import grown, inherited_by, settings_to_adapt
from saim2_jax.app.marks import Marks
from saim2_jax.app.networks import kept
from saim2_jax.app.remembering import remembered
from saim2_jax.app.seen import fingerprints
from saim2_jax.errors import InputError
from saim2_jax.features.contract import AUTO, FeatureRequest, Featurizer, TuningRequest, View
from saim2_jax.features.joined import encoders_in, uses_encoder, views_of, with_terms_of
from saim2_jax.features.languages import language_gap, require_english
from saim2_jax.features.matrices import kind_of_numbers
from saim2_jax.features.preparing import Material, prepare, resolved
from saim2_jax.features.pretrained.presets import PRESETS
from saim2_jax.features.problem import Problem, numbered_domains
from saim2_jax.features.stand_ins import with_stand_ins
from saim2_jax.io.documents import TEXTS, Documents, form_of
from saim2_jax.io.labels import class_order, label_text
from saim2_jax.io.tables.table import shorten
from saim2_jax.methods import make_method
from saim2_jax.methods.contract import Method
from saim2_jax.methods.teacher.verdict import Verdict, share_findings
from saim2_jax.progress import Progress
from saim2_jax.stats.evaluation import evaluate
from saim2_jax.training.fitting import MIN_TARGET_ROWS, Ensemble, Fitted, fit_beside_baseline

MAX_SEEDS = 1_000
_NO_PRINTS = fingerprints([])
_NEEDS_LABELS = "In this language, only a labelled random sample can give the shares."
_log = logging.getLogger(__name__)


class _Rows(NamedTuple):
    """What a problem was made from. The arrays are fingerprints, as `remembered` takes."""

    target: Documents
    learnt: np.ndarray
    prints: np.ndarray
    others: np.ndarray
    needs_labels: bool = False  # The texts alone say nothing of the shares.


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
    method, gap = method_of(options), None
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
    target, marks = Marks.of(given, "y_target", len(labels), classes).without_blanks(target)
    if not (len(distinct) or target):
        raise InputError("X_target has only empty texts.")
    of_source, others, places = fingerprints(source), _NO_PRINTS, np.argsort(order)[places]
    if options.features and _has_encoder(options.features, method, source or target):
        read = bounding.source_sample(places, domains)
        source, places, domains = [source[row] for row in read], places[read], domains[read]
        target, marks, others = bounding.target_sample(target, marks)
    material = Material(
        source,
        places,
        target,
        tuple(map(str, classes)),
        numbered_domains(domains),
        marks.target_labels(),
    )
    featurizer = None
    if options.features is None:
        kind = options.kind or kind_of_numbers(source, target)
        problem = material.problem({"features": View(kind, source, target)})
    else:
        request = FeatureRequest(options.features, method.token_limits(), prefix=options.prefix)
        to_tune = TuningRequest.of(options.tune_layers, options.tune_steps, options.tune_rate)
        request = resolved(request, material)._replace(bits=32 if to_tune else 8)
        featurizer, problem = prepare(request, material, method.takes_examples, progress, "X")
        if to_tune:
            from saim2_jax.app.tuned_features import tuned  # Slow to import.

            how = to_tune, method, featurizer, material, problem, _seeds(options)[0], progress
            featurizer, problem = tuned(*how)
        if material.is_text and (source or problem.examples):
            gap = language_gap(request.name, source, target)
    problem = with_stand_ins(problem)

    def learn(problem: Problem) -> Fitted:
        seeds, hindrance = _seeds(options), None if problem.target_labels else gap
        return fit_beside_baseline(method, problem, seeds, hindrance=hindrance, progress=progress)

    rows = _Rows(target, of_source, fingerprints(target), others, needs_labels=bool(gap))
    return _contents(options, featurizer, classes, problem, learn, marks, rows)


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
    target, marks = Marks.of(given, "y_target", len(labels), classes).without_blanks(target)
    prints, featurizer, seen = fingerprints(target), old.featurizer, old.seen
    if len(prints) < MIN_TARGET_ROWS:
        raise InputError(
            f"Adapting takes {MIN_TARGET_ROWS} target rows or more, and there are {len(prints)}."
        )
    if _chose_english(old):
        require_english(target)
    network, all_settings = settings_to_adapt(old, settings or {})
    method = make_method(DEFAULT_METHOD, **all_settings)
    marks = marks.after(seen, prints)
    others = _NO_PRINTS
    if uses_encoder(featurizer):
        target, marks, others = bounding.target_sample(target, marks)
        prints = fingerprints(target)
    placed = marks.target_labels()
    learnt = np.r_[seen.source, seen.taught]
    rows = _Rows(target, learnt, prints, others, needs_labels="needs_labels" in old.findings)
    if featurizer:
        featurizer = with_terms_of(featurizer, target)
        target = featurizer.transform(target, progress)
    view = View(old.kind or kind_of_numbers(target), target[:0], target)
    problem = Problem.of(
        views_of(featurizer, view) if featurizer else {"features": view},
        np.zeros(0, np.int32),
        map(str, classes),
        target_labels=placed,
        inherited=inherited_by(old, view, prints, len(classes), placed is not None),
    )
    start = grown(network, target.shape[1], len(classes))
    options = old.options._replace(
        method=method.name, settings=settings, seeds=len(start.params["classifier"]["bias"])
    )
    ensemble = Ensemble(method, start.params, start.scale)

    def learn(problem: Problem) -> Fitted:
        seeds = _seeds(options)
        return fit_beside_baseline(method, problem, seeds, start=ensemble, progress=progress)

    new = _contents(options, featurizer, classes, problem, learn, marks, rows)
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
    learn: Callable[[Problem], Fitted],
    marks: Marks,
    rows: _Rows,
) -> Contents:
    """With what a user asks first: the target's shares, and the accuracy there."""
    fitted = learn(problem)
    adapted, verdict = kept(fitted.adapted), fitted.verdict
    findings, warnings = fitted.findings, fitted.warnings
    if len(rows.prints) >= MIN_TARGET_ROWS and problem.kind != "token_ids":
        verdict = verdict or Verdict.on(problem)
    if verdict and rows.needs_labels and not verdict.estimate.labels:
        guessed, verdict = share_findings(verdict.estimate, problem.classes), None
        findings = {name: value for name, value in findings.items() if name not in guessed}
        findings["needs_labels"], warnings = True, [*warnings, _NEEDS_LABELS]
        _log.warning("%s", _NEEDS_LABELS)
    seen = remembered(problem, adapted.runner, verdict, marks, *rows[1:4])
    if seen is None:  # Only a model could show that the sample is not random, and it misled that.
        _log.warning("%s", NOT_RANDOM)
        marks = marks.only_teaching()
        problem = problem.replace(target_labels=marks.target_labels())
        again = _contents(options, featurizer, classes, problem, learn, marks, rows)
        return dataclasses.replace(again, warnings=[NOT_RANDOM, *again.warnings])
    is_random = marks.is_labelled & marks.is_drawn
    findings = findings | {
        "target_rows": seen.rows,
        "random_labels": int(is_random.sum()),
        "picked_labels": int(marks.is_labelled.sum() - is_random.sum()),
    }
    if fitted.verdict and is_random.any():
        predicted = fitted.verdict.decisions[is_random].argmax(axis=1)
        scores = evaluate(marks.labels[is_random], predicted, predicted, problem.classes).adapted
        findings["target_scores"] = json.loads(json.dumps(dataclasses.asdict(scores)))
    return Contents(
        options=options,
        featurizer=featurizer,
        kind=problem.kind,
        width=problem.target.shape[1],
        classes=tuple(classes),
        adapted=adapted,
        baseline=kept(fitted.unadapted),
        seen=seen,
        findings=findings
        | (share_findings(seen.estimate, problem.classes) if seen.estimate else {}),
        warnings=warnings,
        shortcut=distilled(featurizer, adapted.runner, problem, rows.target) if verdict else None,
    )


def _has_encoder(features: str, method: Method, documents: Documents) -> bool:
    counts_terms = all(part.counts_terms for part in FeatureRequest(features).parts())
    return form_of(documents) == TEXTS and not (counts_terms or method.token_limits())


def _chose_english(model: Contents) -> bool:
    is_auto = (model.options.features or "").lower() == AUTO
    return is_auto and any(
        e.model == PRESETS["english"].model for e in encoders_in(model.featurizer)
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
    new = naming.new_classes(list(map(label_text, labels)), list(map(label_text, classes)))
    if new:
        _log.warning("The target's labels bring a new class: %s.", " and ".join(map(shorten, new)))
    return [*classes, *naming.like_classes(new, classes)]
