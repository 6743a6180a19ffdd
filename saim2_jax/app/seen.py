"""What a model remembers of the rows that it was fitted on: fingerprints and sums, never a text."""

import hashlib
from typing import NamedTuple

import numpy as np

from saim2_jax.app.sample import Sample
from saim2_jax.features.matrices import Kind, Matrix, canonical_csr
from saim2_jax.features.profile import Profile, distance
from saim2_jax.io.documents import Documents
from saim2_jax.stats.shares import Estimate


class Seen(NamedTuple):
    # These three are distinct fingerprints, sorted.
    source: np.ndarray
    target: np.ndarray
    taught: np.ndarray  # the target rows whose labels it learnt from
    sample: Sample  # what those labels showed
    target_checksum: np.ndarray  # of the target's other rows
    profile: Profile | None  # of the target, or of the source if there was none; of the first view
    rows: int  # of the target
    estimate: Estimate | None  # of its class shares
    profiles: np.ndarray | None  # [k, k]: the model's mean probabilities on each class there

    @classmethod
    def nothing(cls, classes: int) -> "Seen":
        none, no = np.zeros(0, np.uint64), np.zeros(0, bool)
        sample = Sample(none, np.zeros(0, np.int32), np.zeros((0, classes)), no, no)
        return cls(none, none, none, sample, checksum(none), None, 0, None, None)

    def distance_from(self, profile: Profile | None, kind: Kind | None) -> float | None:
        return distance(self.profile, profile, kind) if self.profile and profile and kind else None

    def compared(self, matrix: Matrix) -> Matrix:
        """The columns by which rows are compared."""
        return matrix[:, : len(self.profile.sums)] if self.profile else matrix

    def profile_of(self, matrix: Matrix, kind: Kind | None) -> Profile | None:
        """Of other rows, to compare with its own."""
        return Profile.of(self.compared(matrix), kind) if self.profile and kind else None

    def learnt_labels_of(self, prints: np.ndarray) -> np.ndarray:
        """Which of these rows cannot score the model."""
        return np.isin(prints, self.source) | np.isin(prints, self.taught)

    def is_forgotten(self, prints: np.ndarray) -> np.ndarray:
        """Which rows it has learnt, without remembering what it made of them before."""
        return self.learnt_labels_of(prints) & ~np.isin(prints, self.sample.prints)


def fingerprints(documents: Documents) -> np.ndarray:
    """`[n]`, 64 bits each, of documents or of a matrix's rows.

    A text keeps its own through a spreadsheet, which may change its spaces or put ' before it.
    """
    if isinstance(documents, list):
        texts = (" ".join(str(text).casefold().split()).lstrip("' ") for text in documents)
        contents = (text.encode(errors="replace") for text in texts)
    else:
        rows = canonical_csr(documents)
        entries = np.rec.fromarrays([rows.indices.astype(np.int64), rows.data])
        contents = (row.tobytes() for row in np.split(entries, rows.indptr[1:])[:-1])
    digests = b"".join(hashlib.blake2b(content, digest_size=8).digest() for content in contents)
    return np.frombuffer(digests, "<u8")


def checksum(prints: np.ndarray) -> np.ndarray:
    """`[1]`, whatever the rows' order. Those of two sets of rows add up."""
    return prints.sum(dtype=np.uint64, keepdims=True)
