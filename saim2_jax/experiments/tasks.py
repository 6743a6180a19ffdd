"""A task as features: the `Problem` that a method gets, and the test rows that it never sees."""

import dataclasses
import functools
from pathlib import Path

import numpy as np

from saim2_jax.datasets.catalogue import find_task, task_name
from saim2_jax.datasets.dataset import Split
from saim2_jax.datasets.locations import DataFiles, Reads
from saim2_jax.datasets.tasks import TaskSpec, extra_texts, identities, load_splits
from saim2_jax.errors import InputError
from saim2_jax.experiments.selection import Validation, validation_of
from saim2_jax.features.contract import UNLABELLED, FeatureRequest, TuningRequest, View
from saim2_jax.features.matrices import Matrix
from saim2_jax.features.pretrained.presets import PRESETS, folder_named
from saim2_jax.features.problem import Problem, TargetLabels, numbered_domains
from saim2_jax.features.token_limits import TokenLimits
from saim2_jax.io.documents import Documents
from saim2_jax.linear.preparing import Material, prepare
from saim2_jax.methods.contract import Method
from saim2_jax.progress import Progress, silent
from saim2_jax.training.tuning import RowsWithStates, domains_of


@dataclasses.dataclass(frozen=True)
class Task:
    """A problem to train on, and the test rows to score on."""

    dataset: str
    name: str
    transductive: bool
    problem: Problem
    test: Matrix
    test_labels: np.ndarray | None  # only ever for scoring; None if the target has none
    test_rows: np.ndarray  # their places in the file
    repeats_pool: np.ndarray  # whether each test row is also in the pool
    checksums: dict[str, str]  # of the files that were read
    warnings: list[str]
    source_test: Split | None = None  # with features for documents; only if it was asked for
    source_test_is_new: bool = False  # If not, `source_test` is the training rows again.
    is_parallel: bool = False  # The domains are translations, so they share their labels.

    @functools.cached_property
    def validation(self) -> Validation | None:
        """Labelled source rows for the scorers, or None if there are too few."""
        is_usable = self.source_test_is_new and not self.is_parallel
        return validation_of(self.problem, self.source_test if is_usable else None)


def load_task(
    spec: TaskSpec,
    data_dir: str | None = None,
    progress: Progress = silent,
    token_limits: TokenLimits | None = None,
    with_source_test: bool = False,
    reads: Reads | None = None,
    takes_examples: bool = False,
) -> Task:
    """Reads a task and computes its features, which are fitted on the source and the pool alone.

    Args:
        spec: The data set, the task and the features.
        data_dir: Where the data sets are, if not in the usual place.
        progress: Is told of each long step.
        token_limits: The method's, if it reads token ids.
        with_source_test: Whether to compute the features of the source's test rows too.
        reads: Files that are parsed already. It gains those that are parsed now.
        takes_examples: The method's attribute of that name.
    """
    dataset, sources, target_domain = find_task(spec.dataset, spec.task, data_dir)
    files = DataFiles(dataset, data_dir, reads)
    to_tune = TuningRequest.of(spec.tune_layers, spec.tune_steps, spec.tune_rate)
    source, pool, test, test_rows, repeats_pool, rows, labels, domains = load_splits(spec, files)
    request = _feature_request(spec, source.documents, token_limits)
    assert source.labels is not None
    target_labels = TargetLabels(rows, labels, np.ones(len(rows), bool)) if len(rows) else None
    material = Material(
        source.documents,
        source.labels,
        pool.documents,
        dataset.classes,
        numbered_domains(domains),
        target_labels,
    )
    featurizer, problem = prepare(request, material, takes_examples, progress, dataset.name)
    if spec.extra_source:
        if not token_limits:
            raise InputError("--extra_source serves only the methods that read words in order.")
        extras = (extra_texts("extra_source", spec.extra_source, s, test, files) for s in sources)
        texts = [text for extra in extras for text in extra.documents]
        view = View(problem.kind, featurizer.transform(texts, progress), problem.target)
        problem = problem.replace(other_views={UNLABELLED: view})
    if to_tune:
        from saim2_jax.features.pretrained import tuning  # Slow to import.

        to_read = material.texts_of(problem)
        problem = tuning.with_tuning(to_tune, featurizer, to_read, problem, progress)

    def features_of(documents: Documents) -> Matrix:
        rows = featurizer.transform(documents, progress)
        if not (to_tune and problem.tuning):
            return rows
        states = tuning.token_states(featurizer, documents, to_tune.layers, progress)
        return RowsWithStates(rows, states, problem.tuning)

    held_out = None
    if with_source_test:
        held_out = functools.reduce(Split.joined, (files.read(name, "test") for name in sources))
    is_apart = bool(held_out and identities(held_out.documents) != identities(source.documents))
    if held_out and is_apart:
        held_out = Split(features_of(held_out.documents), held_out.labels)
    elif held_out:
        held_out = Split(domains_of(problem)[0][: problem.own_rows], source.labels)
    if test.labels is None:
        files.warnings.append(f"{target_domain} has no labels, so the run cannot be scored.")
    return Task(
        dataset=dataset.name,
        name=task_name(dataset, spec.task),
        transductive=spec.transductive or dataset.tests_on_pool(target_domain),
        problem=problem,
        test=features_of(test.documents),
        test_labels=test.labels,
        test_rows=test_rows,
        repeats_pool=repeats_pool,
        checksums=files.checksums,
        warnings=files.warnings,
        source_test=held_out,
        source_test_is_new=is_apart,
        is_parallel=dataset.is_parallel,
    )


def _feature_request(
    spec: TaskSpec, source: Documents, limits: TokenLimits | None
) -> FeatureRequest:
    """The task's options for its features. One that would change nothing is refused."""
    request = FeatureRequest(
        spec.features,
        limits,
        spec.terms,
        spec.prefix,
        spec.idf_power,
        is_private=False,
        bits=spec.encoder_bits or 32,
    )
    has_named_terms = isinstance(source, list) and not limits
    counts_terms = any(part.counts_terms for part in request.parts())
    if spec.terms is not None and not (spec.terms > 0 and has_named_terms and counts_terms):
        raise InputError("--terms takes a number above 0, for tf-idf of texts or processed_acl.")
    has_preset = any(part.name.lower() in PRESETS for part in request.parts())
    if spec.encoder_bits is not None and not (spec.encoder_bits in (8, 32) and has_preset):
        raise InputError(f"--encoder_bits takes 8 or 32, for the features {', '.join(PRESETS)}.")
    return request


class TaskLoader:
    """Keeps every file that it has parsed, and the features of the last task.

    Args:
        data_dir: Where the data sets are, if not in the usual place.
        progress: Is told of each long step.
    """

    def __init__(self, data_dir: str | None = None, progress: Progress = silent) -> None:
        self.data_dir = data_dir
        self._progress = progress
        self._reads: Reads = {}
        self._last: dict[tuple, Task] = {}
        self._revisions: dict[Path, str] = {}

    def checksums(self, spec: TaskSpec) -> dict[str, str]:
        """The `Task.checksums` of `spec`, without the cost of its features."""
        dataset, sources, target = find_task(spec.dataset, spec.task, self.data_dir)
        files = DataFiles(dataset, self.data_dir, self._reads)
        for source in sources:
            files.read(source, "source")
        files.read(target, "pool")
        files.read(target, "test")
        for name, domain in (spec.extra_pool, target), *((spec.extra_source, s) for s in sources):
            if name and domain in (extra := files.find(name)).domains:
                files.read_from(extra, domain, "pool")
        for source in sources:
            files.read(source, "test")
        return files.checksums

    def encoder_revisions(self, spec: TaskSpec) -> list[str]:
        """The revisions of those encoders in `spec` that are folders, whose files may change."""
        parts = FeatureRequest(spec.features).parts()
        names = (part.name for part in parts if part.name and not part.counts_terms)
        folders = list(filter(None, map(folder_named, names)))
        for folder in set(folders) - self._revisions.keys():
            from saim2_jax.features.pretrained import hub  # Slow to import.

            self._revisions[folder] = hub.locate(str(folder), None).revision
        return [self._revisions[folder] for folder in folders]

    def load(self, spec: TaskSpec, method: Method) -> Task:
        """The task, with the source's test rows.

        Args:
            spec: The data set, the task and the features.
            method: Decides whether the rows are token ids, and whether the example texts join them.
        """
        limits, takes_examples = method.token_limits(), method.takes_examples
        key = spec, limits, takes_examples
        if key not in self._last:
            self._last.clear()
            self._last[key] = load_task(
                spec,
                self.data_dir,
                self._progress,
                limits,
                with_source_test=True,
                reads=self._reads,
                takes_examples=takes_examples,
            )
        return self._last[key]
