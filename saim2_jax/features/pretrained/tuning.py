"""Splits a pretrained encoder into frozen layers, which run once, and a top that is trained."""

import functools

import numpy as np

from saim2_jax.errors import InputError
from saim2_jax.features.contract import Featurizer, TuningRequest
from saim2_jax.features.embeddings import CentredEmbeddings
from saim2_jax.features.joined import Joined
from saim2_jax.features.normalising import as_read
from saim2_jax.features.pretrained import encoders
from saim2_jax.features.pretrained.presets import EncoderSpec
from saim2_jax.features.problem import Problem, Tuning
from saim2_jax.progress import Progress

_TEXTS_PER_REPORT = 256


def embeddings_in(featurizer: Featurizer) -> CentredEmbeddings:
    """The encoder that gives the first columns of `featurizer`, or else an `InputError`."""
    first = featurizer.parts[0] if isinstance(featurizer, Joined) else featurizer
    if not isinstance(first, CentredEmbeddings):
        raise InputError(
            "tune_layers trains a pretrained encoder, so the features must be one, such as "
            "english, or begin with one."
        )
    return first


def with_tuning(
    request: TuningRequest,
    featurizer: Featurizer,
    domains: tuple[list[str], list[str]],
    problem: Problem,
    progress: Progress,
) -> Problem:
    """The problem, with the top layers and the token states that enter them.

    Args:
        request: How many layers to train, for how long and at what rate.
        featurizer: Fitted, and beginning with a pretrained encoder.
        domains: The texts of the problem's source and target.
        problem: Their features.
        progress: Is told of the frozen layers' work.
    """
    embeddings = embeddings_in(featurizer)
    encoder, params = encoders.bert_of(embeddings.spec).in_jax.top(request.layers)
    factor = len(featurizer.parts) ** -0.5 if isinstance(featurizer, Joined) else 1.0
    centring = {"mean": embeddings.mean, "radius": embeddings.radius, "factor": factor}
    source, target = (token_states(featurizer, d, request.layers, progress) for d in domains)
    tuning = Tuning(encoder, params, centring, source, target, request.steps, request.rate)
    return problem.replace(tuning=tuning)


def token_states(
    featurizer: Featurizer, texts: list[str], layers: int, progress: Progress
) -> np.ndarray:
    """The frozen layers' output, `[texts, T, h]` in float16, with zeros after a text's end.

    Args:
        featurizer: Fitted, and beginning with a pretrained encoder.
        texts: The texts.
        layers: How many top layers are left out.
        progress: Is told of the texts that are done.
    """
    embeddings = embeddings_in(featurizer)
    return _states(embeddings.spec, tuple(as_read(texts, embeddings.normalises)), layers, progress)


# A task's pool is often its test rows, and a sweep's next task often has one of its domains.
@functools.lru_cache(maxsize=4)
def _states(spec: EncoderSpec, texts: tuple[str], layers: int, progress: Progress) -> np.ndarray:
    encoder = encoders.bert_of(spec)
    ids = encoder.token_ids([spec.prefix + text for text in texts])
    states = np.zeros((len(ids), max(map(len, ids), default=1), encoder.units), np.float16)
    for start in range(0, len(ids), _TEXTS_PER_REPORT):
        progress("frozen layers", start, len(ids))
        part = slice(start, start + _TEXTS_PER_REPORT)
        encoder.in_jax.write_states(ids[part], layers, states[part])
    progress("frozen layers", len(ids), len(ids))
    return states
