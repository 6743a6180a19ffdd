"""Skewed targets: the pool and the test rows are skewed alike, and the shares are not told.

python -m benchmarks.imbalance
python -m benchmarks.imbalance --dataset sorted_data_acl --features intfloat/e5-small-v2
"""

import numpy as np

from benchmarks import runs
from benchmarks.logistic import tuned_logistic_regression
from saim2_jax.data.benchmarks.catalogue import AMAZON_TASKS
from saim2_jax.data.benchmarks.tasks import TaskSpec, load_task
from saim2_jax.experiments.run import Run
from saim2_jax.experiments.scores import score
from saim2_jax.methods import METHODS, make_method

_SCORES = ("macro_f1", "accuracy", "calibration_error")


def logistic_scores(spec: TaskSpec, data_dir: str | None) -> dict:
    task = load_task(spec, data_dir)
    probabilities = tuned_logistic_regression(task.source, task.labels).predict_proba(task.test)
    return score(probabilities[None], task.test_labels, task.repeats_pool)


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("--dataset", default="amazon5k")
    parser.add_argument("--features", default="tfidf")
    parser.add_argument("--shares", nargs="+", type=float, default=[0.5, 0.8, 0.9, 0.1])
    parser.add_argument("--methods", nargs="+", default=["saim2_plus"], choices=METHODS)
    options = parser.parse_args()

    print(
        f"{options.dataset}, {options.features}: percent, mean of 12 tasks, {options.seeds} seeds\n"
    )
    rows = [["Positive", "Model", "Macro-F1", "Accuracy", "Calibration error", "Share's error"]]
    for share in options.shares:
        skew = {"target_positive_share": share, "test_positive_share": share}
        specs = [TaskSpec(options.dataset, task, options.features, **skew) for task in AMAZON_TASKS]
        scores = {
            "logistic regression": [logistic_scores(spec, options.data_dir) for spec in specs]
        }
        share_errors = {}
        for name in options.methods:
            method, seeds = make_method(name), range(options.seeds)
            results = [runs.result_of(Run(spec, method, seeds), options) for spec in specs]
            scores["`source_only`"] = [result["scores"]["source_only"] for result in results]
            scores[f"`{name}`"] = [result["scores"]["final"] for result in results]
            if "target_shares" in results[0]["findings"]:
                assumed = [result["findings"]["target_shares"]["positive"] for result in results]
                share_errors[f"`{name}`"] = (
                    f"{100 * np.abs(np.subtract(assumed, share)).mean():.1f}"
                )
        for model, by_task in scores.items():
            means = [np.mean([task[name]["mean"] for task in by_task]) for name in _SCORES]
            cells = [f"{mean:.2f}" for mean in means]
            rows.append([f"{share:.0%}", model, *cells, share_errors.get(model, "")])
    print(runs.markdown(rows))


if __name__ == "__main__":
    main()
