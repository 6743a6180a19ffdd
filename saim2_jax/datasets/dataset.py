"""What a benchmark data set is."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import scipy.sparse

from saim2_jax.io.documents import Documents

# The part that a domain plays in a task: labelled rows, unlabelled rows, or rows to be scored.
Role = Literal["source", "pool", "test"]
# Gives the checked local path of a data set's file, from its name within the data set.
Locate = Callable[[str], Path]


class Split(NamedTuple):
    """Some documents of one domain, and their labels if they have any."""

    documents: Documents
    labels: np.ndarray | None  # [rows], indices into the data set's classes

    @property
    def size(self) -> int:
        """The number of documents."""
        return len(self.documents) if isinstance(self.documents, list) else self.documents.shape[0]

    def take(self, rows: np.ndarray) -> "Split":
        """Some of the documents, with their labels.

        Args:
            rows: `[n]`, their indices.
        """
        labels = None if self.labels is None else self.labels[rows]
        if isinstance(self.documents, list):
            return Split([self.documents[row] for row in rows], labels)
        return Split(self.documents[rows], labels)

    def joined(self, other: "Split") -> "Split":
        """These documents and then the other's. The result has labels only if both have.

        Args:
            other: Documents of the same form.
        """
        labels = (
            None
            if self.labels is None or other.labels is None
            else np.r_[self.labels, other.labels]
        )
        if isinstance(self.documents, list):
            return Split([*self.documents, *other.documents], labels)
        if isinstance(self.documents, np.ndarray):
            return Split(np.vstack([self.documents, other.documents]), labels)
        return Split(scipy.sparse.vstack([self.documents, other.documents], format="csr"), labels)


@dataclasses.dataclass(frozen=True)
class Dataset:
    """A benchmark's domains, and how to read them."""

    name: str
    domains: tuple[str, ...]
    read: Callable[[Locate, str, Role], Split]  # (files, domain, role)
    url: str | None = None  # of the folder that holds its files
    classes: tuple[str, ...] = ("negative", "positive")
    pool_is_test: bool = False  # too small for a test split of its own, so always transductive
    is_parallel: bool = False  # Its domains are translations, so their test rows share labels.
    default_task: str | None = None
    files_of: str | None = None  # another data set, whose files it reads in its own way
    # The rest is for a user's own folder, whose domains need not all have the same files.
    folder: Path | None = None
    sources: tuple[str, ...] = ()  # none stands for all
    targets: tuple[str, ...] = ()
    tested_on_pool: tuple[str, ...] = ()

    @property
    def folder_name(self) -> str:
        """The name of the folder that holds its files."""
        return self.files_of or self.name

    def tests_on_pool(self, target: str) -> bool:
        """Whether the target's unlabelled rows are also its test rows, which makes a task
        transductive.

        Args:
            target: One of the domains.
        """
        return self.pool_is_test or target in self.tested_on_pool
