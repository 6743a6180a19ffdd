"""Sorts passages into a few topics, by a pretrained encoder's vectors and k-means."""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.preprocessing import normalize

from saim2_jax.app.passages import names_in, without
from saim2_jax.features.embeddings import embed
from saim2_jax.features.languages import encoder_for
from saim2_jax.features.pretrained.presets import PRESETS, EncoderSpec
from saim2_jax.features.privacy import may_hold_contact
from saim2_jax.io.tokens import WRITTEN_WORD
from saim2_jax.progress import Progress

Encode = Callable[[Sequence[str]], np.ndarray]
NO_TOPIC = -1

_ENGLISH = EncoderSpec(
    "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", length=64
)
_MULTILINGUAL = PRESETS["multilingual"]._replace(layer=None, length=64)
# A passage that is near to one of these gives only a verdict, and no reason for it.
_VERDICTS = (
    "This is terrible.", "The worst ever.", "Very bad app.", "Worst experience.", "Bad product.",
    "I am so disappointed.", "A waste of time and money.", "I do not recommend it.",
    "Do not buy this.", "Please fix this issue.", "Sadly I had to return it.", "It is going back.",
    "I really wanted to love it.", "One star.", "Useless.", "This is great.", "I love it.",
    "Highly recommended.", "Very good app.", "Excellent product.", "Thank you so much.",
    "Not good enough.", "Never again.", "A very disappointing experience.", "Shame on you.",
    "I wanted to love this, but it was not for me.",
)  # fmt: skip
_VERDICT_COSINE = 0.55
_NEIGHBOUR_COSINE = 0.6  # Two passages that are nearer than this say the same.
_REASON_ODDS = 2  # A reason is given at least this many times as often in its class as elsewhere.
_MOST_TOPICS, _PASSAGES_A_TOPIC = 10, 8
_MERGING_COSINE = 0.5  # Two clusters whose centres are this near are one topic.
_MEMBER_COSINE = 0.2  # A passage that is no nearer to any centre has no topic.
# If the other classes' texts have this many times their mean variance along a direction, that
# direction gets half the weight.
_SUBJECT_VARIANCE = 3
# A title has up to 3 of the 25 best phrases, among those that 3 passages use.
_CANDIDATES, _PHRASES, _FEWEST_USES = 25, 3, 3
_FILLERS = ENGLISH_STOP_WORDS - {"not", "no", "bill", "call", "thin", "thick", "empty", "fire"}
_FILLERS |= {"like", "did", "does", "just", "really", "got", "took", "felt", "looked", "absolute"}
_NEGATIONS = {"not", "no"}


def topic_encoder(texts: Sequence[str], progress: Progress) -> Encode:
    """The cached encoder for topics: an English one if the texts are English, and else a
    multilingual one.

    Args:
        texts: Texts that show the language.
        progress: Is told how far the encoding is.
    """
    from saim2_jax.features.pretrained import encoders  # Slow to import.

    is_english = encoder_for([], texts) == "english"
    spec, encode = encoders.load(_ENGLISH if is_english else _MULTILINGUAL)
    return lambda passages: embed(passages, spec, encode, progress)


@dataclasses.dataclass(frozen=True, eq=False)
class Topics:
    """The topics of one class's passages.

    Plain clusters would follow what is reviewed, and not what is said of it. So names are taken
    out,
    and the directions along which the other classes' texts vary get less weight: those texts have
    the
    same subjects, and other things to say.
    """

    encode: Encode
    names: frozenset[str]
    verdicts: np.ndarray  # [v, h]: the vectors of `_VERDICTS`
    known: np.ndarray  # [m, h]: the class's passages, and similar ones from other classes' texts
    votes: np.ndarray  # [m]: each one's vote, for or against, on whether a neighbour is a reason
    mean: np.ndarray  # [h]: of the passages that give a reason
    damping: np.ndarray  # [h, h]: shrinks the directions that tell subjects apart
    centres: np.ndarray  # [topics, h]

    @classmethod
    def fit(
        cls,
        passages: Sequence[str],
        texts: int,
        others: Sequence[str],
        false_alarms: Sequence[str],
        encode: Encode,
    ) -> Self:
        """Clusters the passages that give a reason.

        Args:
            passages: The passages of the class's texts.
            texts: How many texts those came from.
            others: Texts of the other classes.
            false_alarms: The passages of `others` that sound like the class, as "I bought it in
                May" may. What every class says is no reason.
            encode: From n texts to unit vectors `[n, h]`.
        """
        names = names_in([*passages, *others])
        verdicts = encode(_VERDICTS)
        width = verdicts.shape[1]
        known = encode([without(names, passage) for passage in (*passages, *false_alarms)])
        # The first vote makes up for the different numbers of texts on the two sides.
        votes = np.repeat([len(others) / texts, -_REASON_ODDS], [len(passages), len(false_alarms)])
        damping = np.eye(width)
        if len(others) > 1:
            damping = _damping(encode([without(names, text) for text in others]))
        no_mean, no_centres = np.zeros_like(known[0]), np.zeros((0, width), verdicts.dtype)
        topics = cls(encode, names, verdicts, known, votes, no_mean, damping, no_centres)

        vectors, has_reason = topics._vectors(passages)
        if not has_reason.any():
            return topics
        reasons = vectors[has_reason]
        topics = dataclasses.replace(topics, mean=reasons.mean(axis=0))
        return dataclasses.replace(topics, centres=_centres(topics._projected(reasons)))

    def _projected(self, vectors: np.ndarray) -> np.ndarray:
        """Vectors `[n, h]` in the space of the clusters: centred, damped and normalised."""
        return normalize((vectors - self.mean) @ self.damping)

    def _vectors(self, passages: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The encoder's vectors `[n, h]`, and whether each passage gives a reason `[n]`."""
        bare = [without(self.names, passage) for passage in passages]
        vectors, has_words = self.encode(bare), [any(map(str.isalpha, each)) for each in bare]
        is_verdict = (vectors @ self.verdicts.T).max(axis=1) >= _VERDICT_COSINE
        blocks = np.array_split(vectors, len(vectors) // 500 + 1)
        votes = np.concatenate(
            [(block @ self.known.T > _NEIGHBOUR_COSINE) @ self.votes for block in blocks]
        )
        return vectors, ~is_verdict & (votes >= 0) & has_words

    def assign(self, passages: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """`[n]` each: a passage's topic or `NO_TOPIC`, and its cosine with that centre.

        Args:
            passages: n passages.
        """
        if not (len(passages) and len(self.centres)):
            return np.full(len(passages), NO_TOPIC), np.zeros(len(passages))
        vectors, has_reason = self._vectors(passages)
        cosines = self._projected(vectors) @ self.centres.T
        is_near = has_reason & (cosines.max(axis=1) > _MEMBER_COSINE)
        return np.where(is_near, cosines.argmax(axis=1), NO_TOPIC), cosines.max(axis=1)

    def titles(self, passages: Sequence[str], topics: np.ndarray) -> list[str]:
        """For each topic, phrases that are common in it, rare elsewhere, and near its centre.

        Args:
            passages: n passages.
            topics: `[n]`, their topics from `assign`.
        """
        counts = collections.defaultdict[int, collections.Counter[str]](collections.Counter)
        for passage, topic in dict(zip(passages, topics.tolist(), strict=True)).items():
            # A title must no more give away an address than a quotation may.
            clauses = without(self.names, passage).split(", ")
            counts[topic].update(_phrases(", ".join(c for c in clauses if not may_hold_contact(c))))
        totals, titles = sum(counts.values(), collections.Counter[str]()), list[str]()
        for topic, centre in enumerate(self.centres):
            fewest = min(_FEWEST_USES, max(counts[topic].values(), default=0))
            used = {phrase: n for phrase, n in counts[topic].items() if n >= fewest}
            # Uses in this topic, times its share of all uses. A pair of words counts double.
            weights = {p: n * n / totals[p] * len(p.split()) for p, n in used.items()}
            best = sorted(weights, key=lambda phrase: (-weights[phrase], phrase))[:_CANDIDATES]
            nearness = self._projected(self.encode(best)) @ centre if best else np.zeros(0)
            scores = np.sqrt([weights[phrase] for phrase in best]) * nearness
            title = _distinct([best[place] for place in np.argsort(-scores, kind="stable")])
            titles.append(title if title and title not in titles else f"{title} #{topic + 1}")
        return titles


def _damping(subjects: np.ndarray) -> np.ndarray:
    """`[h, h]`: a partial whitening by the covariance of the other classes' vectors `[n, h]`."""
    variances, axes = np.linalg.eigh(np.cov(subjects.T))
    # The covariance of few texts is mostly noise, so they damp less.
    reliability = len(subjects) / (len(subjects) + len(axes) / 4)
    halving_variance = _SUBJECT_VARIANCE * variances.mean() + 1e-12
    return axes / np.sqrt(1 + reliability * variances.clip(0) / halving_variance)


def _centres(vectors: np.ndarray) -> np.ndarray:
    """`[topics, h]`: k-means, after which the nearest clusters are merged while any are alike."""
    distinct = len(np.unique(vectors.round(3), axis=0))
    count = min(max(len(vectors) // _PASSAGES_A_TOPIC, 2), _MOST_TOPICS, distinct)
    labels = KMeans(count, n_init=10, random_state=0).fit_predict(vectors)
    while True:
        clusters = np.unique(labels)
        centres = normalize([vectors[labels == each].mean(axis=0) for each in clusters])
        cosines = np.triu(centres @ centres.T, 1)
        if cosines.max() < _MERGING_COSINE:
            return centres
        one, other = clusters[list(np.unravel_index(cosines.argmax(), cosines.shape))]
        labels[labels == other] = one


def _phrases(passage: str) -> set[str]:
    """Words that carry meaning, and pairs of them that stand together, as they were written."""
    parts = WRITTEN_WORD.split(passage.lower())
    words, gaps = parts[1::2], parts[2::2]
    is_plain = [w.isalpha() and w not in _FILLERS for w in words]
    found = {w for w, plain in zip(words, is_plain, strict=True) if plain and len(w) > 2}
    for place, (one, other) in enumerate(itertools.pairwise(words)):
        is_pair = is_plain[place] and is_plain[place + 1] and gaps[place] in ("", " ")
        if is_pair and other not in _NEGATIONS:
            found.add(one + gaps[place] + other)
    return found - _NEGATIONS


def _distinct(phrases: Sequence[str]) -> str:
    """A title of the first few phrases that share no word's stem."""
    chosen, used = list[str](), set[str]()
    for phrase in phrases:
        stems = {word.rstrip("s")[:4] for word in phrase.split()}
        if len(chosen) < _PHRASES and not stems & used:
            chosen.append(phrase)
            used |= stems
    return ", ".join(chosen)
