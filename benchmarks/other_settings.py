"""Settings that the paper does not have. The target's rows are both the pool and the test set.

    python -m benchmarks.other_settings sources      several, weighed by their distance or pooled
    python -m benchmarks.other_settings no_source    `adapt`, from a model of another domain
    python -m benchmarks.other_settings in_a_row     five adaptations, each of the last one's model
    python -m benchmarks.other_settings middle       a neutral class that the source lacks
    python -m benchmarks.other_settings stars        the expected rating's mean absolute error

Rows whose labels a model got are never scored. Finished pairs are kept in --workdir; empty it after
changing the code.
"""

import argparse
import functools
import itertools
import logging
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.development import PAIRS
from benchmarks.pages import markdown
from benchmarks.shares import (
    Pair,
    Record,
    kept,
    labels_of,
    logistic_regression,
    macro_f1,
    mixed_domains,
    of_shares,
    standard_pairs,
)
from saim2_jax import SAIM2TextClassifier
from saim2_jax.data.datasets import amazon20
from saim2_jax.data.datasets.catalogue import DATASETS
from saim2_jax.data.datasets.dataset import Split
from saim2_jax.data.datasets.locations import SHARED_DATA, DataFiles

_LABELS = 200
_TIMES = 5
_NEAR_ROWS = 500
Cases = Iterator[tuple[str, str, Callable[[], Record]]]  # its suite, its name, and its measurement


def rows_of(split: Split) -> tuple[Any, np.ndarray]:
    return split.documents, labels_of(split)


def fitted(pair: Pair, features: str, *y_target: Any, **options: Any) -> SAIM2TextClassifier:
    model = SAIM2TextClassifier(features, **options)
    return model.fit(*rows_of(pair.source), pair.target.documents, *y_target)


def some_labels(pair: Pair) -> list[Any]:
    given, _ = pair.drawn(_LABELS)
    known = dict(zip(given.rows, given.labels.tolist(), strict=True))
    return [known.get(row) for row in range(pair.target.size)]


def balanced_pairs(options: argparse.Namespace) -> list[Pair]:
    dataset = DATASETS["fdu_mtl" if options.development else "sorted_data_acl"]
    read = functools.partial(DataFiles(dataset, None).read, role="source")
    names = PAIRS if options.development else itertools.permutations(dataset.domains, 2)
    return [Pair(dataset.name, f"{s}:{t}", read(s), read(t)) for s, t in names]


def natural_domains(options: argparse.Namespace) -> dict[str, Split]:
    files = DataFiles(amazon20.AMAZON_20, None)
    names = amazon20.DEVELOPMENT_DOMAINS if options.development else amazon20.REPORTING_DOMAINS
    return {name: files.read(name, "source") for name in names}


def sources(options: argparse.Namespace) -> Cases:
    """A small source of the target's kind, beside a large unrelated one."""

    def measure(near: Split, far: Split, target: Split) -> Record:
        both, domains = near.joined(far), np.repeat([1, 2], [near.size, far.size])
        ways = {"Near alone": (near, None), "Pooled": (both, None), "Weighed": (both, domains)}
        record = {}
        for way, (source, domain) in ways.items():
            model = SAIM2TextClassifier(options.features)
            model.fit(*rows_of(source), target.documents, sample_domain=domain)
            record[way] = macro_f1(labels_of(target), model.predict(target.documents))
        return record | {"Weighed less pooled": record["Weighed"] - record["Pooled"]}

    files = DataFiles(DATASETS["fdu_mtl"], None)
    films = files.read("imdb", "source").joined(files.read("MR", "source"))
    for pair in balanced_pairs(options) + standard_pairs("amazon20", natural_domains(options))[::2]:
        near = pair.source.take(np.random.default_rng(0).permutation(pair.source.size)[:_NEAR_ROWS])
        yield pair.suite, pair.name, functools.partial(measure, near, films, pair.target)


def taught(pair: Pair, features: str) -> SAIM2TextClassifier:
    """The usual first model: adapted to a target, and with labels for some of it."""
    return fitted(pair, features, some_labels(pair))


def no_source(options: argparse.Namespace) -> Cases:
    """The first model has half of the source's domain as its source, and half as its target."""

    def measure(pair: Pair) -> Record:
        texts, truth = pair.target.documents, labels_of(pair.target)
        halves = np.array_split(np.random.default_rng(0).permutation(pair.source.size), 2)
        first = taught(Pair(*pair[:2], *map(pair.source.take, halves)), options.features)
        models = {"First model": first, "Adapted": first.adapt(texts)}
        record = {name: macro_f1(truth, model.predict(texts)) for name, model in models.items()}
        record["Gain"] = record["Adapted"] - record["First model"]
        return record | of_shares(pair.shares, models["Adapted"])

    natural = standard_pairs("amazon20", natural_domains(options))[::2]
    unlike = standard_pairs("mixed, two", mixed_domains(options.mixed, with_neutral=False))[::2]
    for pair in balanced_pairs(options)[::3] + natural + unlike:
        yield pair.suite, pair.name, functools.partial(measure, pair)


def in_a_row(options: argparse.Namespace) -> Cases:
    """The first model was fitted to one part of the target. No model sees the part that scores."""

    def measure(pair: Pair) -> Record:
        order = np.random.default_rng(0).permutation(pair.target.size)
        pool, later, scored = np.split(order, [len(order) // 4, len(order) * 2 // 3])
        model, test = (
            taught(pair._replace(target=pair.target.take(pool)), options.features),
            pair.target.take(scored),
        )
        record = {"First model": macro_f1(labels_of(test), model.predict(test.documents))}
        for number, month in enumerate(np.array_split(later, _TIMES), 1):
            model = model.adapt(pair.target.take(month).documents)
            record[f"After {number}"] = macro_f1(labels_of(test), model.predict(test.documents))
        return record | {"Gain": record[f"After {_TIMES}"] - record["First model"]}

    natural = standard_pairs("amazon20", natural_domains(options))[::2]
    unlike = standard_pairs("mixed, two", mixed_domains(options.mixed, with_neutral=False))[::2]
    for pair in balanced_pairs(options)[::3] + natural + unlike:
        yield pair.suite, pair.name, functools.partial(measure, pair)


def middle(options: argparse.Namespace) -> Cases:
    def measure(pair: Pair) -> Record:
        pair = pair._replace(source=pair.source.take(np.flatnonzero(pair.source.labels != 1)))
        texts, truth = pair.target.documents, labels_of(pair.target)
        two, three = (fitted(pair, options.features, middle_class=name) for name in (None, 1))
        record = {
            "Two classes": macro_f1(truth, two.predict(texts)),
            "Middle class": macro_f1(truth, three.predict(texts)),
        }
        record["Gain"] = record["Middle class"] - record["Two classes"]
        assert three.shares_ is not None
        share, true_share = three.shares_.shares["1"], 100 * pair.shares[1]
        record["Coverage of its share"] = 100 * (share.low <= true_share <= share.high)
        (given, others), model = pair.drawn(_LABELS), taught(pair, options.features)
        source, target = (model.featurizer_.transform(split.documents) for split in pair[2:])
        rival = logistic_regression(source, labels_of(pair.source), target, given)
        return record | {
            f"{_LABELS} labels": macro_f1(truth[others], model.predict(texts)[others]),
            "Logistic regression on them": macro_f1(truth[others], rival.predict(target[others])),
        }

    for pair in standard_pairs("mixed", mixed_domains(options.mixed, with_neutral=True)):
        yield pair.suite, pair.name, functools.partial(measure, pair)


def stars(options: argparse.Namespace) -> Cases:
    def measure(pair: Pair) -> Record:
        model = fitted(pair, options.features)
        ways = {"Unadapted": model.unadapted(), "Adapted": model}
        record = {
            name: np.abs(way.predict_rating(pair.target.documents) - pair.target.labels).mean()
            for name, way in ways.items()
        }
        record["Gain"] = record["Unadapted"] - record["Adapted"]
        record["Accuracy's gain"] = 100 * (
            model.score(*pair.target) - ways["Unadapted"].score(*pair.target)
        )
        ratings = model.predict_rating(pair.target.documents)
        record["Percent of 1-star predictions rated over 3.5"] = 100 * np.mean(
            ratings[model.predict(pair.target.documents) == 1] > 3.5
        )
        usual = labels_of(pair.source).mean()
        return record | {"The source's mean": np.abs(usual - labels_of(pair.target)).mean()}

    def read(name: str) -> Split:
        lines = (SHARED_DATA / "amazon20" / f"{name}.txt").read_bytes().splitlines()[1:]
        rows = [line.decode(errors="replace").split("\t", 3) for line in lines]
        return Split([row[3] for row in rows], np.array([int(row[2]) for row in rows]))

    for pair in standard_pairs("amazon20", {name: read(name) for name in natural_domains(options)})[
        ::2
    ]:
        yield pair.suite, pair.name, functools.partial(measure, pair)


COMMANDS = {cases.__name__: cases for cases in (sources, no_source, in_a_row, middle, stars)}


def main(commands: Mapping[str, Callable[[argparse.Namespace], Cases]], usage: str) -> None:
    parser = argparse.ArgumentParser(
        description=usage, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=commands)
    parser.add_argument("--features", default="auto")
    parser.add_argument("--suite", default="", help="only those whose names begin so")
    parser.add_argument("--development", action="store_true", help="domains that no table reports")
    parser.add_argument("--mixed", type=Path, default=SHARED_DATA / "mixed", help="its folder")
    parser.add_argument("--workdir", type=Path, default=Path("runs/settings"))
    options = parser.parse_args()
    logging.getLogger("saim2_jax").setLevel(logging.ERROR)
    folder = options.workdir / options.command / Path(options.features).name
    records = [
        {
            "suite": suite,
            "pair": name,
            **kept(folder / suite / f"{name.replace(':', '-to-')}.json", measure),
        }
        for suite, name, measure in commands[options.command](options)
        if suite.startswith(options.suite)
    ]
    for suite, of_suite in pd.DataFrame(records).groupby("suite", sort=False):
        figures = of_suite.set_index("pair").drop(columns="suite").dropna(axis=1, how="all")
        table = figures.agg(["mean", "min", "max"]).T.map("{:.2f}".format)
        table = table.assign(least=figures.idxmin(), most=figures.idxmax())
        rows = [
            ["", "Mean", "Least", "Most", "Least at", "Most at"],
            *table.reset_index().to_numpy().tolist(),
        ]
        print(f"{suite}, {len(of_suite)} pairs\n\n{markdown(rows)}\n")


if __name__ == "__main__":
    main(COMMANDS, __doc__)
