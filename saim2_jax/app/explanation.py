"""The words that decided a prediction: those without which the model would be least sure of it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from saim2_jax.app.model import Model
from saim2_jax.errors import InputError
from saim2_jax.features.tfidf import Tfidf
from saim2_jax.io.documents import TEXTS, take
from saim2_jax.io.tokens import INVISIBLE, WRITTEN_WORD

Predict = Callable[[list[str]], np.ndarray]  # texts to probabilities [n, k]
_CHARACTERS_AT_ONCE = 5_000_000
_MOST_CHARACTERS = 20_000  # Of a text that is explained: its beginning and its end.
_DECIDING_WORDS = 3
_TRIALS_OF_TFIDF, _TRIALS_OF_ENCODER = 128, 16  # Each is one more prediction of the text.


def explain(model: Model, texts: Sequence[Any]) -> list[list[str]]:
    """For each text, the few words that did most for its prediction, the strongest first.

    Args:
        model: One that was fitted on texts.
        texts: Strings.
    """
    reads_texts = model.featurizer is not None and model.featurizer.reads == TEXTS
    if not (reads_texts and all(isinstance(text, str) for text in texts)):
        raise InputError("That takes texts, and a model that was fitted on texts.")
    trials = _TRIALS_OF_TFIDF if isinstance(model.featurizer, Tfidf) else _TRIALS_OF_ENCODER
    found, exits = dict[int, list[str]](), np.zeros(len(texts), bool)

    def explain_with(is_chosen: np.ndarray, predict: Predict, trials: int) -> None:
        if len(rows := np.flatnonzero(is_chosen)):
            words = deciding_words(take(list(texts), rows), predict, _DECIDING_WORDS, trials)
            found.update(zip(rows.tolist(), words, strict=True))

    is_answered = model.screened(list(texts)).is_answered
    if model.cascade and len(texts):  # A text is explained by the stage that answers for it.
        _, exits = model.cascade.early_exits(texts)
        explain_with(is_answered & exits, model.cascade.probabilities, _TRIALS_OF_TFIDF)
    explain_with(is_answered & ~exits, lambda each: model.read(each).probabilities, trials)
    return [found.get(row, []) for row in range(len(texts))]


def deciding_words(
    texts: Sequence[str], predict: Predict, count: int, trials: int
) -> list[list[str]]:
    """For each text, the words whose removal lowers the predicted class's log-odds most.

    A text with more than `trials` words loses them in groups first, and then the words of the
    groups that mattered most. So the work grows with its length, and not with the square.

    Args:
        texts: The texts to explain.
        predict: From n texts to probabilities `[n, k]`.
        count: The most words to give for a text.
        trials: The most variants of a text to predict in one round. It must exceed `count`.
    """
    texts = [_shortened(INVISIBLE.sub("", text)) for text in texts]
    words = [list(dict.fromkeys(map(str.casefold, WRITTEN_WORD.findall(text)))) for text in texts]
    probabilities = predict(texts)
    chosen = probabilities.argmax(axis=1)
    before = _log_odds(probabilities, chosen)

    pending = [row for row, own in enumerate(words) if own]
    while pending:
        groups = [(row, group) for row in pending for group in _groups(words[row], trials)]
        rows = np.array([row for row, _ in groups])
        drops = before[rows] - _log_odds(_without(texts, groups, predict), chosen[rows])
        # A text whose groups were single words is finished after this round.
        pending = [row for row in pending if len(words[row]) > trials]
        starts = np.flatnonzero(np.diff(rows)) + 1
        for of_text in np.split(np.arange(len(groups)), starts):
            best = of_text[np.argsort(-drops[of_text], kind="stable")[:count]]
            kept = [groups[index][1] for index in best if drops[index] > 0]
            words[rows[of_text[0]]] = [word for group in kept for word in group]
        pending = [row for row in pending if words[row]]
    return words


def _groups(words: list[str], most: int) -> list[list[str]]:
    return [words[start::most] for start in range(min(len(words), most))]


def _without(
    texts: Sequence[str], groups: list[tuple[int, list[str]]], predict: Predict
) -> np.ndarray:
    """`[groups, k]`: the probabilities of each group's text without the group's words."""
    outputs, batch, characters, cut_row = [], list[str](), 0, None
    for row, group in groups:
        if row != cut_row:
            cut_row, pieces = row, WRITTEN_WORD.split(texts[row])
            keys = [piece.casefold() for piece in pieces]
        batch.append("".join([p for p, key in zip(pieces, keys, strict=True) if key not in group]))
        characters += len(batch[-1])
        if characters > _CHARACTERS_AT_ONCE:
            outputs.append(predict(batch))
            batch, characters = [], 0
    return np.vstack([*outputs, predict(batch)])


def _log_odds(probabilities: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    is_chosen = np.arange(probabilities.shape[1]) == chosen[:, None]
    own = (probabilities * is_chosen).sum(axis=1) + 1e-30
    others = (probabilities * ~is_chosen).sum(axis=1) + 1e-30
    return np.log(own / others)


def _shortened(text: str) -> str:
    half = _MOST_CHARACTERS // 2
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:half]} {text[-half:]}"
