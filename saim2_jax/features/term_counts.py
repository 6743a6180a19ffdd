"""Counts unigrams and bigrams of a vocabulary in texts.

It gives what scikit-learn's `CountVectorizer` gives with `tokens.terms`, several times as fast:
only words are looked up one by one, and bigrams are found as pairs of numbers, all at once.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from saim2_jax.io.tokens import tokens
from saim2_jax.progress import Progress, silent

# Texts are counted so many characters at a time, so working memory ignores their number and length.
_CHUNK_CHARACTERS = 250_000
# Two reserved word numbers: a word outside the vocabulary, and the "second word" of a unigram.
_UNKNOWN, _ALONE = 0, 1


class TermCounter:
    """Counts a fixed vocabulary's terms.

    Args:
        vocabulary: Words, and pairs of words with one space between them.
    """

    def __init__(self, vocabulary: Sequence[str]) -> None:
        self._width = len(vocabulary)
        terms = [term.split(" ") for term in vocabulary]
        words = dict.fromkeys(itertools.chain.from_iterable(terms))
        self._numbers = dict(zip(words, itertools.count(_ALONE + 1)))
        first = [self._numbers[term[0]] for term in terms]
        second = [self._numbers[term[1]] if len(term) > 1 else _ALONE for term in terms]
        # Each term's column plus one, so that the zero of an absent pair means no column.
        size = len(words) + 2
        self._pairs = sparse.csr_array(
            (np.arange(1, self._width + 1), (first, second)), shape=(size, size)
        )
        self._unigrams = self._pairs[:, [_ALONE]].toarray().ravel()
        self._no_rows = sparse.csr_matrix((0, self._width), dtype=np.float32)

    def count(self, texts: Sequence[str], progress: Progress = silent) -> sparse.csr_matrix:
        """`[texts, terms]`, float32, with sorted indices.

        Args:
            texts: The texts to count the terms in.
            progress: Is told how far the work is.
        """
        chunks = []
        for start, stop in _chunks(texts):
            chunks.append(self._count_chunk(texts[start:stop]))
            progress("counting words", stop, len(texts))
        return chunks[0] if len(chunks) == 1 else sparse.vstack([*chunks, self._no_rows], "csr")

    def _count_chunk(self, texts: Sequence[str]) -> sparse.csr_matrix:
        numbers, ends = list[int](), [0]
        for text in texts:
            numbers += map(self._numbers.get, tokens(text), itertools.repeat(_UNKNOWN))
            numbers.append(_UNKNOWN)  # So that no bigram spans two texts.
            ends.append(len(numbers))
        words = np.fromiter(numbers, np.int32, len(numbers))
        rows = np.repeat(np.arange(len(texts)), np.diff(ends))
        bigrams = self._pairs[words, np.roll(words, -1)]
        cells = [
            (rows * self._width + columns - 1)[columns > 0]
            for columns in (self._unigrams[words], bigrams)
        ]
        filled, counts = np.unique(np.concatenate(cells), return_counts=True)
        starts = np.searchsorted(filled, np.arange(len(texts) + 1) * self._width)
        shape = len(texts), self._width
        return sparse.csr_matrix((counts.astype(np.float32), filled % self._width, starts), shape)


def _chunks(texts: Sequence[str]) -> Iterator[tuple[int, int]]:
    start = characters = 0
    for stop, text in enumerate(texts, 1):
        characters += len(text) + 1
        if characters >= _CHUNK_CHARACTERS or stop == len(texts):
            yield start, stop
            start, characters = stop, 0
