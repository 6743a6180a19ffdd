"""A task: some domains of a data set as the source and another as the target."""

import dataclasses
import functools
import itertools
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from saim2_jax.datasets.catalogue import find_domains
from saim2_jax.datasets.dataset import Split
from saim2_jax.datasets.locations import DataFiles
from saim2_jax.datasets.overlap import texts_without
from saim2_jax.datasets.skew import skewed_rows
from saim2_jax.errors import InputError
from saim2_jax.io.documents import TEXTS, Documents, form_of


@dataclasses.dataclass(frozen=True)
class TaskSpec:
    """Everything that decides a task's matrices."""

    dataset: str  # a known name, or a folder
    task: str
    features: str = "tfidf"
    transductive: bool = False
    target_positive_share: float | None = None
    test_positive_share: float | None = None
    extra_pool: str | None = None  # a data set whose texts of the target domain join the pool
    terms: int | None = None  # how many of the commonest to keep, of those that have names
    target_label_count: int | None = None  # that many random pool rows get their labels
    prefix: str | None = None  # for a pretrained encoder's texts, if not its usual one
    idf_power: float | None = None  # for counts, if not 1
    pool_from_test: float | None = None  # that share of the test rows moves to the pool
    pool_rows: int | None = None  # that many random rows of the pool are kept
    extra_source: str | None = None  # a data set with more texts of the source domain
    tune_layers: int | None = None  # These three are a `TuningRequest`.
    tune_steps: int | None = None
    tune_rate: float | None = None
    encoder_bits: int | None = None  # of a preset encoder's dense products, if not 32


class Splits(NamedTuple):
    """A task's documents in their roles, and where they came from."""

    source: Split
    pool: Split  # never has labels of its own
    test: Split
    test_rows: np.ndarray  # [test], each test row's place in its file
    repeats_pool: np.ndarray  # [test], whether the row also stands in the data set's own pool
    given_rows: np.ndarray  # [L], the pool rows whose labels the method gets
    given_labels: np.ndarray  # [L]
    domains: np.ndarray  # [N], each source row's place among the task's sources


def load_splits(spec: TaskSpec, files: DataFiles) -> Splits:
    """A task's documents, before they become features.

    Args:
        spec: The task, and the options that change its rows.
        files: Its data set's files.
    """
    dataset = files.dataset
    source_domains, target_domain = find_domains(dataset, spec.task)
    sources = [files.read(domain, "source") for domain in source_domains]
    pool, test = files.read(target_domain, "pool"), files.read(target_domain, "test")
    if len(forms := {form_of(split.documents) for split in (*sources, pool, test)}) > 1:
        raise InputError(f"The files of {spec.task} mix {' and '.join(sorted(forms))}.")

    pool = pool.take(skewed_rows(pool, spec.target_positive_share, len(dataset.classes), "target"))
    test_rows = skewed_rows(test, spec.test_positive_share, len(dataset.classes), "test")
    given_rows, given_labels = _draw_labels(pool, spec.target_label_count or 0)
    if len(given_rows):  # Neither a labelled row nor a copy of it is ever scored.
        test_rows = test_rows[~_is_among(test.take(test_rows), pool.take(given_rows))]
    if not len(test_rows):
        raise InputError("--target_label_count leaves no test row to score.")
    if spec.pool_from_test is not None:
        if not 0 < spec.pool_from_test < 1 or dataset.tests_on_pool(target_domain):
            raise InputError("--pool_from_test takes a share below 1, and needs a test split.")
        moved = _random_rows(len(test_rows), int(spec.pool_from_test * len(test_rows)))
        pool, test_rows = pool.joined(test.take(test_rows[moved])), np.delete(test_rows, moved)
    test = test.take(test_rows)
    repeats_pool = _is_among(test, pool)

    pool = _extended_pool(spec, pool, test, target_domain, files)
    if spec.pool_rows is not None:
        pool = _subsampled_pool(pool, spec.pool_rows, has_labels=len(given_rows) > 0)
    return Splits(
        source=functools.reduce(Split.joined, sources),
        pool=Split(pool.documents, None),
        test=test,
        test_rows=test_rows,
        repeats_pool=repeats_pool,
        given_rows=given_rows,
        given_labels=given_labels,
        domains=np.repeat(np.arange(len(sources)), [each.size for each in sources]),
    )


def _is_among(split: Split, other: Split) -> np.ndarray:
    """`[rows]`: whether each document of `split` also stands in `other`."""
    known = set(identities(other.documents))
    return np.array([row in known for row in identities(split.documents)], bool)


def _extended_pool(
    spec: TaskSpec, pool: Split, test: Split, target_domain: str, files: DataFiles
) -> Split:
    """With the test rows, and another data set's texts, if the task asks for them."""
    if spec.transductive and not files.dataset.tests_on_pool(target_domain):
        pool = pool.joined(test)
    if spec.extra_pool:
        if spec.target_positive_share is not None:
            raise InputError("--extra_pool would undo --target_positive_share. Give one of them.")
        pool = pool.joined(extra_texts("extra_pool", spec.extra_pool, target_domain, test, files))
    return pool


def _subsampled_pool(pool: Split, rows: int, has_labels: bool) -> Split:
    if not 0 < rows <= pool.size:
        raise InputError(f"--pool_rows is {rows}, and the pool has {pool.size:,}.")
    if has_labels:
        raise InputError("--pool_rows could drop the rows of --target_label_count. Give one.")
    return pool.take(_random_rows(pool.size, rows))


def _random_rows(size: int, count: int) -> np.ndarray:
    """The same rows for every seed and method. Those of a larger count include a smaller one's."""
    return np.sort(np.random.default_rng(0).permutation(size)[:count]).astype(np.int32)


def _draw_labels(pool: Split, count: int) -> tuple[np.ndarray, np.ndarray]:
    if count and (pool.labels is None or not 0 < count <= pool.size):
        has = "none" if pool.labels is None else f"{pool.size:,}"
        raise InputError(f"--target_label_count is {count}, and the pool has {has} to give.")
    rows = _random_rows(pool.size, count)
    labels = np.zeros(0, np.int32) if pool.labels is None else pool.labels[rows]
    return rows, labels


def extra_texts(flag: str, name: str, domain: str, test: Split, files: DataFiles) -> Split:
    """Another data set's texts of a domain, less those that hold a test review.

    Args:
        flag: The option that asked for them, for a message.
        name: The other data set.
        domain: The domain whose pool to read there.
        test: The task's test rows.
        files: The task's own files, which record the other data set's too.
    """
    extra = files.find(name)
    if domain not in extra.domains:
        raise InputError(f"--{flag}={extra.name} has no domain {domain!r}.")
    pool = files.read_from(extra, domain, "pool")
    for dataset, split in ((files.dataset, test), (extra, pool)):
        if (form := form_of(split.documents)) != TEXTS:
            raise InputError(f"--{flag} joins texts, and {dataset.name} holds {form}.")
    return Split(texts_without(pool.documents, test.documents), None)


def identities(documents: Documents) -> list[Hashable]:
    """A hashable value for each document, which is equal for equal documents.

    Args:
        documents: In any of their forms.
    """
    if isinstance(documents, list):
        return [frozenset(row.items()) if isinstance(row, dict) else row for row in documents]
    if isinstance(documents, np.ndarray):
        return [row.tobytes() for row in documents]
    columns, counts = documents.indices.astype(np.int64), documents.data
    rows = [slice(start, stop) for start, stop in itertools.pairwise(documents.indptr.tolist())]
    return [(columns[row].tobytes(), counts[row].tobytes()) for row in rows]
