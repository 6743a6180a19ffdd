"""NusaX-Senti (Winata et al., EACL 2023): the same texts in four languages, with three classes."""

import csv

import numpy as np

from saim2_jax.datasets.dataset import Dataset, Locate, Role, Split
from saim2_jax.errors import DamagedFileError

_CLASSES = ("negative", "neutral", "positive")


def _read(locate: Locate, domain: str, role: Role) -> Split:
    path = locate(f"{domain}/{'test' if role == 'test' else 'train'}.csv")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [
                (int(row["id"]), row["text"], _CLASSES.index(row["label"]))
                for row in csv.DictReader(file)
            ]
    except (csv.Error, KeyError, TypeError, ValueError) as error:
        raise DamagedFileError(f"{path} is not a UTF-8 table of id, text and label") from error
    if role != "test":
        # One id is one text in every language. Halving by id keeps the pool free of translations
        # of the source.
        rows = sorted(rows)[1::2] if role == "pool" else sorted(rows)[::2]
    if not rows:
        raise DamagedFileError(f"{path} has too few rows")
    return Split([text for _, text, _ in rows], np.array([row[2] for row in rows], np.int32))


NUSAX = Dataset(
    "nusax",
    ("english", "indonesian", "javanese", "sundanese"),
    _read,
    "https://raw.githubusercontent.com/IndoNLP/nusax/"
    "75b0be5d982348332509f296e10d9bf9cb66d60f/datasets/sentiment/",
    classes=_CLASSES,
    is_parallel=True,
)
