"""From a user's labels to a model: the door of `fit` and `adapt`, for commands and estimators."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from saim2_jax.app import classes as naming
from saim2_jax.app.annotations import Annotations
from saim2_jax.app.model import Model
from saim2_jax.app.options import ModelOptions
from saim2_jax.errors import InputError
from saim2_jax.io.documents import Documents, size_of
from saim2_jax.io.labels import class_order, label_text
from saim2_jax.io.tables.table import shorten
from saim2_jax.progress import Progress

_log = logging.getLogger(__name__)


def new_model(
    options: ModelOptions,
    source: Documents,
    y: np.ndarray,
    domains: np.ndarray,
    target: Documents,
    progress: Progress,
    y_target: Any = None,
    **how_chosen: Any,
) -> Model:
    """Fits a model. Either the source or the target may have no rows.

    Args:
        options: What it is to be.
        source: Checked rows from other domains.
        y: Their labels.
        domains: A number for each one's file.
        target: Its checked rows.
        progress: Is told how the work goes.
        y_target: A label or None for each of those.
        **how_chosen: The last arguments of `Annotations.of`.
    """
    from saim2_jax.app import learning  # Slow to import.

    labels = _target_labels(y_target, target)
    classes, places = _classes_and_labels(y, labels, options.middle_class)
    annotations = Annotations.of(target, labels, classes, **how_chosen)
    labelled = learning.Source(source, places, domains)
    return learning.fit(options, classes, labelled, target, annotations, progress)


def adapted_model(
    old: Model,
    target: Documents,
    settings: Mapping[str, Any] | None,
    progress: Progress,
    y_target: Any = None,
    **how_chosen: Any,
) -> Model:
    """A new model for another target.

    Args:
        old: The model to begin with, which stays as it is.
        target, progress, y_target, **how_chosen: As for `new_model`.
        settings: Of `self_training`.
    """
    from saim2_jax.app import adapting  # Slow to import.

    labels = _target_labels(y_target, target)
    classes = _with_new_classes(list(old.classes), labels)
    annotations = Annotations.of(target, labels, classes, **how_chosen)
    return adapting.adapt(old, classes, target, annotations, settings, progress)


def _classes_and_labels(
    y: np.ndarray, y_target: Sequence[Any], middle_class: Any
) -> tuple[list[Any], np.ndarray]:
    """A new model's classes in their order, and the source's labels as places among them."""
    distinct, places = np.unique(y, return_inverse=True)
    if len(distinct) == 1:
        raise InputError(f"y has one class only, {distinct[0]}. Learning takes two or more.")
    if len(distinct):
        classes = naming.with_middle_class(distinct.tolist(), middle_class)
    else:
        place = "y_target[{}]".format
        classes = naming.classes_without_source(y_target, middle_class, place, in_python=True)
    classes = _with_new_classes(classes, y_target)
    order = sorted(range(len(classes)), key=lambda place: class_order(str(classes[place])))
    return [classes[place] for place in order], np.argsort(order)[places]


def _with_new_classes(classes: list[Any], labels: Sequence[Any]) -> list[Any]:
    """And after them those that only the target's labels have."""
    new = naming.new_classes(list(map(label_text, labels)), list(map(label_text, classes)))
    if new:
        _log.warning("The target's labels bring a new class: %s.", " and ".join(map(shorten, new)))
    return [*classes, *naming.like_classes(new, classes)]


def _target_labels(y_target: Any, target: Documents) -> list[Any]:
    rows = size_of(target)
    return [None] * rows if y_target is None else naming.one_column(y_target, "y_target", rows)
