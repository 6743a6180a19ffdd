"""A pretrained encoder's vectors as features."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Sequence
from typing import ClassVar, Self

import numpy as np

from saim2_jax.features.contract import FeatureRequest, View
from saim2_jax.features.normalising import as_read
from saim2_jax.features.pretrained.cache import VectorCache
from saim2_jax.features.pretrained.presets import EncoderSpec
from saim2_jax.io.documents import TEXTS, Documents
from saim2_jax.progress import Progress, silent

_TEXTS_PER_WRITE = 512
_PROBE = "It works well, but the 2nd one broke! Très bon, 很好."
_PROBE_TOLERANCE = {32: 2e-4, 8: 0.04}  # By the bits. Devices differ by less.


@dataclasses.dataclass(frozen=True, eq=False)
class CentredEmbeddings:
    """Sentence embeddings, less their mean, at about unit length.

    Raw embeddings lie in a narrow cone; centring spreads out the differences that matter. Divided
    by one `radius`, they are only shifted and scaled, so the mean moves no text across a threshold.
    """

    model: str
    mean: np.ndarray
    revision: str | None = None
    prefix: str = ""
    layer: int | None = None
    length: int | None = None
    probe: np.ndarray | None = None  # one fixed text's vector
    radius: float | None = None  # None gives every row unit length
    truncates: bool = True  # These three are as in `EncoderSpec`.
    upcasts: bool = True
    bits: int = 32
    tuned_layers: int = 0
    tuned_weights: np.ndarray | None = None  # of those top layers, one after another
    normalises: bool = False  # as in `FeatureRequest`

    name: ClassVar = "embeddings"
    reads: ClassVar = TEXTS

    @staticmethod
    def serves(request: FeatureRequest, form: str) -> bool:
        return form == TEXTS

    @classmethod
    def fit(
        cls, request: FeatureRequest, source: Documents, target: Documents, progress: Progress
    ) -> tuple[Self, View]:
        from saim2_jax.features.pretrained import encoders  # Slow to import.

        spec, encode = encoders.load(encoders.spec_of(request.name, request.prefix, request.bits))
        vectors = embed(as_read([*source, *target], request.normalises), spec, encode, progress)
        mean = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        radius = float(vectors.var(axis=0).sum() ** 0.5) or 1.0 if request.keeps_lengths else None
        stored = {name: value for name, value in spec._asdict().items() if name != "digest"}
        probe = encode([_PROBE])[0]
        fitted = cls(**stored, mean=mean, probe=probe, radius=radius, normalises=request.normalises)
        return fitted, View("embeddings", *np.split(fitted._centred(vectors), [len(source)]))

    def transform(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        if len(texts) == 0:
            return np.zeros((0, self.mean.size), np.float32)
        return self._centred(embed(as_read(texts, self.normalises), *self._encoder, progress))

    def centred_on(self, texts: Sequence[str], progress: Progress) -> Self:
        vectors = embed(as_read(texts, self.normalises), *self._encoder, progress)
        radius = self.radius and (float(vectors.var(axis=0).sum() ** 0.5) or 1.0)
        return dataclasses.replace(self, mean=vectors.mean(axis=0), radius=radius)

    @property
    def spec(self) -> EncoderSpec:
        return self._encoder[0]

    def describe(self) -> str:
        title = EncoderSpec(self.model, self.revision, layer=self.layer).title()
        kind = "tuned embeddings" if self.tuned_layers else "embeddings"
        return f"{kind} from {title}"

    def _centred(self, vectors: np.ndarray) -> np.ndarray:
        centred = vectors - self.mean
        lengths = self.radius or np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)
        return centred / np.float32(lengths)

    def __getstate__(self) -> dict:
        return {name: value for name, value in vars(self).items() if name != "_encoder"}

    @functools.cached_property
    def _encoder(self) -> tuple[EncoderSpec, Callable]:
        """Checked to be the one that the classifier was fitted with."""
        from saim2_jax.features.pretrained import encoders

        spec = EncoderSpec(self.model, self.revision, self.prefix, self.layer, self.length)
        spec = spec._replace(truncates=self.truncates, upcasts=self.upcasts, bits=self.bits)
        spec, encode = encoders.load(spec)
        [probe] = encode([_PROBE])
        if probe.shape != self.mean.shape or (
            self.probe is not None
            and np.abs(probe - self.probe).max() > _PROBE_TOLERANCE[self.bits]
        ):
            raise encoders.changed(spec)
        if (weights := self.tuned_weights) is not None:
            encode = encoders.unit_vectors(
                spec, encoders.bert_of(spec).with_top(self.tuned_layers, weights)
            )
            spec = spec._replace(digest=spec.digest + hashlib.sha256(weights.data).hexdigest())
        return spec, encode


def embed(
    texts: Sequence[str], spec: EncoderSpec, encode: Callable, progress: Progress = silent
) -> np.ndarray:
    """`encode(texts)`, through the cache. An interrupted call loses little.

    Args:
        texts: The texts.
        spec: Which encoder, for the cache's keys.
        encode: Makes the vectors of those texts that are not cached.
        progress: Is told how the work goes.
    """
    cache, distinct = VectorCache(spec), dict.fromkeys(texts)
    vectors = cache.get(distinct)
    missing = [text for text in distinct if text not in vectors]
    for start in range(0, len(missing), _TEXTS_PER_WRITE):
        progress("embedding", start, len(missing))
        batch = missing[start : start + _TEXTS_PER_WRITE]
        cache.put(encoded := dict(zip(batch, encode(batch), strict=True)))
        vectors.update(encoded)
    if missing:
        progress("embedding", len(missing), len(missing))
    return np.array([vectors[text] for text in texts], np.float32)
