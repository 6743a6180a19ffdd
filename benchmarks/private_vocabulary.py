"""What a model's private vocabulary costs in accuracy, on the development tasks.

    python -m benchmarks.private_vocabulary

The score is the accuracy of one seed of `saim2_plus` with tf-idf on its target, averaged over the
tasks: with the terms that `run` keeps, and with those that `fit` does.
"""

import itertools
import statistics

import numpy as np

from benchmarks.development import PAIRS
from saim2_jax.datasets.fdu_mtl import FDU_MTL
from saim2_jax.datasets.locations import DataFiles
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.linear.preparing import Material, prepare
from saim2_jax.methods.registry import make_method
from saim2_jax.training.fitting import fit_beside_baseline

SIZES = (1500, 1500), (200, 200), (0, 1500), (0, 200)  # The source's rows and the target's.


def accuracy(domains: tuple[str, str], sizes: tuple[int, int], is_private: bool) -> float:
    files, rng = DataFiles(FDU_MTL, None), np.random.default_rng(0)
    splits = (files.read(domain, "source") for domain in domains)
    source, target = (
        s.take(rng.permutation(s.size)[:n]) for s, n in zip(splits, sizes, strict=True)
    )
    assert source.labels is not None
    material = Material(source.documents, source.labels, target.documents, FDU_MTL.classes)
    _, problem = prepare(FeatureRequest(is_private=is_private), material, takes_examples=True)
    fitted = fit_beside_baseline(make_method("saim2_plus"), problem, range(1))
    predictions = fitted.adapted.probabilities(problem.target).argmax(axis=1)
    return 100 * float(np.mean(predictions == target.labels))


if __name__ == "__main__":
    for sizes, is_private in itertools.product(SIZES, (False, True)):
        mean = statistics.fmean(accuracy(pair, sizes, is_private) for pair in PAIRS)
        print(f"{mean:.1f}  {sizes} rows, {'private' if is_private else 'all'} terms", flush=True)
