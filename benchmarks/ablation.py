"""What each part of saim2_plus is worth, on development data and without target labels.

    python -m benchmarks.ablation teacher    its readings and constants, by the teacher's own scores
    python -m benchmarks.ablation network    its stages, with tf-idf and one seed

`teacher` ends with a check of the constants: each domain of `mixed` is scored under the variant
that is best on the six others.
"""

import argparse
import contextlib
import logging
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.defaults import alone
from benchmarks.development import PAIRS, skewed_task
from benchmarks.pages import markdown
from benchmarks.pairs import (
    Pair,
    labels_of,
    macro_f1,
    mixed_domains,
    natural_domains,
    standard_pairs,
)
from saim2_jax.datasets.locations import SHARED_DATA
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.preparing import Material, prepare
from saim2_jax.features.problem import Problem
from saim2_jax.methods import make_method, saim2_plus
from saim2_jax.methods.teacher import readings, sources, teacher
from saim2_jax.methods.teacher.verdict import VERDICT
from saim2_jax.stats.calibration import calibration_error
from saim2_jax.training.inference import predict
from saim2_jax.training.loop import train

_PLUS = "saim2_plus"
# A module and its constants' other values, or None and other settings.
OF_THE_TEACHER: dict[str, tuple[Any, dict[str, Any]]] = {
    "As shipped": (None, {}),
    "No self-training": (None, {"teacher_rounds": 0}),
    "No term weights": (None, {"weigh_terms": False}),
    "Every source counts in full": (
        sources,
        {"_REACH_BESIDE_EXAMPLES": {"terms": 99, "embeddings": 99}},
    ),
    "Weights three times as large": (teacher, {"_SCALE_BY_GAP": 1.0}),
    "Words count as much as the encoder": (teacher, {"_SAY_OF_WORDS": 1}),
    "Style counts in full": (teacher, {"_DOUBT_OF_STYLE": 0}),
    "No hedge": (teacher, {"_HEDGE": 0}),
    "A full hedge beside a source": (teacher, {"_hedge": lambda *_: teacher._HEDGE}),
    "A like source's shares held tightly": (
        readings,
        {"_WORTH": {"terms": 200, "embeddings": 200}},
    ),
    "No leaning": (saim2_plus, {"_LEANING": 0}),
    "No trust in a like source's shares": (readings, {"_TRUST": 0}),
    "Neutral as common as the others": (readings, {"_USUAL_MIDDLE": 1 / 3}),
    "No doubt of the threshold": (readings, {"_THRESHOLD_DOUBT": 0}),
    "No pivots": (readings, {"_PIVOT_FACTOR": 1}),
    "No frequencies": (readings, {"_FREQUENCY_ERRORS": ((0, 0), (1, 1))}),
}
OF_THE_NETWORK: dict[str, tuple[str, dict[str, Any]]] = {
    "`saim2_plus`": (_PLUS, {}),
    "without estimated shares": (_PLUS, {"target_prior": "source", "fallback": False}),
    "without alignment": (_PLUS, {"swd_weight": 0}),
    "without calibration": (_PLUS, {"calibration_steps": 0}),
    "`saim2`": ("saim2", {}),
    "`source_only`": ("source_only", {}),
}


def problem_of(pair: Pair, features: str) -> tuple[str, Problem, np.ndarray]:
    classes = ("negative", *["neutral"] * (len(pair.shares) - 2), "positive")
    material = Material(
        pair.source.documents, labels_of(pair.source), pair.target.documents, classes
    )
    _, problem = prepare(FeatureRequest(features), material, takes_examples=True)
    return pair.name.rpartition(":")[2], problem, labels_of(pair.target)


def problems() -> Iterator[tuple[str, str, Problem, np.ndarray]]:
    """Each with its suite, its target's name, and the target's labels."""
    two, three = (mixed_domains(SHARED_DATA / "mixed", neutral) for neutral in (False, True))
    products = standard_pairs("", natural_domains(argparse.Namespace(development=True)))[::4]
    for suite, pairs, features in (
        ("`mixed`, two", standard_pairs("", two)[::2], "english"),
        ("`mixed`, three", alone("", three), "english"),
        ("`amazon20`", products, "english"),
    ):
        for pair in pairs:
            yield suite, *problem_of(pair, features)
    for names in PAIRS:
        task = skewed_task(names, 0.85)
        yield "tf-idf, 85% positive", names[1], task.problem, task.pool_labels


def of_the_teacher() -> None:
    records = []
    for suite, target, problem, truth in problems():
        shares = np.bincount(truth) / len(truth)
        for title, (module, changes) in OF_THE_TEACHER.items():
            with mock.patch.multiple(module, **changes) if module else contextlib.nullcontext():
                method = make_method(_PLUS, **{} if module else changes)
                estimate, _, decisions = method.plan(problem).findings[VERDICT]
            error = 100 * np.abs(estimate.shares - shares).max()
            covered = 100 * np.mean((estimate.low <= shares) & (shares <= estimate.high))
            records.append(
                [suite, target, title, macro_f1(truth, decisions.argmax(axis=1)), error, covered]
            )
    found = pd.DataFrame(records, columns=["suite", "target", "title", "f1", "error", "covered"])
    means = found.groupby(["title", "suite"], sort=False)[["f1", "error", "covered"]].mean()
    suites = list(found["suite"].unique())
    rows = [
        [title, *("{:.1f}; {:.1f}; {:.0f}".format(*means.loc[title, suite]) for suite in suites)]
        for title in OF_THE_TEACHER
    ]
    print(markdown([["Macro-F1; share's error; coverage", *suites], *rows]))
    for suite in suites[:2]:
        table = found[found["suite"] == suite].pivot(index="target", columns="title", values="f1")
        held_out = [table.loc[name, table.drop(name).mean().idxmax()] for name in table.index]
        print(f"{suite}, each domain left out of the choice: macro-F1 {np.mean(held_out):.1f}")


def mean_scores(name: str, settings: dict[str, Any], share: float) -> np.ndarray:
    """Macro-F1, and the calibration error, which holds only for balanced test rows."""
    method, scores = make_method(name, **settings), []
    for pair in PAIRS:
        task = skewed_task(pair, share)
        probabilities = predict(method, train(method, task.problem, [0]).params, task.test)
        error = 100 * calibration_error(probabilities[0], task.test_labels)
        scores.append([task.macro_f1(probabilities), error])
    return np.mean(scores, axis=0)


def of_the_network() -> None:
    rows = [["", "Macro-F1, balanced", "Macro-F1, 85% positive", "Calibration error, balanced"]]
    for title, variant in OF_THE_NETWORK.items():
        (balanced, error), (skewed, _) = (mean_scores(*variant, share) for share in (0.5, 0.85))
        rows.append([title, f"{balanced:.1f}", f"{skewed:.1f}", f"{error:.1f}"])
    print(markdown(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=["teacher", "network"])
    logging.getLogger("saim2_jax").setLevel(logging.ERROR)
    (of_the_teacher if parser.parse_args().part == "teacher" else of_the_network)()
