"""Accuracy on the twelve amazon5k tasks, beside the paper's Tables 1 and 3.

python -m benchmarks.table1 --logistic
python -m benchmarks.table1 --methods saim2 --transductive
"""

from typing import Any

import numpy as np

from benchmarks import runs
from benchmarks.logistic import tuned_logistic_regression
from saim2_jax.data.benchmarks.catalogue import AMAZON_TASKS
from saim2_jax.data.benchmarks.tasks import TaskSpec, load_task
from saim2_jax.experiments.published import PUBLISHED
from saim2_jax.experiments.run import Run
from saim2_jax.methods import METHODS, make_method
from saim2_jax.methods.contract import Method


def _as_in_the_paper(name: str) -> Method:
    """The paper takes the pool to have the source's class shares, so every method here does."""
    has_prior = hasattr(METHODS[name], "target_prior")
    return make_method(name, target_prior="source") if has_prior else make_method(name)


def measured_column(title: str, results: list[dict[str, Any]]) -> list[str]:
    scores = [result["scores"]["final"] for result in results]
    means = [
        np.mean([score[name]["mean"] for score in scores])
        for name in ("accuracy", "accuracy_without_repeats")
    ]
    cells = ["{mean:.1f} ± {std:.1f}".format(**score["accuracy"]) for score in scores]
    return [title, *cells, f"**{means[0]:.2f}**", f"{means[1]:.2f}"]


def published_column(by_task: dict[str, float]) -> list[str]:
    cells = [f"{by_task[task]:.1f}" if task in by_task else "-" for task in AMAZON_TASKS]
    is_whole = len(by_task) == len(AMAZON_TASKS)
    return ["published", *cells, f"{np.mean(list(by_task.values())):.2f}" if is_whole else "-", "-"]


def logistic_column(specs: list[TaskSpec], data_dir: str | None) -> list[str]:
    accuracies = []
    for task in (load_task(spec, data_dir) for spec in specs):
        predicted = tuned_logistic_regression(task.source, task.labels).predict(task.test)
        correct = 100 * (predicted == task.test_labels)
        accuracies.append([correct.mean(), correct[~task.repeats_pool].mean()])
    mean, without_repeats = np.mean(accuracies, axis=0)
    cells = [f"{accuracy:.1f}" for accuracy, _ in accuracies]
    return ["Logistic regression", *cells, f"**{mean:.2f}**", f"{without_repeats:.2f}"]


def main() -> None:
    parser = runs.parser(__doc__)
    default_methods = ["source_only", "alignment_only", "saim2"]
    parser.add_argument("--methods", nargs="*", default=default_methods, choices=METHODS)
    parser.add_argument("--transductive", action="store_true")
    parser.add_argument("--logistic", action="store_true", help="add tuned logistic regression")
    options = parser.parse_args()

    specs = [TaskSpec("amazon5k", task, transductive=options.transductive) for task in AMAZON_TASKS]
    columns = [["Task", *AMAZON_TASKS, "Mean", "Mean without repeats"]]
    if options.logistic:
        columns.append(logistic_column(specs, options.data_dir))
    for name in options.methods:
        method, seeds = _as_in_the_paper(name), range(options.seeds)
        results = [runs.result_of(Run(spec, method, seeds), options) for spec in specs]
        title = f"`{name}`" + ", transductive" * options.transductive
        columns.append(measured_column(title, results))
        if name in PUBLISHED:
            columns.append(published_column(PUBLISHED[name]))
    print(f"Accuracy in percent, mean ± std over {options.seeds} seeds\n")
    print(runs.markdown(list(zip(*columns, strict=True))))


if __name__ == "__main__":
    main()
