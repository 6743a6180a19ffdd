"""Counts unigrams and bigrams in texts: all of them, or a vocabulary's.

It gives what scikit-learn's `CountVectorizer` gives with `tokens.terms`, several times as fast:
only words are looked up one by one, and bigrams are found as pairs of numbers, all at once.
"""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from scipy import sparse

from saim2_jax.data.tokens import tokens
from saim2_jax.progress import Progress, silent

# Texts are counted so many characters at a time, so working memory ignores their number and length.
_CHUNK_CHARACTERS = 250_000
# Words are numbered after these two, which no bigram holds.
_UNKNOWN, _ALONE = 0, 1
_PAIR_BASE = 2**31


class TermCounter:
    def __init__(self, vocabulary: Sequence[str]) -> None:
        self._width = len(vocabulary)
        terms = [term.split(" ") for term in vocabulary]
        words = dict.fromkeys(itertools.chain.from_iterable(terms))
        self._numbers = dict(zip(words, itertools.count(_ALONE + 1)))
        first = [self._numbers[term[0]] for term in terms]
        second = [self._numbers[term[1]] if len(term) > 1 else _ALONE for term in terms]
        # Each term's column plus one, so that the zero of an absent pair means no column.
        self._pairs = sparse.csr_array(
            (np.arange(1, self._width + 1), (first, second)), (len(words) + 2,) * 2
        )
        self._unigrams = self._pairs[:, [_ALONE]].toarray().ravel()
        self._none = sparse.csr_matrix((0, self._width), dtype=np.float32)

    def count(self, texts: Sequence[str], progress: Progress = silent) -> sparse.csr_matrix:
        """`[texts, terms]`, float32, with sorted indices."""
        chunks = []
        for start, stop in _chunks(texts):
            chunks.append(self._count_chunk(texts[start:stop]))
            progress("counting words", stop, len(texts))
        return chunks[0] if len(chunks) == 1 else sparse.vstack([*chunks, self._none], "csr")

    def _count_chunk(self, texts: Sequence[str]) -> sparse.csr_matrix:
        words, rows = _numbered_words(texts, self._number)
        bigrams = self._pairs[words, np.roll(words, -1)]
        cells = [
            (rows * self._width + columns - 1)[columns > 0]
            for columns in (self._unigrams[words], bigrams)
        ]
        filled, counts = np.unique(np.concatenate(cells), return_counts=True)
        starts = np.searchsorted(filled, np.arange(len(texts) + 1) * self._width)
        shape = len(texts), self._width
        return sparse.csr_matrix((counts.astype(np.float32), filled % self._width, starts), shape)

    def _number(self, words: list[str]) -> Iterable[int]:
        return map(self._numbers.get, words, itertools.repeat(_UNKNOWN))


def texts_with_terms(domains: Sequence[Sequence[str]]) -> tuple[np.ndarray, Callable[[int], str]]:
    """`[domains, terms]`: in how many texts each of their terms is. And a column's term."""
    numbers: dict[str, int] = collections.defaultdict(itertools.count(_ALONE + 1).__next__)
    found = []
    for texts in domains:
        pairs = [np.zeros(0, np.int64)]
        for start, stop in _chunks(texts):
            words, rows = _numbered_words(texts[start:stop], partial(map, numbers.__getitem__))
            pairs.append(_distinct_pairs(words.astype(np.int64), rows))
        found.append(np.unique(np.concatenate(pairs), return_counts=True))
    terms = _distinct(np.concatenate([pairs for pairs, _ in found]))
    table = np.zeros((len(domains), len(terms)), np.int64)
    for row, (held, counts) in zip(table, found, strict=True):
        row[np.searchsorted(terms, held)] = counts
    spelled = ["", "", *numbers]

    def term(column: int) -> str:
        first, second = divmod(int(terms[column]), _PAIR_BASE)
        return spelled[first] if second == _ALONE else f"{spelled[first]} {spelled[second]}"

    return table, term


def _distinct_pairs(words: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each text's terms, once for that text, as first word * `_PAIR_BASE` + second word."""
    seconds = np.stack([np.full_like(words, _ALONE), np.roll(words, -1)])
    is_term = (words != _UNKNOWN) & (seconds != _UNKNOWN)
    pairs, columns = np.unique((words * _PAIR_BASE + seconds)[is_term], return_inverse=True)
    cells = np.broadcast_to(rows, seconds.shape)[is_term] * len(pairs) + columns
    return pairs[_distinct(cells) % len(pairs)]


def _distinct(numbers: np.ndarray) -> np.ndarray:
    """Without its counts `unique` hashes, which is many times slower."""
    return np.unique(numbers, return_counts=True)[0]


def _numbered_words(
    texts: Sequence[str], number: Callable[[list[str]], Iterable[int]]
) -> tuple[np.ndarray, np.ndarray]:
    """All the texts' words in a row, and the text that each is in."""
    numbers: list[int] = []
    ends = [0]
    for text in texts:
        numbers += number(tokens(text))
        numbers.append(_UNKNOWN)  # So that no bigram spans two texts.
        ends.append(len(numbers))
    words = np.fromiter(numbers, np.int32, len(numbers))
    return words, np.repeat(np.arange(len(texts)), np.diff(ends))


def _chunks(texts: Sequence[str]) -> Iterator[tuple[int, int]]:
    start = characters = 0
    for stop, text in enumerate(texts, 1):
        characters += len(text) + 1
        if characters >= _CHUNK_CHARACTERS or stop == len(texts):
            yield start, stop
            start, characters = stop, 0
