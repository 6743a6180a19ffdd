"""What a model remembers of the rows that it was fitted on: fingerprints and sums, never a text."""

import hashlib
from typing import NamedTuple

import numpy as np

from saim2_jax.data.documents import Documents
from saim2_jax.features.matrices import Kind, Matrix, canonical_csr
from saim2_jax.features.profile import Profile, distance
from saim2_jax.stats.shares import Estimate


class Seen(NamedTuple):
    source: np.ndarray  # [N] fingerprints
    taught: np.ndarray  # [L] fingerprints of the target rows whose labels it learnt from
    target_checksum: np.ndarray  # of the target's other rows
    labels_checksum: np.ndarray  # of the random ones among the taught rows, with their labels
    profile: Profile | None  # of the target, or of the source if there was none; of the first view
    rows: int  # of the target
    estimate: Estimate | None  # of its class shares
    profiles: np.ndarray | None  # [k, k]: the model's mean probabilities on each class there

    def distance_from(self, profile: Profile | None, kind: Kind | None) -> float | None:
        return distance(self.profile, profile, kind) if self.profile and profile and kind else None

    def profile_of(self, matrix: Matrix, kind: Kind | None) -> Profile | None:
        """Of other rows, to compare with its own."""
        return (
            Profile.of(matrix[:, : len(self.profile.sums)], kind) if self.profile and kind else None
        )

    def learnt_labels_of(self, prints: np.ndarray) -> np.ndarray:
        """Which of these rows cannot score the model."""
        return np.isin(prints, self.source) | np.isin(prints, self.taught)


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


def checksum(prints: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
    """`[1]`, whatever the rows' order. Those of two sets of rows add up."""
    weighted = prints if labels is None else prints * (2 * labels + 1).astype(np.uint64)
    return weighted.sum(dtype=np.uint64, keepdims=True)
