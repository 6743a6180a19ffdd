"""Class shares and macro-F1 of a model with a source, beside logistic regression.

    python -m benchmarks.shares labelled      with labels for 200 random rows of the target
    python -m benchmarks.shares unlabelled    with none

The target's rows are both the pool and the test set, less any that were labelled. Finished pairs
are kept in --workdir; empty it after changing the code.
"""

import argparse
import functools
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.linear_model import LogisticRegression

from benchmarks.cases import Cases, Record, main
from benchmarks.pairs import (
    Pair,
    labels_of,
    macro_f1,
    mixed_domains,
    natural_domains,
    of_shares,
    standard_pairs,
)
from saim2_jax.features.problem import TargetLabels

_OF_LABELS = 3.0  # A target label's weight in logistic regression.


def logistic_regression(source: Any, labels: np.ndarray, target: Any, given: TargetLabels) -> Any:
    stack = scipy.sparse.vstack if scipy.sparse.issparse(source) else np.vstack
    weights = 10 * np.r_[np.ones(len(labels)), np.full(len(given.rows), _OF_LABELS)]
    model = LogisticRegression(class_weight="balanced", max_iter=1000)
    return model.fit(stack([source, target[given.rows]]), np.r_[labels, given.labels], weights)


def measure(pair: Pair, count: int, features: str) -> Record:
    (given, others), truth = pair.drawn(count), labels_of(pair.target)
    model = pair.fitted(count, features)
    source, target = (model.featurizer_.transform(split.documents) for split in pair[2:])
    ours = model.classifier_.predict(target)
    theirs = logistic_regression(source, labels_of(pair.source), target, given).predict(target)
    record = {
        "Macro-F1": macro_f1(truth[others], ours[others]),
        "Logistic macro-F1": macro_f1(truth[others], theirs[others]),
        "Accuracy": 100 * np.mean(truth[others] == ours[others]),
        "Logistic accuracy": 100 * np.mean(truth[others] == theirs[others]),
        **of_shares(pair.shares, model),
    }
    record["Lead"] = record["Macro-F1"] - record["Logistic macro-F1"]
    if count:
        record["Cross-validated macro-F1"] = model.findings_["target_scores"]["macro_f1"]
        record["Cross-validated accuracy"] = model.findings_["target_scores"]["accuracy"]
        record["Agreement with the labels"] = 100 * np.mean(ours[given.rows] == given.labels)
    return record


def cases(options: argparse.Namespace, count: int) -> Cases:
    pairs = standard_pairs("amazon20", natural_domains(options))
    if options.mixed.is_dir():
        pairs += standard_pairs("mixed, two", mixed_domains(options.mixed, with_neutral=False))
        pairs += standard_pairs("mixed, three", mixed_domains(options.mixed, with_neutral=True))
    for pair in pairs:
        yield pair.suite, pair.name, functools.partial(measure, pair, count, options.features)


def labelled(options: argparse.Namespace) -> Cases:
    return cases(options, 200)


def unlabelled(options: argparse.Namespace) -> Cases:
    return cases(options, 0)


if __name__ == "__main__":
    main([labelled, unlabelled], __doc__)
