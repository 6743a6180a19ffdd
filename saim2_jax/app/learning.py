"""Fits a new model: texts to features, a problem, and its classifiers."""

import logging
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from saim2_jax.app import sampling
from saim2_jax.app.annotations import Annotations
from saim2_jax.app.assembly import Learnt, assemble, counted
from saim2_jax.app.hashes import hashes_of
from saim2_jax.app.model import Model
from saim2_jax.app.options import ModelOptions
from saim2_jax.app.predictor import Predictor
from saim2_jax.app.target import Target
from saim2_jax.errors import InputError
from saim2_jax.features.contract import FeatureRequest, Featurizer, TuningRequest, View
from saim2_jax.features.languages import language_gap
from saim2_jax.features.matrices import kind_of_numbers
from saim2_jax.features.mixup import with_mixup_rows
from saim2_jax.features.problem import MIN_TARGET_ROWS, Problem, numbered_domains
from saim2_jax.io.documents import TEXTS, Documents, form_of, size_of, take
from saim2_jax.linear.preparing import Material, prepare, resolved
from saim2_jax.linear.self_training import unadapted_head
from saim2_jax.methods import make_method
from saim2_jax.methods.contract import Method
from saim2_jax.methods.saim2_plus import Saim2Plus
from saim2_jax.methods.self_training import SelfTraining
from saim2_jax.progress import Progress

MAX_SEEDS = 1_000
_log = logging.getLogger(__name__)


class Source(NamedTuple):
    """The labelled rows from other domains. There may be none."""

    documents: Documents
    labels: np.ndarray  # [N], places among the classes
    domains: np.ndarray  # [N], a number for each file


def fit(
    options: ModelOptions,
    classes: Sequence[Any],
    source: Source,
    documents: Documents,
    annotations: Annotations,
    progress: Progress,
) -> Model:
    """A new model. Either the source or the target may have no rows.

    Args:
        options: What it is to be.
        classes: In the order of its probabilities.
        source: The labelled rows.
        documents: The target.
        annotations: Of the target.
        progress: Is told how the work goes.
    """
    method, learnt_hashes = _method_of(options), hashes_of(source.documents)
    size = sampling.COUNTED_ROWS
    if _has_encoder(options, method, source.documents if len(source.labels) else documents):
        rows, size = sampling.source_rows(source.labels, source.domains), sampling.ENCODED_ROWS
        source = Source(take(source.documents, rows), source.labels[rows], source.domains[rows])
    elif not isinstance(method, SelfTraining):  # A network's steps bound its work already.
        size = size_of(documents)
    target = Target.of(documents, annotations, size)
    if not (len(source.labels) or len(target.hashes)):
        raise InputError("X_target has only empty texts.")
    material = Material(
        source.documents,
        source.labels,
        target.documents,
        tuple(map(str, classes)),
        numbered_domains(source.domains),
        target.annotations.target_labels(),
        target.uncounted,
    )
    featurizer, problem, gap = _features(options, method, material, progress)

    hindrance = None if problem.target_labels else gap
    if (count := len(target.all_hashes)) < MIN_TARGET_ROWS and not hindrance:
        hindrance = f"that takes {MIN_TARGET_ROWS} target rows or more, and there are {count}"
    if isinstance(method, SelfTraining):
        learnt = _self_trained(method, problem, hindrance)
    else:
        learnt = _with_networks(method, problem, _seeds(options), hindrance, progress)
    record = target.record(learnt_hashes)._replace(needs_labels=bool(gap))
    return assemble(options, featurizer, classes, problem, target, record, learnt)


def _method_of(options: ModelOptions) -> Method:
    """Raises `InputError` if any option is wrong."""
    if not isinstance(options.seeds, numbers.Integral) or not 1 <= options.seeds <= MAX_SEEDS:
        raise InputError(f"seeds must be from 1 to {MAX_SEEDS:,}, and is {options.seeds!r}.")
    first = options.random_state
    if isinstance(first, numbers.Integral) and not 0 <= first < 2**32 - MAX_SEEDS:
        raise InputError(f"random_state must be from 0 to about 2**32, and is {first}.")
    return make_method(options.method, **(options.settings or {}))


def _features(
    options: ModelOptions, method: Method, material: Material, progress: Progress
) -> tuple[Featurizer | None, Problem, str | None]:
    """The featurizer, the problem, and any reason why it cannot read the target's language."""
    if options.features is None:
        kind = options.kind or kind_of_numbers(material.source, material.target)
        view = View(kind, material.source, material.target)
        return None, material.problem({"features": view}), None
    request = FeatureRequest(options.features, method.token_limits(), prefix=options.prefix)
    to_tune = TuningRequest.of(options.tune_layers, options.tune_steps, options.tune_rate)
    request = resolved(request, material)._replace(bits=32 if to_tune else 8)
    featurizer, problem = prepare(request, material, method.takes_examples, progress, "X")
    if to_tune:
        from saim2_jax.app.tuned_features import tuned  # Slow to import.

        # Layers are tuned by gradients, so linear heads leave that to the network built on them.
        under = Saim2Plus() if isinstance(method, SelfTraining) else method
        seed = _seeds(options)[0]
        featurizer, problem = tuned(to_tune, under, featurizer, material, problem, seed, progress)
    gap = None
    if material.is_text and (material.source or problem.examples):
        gap = language_gap(request.name, material.source, material.target)
    return featurizer, problem, gap


def _self_trained(method: SelfTraining, problem: Problem, hindrance: str | None) -> Learnt:
    problem = _for_linear_heads(problem)
    count = len(problem.classes)
    baseline = Predictor("source_only", count, unadapted_head(problem))
    if hindrance:
        warning = f"The classifier was not adapted: {hindrance}."
        _log.warning("%s", warning)
        return Learnt(baseline, baseline, None, None, None, None, {}, [warning])
    solution = method.solve(problem)
    adapted = Predictor(method.name, count, solution.trained.head)
    return counted(method, solution, problem, adapted, baseline)


def _with_networks(
    method: Method, problem: Problem, seeds: range, hindrance: str | None, progress: Progress
) -> Learnt:
    """Most networks assume the source's class shares, so self-training estimates the target's."""
    from saim2_jax.app.networks import fit_networks  # Slow to import.

    adapted, baseline, fitted = fit_networks(method, problem, seeds, hindrance, progress)
    learnt = Learnt(adapted, baseline, None, None, None, None, fitted.findings, fitted.warnings)
    if hindrance or problem.kind == "token_ids":
        return learnt
    linear = method.self_training() if isinstance(method, Saim2Plus) else SelfTraining()
    solution = linear.solve(_for_linear_heads(problem))
    has_learnt_labels = method.learns_from_target_labels or not len(problem.labels)
    held_out = None if has_learnt_labels else adapted.probabilities(problem.target)
    return learnt._replace(solution=solution, held_out=held_out, estimate=solution.trained.estimate)


def _for_linear_heads(problem: Problem) -> Problem:
    given = problem.target_labels
    return with_mixup_rows(problem, given.labels.tolist() if given else ())


def _has_encoder(options: ModelOptions, method: Method, documents: Documents) -> bool:
    if options.features is None or method.token_limits() or form_of(documents) != TEXTS:
        return False
    return not all(part.counts_terms for part in FeatureRequest(options.features).parts())


def _seeds(options: ModelOptions) -> range:
    first: Any = options.random_state
    if not isinstance(first, numbers.Integral):
        first = check_random_state(first).randint(2**31)
    return range(int(first), int(first) + int(options.seeds))
