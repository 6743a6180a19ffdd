"""What a user gets: `saim2 fit` and `saim2 evaluate` on CSV files, with their defaults.

    python -m benchmarks.own_reviews
    python -m benchmarks.own_reviews --features tfidf
    python -m benchmarks.own_reviews --dataset nusax

The figure is that of the saved model, scored once. Logistic regression gets the saved model's own
features, and its C by five-fold cross-validation on the source.
"""

import argparse
import contextlib
import csv
import io
import itertools
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from sklearn.metrics import accuracy_score, f1_score

from benchmarks.logistic import tuned_logistic_regression
from benchmarks.pages import markdown
from saim2_jax import SAIM2TextClassifier
from saim2_jax.cli.main import main as saim2
from saim2_jax.data.datasets.catalogue import DATASETS, task_name
from saim2_jax.data.datasets.dataset import Split
from saim2_jax.data.datasets.locations import DataFiles
from saim2_jax.data.datasets.tasks import Splits, TaskSpec, load_splits
from saim2_jax.model.contents import DEFAULT_METHOD


def write_csv(path: Path, split: Split, classes: tuple[str, ...]) -> None:
    columns = {"text": split.documents}
    if split.labels is not None:
        columns["label"] = [classes[label] for label in split.labels]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def prepare(options: argparse.Namespace, task: str, folder: Path) -> tuple[Splits, list[str]]:
    """Writes a task's files, of which the target has no labels, and gives `fit`'s arguments."""
    dataset = DATASETS[options.dataset]
    splits = load_splits(TaskSpec(dataset.name, task), DataFiles(dataset, options.data_dir))
    for name, split in {
        "source": splits.source,
        "target": splits.pool,
        "test": splits.test,
    }.items():
        write_csv(folder / f"{name}.csv", split, dataset.classes)
    return splits, [
        "fit",
        f"--source={folder / 'source.csv'}",
        f"--target={folder / 'target.csv'}",
        f"--model={folder / 'model'}",
        f"--features={options.features}",
        f"--method={options.method}",
        *([] if options.prefix is None else [f"--prefix={options.prefix}"]),
        "--overwrite",
    ]


def output_of(*arguments: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        if status := saim2(arguments):
            sys.exit(status)
    return output.getvalue()


def logistic_regression(model: SAIM2TextClassifier, splits: Splits) -> dict[str, float]:
    source, test = (model.featurizer_.transform(s.documents) for s in (splits.source, splits.test))
    assert splits.source.labels is not None
    predicted = tuned_logistic_regression(source, splits.source.labels).predict(test)
    return {
        "accuracy": 100 * accuracy_score(splits.test.labels, predicted),
        "macro_f1": 100 * f1_score(splits.test.labels, predicted, average="macro"),
    }


def measure(options: argparse.Namespace, task: str, folder: Path) -> dict[str, Any]:
    splits, fit = prepare(options, task, folder)
    output_of(*fit)
    model, test = folder / "model", folder / "test.csv"
    result = json.loads(output_of("evaluate", f"--model={model}", f"--input={test}", "--json"))
    return result | {"logistic": logistic_regression(SAIM2TextClassifier.load(model), splits)}


def print_accuracy(options: argparse.Namespace, tasks: list[str], folder: Path) -> None:
    results = {task: measure(options, task, folder) for task in tasks}
    models = ("logistic", "unadapted", "adapted")
    rows = [
        ["Task", "Logistic regression", "Unadapted", f"`{options.method}`", "Gain, 95% interval"]
    ]
    for task, result in results.items():
        gain = "{points:+.1f} ({low:+.1f} to {high:+.1f})".format(**result["accuracy_gain"])
        rows.append([task, *(f"{result[model]['accuracy']:.1f}" for model in models), gain])
    for title, score in (("Mean", "accuracy"), ("Mean macro-F1", "macro_f1")):
        means = [statistics.fmean(r[model][score] for r in results.values()) for model in models]
        rows.append([title, *(f"**{mean:.2f}**" for mean in means), f"{means[2] - means[1]:+.2f}"])
    protocol = ", transductive" * DATASETS[options.dataset].pool_is_test
    print(f"Accuracy in percent on {options.dataset}{protocol}: {results[tasks[0]]['model']}\n")
    print(markdown(rows))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    with_text = ["sorted_data_acl", "nusax", "fdu_mtl", "synthetic"]
    parser.add_argument("--dataset", choices=with_text, default=with_text[0])
    parser.add_argument("--tasks", nargs="+", help="by default, every pair of domains")
    parser.add_argument("--features", default="auto")
    parser.add_argument("--prefix", help="in place of the encoder's usual one")
    parser.add_argument("--method", default=DEFAULT_METHOD)
    parser.add_argument("--data_dir")
    options = parser.parse_args(arguments)
    dataset = DATASETS[options.dataset]
    pairs = map(":".join, itertools.permutations(dataset.domains, 2))
    tasks = [task_name(dataset, task) for task in options.tasks or pairs]
    with tempfile.TemporaryDirectory() as folder:
        print_accuracy(options, tasks, Path(folder))


if __name__ == "__main__":
    main()
