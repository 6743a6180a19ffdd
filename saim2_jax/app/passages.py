"""Cuts a review into passages that each make one point, and takes the names out of them."""

import collections
import html
import re
import textwrap
from collections.abc import Iterable

from saim2_jax.io.tokens import WRITTEN_WORD

LONGEST_TEXT = 3_000  # In characters. The rest is not read.
_LONGEST_PASSAGE, _SHORTEST_PASSAGE, _MOST_PASSAGES = 280, 16, 20
_END = re.compile(r"(?<=[.!?।])\s+|(?<=[。！？])|(?<=[a-z]{2}[.!?])(?=[A-Z])|\n|<br\s*/?>")
_NOT_PROSE = re.compile(r"https?://\S+|www\.\S+|[\w.+-]{0,64}@[\w.]+|<[A-Z_]+>")
_WITHIN_A_SENTENCE = re.compile(r"(?<=[^\W\d_] |, )[^\W\d_]{2,}")
# With more capitalised words than this, both in number and as a share, the language is one that
# capitalises its nouns, as German does. Capitals then show no names.
_MOST_NAMES, _MOST_CAPITALS = 50, 0.15


def passages(text: str) -> list[str]:
    """A review's sentences, with those that run on cut into pieces.

    Very short ones are dropped, unless the review has no others.

    Args:
        text: The review.
    """
    sentences = (" ".join(s.split()) for s in _END.split(html.unescape(text[:LONGEST_TEXT])))
    pieces = [piece for each in sentences for piece in textwrap.wrap(each, _LONGEST_PASSAGE)]
    whole = [piece for piece in pieces if len(piece.encode(errors="replace")) >= _SHORTEST_PASSAGE]
    return (whole or [" ".join(pieces)[:_LONGEST_PASSAGE]])[:_MOST_PASSAGES]


def names_in(texts: Iterable[str]) -> frozenset[str]:
    """The words that mostly have a capital within a sentence, such as brands, in lower case.

    Args:
        texts: The texts to learn the names from.
    """
    capitals, others = collections.Counter[str](), collections.Counter[str]()
    for text in texts:
        words = _WITHIN_A_SENTENCE.findall(text)
        if not (len(words) > 3 and text.istitle()):
            capitals.update(word.casefold() for word in words if word[:2].istitle())
            others.update(word.casefold() for word in words if word[0].islower())
    if len(capitals) > _MOST_NAMES and capitals.total() > _MOST_CAPITALS * others.total():
        return frozenset()
    return frozenset(word for word, count in capitals.items() if count > max(others[word], 1))


def without(names: frozenset[str], passage: str) -> str:
    """The passage without names, handles, addresses and links.

    Args:
        names: From `names_in`.
        passage: The text to clean.
    """
    words = WRITTEN_WORD.split(_NOT_PROSE.sub(" ", passage))
    kept = (word for word in words if re.split("['’]", word.casefold())[0] not in names)
    return " ".join("".join(kept).split())
