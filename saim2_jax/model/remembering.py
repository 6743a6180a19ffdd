"""What a new model keeps of its target, with its shares by the road that `shares` takes."""

import numpy as np

from saim2_jax.features.problem import Problem
from saim2_jax.features.profile import Profile
from saim2_jax.methods.teacher.verdict import Verdict
from saim2_jax.model.contents import Runner
from saim2_jax.model.counting import ShareCounter
from saim2_jax.model.marks import Marks
from saim2_jax.model.sample import as_the_network_would
from saim2_jax.model.seen import Seen, checksum
from saim2_jax.training.fitting import MIN_TARGET_ROWS


def remembered(
    problem: Problem,
    network: Runner,
    verdict: Verdict | None,
    marks: Marks,
    learnt: np.ndarray,
    prints: np.ndarray,
) -> Seen | None:
    """None if the rows that are marked as drawn are plainly no random sample.

    `learnt` and `prints` are the fingerprints of other labelled rows, and of the target's.
    """
    taught, counted = prints[marks.is_labelled], np.flatnonzero(marks.is_counted)
    is_taught, nothing = np.isin(prints, taught), Seen.nothing(len(problem.classes))
    seen = nothing._replace(
        source=np.unique(learnt),
        target=np.unique(prints[counted]),
        taught=np.unique(taught),
        target_checksum=checksum(prints[~is_taught]),
        profile=_profile(problem, len(prints) >= MIN_TARGET_ROWS),
        rows=len(counted),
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
    counter.add(probabilities[counted], None, prints[counted])
    estimate = counter.estimate()
    return estimate and seen._replace(sample=sample, estimate=estimate, profiles=profiles)


def _profile(problem: Problem, has_target: bool) -> Profile | None:
    if problem.kind == "token_ids":
        return None
    first = next(iter(problem.other_views.values()), None)
    columns = first.target.shape[1] if first and first.kind == problem.kind else None
    domain = problem.target if has_target else problem.without_examples().source
    return Profile.of(domain[:, :columns], problem.kind)
