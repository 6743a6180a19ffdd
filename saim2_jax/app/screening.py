"""Sets apart the texts that a classifier must not answer: non-answers, and what it cannot read."""

import collections
import dataclasses
import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from saim2_jax.errors import InputError
from saim2_jax.features.languages import NO_LANGUAGE, foreign_language, how_to_read, language_name
from saim2_jax.features.normalising import normalised
from saim2_jax.io.documents import is_blank, take
from saim2_jax.linear.phrases import Kind, Phrases
from saim2_jax.progress import Progress, silent

NO_OPINIONS = "these texts state facts and hold no opinions"
_PRAISE = "It is good."  # What a denial of any fault is read as.
_NAMED_LANGUAGES = 3
_log = logging.getLogger(__name__)


class Screened(NamedTuple):
    """What a screen makes of some texts. Arrays are `[n]`."""

    texts: list[str]  # as the classifier is to read them
    is_non_answer: np.ndarray
    # "" for a text that can be read; else its language's code, or `NO_LANGUAGE` if it has none.
    unread: np.ndarray

    @classmethod
    def passing(cls, texts: list[str], rows: int) -> "Screened":
        """For rows that no screen looks at.

        Args:
            texts: Documents of any form.
            rows: How many there are.
        """
        return cls(texts, np.zeros(rows, bool), np.full(rows, "", object))

    @property
    def is_answered(self) -> np.ndarray:
        """Whether a text gets a class."""
        return ~self.is_non_answer & (self.unread == "")

    def with_unknown(self, is_unknown: np.ndarray) -> "Screened":
        """With more texts unread, unless they are set apart already.

        Args:
            is_unknown: Whether the features have none of a text's words.
        """
        unread = np.where(is_unknown & self.is_answered, NO_LANGUAGE, self.unread)
        return self._replace(unread=unread)

    def set_apart(self, weights: np.ndarray | None = None) -> "SetApart":
        """Counts the texts that get no class.

        Args:
            weights: For how many rows of the file each text stands. By default, for one.
        """
        weights = np.ones(len(self.unread)) if weights is None else weights
        unread = {name: round(weights @ (self.unread == name)) for name in set(self.unread) - {""}}
        return SetApart(round(weights @ self.is_non_answer), collections.Counter(unread))


class SetApart(NamedTuple):
    """How many texts got no class."""

    non_answers: int
    unread: collections.Counter[str]  # by their language

    def plus(self, other: "SetApart") -> "SetApart":
        """Both counts together.

        Args:
            other: Of other texts.
        """
        return SetApart(self.non_answers + other.non_answers, self.unread + other.unread)

    def sentences(self) -> list[str]:
        """What a user is told of them."""
        found = []
        if self.non_answers:
            found.append(
                f'{self.non_answers:,} text(s) give no opinion, as "No comment" does. They get no'
                " class, and are not counted."
            )
        if count := self.unread[NO_LANGUAGE]:
            found.append(
                f"{count:,} text(s) have no word that the model knows. They get no class, and are"
                " not counted."
            )
        foreign = sorted(self.unread.keys() - {NO_LANGUAGE}, key=lambda n: (-self.unread[n], n))
        if foreign:
            count, named = self.unread.total() - count, foreign[:_NAMED_LANGUAGES]
            found.append(
                f"{count:,} text(s) are in a language that the model cannot read"
                f" ({', '.join(map(language_name, named))}{', …' if foreign != named else ''})."
                f" They get no class, and are not counted. {how_to_read(foreign[0])}"
            )
        return found

    def refusal(self) -> InputError:
        """The error for a file of which no text is left."""
        return InputError(" ".join(["No text is left to work with.", *self.sentences()]))

    def log(self) -> None:
        """Tells the user."""
        for sentence in self.sentences():
            _log.warning("%s", sentence)


NONE_APART = SetApart(0, collections.Counter())


@dataclasses.dataclass(frozen=True, eq=False)
class Screen:
    """What becomes of a text depends on nothing but that text."""

    languages: frozenset[str] | None  # that the model reads; None if they are unknown
    # Only if the classes are sentiments. Among other classes, "I don't know" may belong to one.
    phrases: Phrases | None

    def apply(self, texts: Sequence[str], progress: Progress = silent) -> Screened:
        """Looks at each text.

        Args:
            texts: As they were written.
            progress: Is told how the work goes.
        """
        unread = np.array([self._unread(text) for text in texts], object)
        kinds, readable = np.full(len(texts), Kind.OPINION), np.flatnonzero(unread == "")
        if self.phrases:
            kinds[readable] = self.phrases.kinds(take(list(texts), readable), progress)
        is_praise = kinds == Kind.NO_COMPLAINT
        texts = [
            _PRAISE if praises else text for text, praises in zip(texts, is_praise, strict=True)
        ]
        return Screened(texts, kinds == Kind.NON_ANSWER, unread)

    def holds_no_opinions(self, texts: Sequence[str]) -> bool:
        """Whether a file only states facts, although the classes are sentiments.

        Args:
            texts: Those of it that get an answer.
        """
        return self.phrases is not None and self.phrases.are_facts(texts)

    def _unread(self, text: str) -> str:
        if is_blank(text) or not _has_words(text):
            return NO_LANGUAGE
        return (self.languages and foreign_language(text, self.languages)) or ""


def _has_words(text: str) -> bool:
    return any(map(str.isalpha, text)) or any(map(str.isalpha, normalised(text)))
