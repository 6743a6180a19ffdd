"""The answer to "why?": what the texts of one class are about, from a bounded sample of them."""

import collections
import dataclasses
import itertools
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.app import topics as topic_model
from saim2_jax.app.model import Model
from saim2_jax.app.passages import LONGEST_TEXT, Boilerplate, passages, with_lead_in
from saim2_jax.app.results import Share
from saim2_jax.app.screening import NO_OPINIONS
from saim2_jax.app.shares import Predictions
from saim2_jax.app.topics import NO_TOPIC, Topics
from saim2_jax.errors import InputError
from saim2_jax.features.privacy import has_unexplained_number, may_hold_contact
from saim2_jax.io.crossed_groups import Grouping
from saim2_jax.io.documents import TEXTS
from saim2_jax.progress import Progress, silent
from saim2_jax.stats.differences import Difference, differences_of_counts
from saim2_jax.stats.prediction_powered import wilson_interval
from saim2_jax.stats.repeats import BY_CHANCE

NO_THEME = "(no clear reason)"
FEWEST_TEXTS = 10
_MOST_TEXTS, _MOST_PASSAGES, _MOST_OTHERS = 2_000, 5_000, 300
_BESIDE_THE_SUREST = 0.7  # A passage must be so sure of the class, beside its text's surest.
_QUOTATIONS, _QUOTABLE = 3, range(30, 200)  # In characters.
_LEVEL = 0.95


class Theme(NamedTuple):
    """Shares are of the class's texts. A text may hold several themes."""

    name: str
    share: Share
    quotations: list[str]
    groups: dict[Any, Share]
    differences: dict[Any, Difference]  # as those of `Shares`


@dataclasses.dataclass(frozen=True, eq=False)
class Themes:
    """What the texts of one class are about."""

    of: str  # the class
    rows: int  # that the model puts in it; an estimate, if it read only a sample
    sampled_rows: int
    themes: list[Theme]  # the commonest first
    without_theme: float  # percent of the sampled rows
    _reader: "_Reader" = dataclasses.field(repr=False)

    def of_texts(self, texts: Sequence[str], progress: Progress = silent) -> list[list[str]]:
        """Each text's themes, the main one first: `[NO_THEME]` for none, `[]` in another class.

        Args:
            texts: Any, and not only those that the themes were found in.
            progress: Is told how the work goes.
        """
        reader, found = self._reader, [list[str]() for _ in texts]
        rows = [row for row, text in enumerate(texts) if text.strip()]
        classes = reader.model.predict([texts[row] for row in rows]).classes
        rows = list(itertools.compress(rows, classes == reader.place))
        own = [reader.boilerplate.removed_from(texts[row][:LONGEST_TEXT]) for row in rows]
        said = _telling(reader.model, reader.place, own, progress)
        for row, topics in zip(
            rows, _by_text(said, *reader.topics.assign(said.texts)), strict=True
        ):
            found[row] = [reader.titles[topic] for topic in topics] or [NO_THEME]
        return found


class _Reader(NamedTuple):
    model: Model
    place: int
    boilerplate: Boilerplate
    topics: Topics
    titles: list[str]


class _Passages(NamedTuple):
    texts: list[str]
    rows: list[int]  # of the texts that they are from


class TooFewTextsError(InputError):
    """The class has too few texts to find themes in."""


def require_texts(model: Model) -> None:
    """Refuses a model of features that are no texts.

    Args:
        model: The one whose predictions are to be explained.
    """
    if model.featurizer is None or model.featurizer.reads != TEXTS:
        raise InputError("Themes take texts, and a model that was fitted on texts.")


def find_themes(
    model: Model,
    place: int,
    predicted: Predictions,
    grouping: Grouping | None,
    progress: Progress = silent,
) -> Themes:
    """The themes of one class, from random texts of it and some of the other classes.

    Args:
        model: It picks the passages that give a text its class.
        place: Of the class.
        predicted: The model's predictions on a sample of the file.
        grouping: What the sample's keys stand for, if each group's shares are wanted.
        progress: Is told how the work goes.
    """
    require_texts(model)
    if predicted.holds_no_opinions:
        raise InputError(f"There are no themes to find, since {NO_OPINIONS}.")
    sample, name = predicted.sample, str(model.classes[place])
    is_of_class = predicted.probabilities.argmax(axis=1) == place
    order = np.random.default_rng(0).permutation(
        np.flatnonzero(sample.is_uniform & _is_first(predicted))
    )
    rows, other_rows = order[is_of_class[order]][:_MOST_TEXTS], order[~is_of_class[order]]
    if len(rows) < FEWEST_TEXTS:
        raise TooFewTextsError(
            f"Themes take {FEWEST_TEXTS} texts or more, and the model finds {len(rows)} that"
            f" are {name}."
        )
    texts = [sample.documents[row][:LONGEST_TEXT] for row in rows]
    others = [sample.documents[row][:LONGEST_TEXT] for row in other_rows[:_MOST_OTHERS]]
    boilerplate = Boilerplate.of(texts, others)
    texts, others = (list(map(boilerplate.removed_from, each)) for each in (texts, others))
    is_read = np.cumsum([len(passages(text)) for text in texts]) <= _MOST_PASSAGES
    texts, rows = list(itertools.compress(texts, is_read)), rows[is_read]
    said = _telling(model, place, texts, progress)
    false_alarms = [passage for text in others for passage in passages(text)]
    sounds_like = model.predict(false_alarms, progress).classes
    false_alarms = list(itertools.compress(false_alarms, sounds_like == place))
    encode = topic_model.topic_encoder(texts, progress)
    topics = Topics.fit(said.texts, len(texts), others, false_alarms, encode)

    assigned, cosines = topics.assign(said.texts)
    titles = topics.titles(said.texts, assigned)
    holds = np.zeros((len(texts), len(topics.centres)))
    for row, of_text in enumerate(_by_text(said, assigned, cosines)):
        holds[row, of_text] = 1
    groups, changes = _by_group(grouping, [sample.keys[g] for g in sample.groups[rows]], holds)
    themes = [
        Theme(
            titles[topic],
            _share(holds[:, topic]),
            _quotations(texts, said, np.flatnonzero(assigned == topic), cosines),
            {group: _share(of_group[:, topic]) for group, of_group in groups.items()},
            {group: change[topic] for group, change in changes.items()},
        )
        for topic in np.argsort(-holds.sum(axis=0), kind="stable")
        if holds[:, topic].any()
    ]
    without_theme, of_class = _share(holds.sum(axis=1) == 0).estimate, sample.weights @ is_of_class
    reader = _Reader(model, place, boilerplate, topics, titles)
    return Themes(name, round(of_class), len(texts), themes, without_theme, reader)


def _is_first(predicted: Predictions) -> np.ndarray:
    """False for a row that repeats another of its group. It must make no theme and no verdict."""
    assert predicted.hashes is not None
    pairs = np.column_stack([predicted.hashes, predicted.sample.groups.astype(np.uint64)])
    is_first = predicted.hashes == BY_CHANCE
    is_first[np.unique(pairs, axis=0, return_index=True)[1]] = True
    return is_first


def _by_group(
    grouping: Grouping | None, keys: Sequence[Hashable], holds: np.ndarray
) -> tuple[dict[Any, np.ndarray], dict[Any, list[Difference]]]:
    """Of the groups that have sampled rows: those rows of `holds`, and the differences."""
    if grouping is None:
        return {}, {}
    layout, places = grouping.arranged(keys)
    parts = [holds[np.equal(places, place)] for place in range(len(layout))]
    counts, rows = np.array([part.sum(axis=0) for part in parts]), np.bincount(places)
    changes = differences_of_counts(counts, rows, [group.before for group in layout])
    return (
        {group.name: part for group, part in zip(layout, parts, strict=True)},
        {group.name: change for group, change in zip(layout, changes, strict=True) if change},
    )


def _telling(model: Model, place: int, texts: Sequence[str], progress: Progress) -> _Passages:
    """The passages for which the texts are in that class. A complaint may begin with praise."""
    split = [passages(text) for text in texts]
    several = [passage for each in split if len(each) > 1 for passage in each]
    sureness = iter(model.predict(several, progress).probabilities[:, place])
    found = _Passages([], [])
    for row, each in enumerate(split):
        sure = np.fromiter(sureness, float, len(each)) if len(each) > 1 else np.ones(1)
        kept = list(itertools.compress(each, sure >= _BESIDE_THE_SUREST * sure.max()))
        found.texts.extend(kept)
        found.rows.extend([row] * len(kept))
    return found


def _by_text(said: _Passages, topics: np.ndarray, cosines: np.ndarray) -> list[list[int]]:
    """Each text's topics, by how much it says of them."""
    weights = {row: collections.defaultdict[int, float](float) for row in said.rows}
    for row, topic, cosine in zip(said.rows, topics.tolist(), cosines, strict=True):
        if topic != NO_TOPIC:
            weights[row][topic] -= cosine
    return [sorted(of_text, key=of_text.__getitem__) for of_text in weights.values()]


def _share(holds: np.ndarray) -> Share:
    share = holds.mean()
    ends = share, *wilson_interval(share, len(holds), _LEVEL)
    return Share(*(round(100 * float(end), 2) for end in ends))


def _quotations(
    texts: Sequence[str], said: _Passages, of_theme: np.ndarray, cosines: np.ndarray
) -> list[str]:
    """The most typical passages of a readable length: from different texts, in different words.

    One that may hold a contact is passed over, since masking would miss what it does not know.
    """
    chosen: dict[int, str] = {}
    for n in sorted(of_theme, key=lambda n: (len(said.texts[n]) not in _QUOTABLE, -cosines[n])):
        passage, row = said.texts[n], said.rows[n]
        words = set(passage.lower().split())
        overlaps = [len(words & set(each.lower().split())) for each in chosen.values()]
        if row in chosen or max(overlaps, default=0) > 0.6 * len(words):
            continue
        if not (
            has_unexplained_number(passage) or may_hold_contact(with_lead_in(passage, texts[row]))
        ):
            chosen[row] = passage
        if len(chosen) == _QUOTATIONS:
            break
    return list(chosen.values())
