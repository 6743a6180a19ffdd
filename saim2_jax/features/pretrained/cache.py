"""Vectors on disk, by encoder and text. A cache that fails costs time, never the result."""

import contextlib
import functools
import hashlib
import logging
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

import diskcache
import numpy as np

from saim2_jax.errors import first_line
from saim2_jax.features.pretrained.presets import EncoderSpec
from saim2_jax.io.files import cache_dir

VERSION = 3
MOST_BYTES = 2**29  # Of all encoders' vectors. Beyond that, the oldest go.
# The default encoder's vectors of the package's seed texts, which would take half of a first `fit`.
# They have the cache's keys, so they serve only the very encoder that made them.
SHIPPED = Path(__file__).with_name("seed_vectors.npz")
_CHECKSUM_BYTES = 32
# How a key spells a spec's `truncates` and `upcasts`. Any change to the keys needs a new `VERSION`.
_CONVERSION_CODES = {(False, False): 1, (True, True): 2, (True, False): 3, (False, True): 4}
_SECONDS_TO_WAIT = 5  # For a lock. Another process's write holds it for a fraction of a second.
_unusable: set[Path] = set()  # This process does not try these folders again.
_log = logging.getLogger(__name__)


class VectorCache:
    """One encoder's vectors. Each has a checksum, since SQLite does not notice a damaged sector.

    Args:
        spec: The loaded encoder's spec. All of it but the model's name is part of each key.
    """

    def __init__(self, spec: EncoderSpec) -> None:
        assert spec.revision is not None  # It identifies the model, wherever its folder is.
        code = _CONVERSION_CODES[spec.truncates, spec.upcasts]
        self._encoder = repr(
            (spec.revision, spec.prefix, spec.layer, spec.length, code, spec.bits, spec.digest)
        )
        self._folder = cache_dir() / f"embeddings-v{VERSION}"

    def get(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        """The vector `[h]` of each text that is stored and undamaged.

        Args:
            texts: The texts to look up.
        """
        keys, shipped = {text: self.key(text) for text in texts}, _shipped()
        found = {text: shipped[key] for text, key in keys.items() if key in shipped}
        if self._folder in _unusable:
            return found
        with self._ignoring_failure(), _opened(self._folder) as cache:
            for text in keys.keys() - found.keys():
                stored = bytes(cache.get(keys[text], b""))
                if stored[:_CHECKSUM_BYTES] == _digest(keys[text] + stored[_CHECKSUM_BYTES:]):
                    found[text] = np.frombuffer(stored, "<f4", offset=_CHECKSUM_BYTES)
        return found

    def put(self, vectors: dict[str, np.ndarray]) -> None:
        """Stores each text's vector.

        Args:
            vectors: Each text's vector `[h]`.
        """
        if self._folder in _unusable:
            return
        with self._ignoring_failure(), _opened(self._folder) as cache, cache.transact():
            for text, vector in vectors.items():
                key, content = self.key(text), vector.astype("<f4").tobytes()
                cache[key] = _digest(key + content) + content

    def key(self, text: str) -> bytes:
        """A digest of the encoder and the `text`."""
        return _digest((self._encoder + text).encode(errors="surrogatepass"))

    @contextlib.contextmanager
    def _ignoring_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError, diskcache.Timeout) as error:
            _unusable.add(self._folder)
            cause = "database is locked" if isinstance(error, diskcache.Timeout) else error
            _log.warning("Going on without the embedding cache %s: %s.", self._folder, cause)
        except Exception as error:  # Damage may surface as any kind.
            _opened.cache_clear()
            shutil.rmtree(self._folder, ignore_errors=True)
            if self._folder.exists():
                _unusable.add(self._folder)
            _log.warning("The embedding cache %s was damaged: %s.", self._folder, first_line(error))


@functools.cache
def _shipped() -> dict[bytes, np.ndarray]:
    with np.load(SHIPPED) as arrays:
        return dict(zip(map(bytes, arrays["keys"]), arrays["vectors"], strict=True))


@functools.cache  # Setting one up takes far longer than embedding a text.
def _opened(folder: Path) -> diskcache.Cache:
    # While it opens a database, diskcache waits a whole minute for a lock, whatever its timeout.
    if (database := folder / diskcache.core.DBNAME).exists():
        with contextlib.closing(sqlite3.connect(database, timeout=_SECONDS_TO_WAIT)) as probe:
            probe.execute("BEGIN EXCLUSIVE")
    return diskcache.Cache(
        folder,
        timeout=_SECONDS_TO_WAIT,
        size_limit=MOST_BYTES,
        sqlite_journal_mode="delete",  # The default needs shared memory, which a cluster lacks.
        sqlite_synchronous=0,
    )


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()
