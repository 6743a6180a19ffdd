"""Loads an encoder: in JAX if it is of the BERT family, and else through sentence-transformers."""

import functools
import logging
import re
from collections.abc import Callable, Sequence

import numpy as np

from saim2_jax.errors import InputError, refusing_damage
from saim2_jax.features.pretrained import bert_encoder, hub
from saim2_jax.features.pretrained.presets import E5_PREFIX, PRESETS, EncoderSpec, folder_named

# The signatures of e5-small-v2 and e5-base-v2, so that a local copy gets its prefix.
_E5_SIGNATURES = ("b6e7487da618c7b3", "90ad12712ba9146a")
Encode = Callable[[Sequence[str]], np.ndarray]
_log = logging.getLogger(__name__)


def spec_of(name: str, prefix: str | None, bits: int = 32) -> EncoderSpec:
    """What `--features` and `--prefix` stand for, pinned to a revision so that it cannot change.

    Args:
        name: A preset, a name on the hub, or a folder.
        prefix: What to put before each text. None takes the model's usual prefix.
        bits: 8 or 32. Only a preset takes it, since only their vectors are known to bear rounding.
    """
    if name.lower() in PRESETS:
        spec = PRESETS[name.lower()]._replace(bits=bits)
    else:
        # A saved classifier must find a local model from any working directory.
        model = str(folder_named(name) or name)
        files = hub.locate(model, None)
        spec = EncoderSpec(
            model, files.revision, _usual_prefix(model, files) if prefix is None else ""
        )
    return spec if prefix is None else spec._replace(prefix=f"{prefix.rstrip()} ".lstrip())


def is_named_e5(model: str) -> bool:
    """Whether the model's name says that it is of the e5 family.

    Args:
        model: A name on the hub, or a folder.
    """
    return bool(re.search(r"(^|[-_/\\])e5([-_]|$)", model.lower()))


def _usual_prefix(model: str, files: hub.ModelFiles) -> str:
    """A name on the hub says what a model is. A folder's name does not, but its weights may."""
    if files.name:
        return E5_PREFIX if is_named_e5(model) else ""
    with refusing_damage(model, "loaded as an encoder"):
        if bert_encoder.pooling_of(files) and bert_encoder.signature(files) in _E5_SIGNATURES:
            return E5_PREFIX
    if is_named_e5(model):
        _log.warning("%s gets no prefix. If it is an e5 model, set the prefix to 'query:'.", model)
    return ""


def load(spec: EncoderSpec) -> tuple[EncoderSpec, Encode]:
    """Loads an encoder.

    Args:
        spec: Which encoder. If it has a revision and the files have another, it is refused.

    Returns:
        The spec with its revision and digest, and the function from texts to unit vectors `[texts,
        h]`.
    """
    files = hub.locate(spec.model, spec.revision)
    if spec.revision not in (None, files.revision):
        raise changed(spec)
    digest = files.settings_digest()
    if bert_encoder.rounds(spec):  # Vectors from 8-bit products are cached apart from the others.
        digest += " in bytes"
    spec = spec._replace(revision=files.revision, digest=digest)
    return spec, unit_vectors(spec, _encoder(files, spec))


def bert_of(spec: EncoderSpec) -> bert_encoder.BertEncoder:
    """The encoder itself, with access to its layers. One that runs in PyTorch is refused.

    Args:
        spec: What `load` returned.
    """
    encoder = _encoder(hub.locate(spec.model, spec.revision), spec)
    if not isinstance(encoder, bert_encoder.BertEncoder):
        raise InputError(f"{spec.model} runs in PyTorch, so its layers cannot be tuned here.")
    return encoder


def unit_vectors(spec: EncoderSpec, encode: Encode) -> Encode:
    """Wraps an encoder, so that it adds the prefix and returns vectors of unit length.

    Args:
        spec: Gives the prefix.
        encode: From texts to vectors `[texts, h]`.
    """

    def at_unit_length(texts: Sequence[str]) -> np.ndarray:
        vectors = encode([spec.prefix + text for text in texts])
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
        return vectors / np.where(lengths > 0, lengths, 1)

    return at_unit_length


@functools.lru_cache(maxsize=2)
def _encoder(files: hub.ModelFiles, spec: EncoderSpec) -> Encode:
    with refusing_damage(spec.model, "loaded as an encoder"):
        if pooling := bert_encoder.pooling_of(files):
            return bert_encoder.BertEncoder(files, spec, pooling)
        return _with_torch(files, spec)


def changed(spec: EncoderSpec) -> InputError:
    """The error for an encoder that differs from the one that a model was fitted with.

    Args:
        spec: That encoder.
    """
    return InputError(
        f"The embedding model {spec.model} is not as it was when the classifier was fitted. "
        "Restore that model, or fit again."
    )


def _with_torch(files: hub.ModelFiles, spec: EncoderSpec) -> Encode:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise InputError(
            f"{spec.model} is no BERT or RoBERTa with safetensors weights and plain pooling, so it "
            "needs sentence-transformers, which is not installed. Run `pip install "
            "'sentence-transformers>=6'`, or use the features english."
        ) from error
    model = SentenceTransformer(
        files.name or spec.model,
        revision=files.revision if files.name else None,
        model_kwargs={"dtype": "float32"} if spec.upcasts else None,
    )
    return lambda texts: model.encode(texts, batch_size=8, show_progress_bar=False).astype("f4")
