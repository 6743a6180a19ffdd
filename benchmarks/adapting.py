"""What `adapt` gains, from the usual first model: one with a source and 200 target labels.

    python -m benchmarks.adapting no_source    from a model of another domain
    python -m benchmarks.adapting in_a_row     five adaptations, each of the last one's model
    python -m benchmarks.adapting next_month   the shares of a worse month, by last month's labels

Rows whose labels a model got are never scored. Finished pairs are kept in --workdir; empty it after
changing the code.
"""

import argparse
import functools
from unittest import mock

import numpy as np

from benchmarks.cases import Cases, Record, main
from benchmarks.pairs import (
    Pair,
    balanced_pairs,
    labels_of,
    macro_f1,
    mixed_domains,
    natural_domains,
    of_shares,
    rows_of,
    standard_pairs,
)
from saim2_jax import SAIM2TextClassifier
from saim2_jax.linear import constants

_LABELS = 200
_TIMES = 5


def some_pairs(options: argparse.Namespace) -> list[Pair]:
    natural = standard_pairs("amazon20", natural_domains(options))[::2]
    unlike = standard_pairs("mixed, two", mixed_domains(options.mixed, with_neutral=False))[::2]
    return balanced_pairs(options)[::3] + natural + unlike


def no_source(options: argparse.Namespace) -> Cases:
    """The first model has half of the source's domain as its source, and half as its target."""

    def measure(pair: Pair) -> Record:
        texts, truth = pair.target.documents, labels_of(pair.target)
        halves = np.array_split(np.random.default_rng(0).permutation(pair.source.size), 2)
        first = Pair(*pair[:2], *map(pair.source.take, halves)).fitted(_LABELS, options.features)
        models = {"First model": first, "Adapted": first.adapt(texts)}
        record = {name: macro_f1(truth, model.predict(texts)) for name, model in models.items()}
        record["Gain"] = record["Adapted"] - record["First model"]
        return record | of_shares(pair.shares, models["Adapted"])

    for pair in some_pairs(options):
        yield pair.suite, pair.name, functools.partial(measure, pair)


def in_a_row(options: argparse.Namespace) -> Cases:
    """The first model was fitted to one part of the target. No model sees the part that scores."""

    def measure(pair: Pair) -> Record:
        order = np.random.default_rng(0).permutation(pair.target.size)
        pool, later, scored = np.split(order, [len(order) // 4, len(order) * 2 // 3])
        model = pair._replace(target=pair.target.take(pool)).fitted(_LABELS, options.features)
        test = pair.target.take(scored)
        first = macro_f1(labels_of(test), model.predict(test.documents))

        def gain(model: SAIM2TextClassifier) -> float:
            for month in np.array_split(later, _TIMES):
                model = model.adapt(pair.target.take(month).documents)
            return macro_f1(labels_of(test), model.predict(test.documents)) - first

        record = {"First model": first, "Gain": gain(model)}
        with mock.patch.object(constants, "MODEL_ROWS", 0):
            return record | {"Gain, without MODEL_ROWS": gain(model)}

    for pair in some_pairs(options):
        yield pair.suite, pair.name, functools.partial(measure, pair)


def next_month(options: argparse.Namespace) -> Cases:
    """Last month was 10% negative and has labels. This month is 40% negative and has none."""

    def measure(pair: Pair) -> Record:
        truth, order = (
            labels_of(pair.target),
            np.random.default_rng(0).permutation(pair.target.size),
        )
        bad, good = (order[truth[order] == label] for label in (0, 1))
        unit = min(len(bad) // 5, len(good) // 15, 100)  # A tenth of a month.
        last = pair.target.take(np.sort(np.r_[bad[:unit], good[: 9 * unit]]))
        now = pair.target.take(np.sort(np.r_[bad[unit : 5 * unit], good[9 * unit : 15 * unit]]))
        before = pair._replace(target=last)
        given, _ = before.drawn(min(_LABELS, last.size))
        model = before.fitted(len(given.rows), options.features)
        anew = SAIM2TextClassifier(options.features).fit(
            *rows_of(pair.source),
            now.documents + last.take(given.rows).documents,
            [None] * now.size + given.labels.tolist(),
            uncounted=[False] * now.size + [True] * len(given.rows),
        )
        found = {
            "shares": model.shares(now.documents),
            "adapt": model.adapt(now.documents).shares_,
            "fit": anew.shares_,
        }
        record = {}
        for command, shares in found.items():
            assert shares is not None
            estimate, low, high = shares.shares["0"]
            record[f"{command}: error"] = abs(estimate - 40)
            record[f"{command}: bias"] = estimate - 40
            record[f"{command}: coverage"] = 100 * (low <= 40 <= high)
        return record

    for pair in some_pairs(options):
        yield pair.suite, pair.name, functools.partial(measure, pair)


if __name__ == "__main__":
    main([no_source, in_a_row, next_month], __doc__)
