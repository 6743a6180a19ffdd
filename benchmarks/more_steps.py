"""Whether `fit` should train for longer on more rows.

python -m benchmarks.more_steps

The largest real tasks at hand join `hatn_amazon`'s domains into media and goods. They are
transductive and balanced, and each has one seed.
"""

import numpy as np

from benchmarks.pages import markdown
from saim2_jax import SAIM2TextClassifier
from saim2_jax.data.datasets.catalogue import DATASETS
from saim2_jax.data.datasets.locations import DataFiles
from saim2_jax.methods.saim2_plus import Saim2Plus

_JOINED = {"media": ("books", "dvd"), "goods": ("electronics", "kitchen")}
_FACTORS = 1, 3, 9


def reviews(name: str) -> tuple[list[str], np.ndarray]:
    files = DataFiles(DATASETS["hatn_amazon"], None)
    splits = [files.read(domain, "source") for domain in _JOINED[name]]
    texts = [text for split in splits for text in split.documents]
    return texts, np.concatenate([np.asarray(split.labels) for split in splits])


def main() -> None:
    rows = [["Accuracy", *(f"Steps x {factor}" for factor in _FACTORS)]]
    for source, target in (("media", "goods"), ("goods", "media")):
        (texts, labels), (pool, truth) = reviews(source), reviews(target)
        rows.append([f"{len(texts):,} {source} to {len(pool):,} {target}"])
        for factor in _FACTORS:
            steps = {
                name: factor * getattr(Saim2Plus, name) for name in ("steps", "pretrain_steps")
            }
            model = SAIM2TextClassifier("tfidf", settings=steps).fit(texts, labels, X_target=pool)
            rows[-1].append(f"{100 * np.mean(model.predict(pool) == truth):.1f}")
    print(markdown(rows))


if __name__ == "__main__":
    main()
