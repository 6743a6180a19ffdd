"""CPU kernels that run a BERT encoder one text at a time, in floats or in 8 bits.

They are compiled by numba. `features.pretrained.bert` computes the same in JAX everywhere else.
"""

import functools
import logging

from saim2_jax.core import native

_log = logging.getLogger(__name__)


def available() -> bool:
    """Whether the kernels can run on the default device. Loads them on first use."""
    return native.is_wanted() and _load()


@functools.cache
def _load() -> bool:
    try:
        from saim2_jax.core.native.target import has_feature

        if not (has_feature("avx2") and has_feature("fma")):
            return False
        import saim2_jax.features.pretrained.kernels.bert  # noqa: F401
    except Exception as error:  # Such as there being no folder for numba's cache.
        _log.warning("The fast CPU kernels cannot be loaded, so the encoder is slower: %s", error)
        return False
    return True
