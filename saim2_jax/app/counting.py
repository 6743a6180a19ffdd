"""From a model and a file of any length to its shares, by way of a bounded sample."""

import logging
from collections.abc import Iterable

import numpy as np

from saim2_jax.app import sampling
from saim2_jax.app.annotations import Annotations
from saim2_jax.app.hashes import hashes_of, may_recur
from saim2_jax.app.model import Model
from saim2_jax.app.results import Shares
from saim2_jax.app.shares import Predictions, class_shares
from saim2_jax.features.joined import uses_encoder
from saim2_jax.io.crossed_groups import Grouping
from saim2_jax.io.documents import Documents, take
from saim2_jax.progress import Progress, silent
from saim2_jax.stats.repeats import BY_CHANCE

_log = logging.getLogger(__name__)


def with_probabilities(model: Model, given: Annotations, rows: Documents) -> Annotations:
    """The annotations of the rows that a model answers, with its probabilities.

    Args:
        model: It reads the rows.
        given: Of some of the rows.
        rows: The documents that came with them.
    """
    if not len(given.rows):
        return given
    probabilities, _, _, screened = model.read(take(rows, given.rows))
    probabilities = model.record.annotations.out_of_fold(given.hashes, probabilities)
    return given._replace(probabilities=probabilities).take(screened.is_answered)


def predict_sample(
    model: Model,
    chunks: Iterable[sampling.Chunk],
    given: Annotations | None = None,
    progress: Progress = silent,
) -> Predictions:
    """Reads a bounded sample of a file, for `count_shares` and for its themes.

    Args:
        model: It predicts the sample.
        chunks: The file, without its empty texts.
        given: Labels for some of its rows, from `with_probabilities`.
        progress: Is told how the work goes.
    """
    given, kept = given or Annotations.none(len(model.classes)), model.record.annotations
    kept = kept.take(kept.is_random).not_in(given)
    size = sampling.ENCODED_ROWS if uses_encoder(model.featurizer) else sampling.COUNTED_ROWS
    sample = sampling.draw_sample(chunks, size, np.r_[given.hashes, kept.hashes])
    probabilities, is_known, features, screened = model.read(sample.documents, progress)
    assert features is not None
    set_apart, rows = screened.set_apart(sample.weights), np.flatnonzero(screened.is_answered)
    if not sample.is_uniform[rows].any():
        raise set_apart.refusal()
    sample, probabilities, features = sample.among(rows), probabilities[rows], features[rows]
    if model.featurizer and (unknown := round(sample.weights @ ~is_known[rows])):
        _log.warning("%s texts have no word that the model knows.", f"{unknown:,}")
    hashes = hashes_of(sample.documents)
    return Predictions(
        sample=sample,
        probabilities=model.record.annotations.out_of_fold(hashes, probabilities),
        is_own=np.isin(hashes, model.record.target),
        given=given,
        features=model.record.first_view(features),
        kind=model.kind,
        distance=model.record.distance_to(features[sample.is_uniform], model.kind),
        hashes=np.where(may_recur(sample.documents), BY_CHANCE, hashes),
        set_apart=set_apart,
        holds_no_opinions=bool(model.screen and model.screen.holds_no_opinions(sample.documents)),
    )


def count_shares(model: Model, predicted: Predictions, grouping: Grouping | None = None) -> Shares:
    """Each class's share of a file. Any warnings are logged too.

    Args:
        model: The one that read the sample.
        predicted: From `predict_sample`.
        grouping: What the chunks' keys stand for, if they had any.
    """
    shares = class_shares(predicted, model.record, model.classes, grouping)
    for warning in shares.warnings:
        _log.warning("%s", warning)
    return shares
