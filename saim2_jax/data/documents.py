"""The forms in which a domain's rows come, before they are features."""

import dataclasses
from typing import Any, TypeAlias

from saim2_jax.data.tables.table import is_missing

# As messages name them.
TEXTS, FEATURE_ROWS, COUNTS = "texts", "svmlight features", "word counts"


@dataclasses.dataclass(frozen=True)
class FeatureRow:
    """A row of an svmlight file: features already, and no text."""

    pairs: str  # `index:value`, as they stand in the file

    def __str__(self) -> str:
        return self.pairs


Document: TypeAlias = str | FeatureRow
# A list of those, a list of term counts by name, or a CSR matrix of term counts by column.
Documents: TypeAlias = Any


def form_of(documents: Documents) -> str:
    """`TEXTS`, `FEATURE_ROWS` or `COUNTS`, of one document or more."""
    if isinstance(documents[0], str):
        return TEXTS
    return FEATURE_ROWS if isinstance(documents[0], FeatureRow) else COUNTS


def is_blank(document: Document) -> bool:
    return isinstance(document, str) and is_missing(document)
