"""What a user would pick instead, with accuracy and speed side by side. Run it on an idle machine.

    python -m benchmarks.alternatives

Each learns from kitchen reviews of sorted_data_acl and labels electronics reviews. The sentiment
model was trained on film reviews, so neither domain is one of those. Speed is that of turning new
texts into predictions, after a first call, and with an empty cache of vectors.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Sequence

import numpy as np
from sentence_transformers import SentenceTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from transformers import pipeline

from benchmarks.logistic import tuned_logistic_regression
from benchmarks.pages import markdown
from saim2_jax import SAIM2TextClassifier
from saim2_jax.data.datasets.amazon import SORTED_DATA_ACL
from saim2_jax.data.datasets.dataset import Split
from saim2_jax.data.datasets.locations import DataFiles
from saim2_jax.features.pretrained.presets import PRESETS

Predict = Callable[[Sequence[str]], np.ndarray]
_SENTIMENT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_BATCH = 8  # Of PyTorch. On a CPU it is no slower than its default of 32, which pads more.


def with_tfidf(source: Split) -> Predict:
    tfidf = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    model = tuned_logistic_regression(
        tfidf.fit_transform(source.documents), np.asarray(source.labels)
    )
    return lambda texts: model.predict(tfidf.transform(texts))


def with_sentence_transformers(source: Split) -> Predict:
    encoder, prefix = SentenceTransformer(PRESETS["english"].model), PRESETS["english"].prefix

    def encode(texts: Sequence[str]) -> np.ndarray:
        return encoder.encode(texts, prompt=prefix, batch_size=_BATCH, normalize_embeddings=True)

    model = tuned_logistic_regression(encode(source.documents), np.asarray(source.labels))
    return lambda texts: model.predict(encode(texts))


def off_the_shelf() -> Predict:
    classify = pipeline("text-classification", _SENTIMENT_MODEL, truncation=True)
    # One at a time needs no padding, which is quickest on a CPU.
    return lambda texts: np.array([found["label"] == "POSITIVE" for found in classify(list(texts))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1000, help="of each domain")
    rows, files = parser.parse_args().rows, DataFiles(SORTED_DATA_ACL, None)
    chosen = np.random.default_rng(0).permutation(2000)[:rows]
    source, target = (
        files.read(name, "source").take(chosen) for name in ("kitchen", "electronics")
    )

    def ours(features: str) -> Predict:
        model = SAIM2TextClassifier(features)
        return model.fit(source.documents, np.asarray(source.labels), target.documents).predict

    contenders: dict[str, Predict] = {
        "tf-idf and logistic regression": with_tfidf(source),
        "`saim2 fit --features=tfidf`": ours("tfidf"),
        "DistilBERT for SST-2, off the shelf": off_the_shelf(),
        "e5-small-v2 in sentence-transformers, and logistic regression": with_sentence_transformers(
            source
        ),
        "`saim2 fit`": ours("auto"),
    }
    print("Fitted. Timing begins.", flush=True)
    table = [["", "Accuracy", "Reviews a second"]]
    with tempfile.TemporaryDirectory() as os.environ["SAIM2_CACHE_DIR"]:
        for title, predict in contenders.items():
            predict(source.documents[:32])
            started = time.perf_counter()
            accuracy = 100 * np.mean(predict(target.documents) == target.labels)
            table.append(
                [title, f"{accuracy:.1f}", f"{rows / (time.perf_counter() - started):,.1f}"]
            )
    print(markdown(table))


if __name__ == "__main__":
    main()
