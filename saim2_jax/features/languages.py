"""The language of a set of texts, and the pretrained encoder that suits it."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from saim2_jax.errors import InputError

_ENGLISH = "en"
_TEXTS, _CHARACTERS = 300, 500  # So many texts are read, and so much of each.
_LEAST_ENGLISH = 0.9  # Of the characters. Short English texts are taken for others now and then.
_LEAST_MAIN = 0.5


class Languages(NamedTuple):
    shares: dict[str, float]  # of the characters, by ISO 639 code

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Languages":
        import py3langid  # It loads its model on first use.

        sizes = collections.Counter[str]()
        for row in np.random.default_rng(0).permutation(len(texts))[:_TEXTS]:
            if any(map(str.isalpha, text := texts[row][:_CHARACTERS])):
                sizes[py3langid.classify(text)[0]] += len(text)
        return cls({name: size / sizes.total() for name, size in sizes.items()})

    @property
    def main(self) -> str | None:
        return next((name for name, share in self.shares.items() if share > _LEAST_MAIN), None)

    @property
    def is_english(self) -> bool:
        return not self.shares or self.shares.get(_ENGLISH, 0) >= _LEAST_ENGLISH


def encoder_for(*domains: Sequence[str]) -> str:
    return "english" if all(Languages.of(texts).is_english for texts in domains) else "multilingual"


def require_english(target: Sequence[str]) -> None:
    """For a model that got the English encoder because all its texts were English."""
    if (met := Languages.of(target).main) not in (None, _ENGLISH):
        raise InputError(
            f"The model reads English, and the new texts are in another language ({met}). "
            "Fit a new model on them, which takes a multilingual encoder."
        )


def language_warnings(features: str, source: Sequence[str], target: Sequence[str]) -> list[str]:
    """If features that know one language get two. With no source, the examples are in English."""
    parts = {part.strip() for part in features.lower().replace("-", "").split("+")}
    if not parts <= {"tfidf", "msda", "english", "englishlarge"}:
        return []
    learnt, met = Languages.of(source).main if source else _ENGLISH, Languages.of(target).main
    if learnt is None or met in (None, learnt):
        return []
    return [
        f"The target's language ({met}) is not that of the labelled texts ({learnt}), and "
        f"the features {features} do not carry over between languages. The predictions and shares "
        "may be far off. Use the features multilingual."
    ]
