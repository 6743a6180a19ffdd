"""The language of a set of texts, and the pretrained encoder that suits it."""

import collections
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from saim2_jax.errors import InputError

_ENGLISH = "en"
_TEXTS, _CHARACTERS = 300, 500  # So many texts are read, and so much of each.
_LEAST_ENGLISH = 0.9  # Of the characters. Short English texts are taken for others now and then.
_LEAST_MAIN = 0.5
_LEAST_LEARNT = 0.1  # Of a source, for it to teach that language.
# Those that the multilingual encoder's makers list, and the detector's other names for them.
_MULTILINGUAL = re.findall(
    r"\w+",
    "ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr "
    "ms my nb nl pl pt ro ru sk sl sq sr sv th tr uk ur vi zh; ary arz bs nn no wuu yue",
)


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
    """Refuses another language, for a model that chose the English encoder by its texts.

    Args:
        target: The target's texts.
    """
    if (met := Languages.of(target).main) not in (None, _ENGLISH):
        raise InputError(
            f"The model reads English, and the new texts are in another language ({met}). "
            "Fit a new model on them, which takes a multilingual encoder."
        )


def language_gap(features: str, source: Sequence[str], target: Sequence[str]) -> str | None:
    """Why the features cannot carry what the labels teach over to the target's language, if so.

    They put such texts all in one place, which passes for one class. With no source, the labelled
    texts are the English examples. Nothing is known of an encoder that is no preset.

    Args:
        features: Their name.
        source: The source's texts.
        target: The target's texts.
    """
    parts = {part.strip() for part in features.lower().replace("-", "").split("+")}
    if not parts <= {"tfidf", "msda", "english", "englishlarge", "multilingual"}:
        return None
    met = Languages.of(target).main
    if met is None or ("multilingual" in parts and met in _MULTILINGUAL):
        return None
    learnt = Languages.of(source).shares if source else {_ENGLISH: 1}
    if not learnt or learnt.get(met, 0) >= _LEAST_LEARNT:
        return None
    gap = f"the features {features} do not carry the labels over to the target's language"
    if met not in _MULTILINGUAL:
        return f"{gap} ({met} or one like it)"
    return f"{gap} ({met}), as multilingual would"
