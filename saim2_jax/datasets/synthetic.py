"""Generated reviews, for trying the whole job offline. Scores on them say nothing of real text.

A review is a bag of words of three kinds: opinion words that both domains share, opinion words of
its own domain, and neutral words. The shared ones let a source classifier transfer in part; the
target's own are what adaptation has to discover.
"""

import functools
import zlib

import numpy as np

from saim2_jax.datasets.dataset import Dataset, Locate, Role, Split

_ROWS = 600
# (negative, positive)
_SHARED_OPINIONS = (
    "bad awful poor worst disappointing useless terrible regret",
    "good great excellent best wonderful perfect love recommend",
)
_OWN_OPINIONS = {
    "novels": (
        "boring predictable shallow tedious wooden rambling clumsy dull",
        "gripping moving witty vivid lyrical insightful haunting clever",
    ),
    "gadgets": (
        "flimsy broke overheats laggy noisy defective leaks rattles",
        "sturdy fast crisp reliable quiet compact durable responsive",
    ),
}
_NEUTRAL = {
    "novels": "the it was and this very book author plot chapter story pages ending hero series",
    "gadgets": "the it was and this very battery cable screen button charger box manual price case",
}
_SHARE_OF_SHARED, _SHARE_OF_OWN, _CONTRARY = 0.1, 0.25, 0.15


def _review(rng: np.random.Generator, domain: str, label: int) -> str:
    words = []
    for kind in rng.random(rng.integers(12, 30)):
        side = 1 - label if rng.random() < _CONTRARY else label
        if kind < _SHARE_OF_SHARED:
            choices = _SHARED_OPINIONS[side].split()
        elif kind < _SHARE_OF_SHARED + _SHARE_OF_OWN:
            choices = _OWN_OPINIONS[domain][side].split()
        else:
            choices = _NEUTRAL[domain].split()
        words.append(choices[rng.integers(len(choices))])
    return " ".join(words)


@functools.cache
def _reviews(domain: str, role: Role) -> tuple[list[str], np.ndarray]:
    rng = np.random.default_rng(zlib.crc32(f"{domain} {role}".encode()))
    labels = rng.permutation(np.arange(_ROWS, dtype=np.int32) % 2)
    return [_review(rng, domain, int(label)) for label in labels], labels


def _generate(locate: Locate, domain: str, role: Role) -> Split:
    texts, labels = _reviews(domain, role)
    return Split(texts.copy(), labels.copy())


SYNTHETIC = Dataset("synthetic", ("gadgets", "novels"), _generate, default_task="novels:gadgets")
