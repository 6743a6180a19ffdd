"""A task: one domain of a data set as the source and another as the target, as features."""

import dataclasses
import itertools
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from saim2_jax.data.benchmarks import amazon
from saim2_jax.data.benchmarks.counts import weigh_counts
from saim2_jax.data.benchmarks.dataset import Dataset, Documents, Split
from saim2_jax.data.benchmarks.fdu_mtl import FDU_MTL
from saim2_jax.data.benchmarks.locations import DataFiles
from saim2_jax.data.benchmarks.nusax import NUSAX
from saim2_jax.data.benchmarks.overlap import texts_without
from saim2_jax.data.benchmarks.skew import skewed_rows
from saim2_jax.data.benchmarks.synthetic import SYNTHETIC
from saim2_jax.data.features import TFIDF, Matrix, fit_features
from saim2_jax.data.token_ids import TokenLimits
from saim2_jax.errors import InputError
from saim2_jax.progress import Progress, silent

DATASETS = {
    dataset.name: dataset
    for dataset in (
        amazon.AMAZON_5K,
        amazon.SORTED_DATA_ACL,
        amazon.PROCESSED_ACL,
        amazon.HATN_AMAZON,
        FDU_MTL,
        NUSAX,
        SYNTHETIC,
    )
}
# B2D, B2E, ...: the paper's twelve, in the order of its tables.
AMAZON_TASKS = {
    f"{source[0]}2{target[0]}".upper(): (source, target)
    for source, target in itertools.permutations(amazon.DOMAINS, 2)
}


@dataclasses.dataclass(frozen=True)
class TaskSpec:
    """Everything that decides a task's matrices."""

    dataset: str
    task: str
    features: str = TFIDF
    transductive: bool = False
    target_positive_share: float | None = None
    test_positive_share: float | None = None
    extra_pool: str | None = None  # a data set whose texts of the target domain join the pool


class Splits(NamedTuple):
    source: Split
    pool: Split  # never has labels
    test: Split
    test_rows: np.ndarray  # [test], each test row's place in its file
    repeats_pool: np.ndarray  # [test], whether the row also stands in the data set's own pool


@dataclasses.dataclass(frozen=True)
class Task:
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


def find_dataset(name: str) -> Dataset:
    if name not in DATASETS:
        raise InputError(f"Unknown data set {name!r}. The data sets are {', '.join(DATASETS)}.")
    return DATASETS[name]


def find_domains(dataset: Dataset, task: str) -> tuple[str, str]:
    """The source and the target that `K2E` or `kitchen:electronics` names."""
    has_short_names = dataset.domains == amazon.DOMAINS
    if has_short_names and task.upper() in AMAZON_TASKS:
        return AMAZON_TASKS[task.upper()]
    source, _, target = task.partition(":")
    if source != target and {source, target} <= set(dataset.domains):
        return source, target
    short_names = f"{', '.join(AMAZON_TASKS)}, or " if has_short_names else ""
    raise InputError(
        f"Unknown task {task!r} for {dataset.name}. The tasks are {short_names}source:target with "
        f"two of {', '.join(dataset.domains)}."
    )


def task_name(dataset: Dataset, task: str) -> str:
    """The one spelling under which a task's results are kept."""
    domains = find_domains(dataset, task)
    short_names = {pair: name for name, pair in AMAZON_TASKS.items()}
    return short_names[domains] if dataset.domains == amazon.DOMAINS else ":".join(domains)


def load_task(
    spec: TaskSpec,
    data_dir: str | None = None,
    progress: Progress = silent,
    token_limits: TokenLimits | None = None,
) -> Task:
    dataset = find_dataset(spec.dataset)
    files = DataFiles(dataset, data_dir)
    splits = load_splits(spec, files)
    if spec.extra_pool:
        splits = splits._replace(pool=splits.pool.joined(_extra_pool(spec, splits, files)))
    source, pool, test = _features(spec, splits, progress, token_limits)
    assert splits.source.labels is not None and splits.test.labels is not None
    return Task(
        name=task_name(dataset, spec.task),
        classes=dataset.classes,
        transductive=spec.transductive or dataset.pool_is_test,
        source=source,
        labels=splits.source.labels,
        pool=pool,
        test=test,
        test_labels=splits.test.labels,
        test_rows=splits.test_rows,
        repeats_pool=splits.repeats_pool,
        checksums=files.checksums,
        warnings=files.warnings,
    )


def load_splits(spec: TaskSpec, files: DataFiles) -> Splits:
    """A task's documents, before they become features."""
    dataset = find_dataset(spec.dataset)
    source_domain, target_domain = find_domains(dataset, spec.task)
    source = files.read(source_domain, "source")
    pool, test = files.read(target_domain, "pool"), files.read(target_domain, "test")
    pool = pool.take(skewed_rows(pool, spec.target_positive_share, len(dataset.classes), "target"))
    test_rows = skewed_rows(test, spec.test_positive_share, len(dataset.classes), "test")
    test = test.take(test_rows)
    in_pool = set(_identities(pool.documents))
    repeats_pool = np.array([row in in_pool for row in _identities(test.documents)])
    if spec.transductive and not dataset.pool_is_test:
        pool = pool.joined(test)
    return Splits(source, Split(pool.documents, None), test, test_rows, repeats_pool)


def _extra_pool(spec: TaskSpec, splits: Splits, files: DataFiles) -> Split:
    """Another data set's texts of the target domain, less those that hold a test review."""
    assert spec.extra_pool is not None
    extra = find_dataset(spec.extra_pool)
    _, domain = find_domains(find_dataset(spec.dataset), spec.task)
    if domain not in extra.domains:
        raise InputError(f"--extra_pool={extra.name} has no domain {domain!r}.")
    if spec.target_positive_share is not None:
        raise InputError("--extra_pool would undo --target_positive_share. Give one of them.")
    pool = files.read_from(extra, domain, "pool")
    for name, split in ((spec.dataset, splits.test), (extra.name, pool)):
        if not _is_text(split.documents):
            raise InputError(f"--extra_pool joins texts, and {name} holds word counts.")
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
    spec: TaskSpec, splits: Splits, progress: Progress, token_limits: TokenLimits | None
) -> tuple[Matrix, Matrix, Matrix]:
    """Whatever is fitted, is fitted on the source and the pool alone."""
    source, pool, test = (split.documents for split in splits[:3])
    if _is_text(source):
        featurizer, source, pool = fit_features(spec.features, source, pool, progress, token_limits)
        return source, pool, featurizer.transform(test, progress)
    if token_limits:
        raise InputError(
            f"This method reads words in order, and {spec.dataset} holds only word counts. "
            "Use --dataset=sorted_data_acl, which has Amazon reviews as text."
        )
    if spec.features != TFIDF:
        raise InputError(
            f"{spec.dataset} holds word counts and no text, so --features={spec.features} cannot "
            "be used. sorted_data_acl has Amazon reviews as text."
        )
    return weigh_counts(source, pool, test)
