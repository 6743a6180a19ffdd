"""Adapts a fitted model to a new target, without the rows that it learnt from."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from saim2_jax.app import sampling
from saim2_jax.app.annotations import Annotations
from saim2_jax.app.assembly import assemble, counted
from saim2_jax.app.model import Model
from saim2_jax.app.screening import NO_OPINIONS, Screen
from saim2_jax.app.shares import overall_estimate
from saim2_jax.app.target import Target
from saim2_jax.errors import InputError
from saim2_jax.features.contract import AUTO, View
from saim2_jax.features.distance import FAR
from saim2_jax.features.joined import encoders_in, uses_encoder, views_of, with_terms_of
from saim2_jax.features.languages import (
    ENGLISH,
    how_to_read,
    language_name,
    main_foreign_language,
    taught_languages,
)
from saim2_jax.features.matrices import kind_of_numbers
from saim2_jax.features.pretrained.presets import PRESETS
from saim2_jax.features.problem import MIN_TARGET_ROWS
from saim2_jax.io.documents import Documents, take
from saim2_jax.linear import constants
from saim2_jax.linear.preparing import Material
from saim2_jax.linear.self_training import Earlier
from saim2_jax.linear.sources import effective_weight
from saim2_jax.methods.solver import Solver
from saim2_jax.progress import Progress
from saim2_jax.stats.estimates import Estimate

_UNKNOWN_DISTANCE = 0.6  # For a model that does not know its target: that between two products.


def adapt(
    old: Model,
    classes: Sequence[Any],
    documents: Documents,
    annotations: Annotations,
    settings: Mapping[str, Any] | None,
    progress: Progress,
) -> Model:
    """A new model for another target, from the old model alone.

    Args:
        old: The model to begin with. The new features begin with its own.
        classes: Its classes, and then any new ones.
        documents: The new target.
        annotations: Of that target.
        settings: Of `self_training`.
        progress: Is told how the work goes.
    """
    method = Solver.of(settings or {})
    size = sampling.ENCODED_ROWS if uses_encoder(old.featurizer) else sampling.COUNTED_ROWS
    target = Target.of(documents, annotations, size, old.record)
    screen = _screen_for(old, target)
    if screen:
        target = target.screened(screen.apply(target.documents, progress))
    _require_adaptable(old, target, screen)
    featurizer, texts = old.featurizer, target.documents
    if featurizer:
        featurizer = with_terms_of(featurizer, texts)
        kind = old.kind or kind_of_numbers(featurizer.transform(texts[:MIN_TARGET_ROWS]))
        views = views_of(featurizer, kind, [], texts, progress)
    else:
        views = {"features": View(old.kind or kind_of_numbers(texts), texts[:0], texts)}
    material = Material(
        [],
        np.zeros(0, np.int32),
        texts,
        tuple(map(str, classes)),
        target_labels=target.annotations.target_labels(),
        uncounted=target.uncounted,
    )
    problem = material.problem(views)

    width, count = problem.target.shape[1], len(classes)
    classifier = old.adapted.grown(width, count)
    distance = old.record.distance_to(problem.target[target.is_drawn], problem.kind)
    distance = _UNKNOWN_DISTANCE if distance is None else distance
    logits = classifier.logits(problem.target)
    logits = _out_of_fold(old.record.annotations, target.hashes, logits)
    weight = effective_weight(constants.MODEL_ROWS, distance, constants.SOURCE_ROWS)
    solution = method.solve(problem, Earlier(logits, float(weight * constants.MODEL_ROWS)))

    trained = solution.trained
    learnt = counted(
        method,
        solution,
        problem,
        classifier.plus(trained.earlier_weight, trained.head, method.name),
        old.baseline.grown(width, count),
    )
    if learnt.margin is not None and old.record.margin is not None:
        learnt = learnt._replace(margin=old.record.margin)
    if old.record.confusion is not None and count == len(old.classes) and distance < FAR:
        # What the old model knows of its errors holds in its own domain, and beats a count there.
        estimate = _estimate_by(old, target, softmax(logits, axis=1))
        learnt = learnt._replace(margin=None, estimate=estimate)
    times = old.findings.get("adaptations", 0) + 1
    learnt.findings.update(adaptations=times, distance=round(distance, 3))
    taught = old.record.annotations.hashes[old.record.annotations.is_labelled]
    record = target.record(np.r_[old.record.learnt, taught])
    record = record._replace(needs_labels=old.record.needs_labels)
    options = old.options._replace(method=method.name, settings=settings)
    model = assemble(options, featurizer, screen, classes, problem, target, record, learnt)
    return dataclasses.replace(model, metadata=json.loads(json.dumps(old.metadata)))


def _screen_for(old: Model, target: Target) -> Screen | None:
    """The old model's, with any language that the new labels teach. Others are refused."""
    screen, labelled = old.screen, target.annotations.rows[target.annotations.is_labelled]
    languages = screen and screen.languages
    is_auto = (old.options.features or "").lower() == AUTO
    encoders = [encoder.model for encoder in encoders_in(old.featurizer)]
    if not screen and is_auto and encoders == [PRESETS["english"].model]:
        languages = frozenset([ENGLISH])
    elif screen and languages:
        languages |= taught_languages(take(target.documents, labelled))
        screen = dataclasses.replace(screen, languages=languages)
    if languages and (met := main_foreign_language(target.documents, languages)):
        raise InputError(
            f"The model cannot read {language_name(met)}, which the new texts are in."
            f" {how_to_read(met)}"
        )
    return screen


def _require_adaptable(old: Model, target: Target, screen: Screen | None) -> None:
    if (rows := target.rows) < MIN_TARGET_ROWS:
        raise InputError(
            f"Adapting takes {MIN_TARGET_ROWS} target rows or more, and there are {rows}."
        )
    if old.featurizer and old.featurizer.name == "token_ids":
        raise InputError(
            f"A model of {old.adapted.method} cannot be adapted. Fit one with self_training."
        )
    if screen and not target.annotations.label_count and screen.holds_no_opinions(target.documents):
        raise InputError(f"There is nothing to adapt to, since {NO_OPINIONS}.")


def _out_of_fold(kept: Annotations, hashes: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """An old model's logits, with those that it kept for the rows whose labels it has learnt."""
    known = logits[:, : kept.probabilities.shape[1]]
    probabilities = softmax(known, axis=1)
    change = np.log(kept.out_of_fold(hashes, probabilities) + 1e-12) - np.log(probabilities + 1e-12)
    change -= change.mean(axis=1, keepdims=True)
    return logits + np.pad(change, ((0, 0), (0, logits.shape[1] - known.shape[1])))


def _estimate_by(old: Model, target: Target, probabilities: np.ndarray) -> Estimate:
    """What the old model makes of the new target's shares, without any labels of it."""
    record = old.record._replace(annotations=Annotations.none(len(old.classes)))
    predicted = target.predictions(record, probabilities[target.is_drawn])
    return overall_estimate(predicted, record)[0]
