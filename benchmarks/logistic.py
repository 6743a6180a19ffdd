"""The reference that adaptation has to beat: logistic regression on the source alone.

`python -m benchmarks.logistic` gives its mean accuracy on the twelve tasks of amazon5k.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from saim2_jax.datasets.catalogue import AMAZON_TASKS
from saim2_jax.datasets.tasks import TaskSpec
from saim2_jax.experiments.tasks import load_task
from saim2_jax.features.matrices import Matrix


def tuned_logistic_regression(source: Matrix, labels: np.ndarray) -> LogisticRegression:
    """Its C is chosen by five-fold cross-validation on the source."""
    values = np.logspace(-1, 3, 9)
    has_alpha = "alpha" in LogisticRegression().get_params()  # It is 1 / C, from scikit-learn 1.10.
    search = GridSearchCV(
        LogisticRegression(max_iter=1000),
        {"alpha": 1 / values} if has_alpha else {"C": values},
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
    )
    return search.fit(source, labels).best_estimator_


if __name__ == "__main__":
    accuracies = []
    for task in (load_task(TaskSpec("amazon5k", name)) for name in AMAZON_TASKS):
        model = tuned_logistic_regression(task.problem.source, task.problem.labels)
        accuracies.append(model.score(task.test, task.test_labels))
    print(f"{100 * np.mean(accuracies):.2f}")
