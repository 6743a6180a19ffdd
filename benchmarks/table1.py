"""Accuracy on the twelve amazon5k tasks, beside the paper's Tables 1 and 3.

python -m benchmarks.table1
python -m benchmarks.table1 --methods saim2 --transductive
"""

from typing import Any

import numpy as np

from benchmarks import runs
from saim2_jax.data.benchmarks.tasks import AMAZON_TASKS, TaskSpec
from saim2_jax.experiments.published import PUBLISHED
from saim2_jax.experiments.run import Run
from saim2_jax.methods import METHODS, make_method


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


def main() -> None:
    parser = runs.parser(__doc__)
    default_methods = ["source_only", "alignment_only", "saim2"]
    parser.add_argument("--methods", nargs="+", default=default_methods, choices=METHODS)
    parser.add_argument("--transductive", action="store_true")
    options = parser.parse_args()

    specs = [TaskSpec("amazon5k", task, transductive=options.transductive) for task in AMAZON_TASKS]
    columns = [["Task", *AMAZON_TASKS, "Mean", "Mean without repeats"]]
    for name in options.methods:
        method, seeds = make_method(name), range(options.seeds)
        results = [runs.result_of(Run(spec, method, seeds), options) for spec in specs]
        title = f"`{name}`" + ", transductive" * options.transductive
        columns.append(measured_column(title, results))
        if name in PUBLISHED:
            columns.append(published_column(PUBLISHED[name]))
    print(f"Accuracy in percent, mean ± std over {options.seeds} seeds\n")
    print(runs.markdown(list(zip(*columns, strict=True))))


if __name__ == "__main__":
    main()
