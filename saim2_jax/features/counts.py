"""tf-idf for the data sets that come as term counts."""

import collections
import dataclasses
import heapq
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from saim2_jax.features.contract import FeatureRequest, View
from saim2_jax.features.tfidf import weigh
from saim2_jax.io.documents import COUNTS, Documents
from saim2_jax.progress import Progress, silent

_NAMED_TERMS = 30_000  # The paper's larger vocabulary.


@dataclasses.dataclass(frozen=True, eq=False)
class Counts:
    """Sublinear tf-idf at unit length."""

    vocabulary: tuple[str, ...]  # empty if the counts come by column
    idf: np.ndarray

    name: ClassVar = "counts"
    reads: ClassVar = COUNTS

    @staticmethod
    def serves(request: FeatureRequest, form: str) -> bool:
        """Whether the documents are term counts, and no other features were asked for.

        Args:
            request: The features that were asked for.
            form: The documents' form, as `form_of` names it.
        """
        return form == COUNTS and request.is_default

    @classmethod
    def fit(
        cls, request: FeatureRequest, source: Documents, target: Documents, progress: Progress
    ) -> tuple[Self, View]:
        """Fits the idf to both domains together, and returns it with their view.

        Args:
            request: Gives the number of terms and the power of the idf.
            source: The source's counts: a CSR matrix `[N, d]`, or a dictionary by term for each
                row.
            target: The target's, in the same form.
            progress: Not used.
        """
        terms = []
        if isinstance(source, list):
            seen = collections.Counter(term for row in (*source, *target) for term in row)
            most = request.terms or _NAMED_TERMS
            terms = heapq.nsmallest(most, seen, key=lambda term: (-seen[term], term))
        vocabulary = tuple(sorted(terms))
        domains = [_by_column(domain, vocabulary) for domain in (source, target)]
        # In single precision throughout, since stored checkpoints are named by these very bits.
        rows_with_term = np.sum([domain.getnnz(axis=0) for domain in domains], axis=0).astype(
            np.float32
        )
        idf = 1 + np.log((1 + sum(domain.shape[0] for domain in domains)) / (1 + rows_with_term))
        if request.idf_power is not None:
            idf **= request.idf_power
        return cls(vocabulary, idf), View("terms", *(weigh(domain, idf) for domain in domains))

    def transform(self, documents: Documents, progress: Progress = silent) -> sparse.csr_matrix:
        """`[documents, terms]`, float32.

        Args:
            documents: Counts in the form that it was fitted on.
            progress: Not used.
        """
        return weigh(_by_column(documents, self.vocabulary), self.idf)

    def describe(self) -> str:
        """The features, as a message names them."""
        return f"tf-idf of {len(self.idf):,} counted terms"


def _by_column(documents: Documents, vocabulary: tuple[str, ...]) -> sparse.csr_matrix:
    """A matrix of its own, which may be weighed in place."""
    if not vocabulary:
        return documents.copy()
    from sklearn.feature_extraction import DictVectorizer  # Slow to import.

    vectorizer = DictVectorizer(dtype=np.float32).fit([dict.fromkeys(vocabulary, 1)])
    return sparse.csr_matrix(vectorizer.transform(documents))
