"""What `fit` gives with default flags and no labels. The target's rows are also the test set.

    python -m benchmarks.defaults sentiment      with and without a source
    python -m benchmarks.defaults left_out       `mixed` without the examples on each one's subject
    python -m benchmarks.defaults lacking        targets that lack classes
    python -m benchmarks.defaults own_sample     a labelled sample of the target as the source
    python -m benchmarks.defaults topics         classes that are no sentiments
    python -m benchmarks.defaults languages      targets that are not in English
    python -m benchmarks.defaults off_the_shelf  a ready-made classifier, which takes PyTorch

Finished pairs are kept in --workdir; empty it after changing the code.
"""

import argparse
import functools
import zlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.cases import Cases, Record, main
from benchmarks.logistic import tuned_logistic_regression
from benchmarks.pairs import (
    Pair,
    balanced_pairs,
    labels_of,
    language_domains,
    macro_f1,
    mixed_domains,
    natural_domains,
    of_shares,
    rows_of,
    standard_pairs,
)
from saim2_jax import SAIM2TextClassifier
from saim2_jax.datasets.catalogue import DATASETS
from saim2_jax.datasets.dataset import Split
from saim2_jax.datasets.locations import DataFiles
from saim2_jax.linear import examples

_OFF_THE_SHELF = "nlptown/bert-base-multilingual-uncased-sentiment"
_SLOW_ROWS = 300  # Of each domain, for the classifier that is off the shelf.
_NO_SOURCE = Split([], np.zeros(0, int))
_SUBJECTS = {
    "apps": "apps",
    "clothing": "clothing",
    "drugs": "health",
    "films": "films",
    "gadgets": "electronics",
    "news": "news and opinion",
    "tweets": "social media",
}


def alone(suite: str, domains: dict[str, Split]) -> list[Pair]:
    return [Pair(f"{suite}, no source", name, _NO_SOURCE, rows) for name, rows in domains.items()]


def suites(options: argparse.Namespace) -> Iterator[tuple[str, dict[str, Split], list[Pair]]]:
    for suite, domains in {
        "mixed, two": mixed_domains(options.mixed, with_neutral=False),
        "mixed, three": mixed_domains(options.mixed, with_neutral=True),
        "amazon20": natural_domains(options),
    }.items():
        yield suite, domains, standard_pairs(suite, domains)
    pairs = balanced_pairs(options)
    yield pairs[0].suite, {pair.name.partition(":")[2]: pair.target for pair in pairs}, pairs


def fit(pair: Pair, features: str, **options: Any) -> SAIM2TextClassifier:
    if pair.source.size:
        return SAIM2TextClassifier(features, **options).fit(
            *rows_of(pair.source), pair.target.documents
        )
    middle = "neutral" if len(pair.shares) == 3 else None
    return SAIM2TextClassifier(features, middle_class=middle, **options).fit(
        X_target=pair.target.documents
    )


def places(model: SAIM2TextClassifier, split: Split) -> np.ndarray:
    """-1 for a text that gets no class, which then counts as a mistake."""
    return model.model_.predict(split.documents).classes


def measure(pair: Pair, features: str) -> Record:
    model, truth = fit(pair, features), labels_of(pair.target)
    ours, before = places(model, pair.target), places(model.unadapted(), pair.target)
    record = {
        "Macro-F1": macro_f1(truth, ours),
        "Unadapted macro-F1": macro_f1(truth, before),
        "Accuracy": 100 * np.mean(ours == truth),
        "Without a class": 100 * np.mean(ours < 0),
        "Accuracy's gain": 100 * (np.mean(ours == truth) - np.mean(before == truth)),
    }
    record["Macro-F1's gain"] = record["Macro-F1"] - record["Unadapted macro-F1"]
    return record | of_shares(pair.shares, model)


def sentiment(options: argparse.Namespace) -> Cases:
    for suite, domains, pairs in suites(options):
        for pair in alone(suite, domains) + pairs:
            yield pair.suite, pair.name, functools.partial(measure, pair, options.features)


def left_out(options: argparse.Namespace) -> Cases:
    def without_subject(pair: Pair) -> Record:
        others = [each for each in examples.all_examples() if each.subject != _SUBJECTS[pair.name]]
        with mock.patch.object(examples, "all_examples", lambda: others):
            return measure(pair, options.features)

    for suite, with_neutral in ("mixed, two", False), ("mixed, three", True):
        for pair in alone(suite, mixed_domains(options.mixed, with_neutral)):
            yield pair.suite, pair.name, functools.partial(without_subject, pair)


def lacking(options: argparse.Namespace) -> Cases:
    def accuracies(pair: Pair) -> Record:
        model = fit(pair, options.features)
        ours, before = (100 * m.score(*pair.target) for m in (model, model.unadapted()))
        truth = np.bincount(labels_of(pair.target), minlength=len(model.classes_))
        record = {"Accuracy": ours, "Unadapted": before, "Gain": ours - before}
        return record | of_shares(truth / truth.sum(), model)

    two = standard_pairs("amazon20", natural_domains(options))[::4]
    files = DataFiles(DATASETS["amazon20_neutral"], None)
    domains = {name: files.read(name, "source") for name in natural_domains(options)}
    near = standard_pairs("amazon20", domains)[::4]
    three = standard_pairs("mixed", mixed_domains(options.mixed, with_neutral=True))[::2]
    for suite, pairs, kept in (
        ("amazon20, positive only", two, [1]),
        ("amazon20, negative only", two, [0]),
        ("amazon20, three classes, no neutral", near, [0, 2]),
        ("mixed, no neutral", three, [0, 2]),
    ):
        for pair in pairs:
            target = pair.target.take(np.flatnonzero(np.isin(labels_of(pair.target), kept)))
            yield suite, pair.name, functools.partial(accuracies, pair._replace(target=target))


def own_sample(options: argparse.Namespace) -> Cases:
    for suite, domains, _ in list(suites(options))[:3:2]:
        for name, rows in domains.items():
            sample, rest = np.split(np.random.default_rng(0).permutation(rows.size), [200])
            pair = Pair(suite, name, rows.take(sample), rows.take(rest))
            yield suite, name, functools.partial(measure, pair, options.features)


def topic_pairs(options: argparse.Namespace) -> list[Pair]:
    """Each domain is a class. The target is other rows of them, at uneven shares."""

    def rows(domains: list[Split], first: int, counts: list[int]) -> Split:
        order = np.random.default_rng(0).permutation(min(d.size for d in domains))[first:]
        texts = [d.documents[r] for d, n in zip(domains, counts, strict=True) for r in order[:n]]
        return Split(texts, np.repeat(np.arange(len(domains)), counts))

    products = list(natural_domains(options).values())
    kinds = list(mixed_domains(options.mixed, with_neutral=True).values())
    suites = {"ten products": products, "two products": products[:2], "mixed": kinds}
    pairs = []
    for name, domains in suites.items():
        uneven = [40 + 30 * (number % 4) for number in range(len(domains))]
        for count in 20, 150:
            source, target = rows(domains, 0, [count] * len(domains)), rows(domains, count, uneven)
            pairs.append(Pair("topics", f"{name}, {count} each", source, target))
    return pairs


def topics(options: argparse.Namespace) -> Cases:
    def beside_logistic(pair: Pair) -> Record:
        source, target = pair.source, pair.target
        tfidf = TfidfVectorizer(sublinear_tf=True).fit(source.documents + target.documents)
        rival = tuned_logistic_regression(tfidf.transform(source.documents), labels_of(source))
        record = measure(pair, options.features)
        theirs = macro_f1(labels_of(target), rival.predict(tfidf.transform(target.documents)))
        return record | {"Logistic macro-F1": theirs, "Lead": record["Macro-F1"] - theirs}

    for pair in topic_pairs(options):
        yield pair.suite, pair.name, functools.partial(beside_logistic, pair)


def languages(options: argparse.Namespace) -> Cases:
    english = mixed_domains(options.mixed, with_neutral=False)["gadgets"]
    for kind, source in ("no source", _NO_SOURCE), ("English source", english):
        for name, target in language_domains().items():
            pair = Pair(f"languages, {kind}", name, source, target)
            yield pair.suite, name, functools.partial(measure, pair, options.features)


def off_the_shelf(options: argparse.Namespace) -> Cases:
    """Its five probabilities are summed by class. It is slow, so it gets a sample of the rows."""
    from transformers import pipeline

    classify = pipeline("text-classification", _OFF_THE_SHELF, top_k=None)

    @functools.cache
    def stars(text: str) -> np.ndarray:
        [found] = classify([text], truncation=True)
        return np.array([each["score"] for each in sorted(found, key=lambda each: each["label"])])

    def scores(pair: Pair) -> Record:
        rows = pair.target.take(
            np.argsort([hash_of(t) for t in pair.target.documents])[:_SLOW_ROWS]
        )
        groups = [[0, 1], [2], [3, 4]] if len(pair.shares) == 3 else [[0, 1], [3, 4]]
        theirs = np.argmax([[stars(t)[g].sum() for g in groups] for t in rows.documents], axis=1)
        truth = labels_of(rows)
        counted = np.bincount(theirs, minlength=len(groups)) - np.bincount(truth)
        return {
            "Macro-F1": macro_f1(truth, theirs),
            "Accuracy": 100 * np.mean(theirs == truth),
            "Share's error": 100 * np.abs(counted).max() / len(truth),
        }

    for suite, domains, _ in suites(options):
        for pair in alone(suite, domains):
            yield suite, pair.name, functools.partial(scores, pair)


def hash_of(text: str) -> int:
    """Picks rows at random, and mostly the same ones with and without the neutral rows."""
    return zlib.crc32(text.encode(errors="replace"))


COMMANDS = (sentiment, left_out, lacking, own_sample, topics, languages, off_the_shelf)

if __name__ == "__main__":
    main(COMMANDS, __doc__)
