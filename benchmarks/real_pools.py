"""24 fdu_mtl pairs with their real unlabelled pools, against tuned logistic regression.

python -m benchmarks.real_pools

The pools are mostly positive and the test sets balanced, so saim2_plus runs with
--decision_prior=balanced. Logistic regression is scored as it is, and with the same correction:
shifted to the pool's estimated shares, then reweighed to balanced ones. Differences are from
whichever of the two has the better mean.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.stats
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from benchmarks.logistic import tuned_logistic_regression
from benchmarks.pages import markdown
from saim2_jax.cli.main import main as saim2
from saim2_jax.data.datasets.fdu_mtl import REPORTING_DOMAINS
from saim2_jax.data.datasets.tasks import TaskSpec
from saim2_jax.experiments.results import PREDICTIONS, read_result
from saim2_jax.experiments.sweep.folder import SweepFolder
from saim2_jax.experiments.tasks import load_task
from saim2_jax.stats.calibration import offsets_for_shares

# By rule and before any was run: each target's sources are 1, 3 and 5 places on in the alphabet.
PAIRS = [
    f"{REPORTING_DOMAINS[(place + ahead) % len(REPORTING_DOMAINS)]}:{target}"
    for place, target in enumerate(REPORTING_DOMAINS)
    for ahead in (1, 3, 5)
]


class PairScores(NamedTuple):
    """Each array has a number for each test row: 100 if it is right, averaged over any seeds."""

    positive_share: float
    ours: np.ndarray
    plain: np.ndarray
    corrected: np.ndarray
    our_auc: float
    logistic_auc: float


def measure(pair: str, folder: SweepFolder, name: str) -> PairScores:
    result, task = read_result(folder.run_folder(name)), load_task(TaskSpec("fdu_mtl", pair))
    ours = np.load(folder.run_folder(name) / PREDICTIONS)["probabilities"]
    shares = np.array(list(result["findings"]["target_shares"].values()))
    logistic = tuned_logistic_regression(task.problem.source, task.problem.labels)
    plain = logistic.predict_log_proba(task.test)
    offsets = offsets_for_shares(
        logistic.predict_log_proba(task.problem.target), shares / shares.sum()
    )
    corrected = softmax(plain + offsets - np.log(shares), axis=1)
    correct = [
        100 * np.mean(scores.argmax(axis=2) == task.test_labels, axis=0)
        for scores in (ours, plain[None], corrected[None])
    ]
    aucs = (
        result["scores"]["final"]["auc"]["mean"],
        100 * roc_auc_score(task.test_labels, plain[:, 1]),
    )
    return PairScores(100 * shares[1], *correct, *aucs)  # type: ignore[call-arg]


def with_interval(differences: np.ndarray) -> str:
    """The mean, and its paired 95% t interval."""
    low, high = scipy.stats.ttest_1samp(differences, 0).confidence_interval()
    return f"{differences.mean():+.1f} ({low:+.1f} to {high:+.1f})"


def main() -> None:
    folder = SweepFolder(Path("runs/real_pools"))
    grid = "--dataset=fdu_mtl --method=saim2_plus --decision_prior=balanced --seeds=1 --name=pools"
    if saim2(["sweep", *grid.split(), f"--task={','.join(PAIRS)}", f"--workdir={folder.path}"]):
        raise SystemExit(1)
    runs = folder.outlines()[0]["rows"][0]["runs"]
    outcomes = [measure(pair, folder, runs[pair]) for pair in PAIRS]
    table = np.array([[np.mean(value) for value in outcome] for outcome in outcomes])
    means = PairScores(*table.mean(axis=0))
    baseline = "plain" if means.plain >= means.corrected else "corrected"
    differences = [outcome.ours - getattr(outcome, baseline) for outcome in outcomes]
    by_pair = np.array([difference.mean() for difference in differences])

    header = ["Pair", "Pool positive, assumed", "`saim2_plus`", "Logistic", "Logistic, corrected"]
    rows = [[*header, "AUC", "Logistic AUC", f"Difference from {baseline}"]]
    for pair, numbers, difference in zip(PAIRS, table, differences, strict=True):
        rows.append([pair, *(f"{number:.1f}" for number in numbers), with_interval(difference)])
    rows.append(["Mean", *(f"**{mean:.2f}**" for mean in means), with_interval(by_pair)])
    print("Percent, one seed. Intervals are over test rows; the mean's is over pairs.\n")
    print(markdown(rows))
    print(
        f"\nMean difference {by_pair.mean():+.2f}; pairs more than 1 below: {np.sum(by_pair < -1)}"
    )


if __name__ == "__main__":
    main()
