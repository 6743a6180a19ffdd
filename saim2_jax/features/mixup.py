"""Source rows for a class that the source lacks, so that every method can learn it."""

from collections.abc import Sequence

import numpy as np

from saim2_jax.errors import InputError
from saim2_jax.features.contract import View
from saim2_jax.features.matrices import Matrix, in_fastest_form, stacked
from saim2_jax.features.problem import Problem

_SHARE = 0.25  # Of the source's rows, for all such classes together.


def with_labels_as_source(problem: Problem) -> Problem:
    """The problem with copies of the target's labelled rows as its source, if it has no other.

    Args:
        problem: For a network, whose training needs a source.
    """
    if len(problem.labels) or not (given := problem.target_labels):
        return problem
    return problem.with_sources(lambda view: view.target[given.rows], labels=given.labels)


def with_mixup_rows(problem: Problem, learnt_elsewhere: Sequence[int] = ()) -> Problem:
    """The problem with rows that blend one row of every real class, and so lie between those.

    They follow the source's own rows. Seed examples of the class do not replace them, or a model
    would learn that the class is whatever does not sound like the source.

    Args:
        problem: Its source may lack some classes.
        learnt_elsewhere: The classes that need no such rows.
    """
    own = problem.own_rows or len(problem.labels)
    real = np.unique(problem.labels[:own])
    lacking = np.setdiff1d(np.arange(len(problem.classes)), [*real, *learnt_elsewhere])
    if not (own and len(lacking)):
        return problem
    if problem.kind == "token_ids":
        raise InputError(
            "A method that reads words in order cannot learn a class that the source lacks."
        )
    labels = np.repeat(lacking, max(int(_SHARE * own / len(lacking)), 2))
    rng = np.random.default_rng(0)
    parents = [rng.choice(np.flatnonzero(problem.labels[:own] == c), len(labels)) for c in real]

    def with_blends(view: View) -> Matrix:
        """Unrelated rows are nearly orthogonal, so a sum of k keeps its length if divided by √k."""
        [source], root = in_fastest_form(view.kind, view.source), np.float32(len(real) ** 0.5)
        blends = sum(source[rows] for rows in parents) / root
        if isinstance(blends, np.ndarray):  # Their common part is not orthogonal.
            blends -= (1 - 1 / root) * blends.mean(axis=0)
        return stacked(source[:own], blends, source[own:])

    domains = problem.domains
    return problem.with_sources(
        with_blends,
        labels=np.insert(problem.labels, own, labels),
        domains=None if domains is None else np.r_[domains, domains[parents[0]]],
        lacking=tuple(lacking.tolist()),
    )
