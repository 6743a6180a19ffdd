"""The learning rate of the paper read literally: "tuned in the source domain".

    python -m benchmarks.literal_rate

One rate serves both phases and all tasks. It is that with the best accuracy on held-out rows of
the source, by five folds of each source's training rows. No target label is read.
"""

import numpy as np
from sklearn.model_selection import StratifiedKFold

from benchmarks import tune
from saim2_jax.datasets.tasks import TaskSpec
from saim2_jax.experiments.paper import literal_settings
from saim2_jax.experiments.tasks import Task, load_task
from saim2_jax.methods.registry import make_method
from saim2_jax.training.inference import predict
from saim2_jax.training.loop import train

RATES = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2)
TASKS = ("B2D", "D2E", "E2K", "K2B")  # Each domain is the source once.


def held_out_accuracy(rate: float, task: Task) -> float:
    method, accuracies = make_method("saim2", **literal_settings(rate)), []
    source, labels = task.problem.source, task.problem.labels
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(source, labels)
    for seed, (kept, held_out) in enumerate(folds):
        problem = task.problem.replace(source=source[kept], labels=labels[kept])
        probabilities = predict(method, train(method, problem, [seed]).params, source[held_out])
        accuracies.append(np.mean(probabilities.argmax(axis=2) == labels[held_out]))
    return 100 * float(np.mean(accuracies))


def main() -> None:
    tasks = [load_task(TaskSpec("amazon5k", task)) for task in TASKS]
    trials = []
    for rate in RATES:
        score = float(np.mean([held_out_accuracy(rate, task) for task in tasks]))
        trials.append({"score": round(score, 2), "settings": {"learning_rate": rate}})
        print(trials[-1], flush=True)
    tune.write_trials(tune.RESULTS / "literal_rate.json", trials)


if __name__ == "__main__":
    main()
