"""Small generated and model-written reviews, as lists and as files."""

import csv
import os

import pytest

from saim2_jax.datasets.synthetic import SYNTHETIC
from tests.support import ROOT


def _labelled(domain):
    split = SYNTHETIC.read(None, domain, "source")
    return split.documents[:200], [SYNTHETIC.classes[label] for label in split.labels[:200]]


SOURCE, LABELS = _labelled("novels")
TARGET, TARGET_LABELS = _labelled("gadgets")


def skip_without_embeddings(stderr):
    """Skips if the extra or the network is missing, except in CI, where the test must run."""
    if "Cannot load the embedding" in stderr or "not installed" in stderr:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(stderr.splitlines()[-1])


def write_csv(path, **columns):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


REVIEWS = read_csv(ROOT / "examples" / "gadgets_labelled.csv")
# The even ones complain.
FRENCH = [
    f"{opening} {verdict}"
    for opening in ("Acheté le mois dernier.", "Reçu hier matin.", "Pour ma cuisine.", "Mon avis :")
    for verdict in (
        "La bouilloire fuit déjà, je suis très déçue.",
        "Elle chauffe vite et sans bruit, je la recommande.",
        "Tombée en panne au bout d'une semaine, à éviter.",
        "Un excellent produit, solide et très joli.",
        "Le service client ne répond jamais, c'est honteux.",
        "Parfaite, je suis ravi de mon achat.",
    )
]
