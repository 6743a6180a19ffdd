"""Packs texts' token ids into batches of a few fixed shapes, so that compiling is rare."""

import bisect
from collections.abc import Iterator, Sequence

import numpy as np

SHORTEST_ROW = 64  # Rows are this long, or twice that, and so on.
_SHORT_ROWS = 24, 64, 128
TOKENS_PER_TEXT = 8  # A row has a place for one text in so many tokens.


def shortened(ids: list[int], length: int, keep_end: bool) -> list[int]:
    """At most `length` ids. The last one, which closes a text, is always kept.

    Args:
        ids: A text's token ids.
        length: The most to keep.
        keep_end: Whether half of them come from the text's end, and not all from its start.
    """
    tail = length // 2 if keep_end else 1
    return ids if len(ids) <= length else ids[: length - tail] + ids[-tail:]


def batches(texts: Sequence[list[int]], tokens: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Packs several texts into each row of a batch.

    The longest text that is left decides a row's length T, and shorter ones fill up the rows. A few
    short texts get one short row, and not a batch that is nearly all padding.

    Args:
        texts: Each text's token ids.
        tokens: How many tokens a batch should hold.

    Yields:
        An array `[3, rows, T]` of each token's id, its position in its text, and its text's slot in
            the row; and an array `[rows, slots]` of the text in each slot. Both have -1 for an
            empty slot.
    """
    shortest = SHORTEST_ROW
    if short := [row for row in _SHORT_ROWS if sum(map(len, texts)) <= row]:
        shortest = tokens = short[0]
    left = sorted(range(len(texts)), key=lambda text: len(texts[text]))
    while left:
        longest = len(texts[left[-1]])
        length = shortest if longest <= shortest else 1 << (longest - 1).bit_length()
        packed = np.zeros((3, max(1, tokens // length), length), np.int32)
        places = np.full((packed.shape[1], length // TOKENS_PER_TEXT), -1)
        packed[2] = -1
        for row, of_row in enumerate(places):
            start = 0
            for number in range(len(of_row)):
                fitting = bisect.bisect(left, length - start, key=lambda text: len(texts[text]))
                if not fitting:
                    break
                of_row[number] = left.pop(fitting - 1)
                ids = texts[of_row[number]]
                span = slice(start, start + len(ids))
                packed[0, row, span] = ids
                packed[1, row, span] = range(len(ids))
                packed[2, row, span] = number
                start += len(ids)
        yield packed, places
