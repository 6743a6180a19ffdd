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
from saim2_jax.features.languages import Languages
from saim2_jax.features.pretrained.presets import PRESETS, EncoderSpec
from saim2_jax.io.tokens import WRITTEN_WORD
from saim2_jax.progress import Progress

Encode = Callable[[Sequence[str]], np.ndarray]
NO_TOPIC = -1

_ENGLISH = EncoderSpec(
    "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", length=64
)
_MULTILINGUAL = PRESETS["multilingual"]._replace(layer=None, length=64)
# A passage that is this near to one of these gives a verdict, and no reason.
_VERDICTS = (
    "This is terrible.", "The worst ever.", "Very bad app.", "Worst experience.", "Bad product.",
    "I am so disappointed.", "A waste of time and money.", "I do not recommend it.",
    "Do not buy this.", "Please fix this issue.", "Sadly I had to return it.", "It is going back.",
    "I really wanted to love it.", "One star.", "Useless.", "This is great.", "I love it.",
    "Highly recommended.", "Very good app.", "Excellent product.", "Thank you so much.",
    "Not good enough.", "Never again.", "A very disappointing experience.", "Shame on you.",
    "I wanted to love this, but it was not for me.",
)  # fmt: skip
_LIKE_A_VERDICT, _ALIKE = 0.55, 0.6  # Cosines.
_TELLING = 2  # A reason is given so many times as often in its class as elsewhere.
_MOST_TOPICS, _PASSAGES_A_TOPIC = 10, 8
_SAME_TOPIC, _IN_A_TOPIC = 0.5, 0.2  # Cosines: of two centres, and of a passage and a centre.
_SUBJECT_VARIANCE = 3  # Times the mean: a direction that parts the other texts so much counts half.
_CANDIDATES, _PHRASES, _FEWEST_USES = 25, 3, 3
_FILLERS = ENGLISH_STOP_WORDS - {"not", "no", "bill", "call", "thin", "thick", "empty", "fire"}
_FILLERS |= {"like", "did", "does", "just", "really", "got", "took", "felt", "looked", "absolute"}
_NEGATIONS = {"not", "no"}


def topic_encoder(texts: Sequence[str], progress: Progress) -> Encode:
    from saim2_jax.features.pretrained import encoders  # Slow to import.

    spec, encode = encoders.load(_ENGLISH if Languages.of(texts).is_english else _MULTILINGUAL)
    return lambda passages: embed(passages, spec, encode, progress)


@dataclasses.dataclass(frozen=True, eq=False)
class Topics:
    """Left alone, clusters follow what is reviewed, and not what is said of it.

    So names are taken out, and the directions that part the other classes' texts count for less:
    those texts have the same subjects, and other things to say.
    """

    encode: Encode
    names: frozenset[str]
    verdicts: np.ndarray  # [v, h]
    known: np.ndarray  # [m, h]: passages of the class, and asides of the others
    votes: np.ndarray  # [m]: for or against a passage that is like one of those
    mean: np.ndarray  # [h]
    damping: np.ndarray  # [h, h]
    centres: np.ndarray  # [topics, h]

    @classmethod
    def fit(
        cls,
        passages: Sequence[str],
        texts: int,
        others: Sequence[str],
        asides: Sequence[str],
        encode: Encode,
    ) -> Self:
        """The `passages` are of so many `texts`. The `asides` are those of the `others` that sound
        like the class, as "I bought it in May" may. What everyone says is no reason.
        """
        names, verdicts = names_in([*passages, *others]), encode(_VERDICTS)
        known = encode([without(names, passage) for passage in (*passages, *asides)])
        votes = np.repeat([len(others) / texts, -_TELLING], [len(passages), len(asides)])
        none, damping = verdicts[:0], np.eye(verdicts.shape[1])
        if len(others) > 1:
            subjects = encode([without(names, text) for text in others])
            variances, axes = np.linalg.eigh(np.cov(subjects.T))
            trust = len(others) / (len(others) + len(axes) / 4)  # Few texts differ by chance.
            usual = _SUBJECT_VARIANCE * variances.mean() + 1e-12
            damping = axes / np.sqrt(1 + trust * variances.clip(0) / usual)
        raw = cls(encode, names, verdicts, known, votes, 0 * known[0], damping, none)
        vectors, has_reason = raw.vectors(passages)
        if not has_reason.any():
            return raw
        topics = dataclasses.replace(raw, mean=vectors[has_reason].mean(axis=0))
        return dataclasses.replace(topics, centres=_centres(topics.placed(vectors[has_reason])))

    def placed(self, vectors: np.ndarray) -> np.ndarray:
        return normalize((vectors - self.mean) @ self.damping)

    def vectors(self, passages: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The encoder's `[n, h]`, and whether each passage gives a reason."""
        bare = [without(self.names, passage) for passage in passages]
        vectors, has_words = self.encode(bare), [any(map(str.isalpha, each)) for each in bare]
        is_verdict = (vectors @ self.verdicts.T).max(axis=1) >= _LIKE_A_VERDICT
        blocks = np.array_split(vectors, len(vectors) // 500 + 1)
        votes = np.concatenate([(block @ self.known.T > _ALIKE) @ self.votes for block in blocks])
        return vectors, ~is_verdict & (votes >= 0) & has_words

    def assign(self, passages: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """`[n]` each: a passage's topic or `NO_TOPIC`, and its cosine with that centre."""
        if not (len(passages) and len(self.centres)):
            return np.full(len(passages), NO_TOPIC), np.zeros(len(passages))
        vectors, has_reason = self.vectors(passages)
        cosines = self.placed(vectors) @ self.centres.T
        is_near = has_reason & (cosines.max(axis=1) > _IN_A_TOPIC)
        return np.where(is_near, cosines.argmax(axis=1), NO_TOPIC), cosines.max(axis=1)

    def titles(self, passages: Sequence[str], topics: np.ndarray) -> list[str]:
        """For each topic, phrases that are common in it, rare elsewhere, and near its centre."""
        counts = collections.defaultdict[int, collections.Counter[str]](collections.Counter)
        for passage, topic in dict(zip(passages, topics.tolist(), strict=True)).items():
            counts[topic].update(_phrases(without(self.names, passage)))
        totals, titles = sum(counts.values(), collections.Counter[str]()), list[str]()
        for topic, centre in enumerate(self.centres):
            fewest = min(_FEWEST_USES, max(counts[topic].values(), default=0))
            used = {phrase: n for phrase, n in counts[topic].items() if n >= fewest}
            # Two words say more than one.
            worth = {p: n * n / totals[p] * len(p.split()) for p, n in used.items()}
            best = sorted(worth, key=lambda phrase: (-worth[phrase], phrase))[:_CANDIDATES]
            nearness = self.placed(self.encode(best)) @ centre if best else np.zeros(0)
            scores = np.sqrt([worth[phrase] for phrase in best]) * nearness
            title = _distinct([best[place] for place in np.argsort(-scores, kind="stable")])
            titles.append(title if title and title not in titles else f"{title} #{topic + 1}")
        return titles


def _centres(vectors: np.ndarray) -> np.ndarray:
    """Clusters that came out alike are one topic."""
    distinct = len(np.unique(vectors.round(3), axis=0))
    count = min(max(len(vectors) // _PASSAGES_A_TOPIC, 2), _MOST_TOPICS, distinct)
    labels = KMeans(count, n_init=10, random_state=0).fit_predict(vectors)
    while True:
        clusters = np.unique(labels)
        centres = normalize([vectors[labels == each].mean(axis=0) for each in clusters])
        cosines = np.triu(centres @ centres.T, 1)
        if cosines.max() < _SAME_TOPIC:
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
        if is_plain[place] and is_plain[place + 1] and gaps[place] in ("", " "):
            found |= set() if other in _NEGATIONS else {one + gaps[place] + other}
    return found - _NEGATIONS


def _distinct(phrases: Sequence[str]) -> str:
    """The first few that share no word's stem."""
    chosen, used = list[str](), set[str]()
    for phrase in phrases:
        stems = {word.rstrip("s")[:4] for word in phrase.split()}
        if len(chosen) < _PHRASES and not stems & used:
            chosen.append(phrase)
            used |= stems
    return ", ".join(chosen)
