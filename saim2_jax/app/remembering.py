"""What a new model keeps of its target, with its shares by the road that `shares` takes."""

import numpy as np
from scipy.special import ndtri

from saim2_jax.app.contents import Runner
from saim2_jax.app.counting import ShareCounter
from saim2_jax.app.marks import Marks
from saim2_jax.app.sample import as_the_network_would
from saim2_jax.app.seen import Seen, checksum
from saim2_jax.app.survey import Batch
from saim2_jax.features.problem import Problem
from saim2_jax.features.profile import Profile
from saim2_jax.methods.teacher.verdict import Verdict
from saim2_jax.training.fitting import MIN_TARGET_ROWS


def remembered(
    problem: Problem,
    network: Runner,
    verdict: Verdict | None,
    marks: Marks,
    learnt: np.ndarray,
    prints: np.ndarray,
    others: np.ndarray,
) -> Seen | None:
    """None if the rows that are marked as drawn are plainly no random sample.

    `learnt` and `prints` are the fingerprints of other labelled rows, and of the target's. If
    those are a sample, the `others` are of the rows that it stands for.
    """
    taught, counted = prints[marks.is_labelled], np.flatnonzero(marks.is_counted)
    is_taught, nothing = np.isin(prints, taught), Seen.nothing(len(problem.classes))
    seen = nothing._replace(
        source=np.unique(learnt),
        target=np.unique(np.r_[prints[counted], others]),
        taught=np.unique(taught),
        target_checksum=checksum(np.r_[prints[~is_taught], others[~np.isin(others, taught)]]),
        profile=_profile(problem, len(prints) >= MIN_TARGET_ROWS),
        rows=len(counted) + len(others),
    )
    if verdict is None:
        return seen
    probabilities = network.probabilities(problem.target)
    profiles = verdict.profiles(probabilities)
    if problem.inherited:  # Or every month's chance would stay in them.
        profiles = problem.inherited.moved(problem.inherited.profiles, profiles)
    probabilities = as_the_network_would(verdict.decisions, probabilities, is_taught)
    sample = marks.sample(prints, probabilities)
    # The teacher's estimate is of all rows, and takes no account of any that were skipped.
    untaught = nothing._replace(
        target_checksum=checksum(prints),
        rows=len(prints),
        estimate=verdict.estimate,
        profiles=profiles,
    )
    counter = ShareCounter(problem.classes, None, untaught, given=sample.take(sample.is_random))
    counter.add(Batch(probabilities[counted], None, prints[counted]))
    if (estimate := counter.estimate()) is None:
        return None
    variance = (
        estimate.shares * (1 - estimate.shares) * len(others) / max(len(counted) * seen.rows, 1)
    )
    estimate = estimate.widened(ndtri((1 + estimate.level) / 2) * variance.clip(0) ** 0.5)
    return seen._replace(sample=sample, estimate=estimate, profiles=profiles)


def _profile(problem: Problem, has_target: bool) -> Profile | None:
    if problem.kind == "token_ids":
        return None
    first = next(iter(problem.other_views.values()), None)
    columns = first.target.shape[1] if first and first.kind == problem.kind else None
    domain = problem.target if has_target else problem.without_examples().source
    return Profile.of(domain[:, :columns], problem.kind)
