"""Pairs of domains with natural class shares, and how a model is scored on one."""

import argparse
import functools
import itertools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.cases import Record
from benchmarks.development import PAIRS
from saim2_jax import SAIM2TextClassifier
from saim2_jax.datasets import amazon20
from saim2_jax.datasets.catalogue import DATASETS
from saim2_jax.datasets.dataset import Split
from saim2_jax.datasets.locations import SHARED_DATA, DataFiles
from saim2_jax.datasets.own_folder import folder_dataset
from saim2_jax.features.problem import TargetLabels


class Pair(NamedTuple):
    suite: str
    name: str
    source: Split
    target: Split

    def drawn(self, count: int) -> tuple[TargetLabels, np.ndarray]:
        """That many random target rows with their labels, and the other rows."""
        rows, others = np.split(np.random.default_rng(0).permutation(self.target.size), [count])
        return TargetLabels(rows, labels_of(self.target)[rows], np.ones(count, bool)), others

    def fitted(self, count: int, features: str) -> SAIM2TextClassifier:
        """A model that has the labels of `drawn(count)`."""
        given, _ = self.drawn(count)
        known = dict(zip(given.rows, given.labels.tolist(), strict=True))
        y_target = [known.get(row) for row in range(self.target.size)] if count else None
        model = SAIM2TextClassifier(features)
        return model.fit(*rows_of(self.source), self.target.documents, y_target)

    @property
    def shares(self) -> np.ndarray:
        return np.bincount(labels_of(self.target)) / self.target.size


def labels_of(split: Split) -> np.ndarray:
    assert split.labels is not None
    return split.labels


def rows_of(split: Split) -> tuple[Any, np.ndarray]:
    return split.documents, labels_of(split)


def standard_pairs(suite: str, domains: dict[str, Split]) -> list[Pair]:
    """By rule: each target's sources are 1 and 4 places on in the alphabet."""
    names = list(domains)
    return [
        Pair(suite, f"{source}:{target}", domains[source], domains[target])
        for place, target in enumerate(names)
        for source in (names[(place + ahead) % len(names)] for ahead in (1, 4))
    ]


def without_neutral(split: Split) -> Split:
    kept = split.take(np.flatnonzero(split.labels != 1))
    return Split(kept.documents, labels_of(kept) // 2)


def mixed_domains(folder: Path, with_neutral: bool) -> dict[str, Split]:
    files = DataFiles(folder_dataset(folder, "news"), None)  # It has every class.
    domains = {name: files.read(name, "source") for name in sorted(files.dataset.domains)}
    return domains if with_neutral else {n: without_neutral(d) for n, d in domains.items()}


def language_domains() -> dict[str, Split]:
    files = DataFiles(folder_dataset(SHARED_DATA / "languages", "german"), None)
    return {name: files.read(name, "source") for name in sorted(files.dataset.domains)}


def balanced_pairs(options: argparse.Namespace) -> list[Pair]:
    dataset = DATASETS["fdu_mtl" if options.development else "sorted_data_acl"]
    read = functools.partial(DataFiles(dataset, None).read, role="source")
    names = PAIRS if options.development else itertools.permutations(dataset.domains, 2)
    return [Pair(dataset.name, f"{s}:{t}", read(s), read(t)) for s, t in names]


def natural_domains(options: argparse.Namespace) -> dict[str, Split]:
    files = DataFiles(amazon20.AMAZON_20, None)
    names = amazon20.DEVELOPMENT_DOMAINS if options.development else amazon20.REPORTING_DOMAINS
    return {name: files.read(name, "source") for name in names}


def macro_f1(labels: np.ndarray, predicted: Any) -> float:
    """A prediction of -1 or None is a mistake, and no class."""
    predicted = np.array([-1 if each is None else int(each) for each in predicted])
    classes = np.union1d(labels, predicted[predicted >= 0])
    return 100 * f1_score(labels, predicted, labels=classes, average="macro")


def of_estimate(truth: np.ndarray, shares: Any, low: Any, high: Any) -> Record:
    holds = (low <= truth) & (truth <= high)
    return {
        "Share's error": 100 * np.abs(shares - truth).max(),
        "Coverage": 100 * holds.mean(),
        "Coverage of all classes at once": 100.0 * holds.all(),
        "Width": 100 * np.mean(high - low),
    }


def of_shares(truth: np.ndarray, model: SAIM2TextClassifier) -> Record:
    if model.shares_ is None:
        return {}
    return of_estimate(truth, *np.transpose(list(model.shares_.shares.values())) / 100)
