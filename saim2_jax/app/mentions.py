"""Reads texts clause by clause: which themes each speaks of, and the class of what it says."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from saim2_jax.app.model import Model
from saim2_jax.app.passages import LONGEST_TEXT, Boilerplate, clauses, with_lead_in
from saim2_jax.features.privacy import has_unexplained_number, may_hold_contact
from saim2_jax.features.topic_encoder import TopicEncoder
from saim2_jax.io.theme_lists import ThemeList
from saim2_jax.linear.mentions import MentionFinder
from saim2_jax.progress import Progress

NOT_MENTIONED = -1
_QUOTABLE = range(30, 200)  # In characters.
_MOST_OVERLAP = 0.6  # Of a quotation's words, with those of another.


class Clauses(NamedTuple):
    """The m clauses of some texts."""

    texts: list[str]  # without boilerplate
    clauses: list[str]  # [m]
    rows: np.ndarray  # [m], the text that each is from

    @classmethod
    def of(cls, texts: Sequence[str], boilerplate: Boilerplate) -> "Clauses":
        """Splits the `texts`, once their `boilerplate` is gone."""
        own = [boilerplate.removed_from(text[:LONGEST_TEXT]) for text in texts]
        split = list(map(clauses, own))
        rows = np.repeat(np.arange(len(own)), [len(each) for each in split])
        return cls(own, list(itertools.chain(*split)), rows)


class Mentions(NamedTuple):
    """What n texts say of t themes, in those m clauses that speak of any."""

    said: Clauses
    has_theme: np.ndarray  # [m, t]
    typicality: np.ndarray  # [m, t], higher for a clause that is more plainly about the theme
    probabilities: np.ndarray  # [m, k], of each clause's class

    def classes(self) -> np.ndarray:
        """`[n, t]`: the class of a text's clauses on a theme together, or `NOT_MENTIONED`."""
        found = np.full((len(self.said.texts), self.has_theme.shape[1]), NOT_MENTIONED)
        for theme, is_on_it in enumerate(self.has_theme.T):
            rows, places = np.unique(self.said.rows[is_on_it], return_inverse=True)
            sums = np.zeros((len(rows), self.probabilities.shape[1]))
            np.add.at(sums, places, self.probabilities[is_on_it])
            found[rows, theme] = sums.argmax(axis=1)
        return found

    def quotations(self, theme: int, is_wanted: np.ndarray, count: int) -> list[str]:
        """The most typical clauses that read well alone: from different texts, in different words.

        One that may hold a contact is passed over, since masking would miss what it does not know.

        Args:
            theme: Its place.
            is_wanted: `[m]`, the clauses that may be quoted.
            count: The most to give.
        """
        texts, clauses, rows = self.said
        merit = self.typicality[:, theme].clip(1) * self.probabilities.max(axis=1)
        candidates = np.flatnonzero(self.has_theme[:, theme] & is_wanted).tolist()
        chosen: dict[int, str] = {}
        for n in sorted(candidates, key=lambda n: (_flaws(clauses[n]), -merit[n])):
            clause, words = clauses[n], set(clauses[n].lower().split())
            overlaps = [len(words & set(each.lower().split())) for each in chosen.values()]
            if rows[n] in chosen or max(overlaps, default=0) > _MOST_OVERLAP * len(words):
                continue
            in_context = with_lead_in(clause, texts[rows[n]])
            if not (has_unexplained_number(clause) or may_hold_contact(in_context)):
                chosen[rows[n]] = clause
            if len(chosen) == count:
                break
        return list(chosen.values())


def _flaws(clause: str) -> int:
    """As a quotation: it is too short or too long, or begins within a sentence."""
    return (len(clause) not in _QUOTABLE) + (clause[0].islower() or clause[0].isdigit())


class ThemeReader(NamedTuple):
    """Themes that are adapted to one file."""

    model: Model
    themes: ThemeList
    boilerplate: Boilerplate
    encoder: TopicEncoder
    finder: MentionFinder | None  # None if there is no theme or no clause

    def read(self, texts: Sequence[str], progress: Progress) -> Mentions:
        """What the `texts` say. `progress` is told how the work goes."""
        said = Clauses.of(texts, self.boilerplate)
        return self.mentions(said, self.encoder.encode(said.clauses), progress)

    def mentions(self, said: Clauses, vectors: np.ndarray, progress: Progress) -> Mentions:
        """The model reads only the clauses with a theme. One that it cannot answer is left out.

        Args:
            said: m clauses.
            vectors: Theirs, `[m, h]`, from the `encoder`.
            progress: Is told how the work goes.
        """
        has_theme = np.zeros((len(said.clauses), len(self.themes)), bool)
        typicality = np.zeros(has_theme.shape)
        if self.finder and said.clauses:
            has_theme, typicality = self.finder.find(said.clauses, vectors)
        places = np.flatnonzero(has_theme.any(axis=1))
        predicted = self.model.predict([said.clauses[place] for place in places], progress)
        is_answered = predicted.screened.is_answered
        places = places[is_answered]
        kept = Clauses(said.texts, [said.clauses[place] for place in places], said.rows[places])
        probabilities = predicted.probabilities[is_answered]
        return Mentions(kept, has_theme[places], typicality[places], probabilities)
