"""The forms in which a domain's rows come, before they are features."""

import dataclasses
from typing import Any, TypeAlias

import numpy as np

from saim2_jax.io.tables.table import is_missing

# As messages name them.
TEXTS, FEATURE_ROWS, COUNTS = "texts", "svmlight features", "word counts"
ARRAYS = "arrays of numbers"


@dataclasses.dataclass(frozen=True)
class FeatureRow:
    """A row of an svmlight file: features already, and no text."""

    pairs: str  # `index:value`, as they stand in the file

    def __str__(self) -> str:
        return self.pairs


Document: TypeAlias = str | FeatureRow
# A list of those, a list of term counts by name, a CSR matrix of counts, or an array of features.
Documents: TypeAlias = Any


def form_of(documents: Documents) -> str:
    """Which of `TEXTS`, `FEATURE_ROWS`, `COUNTS` and `ARRAYS` the documents are.

    Args:
        documents: One or more, all of one form.
    """
    if isinstance(documents[0], str):
        return TEXTS
    if isinstance(documents[0], np.ndarray):
        return ARRAYS
    return FEATURE_ROWS if isinstance(documents[0], FeatureRow) else COUNTS


def is_blank(document: Document) -> bool:
    """Whether it is a text that is empty, or only a marker such as "N/A".

    Args:
        document: A text or a row of features.
    """
    return isinstance(document, str) and is_missing(document)


def is_missing_value(value: Any) -> bool:
    """Whether the `value` is None, NaN, or pandas's NA or NaT. A text never is."""
    return not isinstance(value, Document) and str(value) in ("None", "nan", "<NA>", "NaT")


def size_of(documents: Documents) -> int:
    """How many rows there are.

    Args:
        documents: A list of them, or a matrix.
    """
    return len(documents) if isinstance(documents, list) else documents.shape[0]


def take(documents: Documents, rows: np.ndarray) -> Documents:
    """Some of the rows, in the same form.

    Args:
        documents: A list of them, or a matrix.
        rows: Their places.
    """
    return [documents[row] for row in rows] if isinstance(documents, list) else documents[rows]


def non_blank_rows(documents: Documents) -> np.ndarray:
    """The places of the rows that are no empty texts.

    Args:
        documents: A list of them, or a matrix.
    """
    if not isinstance(documents, list):
        return np.arange(documents.shape[0])
    return np.flatnonzero([not is_blank(document) for document in documents])
