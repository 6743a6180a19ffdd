"""Fits a new model: texts to features, a problem, and its classifiers."""

import dataclasses
import logging
import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from saim2_jax.app import sampling
from saim2_jax.app.annotations import Annotations
from saim2_jax.app.assembly import Learnt, assemble, counted
from saim2_jax.app.hashes import hashes_of
from saim2_jax.app.model import Model
from saim2_jax.app.options import ModelOptions
from saim2_jax.app.predictor import Predictor
from saim2_jax.app.screening import NO_OPINIONS, Screen
from saim2_jax.app.target import Target
from saim2_jax.errors import InputError
from saim2_jax.features.contract import FeatureRequest, Featurizer, TuningRequest, View
from saim2_jax.features.languages import (
    MIXED,
    MULTILINGUAL,
    language_name,
    main_foreign_language,
    readable_languages,
)
from saim2_jax.features.matrices import kind_of_numbers
from saim2_jax.features.mixup import with_mixup_rows
from saim2_jax.features.problem import MIN_TARGET_ROWS, Problem, numbered_domains
from saim2_jax.io.documents import TEXTS, Documents, form_of, size_of, take
from saim2_jax.linear.examples import examples_of
from saim2_jax.linear.phrases import Kind, Phrases
from saim2_jax.linear.preparing import Material, class_ranks, prepare, resolved
from saim2_jax.linear.self_training import unadapted_head
from saim2_jax.methods.solver import Solver
from saim2_jax.progress import Progress

if TYPE_CHECKING:
    from saim2_jax.methods.contract import Method

MAX_SEEDS = 1_000
Learner: TypeAlias = "Solver | Method"  # Only a method that trains networks needs JAX.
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
    elif not isinstance(method, Solver):  # A network's steps bound its work already.
        size = size_of(documents)
    target = Target.of(documents, annotations, size)
    if not (len(source.labels) or len(target.hashes)):
        raise InputError("X_target has only empty texts.")
    material = _material(source, target, classes)
    request, screen, gap = _request(options, method, material), None, None
    if request and material.is_text:
        gap = _language_gap(request.name, material)
        if options.abstain:
            screen = _screen(request, material, progress)
            # A target in a language that cannot be read stays whole, so that it can be labelled.
            lenient = dataclasses.replace(screen, languages=None) if gap else screen
            target = target.screened(lenient.apply(target.documents, progress))
            material = _material(source, target, classes)
    featurizer, problem = _features(options, request, method, material, progress)

    hindrance = None if problem.target_labels else gap
    if not (hindrance or problem.target_labels) and screen:
        hindrance = NO_OPINIONS if screen.holds_no_opinions(target.documents) else None
    if target.rows < MIN_TARGET_ROWS and not hindrance:
        hindrance = f"that takes {MIN_TARGET_ROWS} target rows or more, and there are {target.rows}"
    if isinstance(method, Solver):
        learnt = _self_trained(method, problem, hindrance)
    else:
        learnt = _with_networks(method, problem, _seeds(options), hindrance, progress)
    needs_labels = bool(gap and (material.source or problem.examples))
    record = target.record(learnt_hashes)._replace(needs_labels=needs_labels)
    return assemble(options, featurizer, screen, classes, problem, target, record, learnt)


def _material(source: Source, target: Target, classes: Sequence[Any]) -> Material:
    return Material(
        source.documents,
        source.labels,
        target.documents,
        tuple(map(str, classes)),
        numbered_domains(source.domains),
        target.annotations.target_labels(),
        target.uncounted,
    )


def _method_of(options: ModelOptions) -> Learner:
    """Raises `InputError` if any option is wrong."""
    if not isinstance(options.seeds, numbers.Integral) or not 1 <= options.seeds <= MAX_SEEDS:
        raise InputError(f"seeds must be from 1 to {MAX_SEEDS:,}, and is {options.seeds!r}.")
    first = options.random_state
    if isinstance(first, numbers.Integral) and not 0 <= first < 2**32 - MAX_SEEDS:
        raise InputError(f"random_state must be from 0 to about 2**32, and is {first}.")
    if options.method == Solver.name:
        return Solver.of(options.settings or {})
    from saim2_jax.methods.registry import make_method  # Slow to import.

    return make_method(options.method, **(options.settings or {}))


def _request(options: ModelOptions, method: Learner, material: Material) -> FeatureRequest | None:
    """None if the rows are features already."""
    if options.features is None:
        return None
    request = FeatureRequest(options.features, method.token_limits(), prefix=options.prefix)
    request = resolved(request._replace(normalises=True), material)
    if _tuning(options):  # That takes one encoder, in floats.
        return request._replace(name=request.name.replace(MIXED, "multilingual"))
    return request._replace(bits=8)


def _tuning(options: ModelOptions) -> TuningRequest | None:
    return TuningRequest.of(options.tune_layers, options.tune_steps, options.tune_rate)


def _language_gap(features: str, material: Material) -> str | None:
    """Why the features cannot carry the source or the seed examples over to the target, if so.

    They put such texts all in one place, which passes for one class.
    """
    readable = readable_languages(features, material.source or examples_of(2)[0])
    if not (readable and (met := main_foreign_language(material.target, readable))):
        return None
    gap = f"the features {features} do not carry the labels over to {language_name(met)}"
    return (
        f"{gap}, as multilingual would" if met in MULTILINGUAL else f"{gap}, or a language like it"
    )


def _screen(request: FeatureRequest, material: Material, progress: Progress) -> Screen:
    given, phrases = material.target_labels, None
    labelled: list[list[str]] = [
        material.source,
        take(material.target, given.rows) if given else [],
    ]
    if class_ranks(request, material, progress) is not None:
        phrases = Phrases.fit(request, progress)
        labels = np.r_[material.labels, given.labels] if given else material.labels
        is_non_answer = phrases.kinds([*labelled[0], *labelled[1]], progress) == Kind.NON_ANSWER
        if any(is_non_answer[labels == label].mean() > 0.5 for label in np.unique(labels)):
            phrases = None  # The user has a class for them.
        labelled[0] = material.source or examples_of(2)[0]
    return Screen(readable_languages(request.name, *labelled), phrases)


def _features(
    options: ModelOptions,
    request: FeatureRequest | None,
    method: Learner,
    material: Material,
    progress: Progress,
) -> tuple[Featurizer | None, Problem]:
    if request is None:
        kind = options.kind or kind_of_numbers(material.source, material.target)
        view = View(kind, material.source, material.target)
        return None, material.problem({"features": view})
    featurizer, problem = prepare(request, material, method.takes_examples, progress, "X")
    if to_tune := _tuning(options):
        from saim2_jax.app.tuned_features import tuned  # Slow to import.
        from saim2_jax.methods.saim2_plus import Saim2Plus

        # Layers are tuned by gradients, so linear heads leave that to the network built on them.
        under = Saim2Plus() if isinstance(method, Solver) else method
        seed = _seeds(options)[0]
        featurizer, problem = tuned(to_tune, under, featurizer, material, problem, seed, progress)
    return featurizer, problem


def _self_trained(method: Solver, problem: Problem, hindrance: str | None) -> Learnt:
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
    method: "Method", problem: Problem, seeds: range, hindrance: str | None, progress: Progress
) -> Learnt:
    """Most networks assume the source's class shares, so self-training estimates the target's."""
    from saim2_jax.app.networks import fit_networks  # Slow to import.
    from saim2_jax.methods.saim2_plus import Saim2Plus

    adapted, baseline, fitted = fit_networks(method, problem, seeds, hindrance, progress)
    learnt = Learnt(adapted, baseline, None, None, None, None, fitted.findings, fitted.warnings)
    if hindrance or problem.kind == "token_ids":
        return learnt
    linear = method.self_training() if isinstance(method, Saim2Plus) else Solver()
    solution = linear.solve(_for_linear_heads(problem))
    has_learnt_labels = method.learns_from_target_labels or not len(problem.labels)
    held_out = None if has_learnt_labels else adapted.probabilities(problem.target)
    return learnt._replace(solution=solution, held_out=held_out, estimate=solution.trained.estimate)


def _for_linear_heads(problem: Problem) -> Problem:
    given = problem.target_labels
    return with_mixup_rows(problem, given.labels.tolist() if given else ())


def _has_encoder(options: ModelOptions, method: Learner, documents: Documents) -> bool:
    if options.features is None or method.token_limits() or form_of(documents) != TEXTS:
        return False
    return not all(part.counts_terms for part in FeatureRequest(options.features).parts())


def _seeds(options: ModelOptions) -> range:
    first: Any = options.random_state
    if not isinstance(first, numbers.Integral):
        from sklearn.utils import check_random_state  # Slow to import.

        first = check_random_state(first).randint(2**31)
    return range(int(first), int(first) + int(options.seeds))
