"""The usual scikit-learn pipeline as a command, which `benchmarks/scale.py` times.

python -m benchmarks.sklearn_pipeline fit SOURCE.csv MODEL TERMS
python -m benchmarks.sklearn_pipeline predict MODEL INPUT.csv OUTPUT.csv

Like `saim2 predict` it streams, and writes the input's columns, the prediction, its confidence and
the probabilities. The text is the first column.
"""

import csv
import itertools
import sys
from pathlib import Path

import joblib
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

_CHUNK_ROWS = 2_048


def fit(source: str, model: str, terms: str) -> None:
    with Path(source).open(encoding="utf-8", newline="") as file:
        texts, labels = zip(*list(csv.reader(file))[1:], strict=True)
    tfidf = TfidfVectorizer(
        ngram_range=(1, 2), max_features=int(terms), sublinear_tf=True, dtype=np.float32
    )
    joblib.dump(make_pipeline(tfidf, LogisticRegression()).fit(texts, labels), model)


def predict(model: str, reviews: str, output: str) -> None:
    pipeline = joblib.load(model)
    classes = pipeline.classes_.tolist()
    with (
        Path(reviews).open(encoding="utf-8", newline="") as reading,
        Path(output).open("w", encoding="utf-8", newline="") as writing,
    ):
        reader, writer = csv.reader(reading), csv.writer(writing)
        added = ["prediction", "confidence", *(f"probability_{name}" for name in classes)]
        writer.writerow([*next(reader), *added])
        while rows := list(itertools.islice(reader, _CHUNK_ROWS)):
            probabilities = pipeline.predict_proba([row[0] for row in rows])
            rounded = probabilities.astype(float).round(6).tolist()
            writer.writerows(
                [*row, classes[shares.index(max(shares))], max(shares), *shares]
                for row, shares in zip(rows, rounded, strict=True)
            )


if __name__ == "__main__":
    (fit if sys.argv[1] == "fit" else predict)(*sys.argv[2:])
