"""Reviews of 20 kinds of product, with natural shares of stars (Chen, Ma and Liu, ACL 2015)."""

import dataclasses
import functools

import numpy as np

from saim2_jax.datasets.dataset import Dataset, Locate, Role, Split
from saim2_jax.errors import DamagedFileError

# Settings are chosen on these, and reported on the others.
DEVELOPMENT_DOMAINS = (
    "AlarmClock",
    "Baby",
    "Bag",
    "CableModem",
    "Dumbbell",
    "Flashlight",
    "Gloves",
    "GPS",
    "GraphicsCard",
    "Headphone",
)
REPORTING_DOMAINS = (
    "HomeTheaterSystem",
    "Jewelry",
    "Keyboard",
    "Magazine_Subscriptions",
    "Movies_TV",
    "Projector",
    "RiceCooker",
    "Sandal",
    "Vacuum",
    "Video_Games",
)
_LABELS = ("NEG", "NEU", "POS")


def _read(kept: tuple[str, ...], locate: Locate, domain: str, role: Role) -> Split:
    path = locate(f"{domain}.txt")
    texts, labels = [], []
    for number, line in enumerate(path.read_bytes().splitlines()[1:], 2):
        fields = line.decode(errors="replace").split("\t", 3)  # Domain, Label, Rating, Review
        if len(fields) < 4 or fields[1] not in _LABELS:
            raise DamagedFileError(f"{path}, line {number}, is not a labelled review")
        if fields[1] in kept:
            texts.append(fields[3].strip())
            labels.append(kept.index(fields[1]))
    if not texts:
        raise DamagedFileError(f"{path} has no reviews")
    return Split(texts, np.array(labels, np.int32))


AMAZON_20 = Dataset(
    "amazon20",
    DEVELOPMENT_DOMAINS + REPORTING_DOMAINS,
    functools.partial(_read, ("NEG", "POS")),
    "https://raw.githubusercontent.com/DerekGrant/"
    "Semi-Supervised-Lifelong-Learning-for-Sentiment-Classification/"
    "b7203250dbaf1c8fe9cbe49c362c9a7951db2a37/data/",
    pool_is_test=True,
)
AMAZON_20_WITH_NEUTRAL = dataclasses.replace(
    AMAZON_20,
    name="amazon20_neutral",
    read=functools.partial(_read, _LABELS),
    classes=("negative", "neutral", "positive"),
    files_of=AMAZON_20.name,
)
