"""The target that a model is fitted on: the rows that it reads, and what it keeps of them."""

import logging
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from saim2_jax.app import sampling
from saim2_jax.app.annotations import Annotations, is_even
from saim2_jax.app.hashes import hashes_of, locate
from saim2_jax.app.record import TrainingRecord
from saim2_jax.app.screening import NONE_APART, Screened, SetApart
from saim2_jax.app.shares import NOT_RANDOM, Predictions, overall_estimate
from saim2_jax.io.documents import Documents, non_blank_rows, take
from saim2_jax.stats.calibration import class_means, logits_of, offsets_for_shares
from saim2_jax.stats.prediction_powered import Moments, looks_random

_SAME_TARGET = 0.98  # Of a new target's rows, for the old one's sample to be a sample of it.
_log = logging.getLogger(__name__)


class Target(NamedTuple):
    """A bounded sample of the target, with all its annotated rows."""

    documents: Documents  # [M]
    annotations: Annotations  # of those documents
    is_drawn: np.ndarray  # [M]: whether a row is of the sample, and not only annotated
    hashes: np.ndarray  # [M]
    all_hashes: np.ndarray  # of every row that counts in the target's shares
    rows: int  # how many do. Unlike `all_hashes`, it allows for unsampled rows that get no class.
    set_apart: SetApart = NONE_APART

    @classmethod
    def of(
        cls,
        documents: Documents,
        annotations: Annotations,
        size: int,
        earlier: TrainingRecord | None = None,
    ) -> "Target":
        """Leaves out the empty texts, and samples the others.

        Args:
            documents: The whole target.
            annotations: Of those documents.
            size: Of the sample.
            earlier: The record of a model that is being adapted.
        """
        rows = non_blank_rows(documents)
        documents, annotations = take(documents, rows), annotations.among(rows)
        hashes = hashes_of(documents)
        counted = np.delete(hashes, annotations.rows[~annotations.is_counted])
        if earlier and len(counted):
            annotations = _after(earlier, annotations, hashes, counted)
        rows, is_drawn = sampling.target_rows(len(hashes), annotations, size)
        documents, annotations = take(documents, rows), annotations.among(rows)
        return cls(documents, annotations, is_drawn, hashes[rows], counted, len(counted))

    def screened(self, screened: Screened) -> "Target":
        """Without the texts that get no class. The user is told of them.

        Args:
            screened: What a screen makes of its documents.
        """
        rows, weight = np.flatnonzero(screened.is_answered), self.rows / max(self.is_drawn.sum(), 1)
        set_apart = screened.set_apart(weight * self.is_drawn)
        if self.is_drawn.any() and not self.is_drawn[rows].any():
            raise set_apart.refusal()
        set_apart.log()
        is_apart = np.isin(self.all_hashes, np.setdiff1d(self.hashes, self.hashes[rows]))
        return Target(
            documents=take(screened.texts, rows),
            annotations=self.annotations.among(rows),
            is_drawn=self.is_drawn[rows],
            hashes=self.hashes[rows],
            all_hashes=self.all_hashes[~is_apart],
            rows=round(weight * self.is_drawn[rows].sum()),
            set_apart=set_apart,
        )

    @property
    def uncounted(self) -> np.ndarray | None:
        """For `Problem.uncounted`."""
        is_counted = self.is_drawn.copy()
        is_counted[self.annotations.rows[self.annotations.is_random]] = True
        return None if is_counted.all() else ~is_counted

    def record(self, learnt: np.ndarray) -> TrainingRecord:
        """What a model keeps of it before any share is estimated.

        Args:
            learnt: The hashes of other rows whose labels the model has learnt.
        """
        target = np.unique(self.all_hashes)
        return TrainingRecord(np.unique(learnt), target, self.rows, self.annotations)

    def with_shares(
        self,
        record: TrainingRecord,
        probabilities: np.ndarray,
        as_new: np.ndarray,
        calibrated: np.ndarray,
    ) -> tuple[TrainingRecord, list[str]]:
        """The record with the target's shares, by the road that `shares` takes; and any warnings.

        Args:
            record: With its annotations' probabilities. It has a `margin` if the model's count of
                predictions is its estimate, and otherwise any `estimate` from the texts.
            probabilities: The model's, `[M, k]`.
            as_new: What they would be, had it not been fitted to these rows.
            calibrated: Those of self-training, `[M, k]`, out of fold.
        """
        probabilities = record.annotations.out_of_fold(self.hashes, probabilities)[self.is_drawn]
        calibrated, warnings = calibrated[self.is_drawn], []
        if not _is_random(record.annotations, probabilities):
            _log.warning("%s", NOT_RANDOM)
            record, warnings = (
                record._replace(annotations=record.annotations.only_teaching()),
                [NOT_RANDOM],
            )
        if record.estimate:
            record = record._replace(
                confusion=_confusion(record.estimate.shares, probabilities, calibrated)
            )

        estimate, basis = overall_estimate(self.predictions(record, probabilities), record)
        if basis == "labels":  # Its errors are now known, which corrects its count of new rows.
            confusion = _confusion(estimate.shares, as_new[self.is_drawn], calibrated)
            record = record._replace(estimate=estimate, confusion=confusion)
        elif record.margin is not None:
            record = record._replace(estimate=estimate)
        return record, warnings

    def predictions(self, record: TrainingRecord, probabilities: np.ndarray) -> Predictions:
        """A model's predictions on this target, in the form that the shares are computed from.

        Args:
            record: The model's. Its random annotations must be of this target.
            probabilities: The model's on the drawn rows, `[n, k]`.
        """
        rows, annotated = (
            len(probabilities),
            record.annotations.hashes[record.annotations.is_random],
        )
        sample = sampling.Sample(
            documents=None,
            groups=np.zeros(rows, int),
            weights=np.full(rows, self.rows / rows),
            is_uniform=np.ones(rows, bool),
            keys=[()],
            annotated_hashes=annotated,
            annotated_groups=np.zeros(len(annotated), int),
        )
        no_more = Annotations.none(probabilities.shape[1])
        is_own = np.isin(self.hashes[self.is_drawn], record.target)
        return Predictions(sample, probabilities, is_own, no_more)


def _is_random(annotations: Annotations, probabilities: np.ndarray) -> bool:
    """False only if the model's predictions show plainly that the drawn rows are no sample."""
    drawn = annotations.take(annotations.is_random)
    if not len(drawn.rows) or drawn.is_sifted.any() or np.isnan(drawn.probabilities).any():
        return True
    return looks_random(drawn.probabilities, Moments.of(probabilities))


def _confusion(shares: np.ndarray, probabilities: np.ndarray, calibrated: np.ndarray) -> np.ndarray:
    """The soft confusion matrix C `[k, k]`, for which the shares π give the mean prediction π C.

    The `calibrated` probabilities stand in for labels, since a sample has too few of a rare class.
    """
    logits = logits_of(calibrated)
    offsets = offsets_for_shares(logits, shares.clip(1e-3))
    confusion = class_means(probabilities, softmax(logits + offsets, axis=1))
    return confusion + probabilities.mean(axis=0) - shares @ confusion


def _after(
    earlier: TrainingRecord, given: Annotations, hashes: np.ndarray, counted: np.ndarray
) -> Annotations:
    """The annotations of a target, for a model that was fitted on another one, or on this one.

    Its own sample still measures its own target, but no target of which that is only a part.
    """
    if earlier.knows_by_heart(given.hashes[given.is_random]):
        given = given._replace(is_random=given.is_random & ~earlier.has_learnt(given.hashes))
    own_share = np.isin(counted, earlier.target).mean()
    if own_share < _SAME_TARGET:
        is_fair = is_even(np.isin(given.hashes[given.is_random], earlier.target), own_share)
        return given if is_fair else given.only_teaching()
    kept, free = earlier.annotations.not_in(given), np.delete(np.arange(len(hashes)), given.rows)
    places = locate(kept.hashes, hashes[free])
    kept = kept.take(places >= 0)._replace(rows=free[places[places >= 0]])
    more_classes = given.probabilities.shape[1] - kept.probabilities.shape[1]
    probabilities = np.pad(kept.probabilities, ((0, 0), (0, more_classes)))
    return given.joined(kept._replace(probabilities=probabilities))
