"""Keeps test reviews out of unlabelled text that comes from another data set."""

import collections
import html
from collections.abc import Sequence

import regex

_ANCHOR = 12  # A text is looked for wherever this many of its first characters stand.


def texts_without(texts: Sequence[str], banned: Sequence[str]) -> list[str]:
    """The distinct texts that contain no banned one, whatever its case, spacing or punctuation.

    Args:
        texts: The texts to filter.
        banned: Texts that must not appear, even as part of a longer one.
    """
    by_anchor = collections.defaultdict(list)
    for text in filter(None, map(_normalised, banned)):
        by_anchor[text[:_ANCHOR]].append(text)
    short = [anchor for anchor in by_anchor if len(anchor) < _ANCHOR]

    def holds_banned(text: str) -> bool:
        anchors = by_anchor.keys() & {text[i : i + _ANCHOR] for i in range(len(text))}
        return any(other in text for anchor in (*anchors, *short) for other in by_anchor[anchor])

    distinct = {_normalised(text): text for text in texts}
    return [text for normalised, text in distinct.items() if not holds_banned(normalised)]


def _normalised(text: str) -> str:
    return regex.sub(r"[^\p{L}\p{N}]+", "", html.unescape(text).casefold())
