"""From documents to the `Problem` that a method gets: the road of `fit`, `run` and `sweep`."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.errors import InputError
from saim2_jax.features.contract import AUTO, TFIDF, FeatureRequest, Featurizer, View
from saim2_jax.features.embeddings import CentredEmbeddings
from saim2_jax.features.examples import NEGATIVE, NEUTRAL, POSITIVE, examples_of, sentiment_ranks
from saim2_jax.features.joined import Joined, views_of
from saim2_jax.features.languages import encoder_for
from saim2_jax.features.pretrained.presets import E5_PREFIX, PRESETS, QUESTION
from saim2_jax.features.problem import Examples, Problem, TargetLabels
from saim2_jax.features.registry import fit_features
from saim2_jax.io.documents import TEXTS, Documents, form_of
from saim2_jax.io.labels import label_key
from saim2_jax.progress import Progress, silent

_JUDGED_ROWS, _JUDGED_OF_A_CLASS = 600, 150  # They show whether the classes are sentiments.
_log = logging.getLogger(__name__)


class Material(NamedTuple):
    """What there is to learn from. The source may have no documents."""

    source: Documents
    labels: np.ndarray  # [N], indices into the classes
    target: Documents
    classes: Sequence[str]
    domains: np.ndarray | None = None
    target_labels: TargetLabels | None = None

    @property
    def is_text(self) -> bool:
        return form_of(self.source if len(self.labels) else self.target) == TEXTS

    def problem(self, views: Mapping[str, View], **more: Any) -> Problem:
        return Problem.of(
            views,
            self.labels,
            self.classes,
            domains=self.domains,
            target_labels=self.target_labels,
            **more,
        )

    def with_labelled_target_as_source(self) -> "Material":
        """A copy shares its row's fold, so it vouches for nothing."""
        if self.target_labels is None:
            raise InputError("Only texts can be classified without any labels.")
        rows, labels, _ = self.target_labels
        return self._replace(source=[self.target[row] for row in rows], labels=labels)


def resolved(request: FeatureRequest, material: Material) -> FeatureRequest:
    """With a name in place of `auto`."""
    if request.name.lower() != AUTO:
        return request
    if request.token_limits or not material.is_text:
        return request._replace(name=TFIDF)
    return request._replace(name=encoder_for(material.source, material.target))


def prepare(
    request: FeatureRequest,
    material: Material,
    takes_examples: bool,
    progress: Progress = silent,
    holder: str = "the source",
) -> tuple[Featurizer, Problem]:
    """Fits the features. `holder` names the documents in a message.

    For a method that `takes_examples`, they join a source of sentiments, and the texts' words join
    a pretrained encoder as a second view. With no source, any method gets the examples.
    """
    request, examples = resolved(request, material), None
    if material.is_text and (
        takes_examples or not material.source or request != _without_question(request)
    ):
        ranks = _ranks(request, material, progress)
        if ranks is None:
            _log.info("The example texts stay out, as they do not tell these classes apart.")
            request = _without_question(request)
        elif takes_examples or not material.source:
            texts, of_texts = examples_of(len(ranks))
            examples = Examples(len(texts), ranks)
            labels = np.r_[material.labels, np.argsort(ranks)[of_texts]].astype(np.int32)
            material = material._replace(source=[*material.source, *texts], labels=labels)
    if not len(material.labels):
        material = material.with_labelled_target_as_source()
    request = request._replace(keeps_lengths=takes_examples)
    domains = material.source, material.target
    featurizer, view = fit_features(request, *domains, progress, holder)
    if takes_examples and isinstance(featurizer, CentredEmbeddings):
        words = FeatureRequest(is_private=request.is_private)
        with contextlib.suppress(InputError):  # A handful of texts may have no word in common.
            featurizer, view = Joined.of((featurizer, view), fit_features(words, *domains))
    return featurizer, material.problem(views_of(featurizer, view), examples=examples)


def _ranks(request: FeatureRequest, material: Material, progress: Progress) -> np.ndarray | None:
    """As `sentiment_ranks`. Without a source, the usual names are taken at their word."""
    keys = [label_key(name) for name in material.classes]
    texts, labels = list(material.source), material.labels
    if given := material.target_labels:
        texts += [material.target[row] for row in given.rows]
        labels = np.r_[labels, given.labels]
    if not material.source and {NEGATIVE, POSITIVE} <= set(keys):
        others = [c for c, key in enumerate(keys) if key not in (NEGATIVE, POSITIVE, NEUTRAL)]
        if len(keys) <= 3 and not np.isin(others, labels).any():
            return np.array([{NEGATIVE: 0, POSITIVE: len(keys) - 1}.get(key, 1) for key in keys])
    order = np.random.default_rng(0).permutation(len(labels))
    most = min(_JUDGED_OF_A_CLASS, _JUDGED_ROWS // len(keys))
    rows = np.concatenate([order[labels[order] == c][:most] for c in range(len(keys))])
    encoders = [part for part in request.parts() if part.name and not part.counts_terms]
    words = FeatureRequest(is_private=False)  # They only judge, and are not saved.
    judge = encoders[0]._replace(keeps_lengths=True) if encoders else words
    _, view = fit_features(judge, examples_of(2)[0], [texts[row] for row in rows], progress)
    return sentiment_ranks(view, labels[rows], material.classes)


def _without_question(request: FeatureRequest) -> FeatureRequest:
    """It turns the vectors towards sentiment, and so erases the subject."""
    presets = (PRESETS.get(part.name.lower()) for part in request.parts())
    asks = request.prefix is None and any(spec and spec.prefix == QUESTION for spec in presets)
    return request._replace(prefix=E5_PREFIX) if asks else request
