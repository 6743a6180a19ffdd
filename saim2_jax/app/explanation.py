"""The words that decided a prediction: those without which the model would be least sure of it."""

from collections.abc import Callable, Sequence

import numpy as np

from saim2_jax.io.tokens import INVISIBLE, WRITTEN_WORD

Predict = Callable[[list[str]], np.ndarray]  # texts to probabilities [n, k]
_CHARACTERS_AT_ONCE = 5_000_000
_MOST_CHARACTERS = 20_000  # Of a text that is explained: its beginning and its end.


def deciding_words(
    texts: Sequence[str], predict: Predict, count: int, trials: int
) -> list[list[str]]:
    """For each text, up to `count` words whose removal lowers the predicted class's log-odds most.

    A text with more than `trials` words loses them in groups first, and then the words of the
    groups that mattered most. So the work grows with its length, and not with the square.
    """
    texts = [_shortened(INVISIBLE.sub("", text)) for text in texts]
    words = [list(dict.fromkeys(map(str.casefold, WRITTEN_WORD.findall(text)))) for text in texts]
    whole = predict(texts)
    chosen = whole.argmax(axis=1)
    before, unsettled = _log_odds(whole, chosen), [row for row, own in enumerate(words) if own]
    while unsettled:
        groups = [(row, group) for row in unsettled for group in _groups(words[row], trials)]
        rows = np.array([row for row, _ in groups])
        losses = before[rows] - _log_odds(_without(texts, groups, predict), chosen[rows])
        unsettled = [row for row in unsettled if len(words[row]) > trials]
        for places in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows)) + 1):
            best = places[np.argsort(-losses[places], kind="stable")[:count]]
            words[rows[places[0]]] = [
                w for place in best if losses[place] > 0 for w in groups[place][1]
            ]
        unsettled = [row for row in unsettled if words[row]]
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
        if (characters := characters + len(batch[-1])) > _CHARACTERS_AT_ONCE:
            outputs.append(predict(batch))
            batch, characters = [], 0
    return np.vstack([*outputs, predict(batch)])


def _log_odds(probabilities: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    is_chosen = np.arange(probabilities.shape[1]) == chosen[:, None]
    own, others = ((probabilities * mask).sum(axis=1) + 1e-30 for mask in (is_chosen, ~is_chosen))
    return np.log(own / others)


def _shortened(text: str) -> str:
    half = _MOST_CHARACTERS // 2
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:half]} {text[-half:]}"
