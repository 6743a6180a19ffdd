"""What adaptation changed, as far as can be seen without target labels."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from saim2_jax.app.model import Model
from saim2_jax.app.sampling import lots_of
from saim2_jax.app.unhappy_class import class_to_explain
from saim2_jax.features.languages import ENGLISH_FUNCTION_WORDS
from saim2_jax.features.privacy import FEWEST_TEXTS, texts_with_terms
from saim2_jax.io.documents import TEXTS, Documents, form_of
from saim2_jax.io.tokens import tokens

MAX_TARGET_ROWS = 5_000
_BINS = 20
_CANDIDATE_WORDS = 1_000
_LISTED = 12
_BEFORE_UNSPACED = "\u0e00"  # Thai, which is the first script without spaces, begins here.


class WordShift(NamedTuple):
    """A word's lean towards a class, in standard deviations of the leans of all words."""

    word: str
    texts: int
    before: float
    after: float


class UncertainText(NamedTuple):
    """A text that is worth reading, by its place."""

    row: int  # Its index in the target.
    prediction: str
    confidence: float


@dataclasses.dataclass(frozen=True)
class Inspection:
    """What the report of `fit` shows."""

    classes: list[str]
    target_rows: int  # How many were looked at.
    changed_share: float  # Of the target's rows, those whose prediction changed.
    plotted: str  # The class whose probability the histograms show.
    before: np.ndarray  # [bins]: the share of the rows in each equal bin of that probability.
    after: np.ndarray
    shifts: dict[str, list[WordShift]]  # By the class that they moved towards.
    least_certain: list[UncertainText]


def inspect(model: Model, target: Documents) -> Inspection:
    """Looks at a model through a sample of the texts that it was fitted on.

    Args:
        model: A fitted one.
        target: Its target's documents.
    """
    classes, place = [str(name) for name in model.classes], class_to_explain(model) or 0
    target_rows = np.argsort(lots_of(len(target)))[:MAX_TARGET_ROWS]
    *_, features, screened = model.read([target[row] for row in target_rows])
    assert features is not None
    # In a language that it cannot read, the report still shows what the model would say.
    shown = np.flatnonzero(screened.is_answered | ~screened.is_answered.any())
    target_rows, target_texts = target_rows[shown], [screened.texts[row] for row in shown]
    features = features[shown]
    before, after = (each.probabilities(features) for each in (model.baseline, model.adapted))
    return Inspection(
        classes=classes,
        target_rows=len(target_rows),
        changed_share=float(np.mean(before.argmax(axis=1) != after.argmax(axis=1))),
        plotted=classes[place],
        before=np.histogram(before[:, place], _BINS, (0, 1))[0] / len(before),
        after=np.histogram(after[:, place], _BINS, (0, 1))[0] / len(after),
        shifts=_word_shifts(model, target_texts) if form_of(target_texts) == TEXTS else {},
        least_certain=[
            UncertainText(int(target_rows[i]), classes[after[i].argmax()], float(after[i].max()))
            for i in np.argsort(after.max(axis=1), kind="stable")[:_LISTED]
        ],
    )


def _word_shifts(model: Model, texts: Sequence[str]) -> dict[str, list[WordShift]]:
    """Shows each frequent target word to both models as a text of its own."""
    [counts] = texts_with_terms([texts], _words)  # The report lies in the model's folder.
    words = [word for word, count in counts.most_common(_CANDIDATE_WORDS) if count >= FEWEST_TEXTS]
    # Taken alone, a function word would seem to matter as much as any other.
    words = [word for word in words if word not in ENGLISH_FUNCTION_WORDS]
    if len(words) < 2:
        return {}
    features = model.features(words)
    before, after = (
        _leans(each.probabilities(features)) for each in (model.baseline, model.adapted)
    )
    # A word counts for the class that it ends up leaning to, not one that it merely left.
    change = np.where(after == after.max(axis=1, keepdims=True), after - before, 0)
    shifts = {
        str(name): [
            WordShift(words[i], counts[words[i]], float(before[i, k]), float(after[i, k]))
            for i in np.argsort(-change[:, k], kind="stable")[:_LISTED]
            if change[i, k] > 0
        ]
        for k, name in enumerate(model.classes)
    }
    return {name: listed for name, listed in shifts.items() if listed}


def _words(text: str) -> list[str]:
    """In scripts without spaces, pairs of characters are the nearest to words."""
    words = tokens(text)
    if max(words, default="") > _BEFORE_UNSPACED:
        pairs = itertools.pairwise(words)
        words += [a + b for a, b in pairs if len(a + b) == 2 and min(a, b) > _BEFORE_UNSPACED]
    return words


def _leans(probabilities: np.ndarray) -> np.ndarray:
    """`[words, classes]`, standardised, since one model may be surer of everything."""
    logits = np.log(np.maximum(probabilities, 1e-30))
    logits -= logits.mean(axis=1, keepdims=True)
    logits -= np.median(logits, axis=0)
    return logits / max(logits.std(), 1e-9)
