"""A task: one domain of a data set as the source and another as the target, as features."""

import dataclasses
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from saim2_jax.data.benchmarks.catalogue import find_domains, find_task, task_name
from saim2_jax.data.benchmarks.counts import NAMED_TERMS, weigh_counts
from saim2_jax.data.benchmarks.dataset import Dataset, Documents, Split
from saim2_jax.data.benchmarks.locations import DataFiles, Reads
from saim2_jax.data.benchmarks.overlap import texts_without
from saim2_jax.data.benchmarks.skew import skewed_rows
from saim2_jax.data.features import TFIDF, Matrix, fit_features
from saim2_jax.data.tables.svmlight_lines import SVMLIGHT
from saim2_jax.data.token_ids import TokenLimits
from saim2_jax.errors import InputError
from saim2_jax.progress import Progress, silent


@dataclasses.dataclass(frozen=True)
class TaskSpec:
    """Everything that decides a task's matrices."""

    dataset: str  # a known name, or a folder
    task: str
    features: str = TFIDF
    transductive: bool = False
    target_positive_share: float | None = None
    test_positive_share: float | None = None
    extra_pool: str | None = None  # a data set whose texts of the target domain join the pool
    terms: int | None = None  # how many of the commonest to keep, of counts that come by name


class Splits(NamedTuple):
    source: Split
    pool: Split  # never has labels
    test: Split
    test_rows: np.ndarray  # [test], each test row's place in its file
    repeats_pool: np.ndarray  # [test], whether the row also stands in the data set's own pool


@dataclasses.dataclass(frozen=True)
class Task:
    dataset: str
    name: str
    classes: tuple[str, ...]
    transductive: bool
    source: Matrix
    labels: np.ndarray
    pool: Matrix
    test: Matrix
    test_labels: np.ndarray  # only ever for scoring
    test_rows: np.ndarray
    repeats_pool: np.ndarray
    checksums: dict[str, str]
    warnings: list[str]
    source_test: Split | None = None  # with features for documents; only if it was asked for


def load_task(
    spec: TaskSpec,
    data_dir: str | None = None,
    progress: Progress = silent,
    token_limits: TokenLimits | None = None,
    with_source_test: bool = False,
    reads: Reads | None = None,
) -> Task:
    dataset, source_domain, target_domain = find_task(spec.dataset, spec.task, data_dir)
    files = DataFiles(dataset, data_dir, reads)
    splits = load_splits(spec, files)
    if spec.extra_pool:
        splits = splits._replace(pool=splits.pool.joined(_extra_pool(spec, splits, files)))
    held_out = files.read(source_domain, "test") if with_source_test else None
    if held_out and _identities(held_out.documents) == _identities(splits.source.documents):
        files.warnings.append("The source has no test rows, so it is scored on its training rows.")
    scored = splits._replace(test=splits.test.joined(held_out)) if held_out else splits
    source, pool, test = _features(spec, dataset, scored, progress, token_limits)
    assert splits.source.labels is not None and splits.test.labels is not None
    return Task(
        dataset=dataset.name,
        name=task_name(dataset, spec.task),
        classes=dataset.classes,
        transductive=spec.transductive or dataset.tests_on_pool(target_domain),
        source=source,
        labels=splits.source.labels,
        pool=pool,
        test=test[: splits.test.size],
        test_labels=splits.test.labels,
        test_rows=splits.test_rows,
        repeats_pool=splits.repeats_pool,
        checksums=files.checksums,
        warnings=files.warnings,
        source_test=Split(test[splits.test.size :], held_out.labels) if held_out else None,
    )


def load_splits(spec: TaskSpec, files: DataFiles) -> Splits:
    """A task's documents, before they become features."""
    dataset = files.dataset
    source_domain, target_domain = find_domains(dataset, spec.task)
    source = files.read(source_domain, "source")
    pool, test = files.read(target_domain, "pool"), files.read(target_domain, "test")
    pool = pool.take(skewed_rows(pool, spec.target_positive_share, len(dataset.classes), "target"))
    test_rows = skewed_rows(test, spec.test_positive_share, len(dataset.classes), "test")
    test = test.take(test_rows)
    in_pool = set(_identities(pool.documents))
    repeats_pool = np.array([row in in_pool for row in _identities(test.documents)])
    if spec.transductive and not dataset.tests_on_pool(target_domain):
        pool = pool.joined(test)
    return Splits(source, Split(pool.documents, None), test, test_rows, repeats_pool)


def _extra_pool(spec: TaskSpec, splits: Splits, files: DataFiles) -> Split:
    """Another data set's texts of the target domain, less those that hold a test review."""
    assert spec.extra_pool is not None
    extra = files.find(spec.extra_pool)
    _, domain = find_domains(files.dataset, spec.task)
    if domain not in extra.domains:
        raise InputError(f"--extra_pool={extra.name} has no domain {domain!r}.")
    if spec.target_positive_share is not None:
        raise InputError("--extra_pool would undo --target_positive_share. Give one of them.")
    pool = files.read_from(extra, domain, "pool")
    for dataset, split in ((files.dataset, splits.test), (extra, pool)):
        if dataset.is_svmlight or not _is_text(split.documents):
            raise InputError(f"--extra_pool joins texts, and {dataset.name} holds word counts.")
    return Split(texts_without(pool.documents, splits.test.documents), None)


def _is_text(documents: Documents) -> bool:
    return isinstance(documents, list) and isinstance(documents[0], str)


def _identities(documents: Documents) -> list[Hashable]:
    if isinstance(documents, list):
        return [row if isinstance(row, str) else frozenset(row.items()) for row in documents]
    columns = np.split(documents.indices.astype(np.int64), documents.indptr[1:-1])
    counts = np.split(documents.data, documents.indptr[1:-1])
    return [(c.tobytes(), n.tobytes()) for c, n in zip(columns, counts, strict=True)]


def _features(
    spec: TaskSpec,
    dataset: Dataset,
    splits: Splits,
    progress: Progress,
    token_limits: TokenLimits | None,
) -> tuple[Matrix, Matrix, Matrix]:
    """Whatever is fitted, is fitted on the source and the pool alone."""
    source, pool, test = (split.documents for split in splits[:3])
    if spec.terms is not None and (spec.terms < 1 or not isinstance(source[0], dict)):
        raise InputError("--terms takes a number above 0, and serves only processed_acl.")
    if dataset.is_svmlight or not _is_text(source):
        _require_no_text(spec, dataset, token_limits)
    if not _is_text(source):
        return weigh_counts(source, pool, test, spec.terms or NAMED_TERMS)
    name = SVMLIGHT if dataset.is_svmlight else spec.features
    featurizer, source, pool = fit_features(name, source, pool, progress, token_limits)
    return source, pool, featurizer.transform(test, progress)


def _require_no_text(spec: TaskSpec, dataset: Dataset, token_limits: TokenLimits | None) -> None:
    if token_limits:
        raise InputError(
            f"This method reads words in order, and {dataset.name} holds only word counts. "
            "Use --dataset=sorted_data_acl, which has Amazon reviews as text."
        )
    if spec.features != TFIDF:
        raise InputError(
            f"{dataset.name} holds word counts and no text, so --features={spec.features} cannot "
            "be used. sorted_data_acl has Amazon reviews as text."
        )
