"""Writes the default encoder's vectors of the seed texts, which ship with the package.

    python -m benchmarks.seed_vectors

Run it on an Intel or AMD processor, after changing the seed examples, the phrases or that encoder.
"""

import numpy as np

from saim2_jax.features.normalising import as_read
from saim2_jax.features.pretrained import encoders
from saim2_jax.features.pretrained.cache import SHIPPED, VectorCache
from saim2_jax.linear.examples import all_examples
from saim2_jax.linear.phrases import seed_phrases


def seed_texts() -> list[str]:
    """All that a default `fit` of English texts reads besides those."""
    texts = [example.text for example in all_examples()] + seed_phrases(only_english=True)[0]
    return sorted(set(as_read(texts, normalises=True)))


if __name__ == "__main__":
    spec, encode = encoders.load(encoders.spec_of("english", None, bits=8))
    keys = b"".join(map(VectorCache(spec).key, seed_texts()))
    vectors = encode(seed_texts())
    np.savez(SHIPPED, keys=np.frombuffer(keys, np.uint8).reshape(len(vectors), -1), vectors=vectors)
