"""The estimator for lists of strings: features and classifier in one, which can be saved."""

import dataclasses
import logging
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils import Tags

from saim2_jax.app.classes import decisions, one_column
from saim2_jax.app.contents import DEFAULT_METHOD, DEFAULT_SEEDS, Given
from saim2_jax.app.conventions import (
    AdaptingClassifier,
    given_of,
    grouped,
    weighted_rows,
    whole_target,
)
from saim2_jax.app.estimator import SAIM2Classifier
from saim2_jax.app.marks import Marks
from saim2_jax.app.model import Model, without_empty
from saim2_jax.app.report import render_report
from saim2_jax.errors import InputError
from saim2_jax.features.contract import AUTO, Featurizer
from saim2_jax.io.corpus import Corpus
from saim2_jax.io.documents import Document
from saim2_jax.io.labels import label_text, unify_labels
from saim2_jax.io.tables.table import MAX_TEXT_CHARACTERS
from saim2_jax.progress import Progress, silent

if TYPE_CHECKING:
    from saim2_jax.app.themes import Themes

_log = logging.getLogger(__name__)


class SAIM2TextClassifier(AdaptingClassifier):
    """`SAIM2Classifier` on texts. `saim2 fit` saves one of these, and `load` reads it.

    Args:
        features: "auto" takes the pretrained encoder that suits the texts' language: "english" or
            "multilingual". Or "english-large", a model's name or folder, or "tfidf", which needs no
            download; or several, as in "tfidf+english".
        prefix: Put before each text that an encoder reads. None is the encoder's usual one.
        tune_layers, tune_steps, tune_rate: To train the encoder's top; see docs/experiments.md.
        method, settings, seeds, random_state, middle_class: As for `SAIM2Classifier`.

    Attributes:
        classes_, method_, shares_, findings_, warnings_: As for `SAIM2Classifier`.
        classifier_: The same model as a `SAIM2Classifier`. No words settle a row for it.
        featurizer_: Its `transform(texts)` gives the rows that `classifier_` takes.
        metadata_: A dictionary of JSON values that is saved and loaded with the model.
    """

    def __init__(
        self,
        features: str = AUTO,
        method: str = DEFAULT_METHOD,
        *,
        settings: Mapping[str, Any] | None = None,
        seeds: int = DEFAULT_SEEDS,
        random_state: int | np.random.RandomState | None = 0,
        prefix: str | None = None,
        middle_class: Any = None,
        tune_layers: int | None = None,
        tune_steps: int | None = None,
        tune_rate: float | None = None,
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
        """Trains on the texts `X` with labels `y`, and adapts to the texts `X_target`.

        Without `X` and `y`, the classes are those of `y_target`, or else negative and positive.

        `y_target` has a label for some of those, and None for the others. They count as a random
        sample, but for those that `hand_picked` marks. `sifted`, `skipped` and `uncounted` are as
        for `SAIM2Classifier`.
        `sample_domain` numbers each text's source, from 0 or 1, if there are several.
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
        given = given_of(y_target, hand_picked, sifted, skipped, uncounted)
        return self._become(
            Model.fit(self._options(), texts, labels, domains, target, given, progress)
        )

    @property
    def classifier_(self) -> SAIM2Classifier:
        options = self.model_.options._replace(kind=self.model_.kind)
        return SAIM2Classifier.of(
            dataclasses.replace(self.model_, featurizer=None, options=options, shortcut=None)
        )

    @property
    def featurizer_(self) -> Featurizer:
        assert self.model_.featurizer is not None
        return self.model_.featurizer

    def predict_proba(self, X: Iterable[Document], *, progress: Progress = silent) -> np.ndarray:
        """`[texts, classes]`. It warns of texts in which the model knows no word."""
        probabilities, is_known = self.predict_known(X, progress=progress)
        if unknown := np.sum(~is_known):
            _log.warning(
                "%s texts have no word that the model knows, so their predictions mean nothing.",
                f"{unknown:,}",
            )
        return probabilities

    def predict_known(
        self, X: Iterable[Document], *, progress: Progress = silent
    ) -> tuple[np.ndarray, np.ndarray]:
        """`predict_proba`, and in place of its warning whether each text has a known word."""
        probabilities, is_known, _ = self._fitted().predict(self._rows(X, "X"), progress)
        return self._in_order(probabilities), is_known

    def predict(
        self, X: Iterable[Document], *, unsure_below: float = 0, progress: Progress = silent
    ) -> np.ndarray:
        """The likeliest label of each text; or "unsure" if it is less likely than that."""
        probabilities = self.predict_proba(X, progress=progress)
        return decisions(probabilities, self.classes_, unsure_below)

    def explain(self, X: Iterable[Document]) -> list[list[str]]:
        """For each text, the few words that did most for its prediction, the strongest first."""
        return self._fitted().explain(self._rows(X, "X"))

    def themes(
        self,
        X: Iterable[str],
        *,
        of: Any = None,
        by: Any = None,
        period: str | None = None,
        day_first: bool | None = None,
        progress: Progress = silent,
    ) -> "Themes":
        """What the texts of the class `of` are about: by default, the most negative ones.

        The other arguments are as for `shares`.
        """
        from saim2_jax.app.themes import ThemeSample  # Slow to import.

        model, texts = self._fitted(), self._rows(X, "X")
        grouping, keys = grouped(by, len(texts), period, day_first)
        texts, keys = without_empty(texts, keys)
        sample = ThemeSample(model, model.class_to_explain(of))
        for batch in model.survey([(texts, keys)], progress=progress):
            sample.add(batch)
        return sample.result(grouping, progress)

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
        themes: bool = True,
    ) -> str:
        """The HTML page of `saim2 shares --report`. The arguments are as for `shares`, `themes`."""
        from saim2_jax.app.overview import Overview

        model, texts = self._fitted(), self._rows(X, "X")
        grouping, keys = grouped(by, len(texts), period, day_first)
        marks = Marks.of(Given(y, skipped=skipped), "y", len(texts), model.classes)
        (_, keys), (texts, marks) = without_empty(texts, keys), marks.without_blanks(texts)
        given = model.sample_of(texts, marks)
        page = Overview(model, model.class_to_explain(of), grouping, given, None, themes)
        for batch in model.survey([(texts, keys)], given):
            page.add(batch)
        return page.page(title)

    def report(
        self,
        X: Iterable[Document] | None = None,
        y: Iterable[Any] | None = None,
        X_target: Iterable[Document] = (),
    ) -> str:
        """The HTML page that `saim2 fit` writes, from the texts that were given to `fit`."""
        source = (
            Corpus()
            if X is None or y is None
            else Corpus(self._rows(X, "X"), list(map(str, _labels(y))))
        )
        return render_report(self._fitted(), source, Corpus(self._rows(X_target, "X_target")))

    def save(
        self, folder: str | Path, *, overwrite: bool = False, report: str | None = None
    ) -> None:
        """Writes the model as a folder, whole or not at all, with the HTML `report` if given."""
        self._fitted().save(folder, overwrite, report)

    @classmethod
    def load(cls, folder: str | Path, *, method: str | Path | None = None) -> Self:
        """The model that `save` or `saim2 fit` wrote. It predicts exactly as it did.

        A network of your own needs its file as `method`: no code is run that you do not name.
        """
        return cls()._with(Model.load(folder, method))

    def _become(self, model: Model) -> Self:
        self.metadata_ = model.metadata
        return super()._become(model)

    def _fitted(self) -> Model:
        return dataclasses.replace(super()._fitted(), metadata=self.metadata_)

    def _rows(self, X: Iterable[Document], name: str) -> list[Document]:
        # A string or a data frame can be iterated too, and would give letters or column names.
        if isinstance(X, str | bytes | Mapping) or getattr(X, "ndim", 1) != 1:
            raise InputError(f"{name} must be a list of texts, not one {type(X).__name__}.")
        texts = list(X)
        for index, text in enumerate(texts):
            if not isinstance(text, Document):
                raise InputError(
                    f'{name}[{index}] is {type(text).__name__}, not a text. Put "" for a missing'
                    " one; for feature matrices use SAIM2Classifier."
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
