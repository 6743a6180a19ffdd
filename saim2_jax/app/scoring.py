"""Scores a model on labelled rows, beside the one that was not adapted."""

import dataclasses
import logging
from typing import Any

import numpy as np

from saim2_jax.app.classes import class_places, ratings_of
from saim2_jax.app.hashes import hashes_of
from saim2_jax.app.model import Model
from saim2_jax.errors import InputError
from saim2_jax.io.documents import Documents, take
from saim2_jax.progress import Progress, silent
from saim2_jax.stats.calibration import calibration_error
from saim2_jax.stats.evaluation import Evaluation, evaluate

_log = logging.getLogger(__name__)


def score_model(model: Model, rows: Documents, y: Any, progress: Progress = silent) -> Evaluation:
    """Both models' scores, on the rows whose labels they have not learnt.

    Args:
        model: The one to score.
        rows: `n` documents.
        y: A label or None for each.
        progress: Is told how the work goes.
    """
    hashes = hashes_of(rows)
    truth = class_places(y, "y", len(hashes), model.classes)
    is_learnt = (truth >= 0) & model.record.has_learnt(hashes)
    if not len(scored := np.flatnonzero((truth >= 0) & ~is_learnt)):
        cause = (
            "The model has learnt from every one of these labels"
            if is_learnt.any()
            else "No row has a label"
        )
        raise InputError(f"{cause}, so none can score it. Label other rows of the target.")
    if is_learnt.any():
        _log.warning("Left out %s rows that the model was trained on.", f"{is_learnt.sum():,}")
    *_, features, screened = model.read(take(rows, scored), progress)
    assert features is not None
    if not len(answered := np.flatnonzero(screened.is_answered)):
        raise screened.set_apart().refusal()
    screened.set_apart().log()
    rows, truth = take(screened.texts, answered), truth[scored[answered]]
    features = features[answered]
    models = {"adapted": model, "unadapted": model.unadapted()}
    both = {name: each.adapted.probabilities(features) for name, each in models.items()}
    if model.cascade:  # What is scored is what `predict` gives.
        both["adapted"] = model.predict(rows, progress).probabilities
    errors = {}
    if (ratings := ratings_of(model.classes)) is not None:
        for name, each in models.items():
            errors[name] = float(np.abs(each.ratings(both[name]) - ratings[truth]).mean())
    adapted, unadapted = (probabilities.argmax(axis=1) for probabilities in both.values())
    return dataclasses.replace(
        evaluate(truth, adapted, unadapted, list(map(str, model.classes))),
        mean_absolute_error=errors,
        left_out=int(is_learnt.sum()),
        was_adapted=model.was_adapted,
        calibration_error={name: 100 * calibration_error(p, truth) for name, p in both.items()},
    )
