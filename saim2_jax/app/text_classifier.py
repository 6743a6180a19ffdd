"""The estimator for lists of strings: features and classifier in one, which can be saved."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils import Tags

from saim2_jax.app.classes import decisions, one_column
from saim2_jax.app.conventions import (
    AdaptingClassifier,
    grouped,
    weighted_rows,
    whole_target,
)
from saim2_jax.app.counting import count_shares
from saim2_jax.app.estimator import SAIM2Classifier
from saim2_jax.app.explanation import explain
from saim2_jax.app.model import Model, Prediction
from saim2_jax.app.options import DEFAULT_SEEDS, SELF_TRAINING
from saim2_jax.app.report import render_report
from saim2_jax.app.serialization import load_model, save_model
from saim2_jax.app.unhappy_class import class_to_explain, class_to_headline
from saim2_jax.errors import InputError
from saim2_jax.features.contract import AUTO, Featurizer
from saim2_jax.io.corpus import Corpus
from saim2_jax.io.documents import Document, is_missing_value
from saim2_jax.io.labels import label_text, unify_labels
from saim2_jax.io.tables.table import MAX_TEXT_CHARACTERS
from saim2_jax.io.theme_lists import theme_list
from saim2_jax.progress import Progress, silent

if TYPE_CHECKING:
    from saim2_jax.app.themes import Themes

_log = logging.getLogger(__name__)


class SAIM2TextClassifier(AdaptingClassifier):
    """`SAIM2Classifier` on texts. `saim2 fit` saves one of these, and `load` reads it.

    Args:
        features: "auto" takes the pretrained encoder that suits the texts' language: "english" or
            "multilingual". Or "english-large", "english-largest", a model's name or folder, or
            "tfidf", which needs no download; or several, as in "tfidf+english".
        prefix: Put before each text that an encoder reads. None is the encoder's usual one.
        tune_layers, tune_steps, tune_rate: To train the encoder's top; see docs/experiments.md.
        method: By default "self_training", which fits linear heads. Any other trains networks.
        abstain: Whether non-answers and texts that it cannot read get no class. Set it to False
            for scikit-learn's metrics, which need a class for every text.
        settings, seeds, random_state, middle_class: As for `SAIM2Classifier`.

    Attributes:
        classes_, method_, shares_, findings_, warnings_: As for `SAIM2Classifier`.
        classifier_: The same model as a `SAIM2Classifier`. It has no cascade, and never abstains.
        featurizer_: Its `transform(texts)` gives the rows that `classifier_` takes.
        metadata_: A dictionary of JSON values that is saved and loaded with the model.
    """

    def __init__(
        self,
        features: str = AUTO,
        method: str = SELF_TRAINING,
        *,
        settings: Mapping[str, Any] | None = None,
        seeds: int = DEFAULT_SEEDS,
        random_state: int | np.random.RandomState | None = 0,
        prefix: str | None = None,
        middle_class: Any = None,
        tune_layers: int | None = None,
        tune_steps: int | None = None,
        tune_rate: float | None = None,
        abstain: bool = True,
    ) -> None:
        self.features = features
        self.method = method
        self.settings = settings
        self.seeds = seeds
        self.random_state = random_state
        self.prefix = prefix
        self.middle_class = middle_class
        self.tune_layers = tune_layers
        self.tune_steps = tune_steps
        self.tune_rate = tune_rate
        self.abstain = abstain

    def fit(
        self,
        X: Iterable[Document] | None = None,
        y: Iterable[Any] | None = None,
        X_target: Iterable[Document] | None = None,
        y_target: Iterable[Any] | None = None,
        *,
        hand_picked: Any = False,
        sifted: bool = False,
        skipped: Any = False,
        uncounted: Any = False,
        sample_domain: Any = None,
        sample_weight: Any = None,
        progress: Progress = silent,
    ) -> Self:
        """Trains on labelled texts, and adapts to the target's.

        Args:
            X: The source's texts. Without any, the classes are those of `y_target`, or else
                negative and positive.
            y: Their labels.
            X_target: The target's texts.
            y_target, hand_picked, sifted, skipped, uncounted: As for `SAIM2Classifier`.
            sample_domain: A number for each text's source, from 0 or 1, if there are several.
            sample_weight, progress: As for `SAIM2Classifier`.
        """
        X_target = whole_target(X, X_target)
        if (X is None) != (y is None) or (X is None and X_target is None):
            raise InputError(
                "Give labelled texts as X and y, or unlabelled ones as X_target, or both."
            )
        texts, labels = self._rows([] if X is None else X, "X"), _labels([] if y is None else y)
        if X is not None and (not texts or len(texts) != len(labels)):
            raise InputError(f"X has {len(texts)} texts and y has {len(labels)} labels.")
        domains = _domains(sample_domain, len(texts))
        target = [] if X_target is None else self._rows(X_target, "X_target")
        if X_target is not None and not target:
            raise InputError("X_target has no rows. Leave it out to train without adaptation.")
        if sample_weight is not None:
            rows = weighted_rows(sample_weight, np.ones(len(texts), bool))
            texts, labels, domains = [texts[row] for row in rows], labels[rows], domains[rows]
        return self._fit(
            texts,
            labels,
            domains,
            target,
            y_target,
            progress,
            hand_picked=hand_picked,
            sifted=sifted,
            skipped=skipped,
            uncounted=uncounted,
        )

    @property
    def classifier_(self) -> SAIM2Classifier:
        """The model without its featurizer."""
        options = self.model_.options._replace(kind=self.model_.kind)
        model = dataclasses.replace(self.model_, featurizer=None, cascade=None, screen=None)
        return SAIM2Classifier.of(dataclasses.replace(model, options=options))

    @property
    def featurizer_(self) -> Featurizer:
        """What turns texts into the rows of `classifier_`."""
        assert self.model_.featurizer is not None
        return self.model_.featurizer

    def predict_proba(self, X: Iterable[Document], *, progress: Progress = silent) -> np.ndarray:
        """`[texts, classes]`. A text that gets no class has even ones, and a missing value NaN.

        Args:
            X: The texts.
            progress: As for `fit`.
        """
        return self._in_order(self._predict(X, progress).probabilities)

    def predict_known(
        self, X: Iterable[Document], *, progress: Progress = silent
    ) -> tuple[np.ndarray, np.ndarray]:
        """`predict_proba`, and in place of its warning whether each text has an answer.

        Args:
            X: The texts.
            progress: As for `fit`.
        """
        probabilities, is_known, *_ = self._prediction(X, progress)
        return self._in_order(probabilities), is_known

    def predict(
        self, X: Iterable[Document], *, unsure_below: float = 0, progress: Progress = silent
    ) -> np.ndarray:
        """The likeliest label of each text, or None for one that gets no class.

        Args:
            X: The texts.
            unsure_below: Below this probability, the answer is "unsure".
            progress: As for `fit`.
        """
        probabilities, *_, screened = self._predict(X, progress)
        labels = decisions(self._in_order(probabilities), self.classes_, unsure_below)
        if screened.is_answered.all():
            return labels
        return np.where(screened.is_answered, labels.astype(object), np.array(None))

    def _prediction(self, X: Iterable[Document], progress: Progress) -> Prediction:
        """A missing value gets no class, even from a model that answers every text."""
        X = list(X) if isinstance(X, Iterator) else X
        found = super()._prediction(X, progress)
        is_missing = np.array([is_missing_value(text) for text in X], bool)
        found.probabilities[is_missing] = np.nan
        screened = found.screened.with_unknown(is_missing)
        return found._replace(is_known=found.is_known & ~is_missing, screened=screened)

    def _predict(self, X: Iterable[Document], progress: Progress) -> Prediction:
        found = self._prediction(X, progress)
        found.screened.set_apart().log()
        if unknown := np.sum(found.screened.is_answered & ~found.is_known):
            _log.warning(
                "%s texts have no word that the model knows, so their predictions mean nothing.",
                f"{unknown:,}",
            )
        return found

    def explain(self, X: Iterable[Document]) -> list[list[str]]:
        """For each text, the few words that did most for its prediction, the strongest first.

        Args:
            X: The texts.
        """
        return explain(self._fitted(), self._rows(X, "X"))

    def themes(
        self,
        X: Iterable[str],
        *,
        themes: str | Path | Mapping[Any, Any] | None = None,
        of: Any = None,
        by: Any = None,
        period: str | None = None,
        day_first: bool | None = None,
        progress: Progress = silent,
    ) -> "Themes":
        """How many texts speak of each theme, and how many of those are in the class `of`.

        Args:
            X, by, period, day_first: As for `shares`.
            themes: A file of them, or each one's words by its name. By default some are discovered.
            of: The class: by default the unhappy one, or else the largest.
            progress: As for `fit`.
        """
        from saim2_jax.app.themes import count_themes, read_themes  # Slow to import.

        model, texts = self._fitted(), self._rows(X, "X")
        named, place = None if themes is None else theme_list(themes), class_to_explain(model, of)
        grouping, keys = grouped(by, len(texts), period, day_first)
        predicted = self._predict_sample(texts, keys, progress=progress)
        reading = read_themes(model, place, predicted, named, progress)
        return count_themes(reading, grouping, predicted.sample.keys)

    def overview(
        self,
        X: Iterable[str],
        y: Any = None,
        *,
        of: Any = None,
        by: Any = None,
        period: str | None = None,
        day_first: bool | None = None,
        skipped: Any = False,
        title: str = "Reviews",
        themes: bool | str | Path | Mapping[Any, Any] = True,
        focus: Any = None,
    ) -> str:
        """The HTML page of `saim2 shares --report`.

        Args:
            X, y, by, period, day_first, skipped: As for `shares`, but dates go by month by default.
            of: The class. By default it is the unhappy one, or else all are shown.
            title: Of the page.
            themes: As for `themes`; or whether to discover some. With themes it quotes the texts.
            focus: The one group of `by` that it is about, beside the rest.
        """
        from saim2_jax.app.overview import PageRequest, render_overview

        model, texts = self._fitted(), self._rows(X, "X")
        named = bool(themes) if isinstance(themes, bool | None) else theme_list(themes)
        request = PageRequest(title, class_to_headline(model, of), named, focus)
        grouping, keys = grouped(by, len(texts), period, day_first, finds_dates=True)
        predicted = self._predict_sample(texts, keys, y, skipped)
        return render_overview(
            model, predicted, count_shares(model, predicted, grouping), grouping, request
        )

    def report(
        self,
        X: Iterable[Document] | None = None,
        y: Iterable[Any] | None = None,
        X_target: Iterable[Document] = (),
    ) -> str:
        """The HTML page that `saim2 fit` writes.

        Args:
            X, y: The source, as for `fit`. The page describes only the target.
            X_target: As for `fit`.
        """
        return render_report(self._fitted(), Corpus(), Corpus(self._rows(X_target, "X_target")))

    def save(
        self, folder: str | Path, *, overwrite: bool = False, report: str | None = None
    ) -> None:
        """Writes the model as a folder, whole or not at all.

        Args:
            folder: Where.
            overwrite: Whether a model that is there may be replaced.
            report: An HTML page to lie beside it.
        """
        save_model(self._fitted(), folder, overwrite, report)

    @classmethod
    def load(cls, folder: str | Path, *, method: str | Path | None = None) -> Self:
        """The model that `save` or `saim2 fit` wrote. It predicts exactly as it did.

        Args:
            folder: Where it is.
            method: The file of a network of your own. No code is run that you do not name.
        """
        return cls()._with(load_model(folder, method))

    def _become(self, model: Model) -> Self:
        self.metadata_ = model.metadata
        return super()._become(model)

    def _fitted(self) -> Model:
        return dataclasses.replace(super()._fitted(), metadata=self.metadata_)

    def _rows(self, X: Iterable[Document], name: str) -> list[Document]:
        # A string or a data frame can be iterated too, and would give letters or column names.
        if isinstance(X, str | bytes | Mapping) or getattr(X, "ndim", 1) != 1:
            raise InputError(f"{name} must be a list of texts, not one {type(X).__name__}.")
        texts = ["" if is_missing_value(text) else text for text in X]
        for index, text in enumerate(texts):
            if not isinstance(text, Document):
                raise InputError(
                    f"{name}[{index}] is {type(text).__name__}, not a text. For feature matrices"
                    " use SAIM2Classifier."
                )
            if isinstance(text, str) and len(text) > MAX_TEXT_CHARACTERS:
                raise InputError(
                    f"{name}[{index}] is over the limit of {MAX_TEXT_CHARACTERS:,} characters."
                )
        return texts

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def _domains(sample_domain: Any, rows: int) -> np.ndarray:
    numbers = (
        [0] * rows if sample_domain is None else one_column(sample_domain, "sample_domain", rows)
    )
    if not all(isinstance(number, Real) and number >= 0 for number in numbers):  # type: ignore[operator]
        raise InputError("sample_domain must be numbers from 0 up. Give the target as X_target.")
    return np.array(numbers)


def _labels(y: Iterable[Any]) -> np.ndarray:
    """Numbers and booleans as they are; strings in one spelling for each class."""
    labels = one_column(y, "y")
    spelt = [label_text(label) for label in labels]
    for index, label in enumerate(labels):
        if not spelt[index] or not np.isscalar(label):
            raise InputError(f"y[{index}] is {label!r}, not a label. Leave that row out.")
    if not labels:
        return np.array([])
    unified = unify_labels(spelt, lambda index: f"y[{index}]", in_python=True)
    return np.array(unified if any(isinstance(label, str) for label in labels) else labels)
