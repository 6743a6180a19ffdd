"""Any number of distinct reviews, spliced from the sentences of real ones."""

import itertools
import random
import re
import string
from collections.abc import Iterable, Iterator
from pathlib import Path

from saim2_jax.datasets.amazon import HATN_AMAZON
from saim2_jax.datasets.locations import DataFiles
from saim2_jax.io.tables.table import MAX_TEXT_CHARACTERS
from saim2_jax.io.tables.writing import Block, write_table

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_NON_ASCII_SHARE = 0.1  # Real files have curly quotes and emoji, which take a slower tokeniser.
_CHUNK_ROWS = 2_048

Review = tuple[str, str]  # The text and its label.


def spliced_reviews(domain: str, seed: str, data_dir: str | None) -> Iterator[Review]:
    """Each has as many sentences as some real review, all drawn from that review's class.

    Each also gets a typing error and a made-up name, so that the vocabulary never stops growing.
    """
    real = DataFiles(HATN_AMAZON, data_dir).read(domain, "source")
    assert real.labels is not None
    sentences: list[list[str]] = [[] for _ in HATN_AMAZON.classes]
    patterns = []
    for text, label in zip(real.documents, real.labels, strict=True):
        of_review = _SENTENCE_END.split(text)
        sentences[label] += of_review
        patterns.append((len(of_review), int(label)))
    rng = random.Random(seed)
    while True:
        length, label = rng.choice(patterns)
        text = " ".join(rng.choices(sentences[label], k=length))
        typo = rng.randrange(len(text) + 1)
        text = text[:typo] + rng.choice(string.ascii_lowercase) + text[typo:]
        text += f" Model {rng.getrandbits(24):x}."
        if rng.random() < _NON_ASCII_SHARE:
            text = text.replace("'", "’") + " 🙂"
        yield text, HATN_AMAZON.classes[label]


def with_huge_document(reviews: Iterator[Review]) -> Iterator[Review]:
    """The same, but that the hundredth is as long as a text may be."""
    yield from itertools.islice(reviews, 99)
    text, label = next(reviews)
    while len(text) < MAX_TEXT_CHARACTERS:
        text += " " + next(reviews)[0]
    yield text[:MAX_TEXT_CHARACTERS], label
    yield from reviews


def with_five_classes(reviews: Iterator[Review]) -> Iterator[Review]:
    """Each is cut from four reviews, and has one star more than there are positive ones in it."""
    while parts := list(itertools.islice(reviews, 4)):
        text = " ".join(text[: len(text) // 4] for text, _ in parts)
        yield text, str(1 + sum(label == "positive" for _, label in parts))


def write_reviews(path: Path, reviews: Iterable[Review], rows: int) -> Path:
    """In the format of the path's extension."""
    chosen = map(list, itertools.islice(reviews, rows))
    chunks = iter(lambda: list(itertools.islice(chosen, _CHUNK_ROWS)), [])
    write_table(str(path), path.suffix[1:], (Block(["text", "label"], chunk) for chunk in chunks))
    return path
