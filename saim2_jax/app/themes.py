"""The answer to "why?": how many texts speak of each theme and how, from a bounded sample."""

import dataclasses
import itertools
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.app.discovery import propose_themes
from saim2_jax.app.mentions import NOT_MENTIONED, Clauses, Mentions, ThemeReader
from saim2_jax.app.model import Model
from saim2_jax.app.passages import LONGEST_TEXT, Boilerplate
from saim2_jax.app.results import ALL, Share, difference_fields
from saim2_jax.app.screening import NO_OPINIONS
from saim2_jax.app.shares import Predictions
from saim2_jax.errors import InputError
from saim2_jax.features import topic_encoder
from saim2_jax.io.crossed_groups import Group, Grouping
from saim2_jax.io.documents import TEXTS, is_missing_value
from saim2_jax.io.files import check_output
from saim2_jax.io.tables.writing import format_of, write_table
from saim2_jax.io.theme_lists import ThemeList, as_block
from saim2_jax.linear.mentions import MentionFinder
from saim2_jax.progress import Progress, silent
from saim2_jax.stats.differences import Difference, differences_of_tally
from saim2_jax.stats.repeats import voices
from saim2_jax.stats.tallies import Tally
from saim2_jax.stats.trends import tally_trends

NO_THEME = "(no clear reason)"
FEWEST_TEXTS = 10  # Of the class, to discover themes in.
_MOST_CHARACTERS, _LEAST_COST = 1_200_000, 60  # That is about 20,000 clauses.
_CLASS_WEIGHT = 1.5  # The class's texts get so many times the others' part of those characters.
_QUOTATIONS = 3
_LEVEL = 0.95


class Measure(NamedTuple):
    """One share of a theme: overall, by group and over time."""

    share: Share
    groups: dict[Any, Share]  # of those that have rows to count
    differences: dict[Any, Difference]  # as those of `Shares`
    trend: Difference | None  # if the groups are periods


class Theme(NamedTuple):
    """Its own share is of the class's texts: those whose words on the theme are of the class."""

    name: str
    share: Share
    quotations: list[str]  # of the class
    groups: dict[Any, Share]
    differences: dict[Any, Difference]
    trend: Difference | None
    mentioned: Measure  # Of all texts, those that speak of it.
    unhappy: Measure  # Of those, the ones whose words on it are of the class.
    other_quotations: list[str]
    words: list[str]  # its seeds

    def measures(self) -> dict[str, Measure]:
        """All three, by the names that a table of records gives them."""
        own = Measure(self.share, self.groups, self.differences, self.trend)
        return {"share": own, "mentioned": self.mentioned, "unhappy": self.unhappy}


@dataclasses.dataclass(frozen=True, eq=False)
class Themes:
    """What a file's texts are about, and above all those of one class."""

    of: str  # the class
    rows: int  # that the model puts in it; an estimate, if it read only a sample
    repeated_rows: int  # of those; they repeat another, and count towards no theme
    sampled_rows: int  # of the others
    themes: list[Theme]  # the commonest in the class first
    without_theme: float  # percent of the class's texts
    _reader: ThemeReader = dataclasses.field(repr=False)

    @property
    def theme_list(self) -> ThemeList:
        """Each theme's words, as `themes=` takes them."""
        return self._reader.themes

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Writes the themes' names and words as a table, to be edited.

        Args:
            path: Its extension chooses the format.
            overwrite: Whether a file that is there may be replaced.
        """
        check_output(path)
        if Path(path).expanduser().exists() and not overwrite:
            raise InputError(f"{path} exists. Choose another name, or give overwrite=True.")
        write_table(path, format_of(path) or "csv", [as_block(self.theme_list)])

    def mentions(self, texts: Sequence[str], progress: Progress = silent) -> list[dict[str, Any]]:
        """For each text, the class of what it says on each theme that it speaks of.

        Args:
            texts: Any, and not only those that the themes were counted in.
            progress: Is told how the work goes.
        """
        classes, names = self._reader.model.classes, list(self.theme_list)
        return [
            {names[theme]: classes[row[theme]] for theme in np.flatnonzero(row != NOT_MENTIONED)}
            for row in self._reader.read(_filled(texts), progress).classes()
        ]

    def of_texts(self, texts: Sequence[str], progress: Progress = silent) -> list[list[str]]:
        """Each text's themes, the main one first: `[NO_THEME]` for none, `[]` in another class.

        Args:
            texts: Any, and not only those that the themes were counted in.
            progress: Is told how the work goes.
        """
        model, names, texts = self._reader.model, list(self.theme_list), _filled(texts)
        place = list(map(str, model.classes)).index(self.of)
        rows = [row for row, text in enumerate(texts) if text.strip()]
        classes = model.predict([texts[row] for row in rows]).classes
        rows = list(itertools.compress(rows, classes == place))
        read = self._reader.read([texts[row] for row in rows], progress)
        strength = np.zeros((len(rows), len(names)))
        np.add.at(strength, read.said.rows, read.has_theme * read.typicality.clip(1))
        found = [list[str]() for _ in texts]
        for row, of_text, is_held in zip(rows, strength, read.classes() == place, strict=True):
            order = np.argsort(-of_text, kind="stable")
            found[row] = [names[theme] for theme in order if is_held[theme]] or [NO_THEME]
        return found

    def records(self) -> list[dict[str, Any]]:
        """For `pandas.DataFrame`: a row for each theme, measure and group, in percent."""
        return [
            {"theme": theme.name, "class": self.of, "measure": name, "group": group}
            | share._asdict()
            | difference_fields("difference", measure.differences.get(group), bool(measure.groups))
            | difference_fields(
                "trend", measure.trend if group is ALL else None, bool(measure.trend)
            )
            for theme in self.themes
            for name, measure in theme.measures().items()
            for group, share in [(ALL, measure.share), *measure.groups.items()]
        ]


class Reading(NamedTuple):
    """What n rows of a file's sample say of t themes. It can be counted by any grouping."""

    reader: ThemeReader
    place: int  # of the class
    mentions: Mentions
    classes: np.ndarray  # [n, t], from the `mentions`
    is_of_class: np.ndarray  # [n]
    weights: np.ndarray  # [n], for how many rows of the file each one stands
    groups: np.ndarray  # [n], places among the sample's keys
    is_quoted: np.ndarray  # [n], whether quotations may come from it
    class_rows: float  # in the file, with their repeats


class TooFewTextsError(InputError):
    """The class has too few texts to find themes in."""


def require_texts(model: Model) -> None:
    """Refuses a model of features that are no texts.

    Args:
        model: The one whose predictions are to be explained.
    """
    if model.featurizer is None or model.featurizer.reads != TEXTS:
        raise InputError("Themes take texts, and a model that was fitted on texts.")


def read_themes(
    model: Model,
    place: int | None,
    predicted: Predictions,
    named: ThemeList | None,
    progress: Progress = silent,
    is_in_focus: np.ndarray | None = None,
) -> Reading:
    """Adapts the themes to random texts of the file, and reads those.

    Args:
        model: It gives each clause its class.
        place: Of the class to be explained. None takes the largest.
        predicted: The model's predictions on a sample of the file.
        named: The user's themes. Without any, some are discovered.
        progress: Is told how the work goes.
        is_in_focus: For each row of the sample. Those get half of the reading, and the quotations.
    """
    require_texts(model)
    if predicted.holds_no_opinions:
        raise InputError(f"There are no themes to find, since {NO_OPINIONS}.")
    sample, classes = predicted.sample, predicted.probabilities.argmax(axis=1)
    place = int(np.bincount(classes, sample.weights).argmax()) if place is None else place
    is_of_class = classes == place
    if is_in_focus is None:
        is_in_focus = np.ones_like(is_of_class)
    class_rows = sample.weights @ is_of_class
    rows, weights = _subsample(predicted, is_of_class, is_in_focus)
    texts, is_of_class = [sample.documents[row][:LONGEST_TEXT] for row in rows], is_of_class[rows]
    if not named and is_of_class.sum() < FEWEST_TEXTS:
        raise TooFewTextsError(
            f"Finding themes takes {FEWEST_TEXTS} texts or more, and the model finds"
            f" {is_of_class.sum()} that are {model.classes[place]}. You may name your own."
        )
    sides = (list(itertools.compress(texts, side)) for side in (is_of_class, ~is_of_class))
    boilerplate = Boilerplate.of(*sorted(sides, key=len, reverse=True))
    said, seeds = Clauses.of(texts, boilerplate), list(itertools.chain(*(named or {}).values()))
    encoder = topic_encoder.topic_encoder(said.texts, seeds, progress)
    vectors = encoder.encode(said.clauses)
    themes = named or propose_themes(
        said.clauses, vectors, said.rows, is_of_class[said.rows], encoder
    )
    finder = None
    if themes and said.clauses:
        finder = MentionFinder.fit(list(themes.values()), said.clauses, vectors, encoder)
    reader = ThemeReader(model, themes, boilerplate, encoder, finder)
    found = reader.mentions(said, vectors, progress)
    groups, is_quoted = sample.groups[rows], is_in_focus[rows]
    return Reading(
        reader, place, found, found.classes(), is_of_class, weights, groups, is_quoted, class_rows
    )


def count_themes(
    reading: Reading, grouping: Grouping | None = None, keys: Sequence[Hashable] = ()
) -> Themes:
    """Each theme's shares.

    Args:
        reading: From `read_themes`.
        grouping: What the keys stand for, if each group's shares are wanted.
        keys: Those of the sample that was read, or others in their places.
    """
    layout, places = grouping.arranged(keys) if grouping else ([], [])
    is_mentioned, is_unhappy = reading.classes != NOT_MENTIONED, reading.classes == reading.place
    of_class, everyone = reading.is_of_class[:, None], np.ones((len(is_unhappy), 1), bool)
    questions = (is_unhappy, of_class), (is_mentioned, everyone), (is_unhappy, is_mentioned)
    measures = [_measures(hits, among, reading, layout, places) for hits, among in questions]

    found, rows = reading.mentions, reading.mentions.said.rows
    sounds_so, themes = found.probabilities.argmax(axis=1) == reading.place, []
    for number, (name, words) in enumerate(reading.reader.themes.items()):
        own, mentioned, unhappy = (each[number] for each in measures)
        is_quoted, agrees = reading.is_quoted[rows], sounds_so == is_unhappy[rows, number]
        quoted = found.quotations(number, is_quoted & agrees & sounds_so, _QUOTATIONS)
        others = found.quotations(number, is_quoted & agrees & ~sounds_so, 1)
        themes.append(Theme(name, own.share, quoted, *own[1:], mentioned, unhappy, others, words))
    themes.sort(key=lambda theme: -theme.share.estimate)
    distinct = reading.weights @ reading.is_of_class
    without = reading.weights @ (reading.is_of_class & ~is_unhappy.any(axis=1)) / max(distinct, 1)
    return Themes(
        of=str(reading.reader.model.classes[reading.place]),
        rows=round(reading.class_rows),
        repeated_rows=round(reading.class_rows - distinct),
        sampled_rows=int(reading.is_of_class.sum()),
        themes=themes,
        without_theme=round(100 * without, 2),
        _reader=reading.reader,
    )


def _measures(
    is_hit: np.ndarray,
    is_counted: np.ndarray,
    reading: Reading,
    layout: Sequence[Group],
    places: Sequence[int],
) -> list[Measure]:
    """For each theme, the share of hits among the counted rows."""

    def tally(groups: np.ndarray, count: int) -> Tally:
        return Tally.of(is_hit, is_counted, reading.weights, groups, count)

    [overall] = _shares(tally(np.zeros_like(reading.groups), 1))
    if not layout:
        return [Measure(share, {}, {}, None) for share in overall]
    groups = np.array(places)[reading.groups]
    by_group = tally(groups, len(layout))
    shares, rows = _shares(by_group), by_group.rows
    changes = differences_of_tally(by_group, [group.before for group in layout])

    trends: Sequence[Difference | None] = [None] * len(overall)
    days, periods = np.unique([group.day for group in layout], return_inverse=True)
    if days.any():
        by_period = tally(periods[groups], len(days))
        trends = tally_trends(Tally(*(sums[days > 0] for sums in by_period)), days[days > 0])
    names = [group.name for group in layout]
    return [
        Measure(
            share,
            {name: shares[g][theme] for g, name in enumerate(names) if rows[g, theme]},
            {name: change for g, name in enumerate(names) if (change := changes[g][theme])},
            trends[theme],
        )
        for theme, share in enumerate(overall)
    ]


def _shares(tally: Tally) -> list[list[Share]]:
    percent = np.round(100 * np.stack([tally.shares, *tally.interval(_LEVEL)], axis=2), 2)
    return [list(map(Share._make, group)) for group in percent.tolist()]


def _subsample(
    predicted: Predictions, is_of_class: np.ndarray, is_in_focus: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to read and their weights. It is stratified, so that a rare class is read enough."""
    sample, strata = predicted.sample, 2 * is_in_focus + is_of_class
    assert predicted.hashes is not None
    weights = sample.weights * voices(predicted.hashes, sample.groups)  # Repeats make no theme.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(weights))
    costs = np.clip([len(sample.documents[row]) for row in rows], _LEAST_COST, LONGEST_TEXT)
    # The strata take turns, so what a small one leaves over goes to the others.
    turns = np.zeros(len(rows))
    for stratum in np.unique(strata):
        is_inside = strata[rows] == stratum
        turns[is_inside] = np.cumsum(costs[is_inside])
    order = np.argsort(turns / np.where(is_of_class[rows], _CLASS_WEIGHT, 1), kind="stable")
    rows = rows[order[np.cumsum(costs[order]) <= _MOST_CHARACTERS]]
    whole, read = np.bincount(strata, weights), np.bincount(strata[rows], weights[rows])
    return rows, weights[rows] * whole[strata[rows]] / read[strata[rows]]


def _filled(texts: Any) -> list[str]:
    """A string and a frame can be iterated too, and would give characters or columns' names."""
    if isinstance(texts, Iterable) and not (isinstance(texts, str) or hasattr(texts, "columns")):
        filled = ["" if is_missing_value(text) else text for text in texts]
        if all(isinstance(text, str) for text in filled):
            return filled
    raise InputError("texts must be a list or one column of strings.")
