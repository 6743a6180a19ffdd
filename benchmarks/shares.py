"""Class shares and macro-F1 on pairs of domains with natural shares, and a few target labels.

    python -m benchmarks.shares models       the saved model beside logistic regression
    python -m benchmarks.shares intervals    coverage and width, over repeated draws of the labels

The target's rows are both the pool and the test set, less any that were labelled. The second
command stops at the teacher, which alone makes the estimates. Finished pairs are kept in --workdir;
empty it after changing the code.
"""

import argparse
import functools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from benchmarks.pages import markdown
from saim2_jax import SAIM2TextClassifier
from saim2_jax.data.datasets import amazon20
from saim2_jax.data.datasets.dataset import Split
from saim2_jax.data.datasets.locations import SHARED_DATA, DataFiles
from saim2_jax.data.datasets.own_folder import folder_dataset
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.preparing import Material, prepare
from saim2_jax.features.problem import TargetLabels
from saim2_jax.methods.teacher.verdict import Verdict
from saim2_jax.stats.prediction_powered import wilson_interval

_OF_LABELS = 3.0  # A target label's weight in logistic regression.
_DRAWS = 4
Record = dict[str, Any]


class Pair(NamedTuple):
    suite: str
    name: str
    source: Split
    target: Split

    def drawn(self, count: int, draw: int = 0) -> tuple[TargetLabels, np.ndarray]:
        """That many random target rows with their labels, and the other rows."""
        rows, others = np.split(np.random.default_rng(draw).permutation(self.target.size), [count])
        return TargetLabels(rows, labels_of(self.target)[rows], np.ones(count, bool)), others

    @property
    def shares(self) -> np.ndarray:
        return np.bincount(labels_of(self.target)) / self.target.size


def labels_of(split: Split) -> np.ndarray:
    assert split.labels is not None
    return split.labels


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


def all_pairs(options: argparse.Namespace) -> list[Pair]:
    files = DataFiles(amazon20.AMAZON_20, None)
    names = amazon20.DEVELOPMENT_DOMAINS if options.development else amazon20.REPORTING_DOMAINS
    pairs = standard_pairs("amazon20", {name: files.read(name, "source") for name in names})
    if options.mixed.is_dir():
        pairs += standard_pairs("mixed, two", mixed_domains(options.mixed, with_neutral=False))
        pairs += standard_pairs("mixed, three", mixed_domains(options.mixed, with_neutral=True))
    return [pair for pair in pairs[:: options.every] if pair.suite.startswith(options.suite)]


def macro_f1(labels: np.ndarray, predicted: np.ndarray) -> float:
    return 100 * f1_score(labels, predicted, average="macro")


def logistic_regression(source: Any, labels: np.ndarray, target: Any, given: TargetLabels) -> Any:
    stack = scipy.sparse.vstack if scipy.sparse.issparse(source) else np.vstack
    weights = np.r_[np.ones(len(labels)), np.full(len(given.rows), _OF_LABELS)]
    model = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
    return model.fit(stack([source, target[given.rows]]), np.r_[labels, given.labels], weights)


def of_estimate(truth: np.ndarray, shares: Any, low: Any, high: Any) -> Record:
    holds = (low <= truth) & (truth <= high)
    return {
        "Share's error": 100 * np.abs(shares - truth).max(),
        "Coverage": 100 * holds.mean(),
        "Coverage of all classes at once": 100.0 * holds.all(),
        "Width": 100 * np.mean(high - low),
    }


def of_shares(truth: np.ndarray, model: SAIM2TextClassifier) -> Record:
    assert model.shares_ is not None
    return of_estimate(truth, *np.transpose(list(model.shares_.shares.values())) / 100)


def measure_model(pair: Pair, count: int, features: str) -> Record:
    (given, others), truth = pair.drawn(count), labels_of(pair.target)
    known = dict(zip(given.rows, given.labels, strict=True))
    model = SAIM2TextClassifier(features).fit(
        pair.source.documents,
        labels_of(pair.source),
        pair.target.documents,
        y_target=[known.get(row) for row in range(len(truth))] if count else None,
    )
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
    if count:
        record["Cross-validated macro-F1"] = model.findings_["target_scores"]["macro_f1"]
        record["Cross-validated accuracy"] = model.findings_["target_scores"]["accuracy"]
        record["Agreement with the labels"] = 100 * np.mean(ours[given.rows] == given.labels)
    return record


def measure_intervals(pair: Pair, count: int, features: str) -> Record:
    classes, records = tuple(map(str, range(len(pair.shares)))), []
    material = Material(
        pair.source.documents, labels_of(pair.source), pair.target.documents, classes
    )
    _, problem = prepare(FeatureRequest(features), material, takes_examples=True)
    for draw in range(1, _DRAWS + 1):
        given, _ = pair.drawn(count, draw)
        estimate = Verdict.on(problem.replace(target_labels=given)).estimate
        counted = np.bincount(given.labels, minlength=len(pair.shares)) / count
        alone = of_estimate(pair.shares, counted, *wilson_interval(counted, count, estimate.level))
        alone = {f"{name}, labels alone": alone[name] for name in ("Share's error", "Width")}
        records.append(of_estimate(pair.shares, *estimate[:3]) | alone)
    return pd.DataFrame(records).mean().to_dict()


COMMANDS: dict[str, tuple[Callable[[Pair, int, str], Record], Sequence[int]]] = {
    "models": (measure_model, (0, 200)),
    "intervals": (measure_intervals, (20, 200)),
}


def kept(path: Path, measure: Callable[[], Record]) -> Record:
    if not path.exists():
        record = {name: float(value) for name, value in measure().items()}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(record))
    return json.loads(path.read_text())


def summary(records: pd.DataFrame) -> list[list[str]]:
    """Means over one suite's pairs, with a column for each number of labels."""
    by_count = records.drop(columns="suite").groupby("labels")
    table = by_count.mean()
    if "Macro-F1" in table:
        lead = (records["Macro-F1"] - records["Logistic macro-F1"]).groupby(records["labels"])
        table["Lead: standard error"], table["Lead: worst pair"] = lead.sem(), lead.min()
        table["Pairs behind"] = lead.agg(lambda values: (values < 0).sum())
    cells = table.T.map(lambda value: "" if np.isnan(value) else f"{value:.1f}")
    return [["Labels", *map(str, table.index)], *cells.reset_index().to_numpy().tolist()]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("--labels", nargs="+", type=int, help="how many; each is a column")
    parser.add_argument("--features", default="auto")
    parser.add_argument("--suite", default="", help="only those whose names begin so")
    parser.add_argument("--every", type=int, default=1, help="2 takes every second pair")
    parser.add_argument("--development", action="store_true", help="amazon20's first ten domains")
    parser.add_argument("--mixed", type=Path, default=SHARED_DATA / "mixed", help="its folder")
    parser.add_argument("--workdir", type=Path, default=Path("runs/shares"))
    options = parser.parse_args()
    (measure, counts), records = COMMANDS[options.command], []
    folder = options.workdir / options.command / Path(options.features).name
    for pair in all_pairs(options):
        for count in options.labels or counts:
            path = folder / pair.suite / f"{pair.name.replace(':', '-to-')}-{count}.json"
            record = kept(path, functools.partial(measure, pair, count, options.features))
            records.append({"suite": pair.suite, "labels": count, **record})
    for suite, of_suite in pd.DataFrame(records).groupby("suite", sort=False):
        print(f"{suite}\n\n{markdown(summary(of_suite))}\n")


if __name__ == "__main__":
    main()
