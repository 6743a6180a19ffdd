"""From documents to the `Problem` that a method gets: the road of `fit`, `run` and `sweep`."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from saim2_jax.errors import InputError
from saim2_jax.features.bridge import Bridged
from saim2_jax.features.contract import AUTO, TFIDF, FeatureRequest, Featurizer, View
from saim2_jax.features.embeddings import CentredEmbeddings
from saim2_jax.features.joined import Joined
from saim2_jax.features.languages import MIXED, encoder_for
from saim2_jax.features.pretrained.presets import E5_PREFIX, INSTRUCTION_PREFIX, PRESETS
from saim2_jax.features.problem import Examples, Problem, TargetLabels
from saim2_jax.features.registry import fit_features, fit_views
from saim2_jax.io.documents import TEXTS, Documents, form_of
from saim2_jax.io.labels import label_key
from saim2_jax.linear.examples import NEGATIVE, NEUTRAL, POSITIVE, examples_of, sentiment_ranks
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
    uncounted: np.ndarray | None = None  # as in `Problem`

    @property
    def is_text(self) -> bool:
        """As opposed to counts or other numbers."""
        return form_of(self.source if len(self.labels) else self.target) == TEXTS

    def texts_of(self, problem: Problem) -> tuple[list[str], list[str]]:
        """The texts of a problem's source, with any seed examples, and those of its target.

        Args:
            problem: What `prepare` made of this material.
        """
        examples = examples_of(len(problem.classes))[0] if problem.examples else []
        return [*self.source, *examples], list(self.target)

    def problem(self, views: Mapping[str, View], examples: Examples | None = None) -> Problem:
        """The material as features.

        Args:
            views: Of its documents, as for `Problem.of`.
            examples: If its source ends in the seed examples.
        """
        return Problem.of(
            views,
            self.labels,
            self.classes,
            domains=self.domains,
            target_labels=self.target_labels,
            uncounted=self.uncounted,
            examples=examples,
        )


def resolved(request: FeatureRequest, material: Material) -> FeatureRequest:
    """The request with a name in place of `auto`.

    Args:
        request: Which features.
        material: Its language decides.
    """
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
    """Fits the features, and makes the problem. Its source has no rows if only labels teach.

    Args:
        request: Which features.
        material: What there is to learn from.
        takes_examples: Whether the seed examples join a source of sentiments, and the texts' words
            join a pretrained encoder as a second view. With no source, the examples always serve.
        progress: Is told how the work goes.
        holder: Names the documents in a message.
    """
    request, examples = resolved(request, material), None
    if material.is_text and (takes_examples or not material.source or _is_english_preset(request)):
        ranks = class_ranks(request, material, progress)
        if ranks is None:
            _log.info("The seed examples stay out, as they do not tell these classes apart.")
            # The instruction turns the vectors to sentiment, and erases the subject.
            if _is_english_preset(request) and request.name != MIXED:
                request = request._replace(prefix=E5_PREFIX)
        elif takes_examples or not material.source:
            texts, of_texts = examples_of(len(ranks))
            examples = Examples(len(texts), ranks, _is_english_preset(request))
            labels = np.r_[material.labels, np.argsort(ranks)[of_texts]].astype(np.int32)
            material = material._replace(source=[*material.source, *texts], labels=labels)
            request = request._replace(public_texts=frozenset(texts))
    if not (len(material.labels) or material.target_labels):
        raise InputError("Only texts can be classified without any labels.")
    if request.name == MIXED and not examples:  # Its map would have too few texts to learn from.
        request = request._replace(name="multilingual")
    request = request._replace(keeps_lengths=takes_examples)
    domains = material.source, material.target
    featurizer, views = fit_views(request, *domains, progress, holder)
    if takes_examples and isinstance(featurizer, CentredEmbeddings | Bridged):
        encoder = featurizer, views[featurizer.name]
        words = request._replace(name=TFIDF, prefix=None)
        with contextlib.suppress(InputError):  # A handful of texts may have no word in common.
            featurizer, views = Joined.of(encoder, fit_features(words, *domains))
    return featurizer, material.problem(views, examples)


def class_ranks(
    request: FeatureRequest, material: Material, progress: Progress
) -> np.ndarray | None:
    """As `sentiment_ranks`. Without a source, the usual names are taken at their word.

    Args:
        request: Which features, by name.
        material: Texts, with their labels.
        progress: Is told how the work goes.
    """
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
    words = FeatureRequest(is_private=False, normalises=request.normalises)  # They are not saved.
    judge = encoders[0]._replace(keeps_lengths=True) if encoders else words
    _, view = fit_features(judge, examples_of(2)[0], [texts[row] for row in rows], progress)
    return sentiment_ranks(view, labels[rows], material.classes)


def _is_english_preset(request: FeatureRequest) -> bool:
    """Whether it is an English preset with its own instruction prefix, which asks for sentiment."""
    presets = (PRESETS.get(part.name.lower().replace(MIXED, "english")) for part in request.parts())
    return request.prefix is None and any(
        spec and spec.prefix == INSTRUCTION_PREFIX for spec in presets
    )
