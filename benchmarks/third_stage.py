"""What `english-large` would add as a third stage of the cascade, on the most doubtful fifth.

    python -m benchmarks.third_stage

Its head learns from the seed examples. Its logits either replace the default model's, or are
averaged with them. `mixed` is for choosing between the two, and the other suites are left out.
"""

import numpy as np
import pandas as pd

from benchmarks.pages import markdown
from benchmarks.pairs import labels_of, macro_f1, mixed_domains
from saim2_jax import SAIM2TextClassifier
from saim2_jax.datasets import amazon20
from saim2_jax.datasets.amazon import SORTED_DATA_ACL
from saim2_jax.datasets.dataset import Split
from saim2_jax.datasets.locations import SHARED_DATA, DataFiles

_DOUBTFUL, _MOST_ROWS = 0.2, 1000


def logits_of(model: SAIM2TextClassifier, texts: list[str]) -> np.ndarray:
    return np.diff(model.predict_log_proba(texts), axis=1)[:, 0]


def scores(domain: Split) -> dict[str, float]:
    domain = domain.take(np.random.default_rng(0).permutation(domain.size)[:_MOST_ROWS])
    texts, labels = domain.documents, labels_of(domain)
    logits = logits_of(SAIM2TextClassifier(abstain=False).fit(X_target=texts), texts)
    rows = np.argsort(np.abs(logits))[: round(_DOUBTFUL * len(texts))]
    doubtful = [texts[row] for row in rows]
    large = SAIM2TextClassifier("english-large", abstain=False).fit(X_target=doubtful).unadapted()
    second, found = logits_of(large, doubtful), {"Default": macro_f1(labels, 1 * (logits > 0))}
    for name, weight in ("Replaced", 1.0), ("Averaged", 0.5):
        both = logits.copy()
        both[rows] = weight * second + (1 - weight) * logits[rows]
        found[name] = macro_f1(labels, 1 * (both > 0)) - found["Default"]
    return found


def main() -> None:
    products, four = DataFiles(amazon20.AMAZON_20, None), DataFiles(SORTED_DATA_ACL, None)
    suites = {
        "mixed": list(mixed_domains(SHARED_DATA / "mixed", with_neutral=False).values()),
        "amazon20": [products.read(name, "source") for name in amazon20.REPORTING_DOMAINS],
        "sorted_data_acl": [four.read(name, "source") for name in SORTED_DATA_ACL.domains],
    }
    table = [["Macro-F1", "Default", "Gain, replaced (worst)", "Gain, averaged (worst)"]]
    for name, domains in suites.items():
        found = pd.DataFrame(map(scores, domains))
        gains = (f"{found[c].mean():+.2f} ({found[c].min():+.2f})" for c in found.columns[1:])
        table.append([name, f"{found['Default'].mean():.2f}", *gains])
    print(markdown(table))


if __name__ == "__main__":
    main()
