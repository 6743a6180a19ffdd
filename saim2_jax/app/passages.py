"""Cuts a review into clauses that each make one point, and finds its boilerplate and names."""

import collections
import html
import itertools
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from saim2_jax.io.tokens import WRITTEN_WORD

LONGEST_TEXT = 3_000  # In characters. The rest is not read.
_LONGEST_CLAUSE, _MOST_CLAUSES = 280, 40
_FEWEST_WORDS = 3  # Of a clause that is cut from its sentence.
_LEAD_IN = 30  # In characters.
_END = re.compile(r"(?<=[.!?।])\s+|(?<=[。！？])|(?<=[a-z]{2}[.!?])(?=[A-Z])|\n|<br\s*/?>")
# "But" and its like, in the commonest languages. Most others put a comma there.
_TURNS = (
    "but|however|although|though|yet|whereas|except|mais|cependant|pourtant|aber|jedoch|pero|aunque"
    "|però|porém|maar|ale|mutta|ama|tapi|tetapi|namun|nhưng|но|однако|але|لكن|ولكن|אבל|लेकिन"
)
_CLAUSE_START = re.compile(
    rf"(?<=[,;] )|(?<=[，；、،])|(?<= [-–—] )|(?<= )(?=(?:{_TURNS}|and the)\b)|(?=但是|可是|แต่)",
    re.IGNORECASE,
)
_WITHIN_A_SENTENCE = re.compile(r"(?<=[^\W\d_] |, )[^\W\d_]{2,}")
# With more capitalised words than this, both in number and as a share, the language is one that
# capitalises its nouns, as German does. Capitals then show no names.
_MOST_NAMES, _MOST_CAPITALS = 50, 0.15
_PIECE_END = re.compile(r"(?<=[|:.!?\])。\n])|(?<= [-–—] )|(?<=>)")
_ADDRESSEES = re.compile(r"^\s*(RT )?(\.?@\w+[:,]?\s+)+")  # As a tweet starts with.
_WORD_START = re.compile(r"(?<=\s)(?=\S)")
# Boilerplate is a piece that this share of each class's texts has, or an opening of nearly all.
_OF_EACH_CLASS, _NEARLY_ALL, _FEWEST_TEXTS = 0.25, 0.9, 10


class Boilerplate(NamedTuple):
    """What a site or a form puts into texts of every class, such as "Verified purchase |"."""

    pieces: frozenset[str]  # as `_key` gives them
    opening: list[str]  # the keys of the words that start nearly every text, without those pieces

    @classmethod
    def of(cls, texts: Sequence[str], others: Sequence[str]) -> Self:
        """Finds it.

        Args:
            texts: Those of one class.
            others: Those of the other classes. What they lack may be a common complaint.
        """
        pieces = _common_pieces(texts, _NEARLY_ALL)
        if len(others) >= _FEWEST_TEXTS:
            pieces = _common_pieces(texts, _OF_EACH_CLASS) & _common_pieces(others, _OF_EACH_CLASS)
        rests = [cls(pieces, []).removed_from(text) for text in (*texts, *others)]
        opening: list[str] = []
        for words in itertools.zip_longest(*map(_WORD_START.split, rests), fillvalue=""):
            [(word, count)] = collections.Counter(map(_key, words)).most_common(1)
            if not word or count < _NEARLY_ALL * len(rests):
                break
            opening.append(word)
        return cls(pieces, opening if len(opening) > 1 else [])  # One word may be a mere "The".

    def removed_from(self, text: str) -> str:
        """The text without it and its opening handles, or as it is if that would leave nothing.

        Args:
            text: A review.
        """
        pieces = _PIECE_END.split(_ADDRESSEES.sub("", text))
        rest = "".join(piece for piece in pieces if _key(piece) not in self.pieces)
        words = _WORD_START.split(rest.strip())
        if list(map(_key, words[: len(self.opening)])) == self.opening:
            words = words[len(self.opening) :]
        return "".join(words) or text


def _common_pieces(texts: Sequence[str], share: float) -> frozenset[str]:
    keys = (key for text in texts for key in set(map(_key, _PIECE_END.split(text))))
    counts = collections.Counter(key for key in keys if WRITTEN_WORD.search(_END.sub(" ", key)))
    return frozenset(key for key, count in counts.items() if count >= share * len(texts))


def _key(piece: str) -> str:
    """The same for pieces that differ only in numbers, as "Rated 2 of 5" and "Rated 5 of 5" do."""
    return re.sub(r"\d+", "0", piece.strip().casefold())


def clauses(text: str) -> list[str]:
    """A review's clauses, so that each has one subject and one sentiment as far as may be.

    Args:
        text: The review. Only its beginning is read.
    """
    sentences = (" ".join(s.split()) for s in _END.split(html.unescape(text[:LONGEST_TEXT])))
    found = [clause for sentence in sentences for clause in _clauses_of(sentence)]
    pieces = [piece for clause in found for piece in textwrap.wrap(clause, _LONGEST_CLAUSE)]
    return [piece for piece in pieces if any(map(str.isalpha, piece))][:_MOST_CLAUSES]


def _clauses_of(sentence: str) -> list[str]:
    """A part that is too short to stand alone, as in a list, stays with its neighbour."""
    found: list[str] = []
    for part in _CLAUSE_START.split(sentence):
        if found and not (_stands_alone(found[-1]) and _stands_alone(part)):
            found[-1] += part
        else:
            found.append(part)
    return [clause.strip(" ,;，；、") for clause in found]


def _stands_alone(part: str) -> bool:
    return len(WRITTEN_WORD.findall(part)) >= _FEWEST_WORDS


def with_lead_in(passage: str, text: str) -> str:
    """The passage with the few words before it. "12 St. Mary's Road" is cut after "St.".

    Args:
        passage: One of the text's `clauses`.
        text: The review.
    """
    before, _, _ = " ".join(html.unescape(text).split()).partition(passage)
    return before[-_LEAD_IN:] + passage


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
