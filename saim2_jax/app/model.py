"""The one model, of which the estimators and the commands are thin shells.

Its rows are checked documents, or a matrix if it has no featurizer. It loads JAX only to learn, or
for a network that is not the paper's, since that takes seconds.
"""

import dataclasses
import itertools
import logging
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from saim2_jax.app import migration, serialization, storage
from saim2_jax.app.classes import class_places, ratings_of
from saim2_jax.app.contents import Contents, Given, Options
from saim2_jax.app.counting import ShareCounter
from saim2_jax.app.explanation import Predict, deciding_words
from saim2_jax.app.marks import Marks
from saim2_jax.app.sample import Sample
from saim2_jax.app.seen import fingerprints
from saim2_jax.app.shares import Shares
from saim2_jax.app.survey import Batch, Chunk, sampled
from saim2_jax.errors import InputError
from saim2_jax.features.examples import NEGATIVE, examples_of
from saim2_jax.features.matrices import Matrix, has_entries
from saim2_jax.features.tfidf import Tfidf
from saim2_jax.io.crossed_groups import Grouping
from saim2_jax.io.documents import TEXTS, Documents, is_blank
from saim2_jax.io.labels import label_key, label_text
from saim2_jax.progress import Progress, silent
from saim2_jax.stats.calibration import calibration_error
from saim2_jax.stats.evaluation import Evaluation, evaluate

_DECIDING_WORDS = 3
_TRIALS_OF_TFIDF, _TRIALS_OF_ENCODER = 128, 16  # Each is one more prediction of the text.
_PROBES, _LEAST_CONTRAST = 24, 0.1  # With less, the first class serves: 0, or bad.
_log = logging.getLogger(__name__)


class Prediction(NamedTuple):
    probabilities: np.ndarray  # [n, k]
    is_known: np.ndarray  # [n]: whether a row has anything that the model knows
    features: Matrix | None  # [n, d], unless the words settled some rows


class Model(Contents):
    @classmethod
    def fit(
        cls,
        options: Options,
        source: Documents,
        y: np.ndarray,
        domains: np.ndarray,
        target: Documents,
        given: Given,
        progress: Progress = silent,
    ) -> Self:
        """`y` and `domains` are `[N]`. Either the source or the target may have no rows."""
        from saim2_jax.app import learning

        return cls(**vars(learning.fit(options, source, y, domains, target, given, progress)))

    def adapt(
        self,
        target: Documents,
        given: Given,
        settings: Mapping[str, Any] | None = None,
        progress: Progress = silent,
    ) -> Self:
        """A new model for that target, from this one alone."""
        from saim2_jax.app import learning

        return type(self)(**vars(learning.adapt(self, target, given, settings, progress)))

    def unadapted(self) -> Self:
        """The model that learnt from the source alone: what adaptation has to beat."""
        options = self.options
        if self.was_adapted or not str(options.method).endswith(".py"):
            is_default = self.was_adapted and self.baseline.method == "source_only"
            settings = None if is_default else dict(self.baseline.settings)
            options = options._replace(method=self.baseline.method, settings=settings)
        unlabelled = self.seen.sample.take(np.zeros(0, int))
        seen = self.seen._replace(estimate=None, profiles=None, sample=unlabelled)
        return dataclasses.replace(
            self,
            options=options,
            adapted=self.baseline,
            seen=seen,
            findings={},
            warnings=[],
            shortcut=None,
        )

    @property
    def was_adapted(self) -> bool:
        return self.adapted.method != self.baseline.method

    @property
    def target_shares(self) -> Shares | None:
        """Of the target that it was fitted on, if that had enough rows."""
        if not (estimate := self.seen.estimate):
            return None
        basis = "labels" if estimate.labels else "texts"
        return Shares.of(estimate, self.classes, self.seen.rows, basis)

    def features(self, rows: Documents, progress: Progress = silent) -> Matrix:
        return self.featurizer.transform(rows, progress) if self.featurizer else rows

    def predict(self, rows: Documents, progress: Progress = silent) -> Prediction:
        """An encoder reads only the texts that their words do not settle."""
        if not (self.shortcut and len(rows)):
            return self.read(rows, progress)
        (probabilities, is_settled), is_known = self.shortcut.settle(rows), np.ones(len(rows), bool)
        if len(left := np.flatnonzero(~is_settled)):
            probabilities[left], is_known[left], _ = self.read(_take(rows, left), progress)
        return Prediction(probabilities, is_known, None)

    def read(self, rows: Documents, progress: Progress = silent) -> Prediction:
        """With all features of every row."""
        matrix = self.features(rows, progress)
        is_known = has_entries(matrix)
        if self.featurizer:
            is_known &= ~np.array([*map(is_blank, rows)], bool)
        return Prediction(self.adapted.runner.probabilities(matrix), is_known, matrix)

    def ratings(self, probabilities: np.ndarray) -> np.ndarray:
        """Σ_c p(c | row) · c, `[n]`, if the classes are numbers."""
        if (ratings := ratings_of(self.classes)) is None:
            raise InputError(
                "A rating takes three classes or more that are numbers, such as stars."
            )
        offsets = self.findings.get("rating_offsets", {})  # Only a model of format 2 has any.
        weighted = probabilities * np.exp([offsets.get(str(name), 0) for name in self.classes])
        return weighted @ ratings / weighted.sum(axis=1)

    def explain(self, texts: Sequence[Any]) -> list[list[str]]:
        """For each text, the few words that did most for its prediction, the strongest first."""
        reads_texts = self.featurizer is not None and self.featurizer.reads == TEXTS
        if not (reads_texts and all(isinstance(text, str) for text in texts)):
            raise InputError("That takes texts, and a model that was fitted on texts.")
        trials = _TRIALS_OF_TFIDF if isinstance(self.featurizer, Tfidf) else _TRIALS_OF_ENCODER
        found, is_settled = dict[int, list[str]](), np.zeros(len(texts), bool)

        def explain(is_chosen: np.ndarray, predict: Predict, trials: int) -> None:
            if len(rows := np.flatnonzero(is_chosen)):
                words = deciding_words(_take(list(texts), rows), predict, _DECIDING_WORDS, trials)
                found.update(zip(rows.tolist(), words, strict=True))

        if self.shortcut and len(texts):  # A text is explained by whichever answers for it.
            _, is_settled = self.shortcut.settle(texts)
            explain(is_settled, self.shortcut.guess, _TRIALS_OF_TFIDF)
        explain(~is_settled, lambda each: self.read(each).probabilities, trials)
        return [found[row] for row in range(len(texts))]

    def class_to_explain(self, name: Any = None) -> int:
        """Its place. With no `name`, the class that example complaints get most, beside praise."""
        keys = [label_key(label_text(each)) for each in self.classes]
        if (key := NEGATIVE if name is None else label_key(label_text(name))) in keys:
            return keys.index(key)
        if name is not None:
            classes = ", ".join(map(str, self.classes))
            raise InputError(f"{name!r} is none of the model's classes ({classes}).")
        if self.featurizer is None or self.featurizer.reads != TEXTS:
            return 0
        texts, ranks = examples_of(5)
        bad, good = (
            self.predict([*itertools.compress(texts, ranks == rank)][:_PROBES])[0].mean(axis=0)
            for rank in (0, 4)
        )
        return int(np.argmax(bad - good)) if max(bad - good) > _LEAST_CONTRAST else 0

    def counter(
        self,
        grouping: Grouping | None = None,
        given: Sample | None = None,
        draws: np.ndarray | None = None,
    ) -> ShareCounter:
        """For the shares of rows that stream past."""
        return ShareCounter(self.classes, self.kind, self.seen, grouping, given, draws)

    def sample_of(self, rows: Documents, marks: Marks) -> Sample:
        """The rows that are labelled, or were drawn to be."""
        places = np.flatnonzero(marks.is_labelled | marks.is_drawn)
        if not len(places):
            return self.seen.sample.take(places)
        rows = _take(rows, places)
        return marks.take(places).sample(fingerprints(rows), self.read(rows).probabilities)

    def survey(
        self, chunks: Iterable[Chunk], given: Sample | None = None, progress: Progress = silent
    ) -> Iterator[Batch]:
        """Rows for a `counter`. `given` are the labelled ones, as there."""

        def read(rows: Documents) -> Batch:
            probabilities, is_known, features = self.read(rows, progress)
            return Batch(
                probabilities, features, fingerprints(rows), None, rows, int(sum(~is_known))
            )

        if not self.shortcut:
            return (read(rows)._replace(keys=keys) for rows, keys in chunks)
        labels = len(self.seen.sample.prints) + (len(given.prints) if given else 0)
        return sampled(chunks, self.shortcut.guess, read, labels)

    def shares(
        self,
        rows: Documents,
        given: Given,
        grouping: Grouping | None = None,
        keys: Sequence[Hashable] | None = None,
    ) -> Shares:
        """`keys` has the `grouping`'s key for each row. Empty texts are not counted."""
        size = len(rows) if isinstance(rows, list) else rows.shape[0]
        _, keys = without_empty(rows, keys)
        rows, marks = Marks.of(given, "y", size, self.classes).without_blanks(rows)
        sample = self.sample_of(rows, marks)
        counter = self.counter(grouping, sample)
        for batch in self.survey([(rows, keys)], sample):
            counter.add(batch)
        shares = counter.result()
        for warning in shares.warnings:
            _log.warning("%s", warning)
        return shares

    def evaluate(self, rows: Documents, y: Any, progress: Progress = silent) -> Evaluation:
        """Scores it beside the unadapted model, on the rows whose labels it has not learnt."""
        prints = fingerprints(rows)
        truth = class_places(y, "y", len(prints), self.classes)
        is_learnt = (truth >= 0) & self.seen.learnt_labels_of(prints)
        if not len(scored := np.flatnonzero((truth >= 0) & ~is_learnt)):
            cause = (
                "The model has learnt from every one of these labels"
                if is_learnt.any()
                else "No row has a label"
            )
            raise InputError(f"{cause}, so none can score it. Label other rows of the target.")
        if is_learnt.any():
            _log.warning("Left out %s rows that the model was trained on.", f"{is_learnt.sum():,}")
        rows, truth = _take(rows, scored), truth[scored]
        matrix = self.features(rows, progress)
        models = {"adapted": self, "unadapted": self.unadapted()}
        both = {name: model.adapted.runner.probabilities(matrix) for name, model in models.items()}
        if self.shortcut:  # What is scored is what `predict` gives.
            guesses, is_settled = self.shortcut.settle(rows)
            both["adapted"][is_settled] = guesses[is_settled]
        errors = {}
        if (ratings := ratings_of(self.classes)) is not None:
            errors = {
                n: float(np.abs(models[n].ratings(p) - ratings[truth]).mean())
                for n, p in both.items()
            }
        adapted, unadapted = (probabilities.argmax(axis=1) for probabilities in both.values())
        return dataclasses.replace(
            evaluate(truth, adapted, unadapted, list(map(str, self.classes))),
            mean_absolute_error=errors,
            left_out=int(is_learnt.sum()),
            was_adapted=self.was_adapted,
            calibration_error={name: 100 * calibration_error(p, truth) for name, p in both.items()},
        )

    def save(self, folder: str | Path, overwrite: bool = False, report: str | None = None) -> None:
        """Writes a folder, whole or not at all."""
        storage.write_model(folder, *serialization.to_stored(self), report, overwrite)

    @classmethod
    def load(cls, folder: str | Path, method: str | Path | None = None) -> Self:
        """Of any released format. `method` is the file of a network of the user's own."""
        if method:
            from saim2_jax.methods import method_class

            method_class(method)  # A wrong name is no less wrong for not being needed.
        description, arrays = storage.read_model(folder)
        with storage.complaining_of(folder):
            migration.upgrade(description, arrays)
            return cls(**vars(serialization.from_stored(folder, description, arrays, method)))


def _take(rows: Documents, places: np.ndarray) -> Documents:
    return [rows[place] for place in places] if isinstance(rows, list) else rows[places]


def without_empty(
    rows: Documents, keys: Sequence[Hashable] | None
) -> tuple[Documents, list[Hashable] | None]:
    """The rows that are no empty texts, and their keys."""
    if not isinstance(rows, list):
        return rows, list(keys) if keys else None
    is_kept = [not is_blank(row) for row in rows]
    kept_rows, kept_keys = (list(itertools.compress(each or (), is_kept)) for each in (rows, keys))
    return kept_rows, kept_keys or None
