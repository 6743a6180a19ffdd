"""The encoder for what a clause is about. A model's own encoder stresses sentiment instead."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import regex

from saim2_jax.features.embeddings import embed
from saim2_jax.features.languages import encoder_for, is_english
from saim2_jax.features.pretrained.presets import PRESETS, EncoderSpec
from saim2_jax.io.tokens import UNSPACED
from saim2_jax.progress import Progress

_ENGLISH = EncoderSpec(
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    length=64,
    bits=8,
)
_MULTILINGUAL = PRESETS["multilingual"]._replace(layer=None, length=64, bits=8)
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_UNSPACED = regex.compile(rf"(?!\p{{Hangul}}){UNSPACED}")  # Korean has spaces between its words.


class TopicEncoder(NamedTuple):
    """Texts to vectors, and to the words that may name a theme."""

    encode: Callable[[Sequence[str]], np.ndarray]  # n texts to unit vectors `[n, h]`
    # Only a multilingual encoder has this. It cuts a run of Chinese, say, into words.
    segment: Callable[[str], list[str]] | None = None

    def words(self, text: str) -> list[str]:
        """The words of the `text`, in order and in lower case."""
        found: list[str] = []
        for run in _WORD.findall(text.lower()):
            found += self.segment(run) if self.segment and _UNSPACED.search(run) else [run]
        return found


def topic_encoder(texts: Sequence[str], seeds: Sequence[str], progress: Progress) -> TopicEncoder:
    """An English encoder if all is English, and else a multilingual one. Vectors are cached.

    Args:
        texts: The user's texts.
        seeds: The words and sentences of any named themes.
        progress: Is told how far the encoding is.
    """
    from saim2_jax.features.pretrained import encoders  # Slow to import.

    all_english = encoder_for([], texts) == "english" and _read_as_english(seeds, texts)
    spec, encode = encoders.load(_ENGLISH if all_english else _MULTILINGUAL)
    segment = None if all_english else encoders.bert_of(spec).pieces
    return TopicEncoder(lambda texts: embed(texts, spec, encode, progress), segment)


def _read_as_english(seeds: Sequence[str], texts: Sequence[str]) -> bool:
    """A list of nouns misleads the detector, so it is not asked if the English texts use most."""
    used = {word for text in texts for word in _WORD.findall(text.lower())}
    words = _WORD.findall(" ".join(seeds).lower())
    return 2 * sum(word in used for word in words) >= len(words) or is_english(" ".join(seeds))
