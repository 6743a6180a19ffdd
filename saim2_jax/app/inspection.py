"""What adaptation changed, as far as can be seen without target labels."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from saim2_jax.app.bounding import shuffled
from saim2_jax.app.model import Model
from saim2_jax.features.privacy import FEWEST_TEXTS, texts_with_terms
from saim2_jax.io.documents import TEXTS, Documents, form_of
from saim2_jax.io.labels import label_key
from saim2_jax.io.tokens import tokens

MAX_TARGET_ROWS = 5_000
_PLOTTED_ROWS = 500
_CANDIDATE_WORDS = 1_000
_LISTED = 12
_BEFORE_UNSPACED = "\u0e00"  # Thai, which is the first script without spaces, begins here.


class Projection(NamedTuple):
    """The hidden layer's first two principal components, scaled into the unit square."""

    source: np.ndarray  # [rows, 2]
    source_classes: np.ndarray  # [rows]
    target: np.ndarray  # [rows, 2]


class WordShift(NamedTuple):
    """A word's lean towards a class, in standard deviations of the leans of all words."""

    word: str
    texts: int
    before: float
    after: float


class UncertainText(NamedTuple):
    row: int  # Its index in the target.
    prediction: str
    confidence: float


@dataclasses.dataclass(frozen=True)
class Inspection:
    classes: list[str]
    target_rows: int  # How many were looked at.
    changed_share: float  # Of the target's rows, those whose prediction changed.
    before: Projection
    after: Projection
    shifts: dict[str, list[WordShift]]  # By the class that they moved towards.
    least_certain: list[UncertainText]


def inspect(
    model: Model, source: Documents, labels: Sequence[str], target: Documents
) -> Inspection:
    """Looks at a model through the texts that it was fitted on. The source may have none."""
    classes = [str(name) for name in model.classes]
    index = {label_key(name): i for i, name in enumerate(classes)}
    index = {label: index[label_key(label)] for label in set(labels)}
    source_classes = np.array([index[label] for label in labels], int)
    source_rows = shuffled(len(source))[:_PLOTTED_ROWS]
    target_rows = shuffled(len(target))[:MAX_TARGET_ROWS]
    target_texts = [target[i] for i in target_rows]
    plotted = model.features([*(source[i] for i in source_rows), *target_texts[:_PLOTTED_ROWS]])
    target_matrix = model.features(target_texts)
    networks = model.baseline.runner, model.adapted.runner
    before, after = (network.probabilities(target_matrix) for network in networks)
    old, new = (_project(n.embeddings(plotted, 0), source_classes[source_rows]) for n in networks)
    return Inspection(
        classes=classes,
        target_rows=len(target_rows),
        changed_share=float(np.mean(before.argmax(axis=1) != after.argmax(axis=1))),
        before=old,
        after=new,
        shifts=_word_shifts(model, target_texts) if form_of(target_texts) == TEXTS else {},
        least_certain=[
            UncertainText(int(target_rows[i]), classes[after[i].argmax()], float(after[i].max()))
            for i in np.argsort(after.max(axis=1), kind="stable")[:_LISTED]
        ],
    )


def _project(embeddings: np.ndarray, source_classes: np.ndarray) -> Projection:
    """The source's rows come first."""
    points, sources = embeddings.astype(np.float64), len(source_classes)
    points = np.pad(points, ((0, 0), (0, 1)))  # Gives a layer of one unit a second axis.
    if np.ptp(points, axis=0).any():
        points -= points.mean(axis=0)
        points = points @ np.linalg.svd(points, full_matrices=False).Vh[:2].T
    points = points[:, :2] - points[:, :2].min(axis=0)
    points /= np.maximum(points.max(axis=0), 1e-9)
    # A component's sign is arbitrary; with the first class on the left, two plots compare.
    if sources and np.sum(points[:sources, 0][source_classes == source_classes.min()] - 0.5) > 0:
        points[:, 0] = 1 - points[:, 0]
    return Projection(points[:sources], source_classes, points[sources:])


def _word_shifts(model: Model, texts: Sequence[str]) -> dict[str, list[WordShift]]:
    """Shows each frequent target word to both models as a text of its own."""
    [counts] = texts_with_terms([texts], _words)  # The report lies in the model's folder.
    words = [word for word, count in counts.most_common(_CANDIDATE_WORDS) if count >= FEWEST_TEXTS]
    if len(words) < 2:
        return {}
    before, after = (_leans(m.predict(words)[0]) for m in (model.unadapted(), model))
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
    """`[words, classes]`, standardised, as adaptation makes a model surer of everything."""
    logits = np.log(np.maximum(probabilities, 1e-30))
    logits -= logits.mean(axis=1, keepdims=True)
    logits -= np.median(logits, axis=0)
    return logits / max(logits.std(), 1e-9)
