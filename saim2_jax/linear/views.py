"""Which of a problem's columns each linear head reads."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from saim2_jax.features.contract import View
from saim2_jax.features.matrices import Matrix, in_fastest_form, values_of
from saim2_jax.features.problem import Problem
from saim2_jax.linear.heads import Head


class Part(NamedTuple):
    """A problem's views of one kind, side by side."""

    view: View
    is_own: np.ndarray  # [d]: which of the problem's columns these are
    factor: float  # Its values are so many times those of these columns.

    def on_all_columns(self, head: Head) -> Head:
        """The head that gives the same logits from the problem's own `source` and `target`.

        Args:
            head: Of this part's view.
        """
        weights = np.zeros((len(self.is_own), len(head.bias)))
        weights[self.is_own] = self.factor * head.weights
        return Head(weights, head.bias)


def parts_of(problem: Problem) -> tuple[Part, Part]:
    """The part that learns from the labels, and the part that learns from pseudo-labels.

    Those are an encoder's vectors and the words. With only one kind of features, it is both.

    Args:
        problem: If it has other views, its first must be those side by side.
    """
    views = list((problem.other_views or problem.views).values())
    factor = (_squares(views) / _squares([problem.views[problem.view_name]])) ** 0.5
    is_term = np.concatenate([np.full(v.source.shape[1], v.kind == "terms") for v in views])
    parts = []
    for wants_terms in False, True:
        if chosen := [view for view in views if (view.kind == "terms") == wants_terms]:
            kind = chosen[0].kind
            source = _side_by_side([view.source for view in chosen])
            target = _side_by_side([view.target for view in chosen])
            view = View(kind, *in_fastest_form(kind, source, target))
            parts.append(Part(view, is_term == wants_terms, factor))
    return parts[0], parts[-1]


def _squares(views: list[View]) -> float:
    values = (values_of(rows).ravel() for view in views for rows in (view.source, view.target))
    return max(sum(np.einsum("i,i", each, each, dtype=np.float64) for each in values), 1e-30)


def _side_by_side(matrices: list[Matrix]) -> Matrix:
    if len(matrices) == 1:
        return matrices[0]
    return scipy.sparse.hstack([scipy.sparse.csr_matrix(matrix) for matrix in matrices], "csr")
