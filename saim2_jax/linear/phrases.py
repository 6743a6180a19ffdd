"""Knows by their meaning the short texts that answer nothing, and those that deny any fault.

Kernel ridge regression learns them from seed phrases. Its kernel is local, so a text that is unlike
every seed passes as an opinion. An encoder takes both kinds for complaints, as they say "no".
"""

import dataclasses
import enum
import functools
import hashlib
import importlib.resources
from collections.abc import Sequence
from typing import Self

import numpy as np
import scipy.linalg

from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.embeddings import CentredEmbeddings
from saim2_jax.features.languages import ENGLISH, MIXED
from saim2_jax.features.normalising import normalised
from saim2_jax.features.pretrained.presets import PRESETS
from saim2_jax.io.tokens import tokens
from saim2_jax.linear import constants
from saim2_jax.linear.examples import all_examples
from saim2_jax.linear.heads import Head, fit_head
from saim2_jax.linear.sources import balanced
from saim2_jax.progress import Progress, silent

LONGEST_PHRASE = 120  # Characters. A longer text is taken to say something.
_TRIGRAM_COLUMNS = 512
_LEAST_COSINE = 0.6  # Of a text's trigrams with those of its nearest seed.
_JUDGED_TEXTS = 200  # So many of a file show whether it holds opinions.
_BLOCK_ROWS = 4096  # Bounds the kernel's memory.


class Kind(enum.IntEnum):
    """What a text is, by the names that phrases.tsv has."""

    OPINION = 0
    NON_ANSWER = 1  # "No comment", or a placeholder
    NO_COMPLAINT = 2  # "Nothing wrong with it"


@dataclasses.dataclass(frozen=True, eq=False)
class Phrases:
    """The score of a kind is Σ_i exp(-γ ‖x - x_i‖²) α_i, over the seeds."""

    encoder: CentredEmbeddings | None  # Without one, the x count letter trigrams.
    seeds: np.ndarray  # the x_i, [n, d]
    weights: np.ndarray  # the α_i, [n, kinds]
    gamma: float
    facts: Head | None  # Its second class is a text without any feeling. It needs an encoder.

    @classmethod
    def fit(cls, request: FeatureRequest, progress: Progress = silent) -> Self:
        """Learns the seed phrases.

        Args:
            request: A model's features. Only a preset's vectors are known to serve here.
            progress: Is told how the work goes.
        """
        names = [part.name.lower().replace(MIXED, "multilingual") for part in request.parts()]
        preset = next((name for name in reversed(PRESETS) if name in names), None)
        texts, kinds = seed_phrases(only_english=preset not in (None, "multilingual"))
        encoder, facts = None, None
        if preset:
            request = FeatureRequest(preset, keeps_lengths=True, bits=request.bits, normalises=True)
            encoder, (_, seeds, _) = CentredEmbeddings.fit(request, texts, [], progress)
            facts = _head_for_facts(encoder, progress)
        else:
            seeds = _trigrams(texts)
        seeds = seeds.astype(np.float16)  # A model's folder holds them.
        kernel = _kernel(seeds, seeds, constants.PHRASE_GAMMA).astype(np.float64)
        kernel += constants.PHRASE_PENALTY * np.eye(len(texts))
        weights = scipy.linalg.solve(kernel, np.eye(len(Kind))[kinds], assume_a="pos")
        return cls(encoder, seeds, weights.astype(np.float32), constants.PHRASE_GAMMA, facts)

    def kinds(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        """Each text's `Kind`, `[n]`: the one that scores over a half, or else an opinion.

        Args:
            texts: `n` of them.
            progress: Is told how the work goes.
        """
        short = list(dict.fromkeys(text for text in texts if len(text) <= LONGEST_PHRASE))
        found = dict[str, int]()
        for start in range(0, len(short), _BLOCK_ROWS):
            block = short[start : start + _BLOCK_ROWS]
            rows = self.encoder.transform(block, progress) if self.encoder else _trigrams(block)
            kernel = _kernel(rows, self.seeds, self.gamma)
            scores = kernel @ self.weights
            if not self.encoder:  # A few letters in common with many seeds mean nothing.
                scores[kernel.max(axis=1) < np.exp(-self.gamma * (1 - _LEAST_COSINE))] = 0
            scores[:, Kind.OPINION] = 0.5
            found.update(zip(block, scores.argmax(axis=1).tolist(), strict=True))
        return np.array([found.get(text, Kind.OPINION) for text in texts], int)

    def are_facts(self, texts: Sequence[str]) -> bool:
        """Whether a file only states facts. One text cannot be judged so: a fact may be a fault.

        Args:
            texts: A sample of them is read.
        """
        if not (self.encoder and self.facts and len(texts)):
            return False
        rows = np.random.default_rng(0).permutation(len(texts))[:_JUDGED_TEXTS]
        logits = self.facts.logits(self.encoder.transform([texts[row] for row in rows]))
        return bool(logits.argmax(axis=1).mean() > constants.MOST_FACTS)


def seed_phrases(only_english: bool) -> tuple[list[str], list[Kind]]:
    """The texts to learn from and their kinds: in all languages, unless `only_english`."""
    lines = importlib.resources.files(__package__).joinpath("phrases.tsv").read_text("utf-8")
    rows = (line.split("\t") for line in lines.splitlines() if not line.startswith("#"))
    kinds = {
        text: Kind[kind] for language, kind, text in rows if language == ENGLISH or not only_english
    }
    for _, stars, text in all_examples():
        if stars and len(text) <= LONGEST_PHRASE:
            kinds.setdefault(text, Kind.OPINION)
    return list(kinds), list(kinds.values())


def _head_for_facts(encoder: CentredEmbeddings, progress: Progress) -> Head:
    rows = encoder.transform([example.text for example in all_examples()], progress)
    labels = np.array([example.stars == 0 for example in all_examples()], int)
    weights = balanced(labels, np.ones(len(labels)))
    return fit_head(rows, np.eye(2)[labels], weights, constants.LEAST_VECTOR_PENALTY)[0]


def _trigrams(texts: Sequence[str]) -> np.ndarray:
    """Hashed counts `[n, d]`. Unrelated texts lie 1 apart, about as an encoder's vectors do."""
    rows = np.zeros((len(texts), _TRIGRAM_COLUMNS), np.float32)
    for row, text in zip(rows, texts, strict=True):
        letters = f" {' '.join(word for word in tokens(normalised(text)) if word[0].isalnum())} "
        hashed = [_hashed(letters[start : start + 3]) for start in range(len(letters) - 2)]
        counts = np.bincount(np.array(hashed, int), minlength=2 * _TRIGRAM_COLUMNS)
        # Half count against their column, so that collisions cancel.
        row[:] = counts[:_TRIGRAM_COLUMNS] - counts[_TRIGRAM_COLUMNS:]
    return rows / (2**0.5 * np.linalg.norm(rows, axis=1, keepdims=True).clip(1))


@functools.lru_cache(maxsize=2**16)
def _hashed(trigram: str) -> int:
    digest = hashlib.blake2b(trigram.encode(), digest_size=4).digest()
    return int.from_bytes(digest) % (2 * _TRIGRAM_COLUMNS)


def _kernel(rows: np.ndarray, seeds: np.ndarray, gamma: float) -> np.ndarray:
    rows, seeds = rows.astype(np.float32), seeds.astype(np.float32)
    squares = np.square(rows).sum(axis=1)[:, None] + np.square(seeds).sum(axis=1)
    return np.exp(-gamma * (squares - 2 * rows @ seeds.T))
