"""The one model, of which the estimators and the commands are thin shells.

Its rows are checked documents, or a matrix if it has no featurizer. Nothing that this file imports
may load JAX or scikit-learn at its top, since those take longer than most predictions.
"""

import dataclasses
import itertools
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from saim2_jax.app import sampling
from saim2_jax.app.annotations import Annotations
from saim2_jax.app.cascade import SURE_OF_ENDS, Cascade
from saim2_jax.app.classes import class_places, ratings_of
from saim2_jax.app.explanation import Predict, deciding_words
from saim2_jax.app.hashes import hashes_of, may_recur
from saim2_jax.app.options import ModelOptions
from saim2_jax.app.predictor import Predictor
from saim2_jax.app.record import TrainingRecord
from saim2_jax.app.results import Shares
from saim2_jax.app.screening import Screen, Screened
from saim2_jax.app.shares import Predictions, class_shares
from saim2_jax.errors import InputError
from saim2_jax.features.contract import Featurizer
from saim2_jax.features.joined import uses_encoder
from saim2_jax.features.matrices import Kind, Matrix, has_entries
from saim2_jax.features.tfidf import Tfidf
from saim2_jax.io.crossed_groups import Grouping
from saim2_jax.io.documents import TEXTS, Documents, is_blank, size_of, take
from saim2_jax.io.labels import label_key, label_text
from saim2_jax.linear.examples import NEGATIVE, examples_of
from saim2_jax.progress import Progress, silent
from saim2_jax.stats.calibration import calibration_error
from saim2_jax.stats.evaluation import Evaluation, evaluate
from saim2_jax.stats.repeats import BY_CHANCE

_DECIDING_WORDS = 3
_TRIALS_OF_TFIDF, _TRIALS_OF_ENCODER = 128, 16  # Each is one more prediction of the text.
# So many complaints and as much praise show which class is the unhappy one, if one is by this much.
_PROBES, _LEAST_CONTRAST = 24, 0.1
_log = logging.getLogger(__name__)


class Prediction(NamedTuple):
    """What a model says of some rows."""

    probabilities: np.ndarray  # [n, k]
    is_known: np.ndarray  # [n]: whether a row has an answer that means something
    features: Matrix | None  # [n, d], unless some rows left the cascade early
    screened: Screened  # A row without an answer has even probabilities.

    @property
    def classes(self) -> np.ndarray:
        """The place of each row's likeliest class, or -1 if it has no answer: `[n]`."""
        return np.where(self.screened.is_answered, self.probabilities.argmax(axis=1), -1)


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """A featurizer and a classifier. `learning.py` makes one, and `serialization.py` stores it."""

    options: ModelOptions
    featurizer: Featurizer | None  # None if its rows are features already
    kind: Kind | None  # of the features, if that is known
    width: int  # of the features
    classes: tuple[Any, ...]  # in the order of the probabilities
    adapted: Predictor
    baseline: Predictor  # It learnt from the source alone.
    record: TrainingRecord
    findings: Mapping[str, Any]  # JSON, for the user to read
    warnings: list[str]
    metadata: dict[str, Any] = dataclasses.field(default_factory=dict)  # the user's own JSON
    cascade: Cascade | None = None
    screen: Screen | None = None  # Without one, it answers every row.
    rating_weights: np.ndarray | None = None  # [k], on the probabilities within a rating

    @property
    def was_adapted(self) -> bool:
        """False if it is its own baseline."""
        return self.adapted.method != self.baseline.method

    @property
    def target_shares(self) -> Shares | None:
        """Of the target that it was fitted on, if that could be counted."""
        if not (estimate := self.record.estimate):
            return None
        basis = "labels" if estimate.labels else "texts"
        return dataclasses.replace(
            Shares.of(estimate, self.classes, self.record.rows, basis),
            without_opinion=self.findings.get("without_opinion", 0),
            not_understood=self.findings.get("not_understood", 0),
        )

    def unadapted(self) -> Self:
        """The model that learnt from the source alone: what adaptation has to beat."""
        options, network = self.options, self.baseline.network
        if self.was_adapted or not str(options.method).endswith(".py"):
            is_default = self.was_adapted and self.baseline.method == "source_only"
            settings = None if is_default or not network else dict(network.settings)
            options = options._replace(method=self.baseline.method, settings=settings)
        annotations = self.record.annotations
        record = self.record._replace(
            learnt=np.union1d(self.record.learnt, annotations.hashes[annotations.is_labelled]),
            annotations=Annotations.none(len(self.classes)),
            estimate=None,
            margin=None,
            confusion=None,
        )
        return dataclasses.replace(
            self,
            options=options,
            adapted=self.baseline,
            record=record,
            findings={},
            warnings=[],
            cascade=None,
            rating_weights=None,
        )

    def features(self, rows: Documents, progress: Progress = silent) -> Matrix:
        """`[n, d]`.

        Args:
            rows: `n` documents.
            progress: Is told how the work goes.
        """
        return self.featurizer.transform(rows, progress) if self.featurizer else rows

    def predict(self, rows: Documents, progress: Progress = silent) -> Prediction:
        """Through the cascade, if it has one: an encoder reads only what the words leave to it.

        Args:
            rows: `n` documents.
            progress: Is told how the work goes.
        """
        if not (self.cascade and len(rows)):
            return self.read(rows, progress)
        screened = self.screened(rows, progress)
        probabilities, exits = self.cascade.early_exits(screened.texts)
        is_known = np.ones(len(rows), bool)
        left = np.flatnonzero(~exits & screened.is_answered)
        if ends := self.cascade.ends(take(screened.texts, left), probabilities[left]):
            tried, (of_ends, _, _) = left[list(ends)], self._classify(list(ends.values()), progress)
            agrees = of_ends.argmax(axis=1) == probabilities[tried].argmax(axis=1)
            stands = agrees & (of_ends.max(axis=1) >= SURE_OF_ENDS)
            probabilities[tried[stands]], left = of_ends[stands], np.setdiff1d(left, tried[stands])
        if len(left):
            probabilities[left], is_known[left], _ = self._classify(
                take(screened.texts, left), progress
            )
        return self._answers(probabilities, is_known, None, screened)

    def read(self, rows: Documents, progress: Progress = silent) -> Prediction:
        """With all features of every row.

        Args:
            rows: `n` documents.
            progress: Is told how the work goes.
        """
        screened = self.screened(rows, progress)
        return self._answers(*self._classify(screened.texts, progress), screened)

    def screened(self, rows: Documents, progress: Progress = silent) -> Screened:
        """Which rows it answers, as far as that is known before their features are.

        Args:
            rows: `n` documents.
            progress: Is told how the work goes.
        """
        if self.screen is None:
            return Screened.passing(rows, size_of(rows))
        return self.screen.apply(rows, progress)

    def _classify(
        self, rows: Documents, progress: Progress
    ) -> tuple[np.ndarray, np.ndarray, Matrix]:
        features = self.features(rows, progress)
        is_known = has_entries(features)
        if self.featurizer:
            is_known &= ~np.array([is_blank(row) for row in rows], bool)
        return self.adapted.probabilities(features), is_known, features

    def _answers(
        self,
        probabilities: np.ndarray,
        is_known: np.ndarray,
        features: Matrix | None,
        screened: Screened,
    ) -> Prediction:
        if self.screen:
            screened = screened.with_unknown(~is_known)
            is_known = screened.is_answered
            probabilities[~is_known] = 1 / len(self.classes)
        return Prediction(probabilities, is_known, features, screened)

    def ratings(self, probabilities: np.ndarray) -> np.ndarray:
        """Σ_c p(c | row) · c, `[n]`, if the classes are numbers.

        Args:
            probabilities: `[n, k]`.
        """
        if (ratings := ratings_of(self.classes)) is None:
            raise InputError(
                "A rating takes three classes or more that are numbers, such as stars."
            )
        if self.rating_weights is not None:
            probabilities = probabilities * self.rating_weights
        return probabilities @ ratings / probabilities.sum(axis=1)

    def explain(self, texts: Sequence[Any]) -> list[list[str]]:
        """For each text, the few words that did most for its prediction, the strongest first.

        Args:
            texts: Strings.
        """
        reads_texts = self.featurizer is not None and self.featurizer.reads == TEXTS
        if not (reads_texts and all(isinstance(text, str) for text in texts)):
            raise InputError("That takes texts, and a model that was fitted on texts.")
        trials = _TRIALS_OF_TFIDF if isinstance(self.featurizer, Tfidf) else _TRIALS_OF_ENCODER
        found, exits = dict[int, list[str]](), np.zeros(len(texts), bool)

        def explain(is_chosen: np.ndarray, predict: Predict, trials: int) -> None:
            if len(rows := np.flatnonzero(is_chosen)):
                words = deciding_words(take(list(texts), rows), predict, _DECIDING_WORDS, trials)
                found.update(zip(rows.tolist(), words, strict=True))

        is_answered = self.screened(list(texts)).is_answered
        if self.cascade and len(texts):  # A text is explained by the stage that answers for it.
            _, exits = self.cascade.early_exits(texts)
            explain(is_answered & exits, self.cascade.probabilities, _TRIALS_OF_TFIDF)
        explain(is_answered & ~exits, lambda each: self.read(each).probabilities, trials)
        return [found.get(row, []) for row in range(len(texts))]

    def class_to_explain(self, name: Any = None) -> int | None:
        """The place of the class that themes are about.

        Args:
            name: The class. By default it is the unhappy one, which complaints get most beside
                praise; or None if no class does.
        """
        keys = [label_key(label_text(each)) for each in self.classes]
        if name is not None:
            if (key := label_key(label_text(name))) not in keys:
                classes = ", ".join(map(str, self.classes))
                raise InputError(f"{name!r} is none of the model's classes ({classes}).")
            return keys.index(key)
        if NEGATIVE in keys:
            return keys.index(NEGATIVE)
        if self.featurizer is None or self.featurizer.reads != TEXTS:
            return None
        texts, ranks = examples_of(5)
        complaints, praise = (list(itertools.compress(texts, ranks == rank)) for rank in (0, 4))
        bad, good = (self.predict(each[:_PROBES]).probabilities for each in (complaints, praise))
        contrast = bad.mean(axis=0) - good.mean(axis=0)
        return int(contrast.argmax()) if contrast.max() > _LEAST_CONTRAST else None

    def class_to_headline(self, name: Any = None) -> int | None:
        """As `class_to_explain`, but None by default for classes that are no sentiments.

        Args:
            name: The class.
        """
        keys = {label_key(label_text(each)) for each in self.classes}
        # `fit` gives the screen its phrases only if it finds the classes to be sentiments.
        are_own = self.screen and not self.screen.phrases and NEGATIVE not in keys
        return None if name is None and are_own else self.class_to_explain(name)

    def with_probabilities(self, given: Annotations, rows: Documents) -> Annotations:
        """The annotations of the rows that it answers, with its probabilities.

        Args:
            given: Of some of the rows.
            rows: The documents that came with them.
        """
        if not len(given.rows):
            return given
        probabilities, _, _, screened = self.read(take(rows, given.rows))
        probabilities = self.record.annotations.out_of_fold(given.hashes, probabilities)
        return given._replace(probabilities=probabilities).take(screened.is_answered)

    def predict_sample(
        self,
        chunks: Iterable[sampling.Chunk],
        given: Annotations | None = None,
        progress: Progress = silent,
    ) -> Predictions:
        """Reads a bounded sample of a file, for `shares` and for its themes.

        Args:
            chunks: The file, without its empty texts.
            given: Labels for some of its rows, from `with_probabilities`.
            progress: Is told how the work goes.
        """
        given, kept = given or Annotations.none(len(self.classes)), self.record.annotations
        kept = kept.take(kept.is_random).not_in(given)
        size = sampling.ENCODED_ROWS if uses_encoder(self.featurizer) else sampling.COUNTED_ROWS
        sample = sampling.draw_sample(chunks, size, np.r_[given.hashes, kept.hashes])
        probabilities, is_known, features, screened = self.read(sample.documents, progress)
        assert features is not None
        set_apart, rows = screened.set_apart(sample.weights), np.flatnonzero(screened.is_answered)
        if not sample.is_uniform[rows].any():
            raise set_apart.refusal()
        sample, probabilities, features = sample.among(rows), probabilities[rows], features[rows]
        if self.featurizer and (unknown := round(sample.weights @ ~is_known[rows])):
            _log.warning("%s texts have no word that the model knows.", f"{unknown:,}")
        hashes = hashes_of(sample.documents)
        return Predictions(
            sample=sample,
            probabilities=self.record.annotations.out_of_fold(hashes, probabilities),
            is_own=np.isin(hashes, self.record.target),
            given=given,
            features=self.record.first_view(features),
            kind=self.kind,
            distance=self.record.distance_to(features[sample.is_uniform], self.kind),
            hashes=np.where(may_recur(sample.documents), BY_CHANCE, hashes),
            set_apart=set_apart,
            holds_no_opinions=self._lacks_opinions(sample.documents),
        )

    def _lacks_opinions(self, texts: Documents) -> bool:
        return self.screen is not None and self.screen.holds_no_opinions(texts)

    def shares(self, predicted: Predictions, grouping: Grouping | None = None) -> Shares:
        """Each class's share of a file. Any warnings are logged too.

        Args:
            predicted: From `predict_sample`.
            grouping: What the chunks' keys stand for, if they had any.
        """
        shares = class_shares(predicted, self.record, self.classes, grouping)
        for warning in shares.warnings:
            _log.warning("%s", warning)
        return shares

    def evaluate(self, rows: Documents, y: Any, progress: Progress = silent) -> Evaluation:
        """Scores it beside the unadapted model, on the rows whose labels it has not learnt.

        Args:
            rows: `n` documents.
            y: A label or None for each.
            progress: Is told how the work goes.
        """
        hashes = hashes_of(rows)
        truth = class_places(y, "y", len(hashes), self.classes)
        is_learnt = (truth >= 0) & self.record.has_learnt(hashes)
        if not len(scored := np.flatnonzero((truth >= 0) & ~is_learnt)):
            cause = (
                "The model has learnt from every one of these labels"
                if is_learnt.any()
                else "No row has a label"
            )
            raise InputError(f"{cause}, so none can score it. Label other rows of the target.")
        if is_learnt.any():
            _log.warning("Left out %s rows that the model was trained on.", f"{is_learnt.sum():,}")
        *_, features, screened = self.read(take(rows, scored), progress)
        assert features is not None
        if not len(answered := np.flatnonzero(screened.is_answered)):
            raise screened.set_apart().refusal()
        screened.set_apart().log()
        rows, truth = take(screened.texts, answered), truth[scored[answered]]
        features = features[answered]
        models = {"adapted": self, "unadapted": self.unadapted()}
        both = {name: model.adapted.probabilities(features) for name, model in models.items()}
        if self.cascade:  # What is scored is what `predict` gives.
            both["adapted"] = self.predict(rows, progress).probabilities
        errors = {}
        if (ratings := ratings_of(self.classes)) is not None:
            for name, model in models.items():
                errors[name] = float(np.abs(model.ratings(both[name]) - ratings[truth]).mean())
        adapted, unadapted = (probabilities.argmax(axis=1) for probabilities in both.values())
        return dataclasses.replace(
            evaluate(truth, adapted, unadapted, list(map(str, self.classes))),
            mean_absolute_error=errors,
            left_out=int(is_learnt.sum()),
            was_adapted=self.was_adapted,
            calibration_error={name: 100 * calibration_error(p, truth) for name, p in both.items()},
        )
