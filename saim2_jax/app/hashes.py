"""Rows are known by their hashes, so that a model can recognise a text without holding it."""

import collections
import hashlib

import numpy as np

from saim2_jax.features.matrices import canonical_csr
from saim2_jax.io.documents import Documents

NOT_FOUND = -1
_LONGEST_BY_CHANCE = 40  # Bytes. Many people write "Great product, fast delivery, thanks!"


def hashes_of(documents: Documents) -> np.ndarray:
    """64 bits for each row, `[n]`.

    A text keeps its hash through a spreadsheet, which may change its spaces or put ' before it.

    Args:
        documents: A list of them, or a matrix.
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


def may_recur(documents: Documents) -> np.ndarray:
    """Whether each row could be equal to another by chance, as short texts and numbers can: `[n]`.

    Args:
        documents: A list of them, or a matrix.
    """
    if not isinstance(documents, list):
        return np.ones(documents.shape[0], bool)
    sizes = [len(str(text).encode(errors="replace")) for text in documents]
    return np.array(sizes) <= _LONGEST_BY_CHANCE


def locate(wanted: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """For each wanted hash a row that has it, or `NOT_FOUND`: `[w]`. No row serves twice.

    Of equal texts, any may be the one that was drawn, so one is taken at random.

    Args:
        wanted: `[w]`.
        hashes: Of the rows, `[n]`.
    """
    rows = collections.defaultdict[int, list[int]](list)
    for row in np.random.default_rng(0).permutation(np.flatnonzero(np.isin(hashes, wanted))):
        rows[int(hashes[row])].append(row)
    return np.array(
        [rows[each].pop() if rows[each] else NOT_FOUND for each in wanted.tolist()], int
    )
