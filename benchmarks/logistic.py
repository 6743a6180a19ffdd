"""The reference that adaptation has to beat: logistic regression on the source alone."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from saim2_jax.methods.problem import Matrix


def tuned_logistic_regression(source: Matrix, labels: np.ndarray) -> LogisticRegression:
    """Its C is chosen by five-fold cross-validation on the source."""
    search = GridSearchCV(
        LogisticRegression(max_iter=1000),
        {"C": np.logspace(-1, 3, 9)},
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
    )
    return search.fit(source, labels).best_estimator_
