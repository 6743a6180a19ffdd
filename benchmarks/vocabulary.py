"""How large tf-idf's vocabulary should be, judged on the development tasks.

    python -m benchmarks.vocabulary

The score is one seed's accuracy on the unlabelled pool, averaged over the tasks.
"""

import statistics

import numpy as np

from benchmarks.development import PAIRS
from saim2_jax import SAIM2Classifier
from saim2_jax.data.benchmarks.fdu_mtl import FDU_MTL
from saim2_jax.data.benchmarks.locations import DataFiles
from saim2_jax.data.tfidf import fit_tfidf

SIZES = (5_000, 10_000, 20_000)
_ROWS = 1500  # What every domain has, so that all tasks share their compilations.


def accuracy(source_domain: str, target_domain: str, max_terms: int) -> float:
    files = DataFiles(FDU_MTL, None)
    source, target = (
        files.read(domain, "source").take(np.arange(_ROWS))
        for domain in (source_domain, target_domain)
    )
    _, source_rows, target_rows = fit_tfidf(source.documents, target.documents, max_terms=max_terms)
    classifier = SAIM2Classifier("saim2", seeds=1).fit(source_rows, source.labels, target_rows)
    return 100 * classifier.score(target_rows, target.labels)


if __name__ == "__main__":
    for size in SIZES:
        mean = statistics.fmean(accuracy(*pair, size) for pair in PAIRS)
        print(f"{size:>6,} terms: {mean:.2f}", flush=True)
