"""What each constant of self-training is worth, and each stage of saim2_plus, on development data.

    python -m benchmarks.ablation constants   each one, on domains left out when it is chosen
    python -m benchmarks.ablation margins     the intervals' width and coverage, by the margin
    python -m benchmarks.ablation network     saim2_plus's stages, with tf-idf and one seed

`constants` scores each target under the value that is best on the other targets, beside the value
that switches the constant off. `--only=NAME` measures some.
"""

import argparse
import functools
import logging
from collections.abc import Iterator
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.defaults import alone, topic_pairs
from benchmarks.development import PAIRS, skewed_task
from benchmarks.pages import markdown
from benchmarks.pairs import (
    Pair,
    labels_of,
    language_domains,
    macro_f1,
    mixed_domains,
    natural_domains,
    of_estimate,
    standard_pairs,
)
from saim2_jax.datasets.dataset import Split
from saim2_jax.datasets.locations import SHARED_DATA, DataFiles
from saim2_jax.datasets.synthetic import SYNTHETIC
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.problem import Problem
from saim2_jax.linear import constants
from saim2_jax.linear.preparing import Material, prepare
from saim2_jax.linear.self_training import self_train
from saim2_jax.methods.registry import make_method
from saim2_jax.stats.calibration import calibration_error
from saim2_jax.stats.estimates import counted_shares
from saim2_jax.training.inference import predict
from saim2_jax.training.loop import train

_PLUS, _LABELS, _ENDLESS = "saim2_plus", 200, 1e9


class Ablation(NamedTuple):
    suite: str
    off: Any  # the value that switches the constant off
    values: tuple[Any, ...]  # among which it is chosen


ABLATIONS = {
    "VECTOR_PENALTY": Ablation("mixed, two", 1.0, (10.0, 20.0, 40.0)),
    "LEAST_VECTOR_PENALTY": Ablation("topics", 20.0, (0.1, 0.5, 2.0)),
    "WORDS_WEIGHT": Ablation("languages", 0.0, (0.4, 0.7, 1.0)),
    "PRIOR_WEIGHT": Ablation("amazon20", 0.0, (0.25, 0.5, 1.0)),
    "MIDDLE_SHARE": Ablation("mixed, three", 1 / 3, (0.12, 0.18, 0.24)),
    "SOURCE_ROWS_IN_ENGLISH": Ablation("amazon20, with a source", _ENDLESS, (1.0, 3.0, 30.0)),
    "SOURCE_ROWS": Ablation("tf-idf, far source", _ENDLESS, (100.0, 300.0, 1000.0)),
    "LABEL_WEIGHT": Ablation("mixed, three, with labels", 1.0, (3.0, 6.0)),
    "SOURCE_FACTORS": Ablation("misleading source, with labels", (1.0,), ((1.0, 0.1, 0.01),)),
    "TERM_PENALTY": Ablation("tf-idf", 0.1, (1.0, 2.0, 4.0)),
    "TERM_ROUNDS": Ablation("tf-idf", 1, (2, 3, 5)),
    "PSEUDO_LABEL_SPREAD": Ablation("tf-idf", 0.5, (1.5, 2.5, 5.0)),
    "POLARITY_FLOOR": Ablation("tf-idf", _ENDLESS, (0.1, 0.3, 1.0)),
    "PIVOT_RATIO": Ablation("tf-idf", _ENDLESS, (2.5, 4.0, 6.0)),
    "PSEUDO_COUNT": Ablation("tf-idf, no source", 0.0, (0.1, 0.3, 1.0)),
    "OFFSET_PENALTY": Ablation("made-up words", 0.0, (0.015, 0.03, 0.06)),
    "SURER": Ablation("made-up words", _ENDLESS, (6.0, 8.0, 12.0)),
}
OF_THE_NETWORK: dict[str, tuple[str, dict[str, Any]]] = {
    "`self_training`": ("self_training", {}),
    "`saim2_plus`": (_PLUS, {}),
    "without estimated shares": (_PLUS, {"target_prior": "source", "fallback": False}),
    "without alignment": (_PLUS, {"swd_weight": 0}),
    "without distillation": (_PLUS, {"calibration_steps": 0}),
    "`saim2`": ("saim2", {}),
    "`source_only`": ("source_only", {}),
}


class Case(NamedTuple):
    target: str
    problem: Problem
    truth: np.ndarray


def case_of(pair: Pair, features: str, labels: int = 0) -> Case:
    classes = ("negative", "neutral", "positive")[:: 1 if len(pair.shares) == 3 else 2]
    if pair.suite == "topics":
        classes = tuple(f"topic {number}" for number in range(len(pair.shares)))
    material = Material(
        pair.source.documents,
        labels_of(pair.source),
        pair.target.documents,
        classes,
        target_labels=pair.drawn(labels)[0] if labels else None,
    )
    _, problem = prepare(FeatureRequest(features, bits=8), material, takes_examples=True)
    return Case(pair.name.rpartition(":")[2], problem, labels_of(pair.target))


def reversed_(pair: Pair) -> Pair:
    """The pair with a source whose labels mean the opposite."""
    return pair._replace(source=Split(pair.source.documents, 1 - labels_of(pair.source)))


@functools.cache
def cases_of(suite: str, features: str | None = None) -> list[Case]:
    def one_source(domains: dict[str, Split]) -> list[Pair]:
        return standard_pairs("", domains)[::2]

    two, three = (mixed_domains(SHARED_DATA / "mixed", neutral) for neutral in (False, True))
    development = argparse.Namespace(development=True, mixed=SHARED_DATA / "mixed")
    products = natural_domains(development)
    files = DataFiles(SYNTHETIC, None)
    made_up = {name: files.read(name, "source").take(np.arange(200)) for name in SYNTHETIC.domains}
    pairs, usual = {
        "mixed, two": (alone("", two), "english"),
        "mixed, three": (alone("", three), "english"),
        "mixed, three, with labels": (alone("", three), "english"),
        "amazon20": (alone("", products), "english"),
        "amazon20, with a source": (one_source(products), "english"),
        "topics": (topic_pairs(development), "english"),
        "languages": (alone("", language_domains()), "multilingual"),
        "tf-idf": (one_source(products), "tfidf"),
        "tf-idf, far source": (one_source(two), "tfidf"),
        "misleading source, with labels": (list(map(reversed_, one_source(products))), "tfidf"),
        "tf-idf, no source": (alone("", products), "tfidf"),
        "made-up words": (one_source(made_up), "tfidf"),
    }[suite]
    labels = _LABELS if suite.endswith("labels") else 0
    cases = [case_of(pair, features or usual, labels) for pair in pairs]
    if suite == "tf-idf":  # From a balanced source to a skewed target, too.
        tasks = {names[1]: skewed_task(names, 0.85) for names in PAIRS}
        cases += [Case(name, task.problem, task.pool_labels) for name, task in tasks.items()]
    return cases


def probabilities_of(case: Case) -> np.ndarray:
    head = self_train(case.problem, rounds=constants.TERM_ROUNDS).head
    return softmax(head.logits(case.problem.target), axis=1)


def scores_of(case: Case) -> tuple[float, float]:
    """Macro-F1 on the rows without a label, and the share's error."""
    predicted, given = probabilities_of(case).argmax(axis=1), case.problem.target_labels
    scored = np.delete(np.arange(len(predicted)), given.rows if given else [])
    counts = (
        np.bincount(each, minlength=len(case.problem.classes)) for each in (predicted, case.truth)
    )
    error = 100 * np.abs(np.subtract(*counts)).max() / len(predicted)
    return macro_f1(case.truth[scored], predicted[scored]), error


def of_the_constants(only: list[str]) -> Iterator[list[str]]:
    yield ["Constant", "Measured on", "As shipped", "Chosen without the target", "Switched off"]
    known: dict[tuple, np.ndarray] = {}
    for name, (suite, off, values) in ABLATIONS.items():
        if only and name not in only:
            continue
        shipped, found = vars(constants)[name], {}
        for value in dict.fromkeys([shipped, off, *values]):
            key = (suite,) if value == shipped else (suite, name, value)
            with mock.patch.object(constants, name, value):
                if key not in known:
                    known[key] = np.array([scores_of(case) for case in cases_of(suite)])
            found[value] = known[key]
        left_out = []
        for place in range(len(found[off])):
            # A point of a share's error is worth half a point of macro-F1.
            merits = [np.delete(found[v], place, axis=0).mean(axis=0) @ (1, -0.5) for v in values]
            left_out.append(found[values[int(np.argmax(merits))]][place])
        means = (np.mean(each, axis=0) for each in (found[shipped], left_out, found[off]))
        yield [f"`{name}`", suite, *("{:.1f}; {:.1f}".format(*mean) for mean in means)]


def of_the_margins(features: str | None) -> Iterator[list[str]]:
    margins = 0.8, 1.1, 1.5, 2.0
    yield ["Width; coverage", *map(str, margins)]
    suites = ["mixed, two", "mixed, three", "amazon20", "languages", "tf-idf", "tf-idf, far source"]
    for suite in suites[:1] if features else suites:
        records = []
        for case in cases_of(suite, features):
            probabilities, rows = probabilities_of(case), np.ones(len(case.truth))
            for margin in margins:
                shares, low, high, *_ = counted_shares(probabilities, rows, margin)
                truth = np.bincount(case.truth) / len(rows)
                records.append({"margin": margin, **of_estimate(truth, shares, low, high)})
        means = pd.DataFrame(records).groupby("margin")[["Width", "Coverage"]].mean()
        yield [suite, *("{:.0f}; {:.0f}".format(*row) for row in means.to_numpy())]


def mean_scores(name: str, settings: dict[str, Any], share: float) -> np.ndarray:
    """Macro-F1, and the calibration error, which holds only for balanced test rows."""
    method, scores = make_method(name, **settings), []
    for pair in PAIRS:
        task = skewed_task(pair, share)
        probabilities = predict(method, train(method, task.problem, [0]).params, task.test)
        error = 100 * calibration_error(probabilities[0], task.test_labels)
        scores.append([task.macro_f1(probabilities), error])
    return np.mean(scores, axis=0)


def of_the_network() -> Iterator[list[str]]:
    yield ["", "Macro-F1, balanced", "Macro-F1, 85% positive", "Calibration error, balanced"]
    for title, variant in OF_THE_NETWORK.items():
        (balanced, error), (skewed, _) = (mean_scores(*variant, share) for share in (0.5, 0.85))
        yield [title, f"{balanced:.1f}", f"{skewed:.1f}", f"{error:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=["constants", "margins", "network"])
    parser.add_argument("--only", action="append", default=[], choices=ABLATIONS)
    parser.add_argument("--features", help="for `margins`: another encoder, on two-class `mixed`")
    options = parser.parse_args()
    logging.getLogger("saim2_jax").setLevel(logging.ERROR)
    tables = {
        "constants": of_the_constants(options.only),
        "margins": of_the_margins(options.features),
        "network": of_the_network(),
    }
    print(markdown(list(tables[options.part])))


if __name__ == "__main__":
    main()
