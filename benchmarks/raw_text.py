"""The methods that read words in order, on the four tasks for which the paper lists TRL.

    python -m benchmarks.raw_text --seeds 2

Every method gets the same texts: sorted_data_acl, with hatn_amazon's as more of the target's.
"""

import numpy as np

from benchmarks import runs
from saim2_jax.data.benchmarks.tasks import TaskSpec
from saim2_jax.experiments.published import PUBLISHED
from saim2_jax.experiments.run import Run
from saim2_jax.methods import METHODS, baseline_of, make_method

TASKS = tuple(PUBLISHED["trl"])


def measured_row(name: str, accuracies: list[dict[str, float]]) -> list[str]:
    cells = ["{mean:.1f} ± {std:.1f}".format(**accuracy) for accuracy in accuracies]
    return [f"`{name}`", *cells, f"**{np.mean([each['mean'] for each in accuracies]):.2f}**"]


def published_row(name: str) -> list[str]:
    figures = [PUBLISHED[name][task] for task in TASKS]
    return [f"{name.upper()}, published", *map(str, figures), f"{np.mean(figures):.2f}"]


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("--methods", nargs="+", default=["saim2", "pblm", "trl"], choices=METHODS)
    options = parser.parse_args()
    specs = [TaskSpec("sorted_data_acl", task, extra_pool="hatn_amazon") for task in TASKS]
    accuracies = {}
    for method in map(make_method, options.methods):
        results = [runs.result_of(Run(s, method, range(options.seeds)), options) for s in specs]
        accuracies[baseline_of(method).name] = [result["source_only"] for result in results]
        accuracies[method.name] = [result["accuracy"] for result in results]
    rows = [measured_row(name, by_task) for name, by_task in accuracies.items()]
    print(f"Transductive accuracy in percent, mean ± std over {options.seeds} seeds\n")
    print(runs.markdown([["Method", *TASKS, "Mean"], *rows, *map(published_row, ("pblm", "trl"))]))


if __name__ == "__main__":
    main()
