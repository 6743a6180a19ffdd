"""Named themes, on sentences whose aspects people have labelled (M-ABSA; Wu, Ma and others 2025).

    python -m benchmarks.aspects

Each theme has four model-written words, in aspect_words.csv, which were fixed before any sentence
was read. For each domain a default model is fitted to its sentences, without labels. It prints:

- macro-F1 of the themes that a sentence speaks of, and the share of the positive and negative
  mentions found that have the right sentiment; also with the words in French, and with three
  of the domain's sentences in their place, which are never scored;
- each constant of `linear/mentions.py`, chosen on the other four domains;
- how far a theme's count in the same sentences moves when its share of the file is quartered;
- how well discovered themes follow the aspects of negative sentences, beside plain k-means.
"""

import itertools
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score, f1_score

from benchmarks.pages import markdown
from saim2_jax import SAIM2TextClassifier
from saim2_jax.app.discovery import MOST_THEMES
from saim2_jax.app.mentions import Clauses
from saim2_jax.app.passages import Boilerplate
from saim2_jax.datasets.locations import SHARED_DATA
from saim2_jax.features.topic_encoder import topic_encoder
from saim2_jax.io.theme_lists import theme_list
from saim2_jax.linear import constants
from saim2_jax.linear.mentions import MentionFinder
from saim2_jax.progress import silent

_OFF, _EXAMPLES = 1000.0, 3
# The values to choose from, and the words on which a constant is measured.
_CONSTANTS = {
    "MENTION_LOGIT": ((0.0, 1.0, 2.0, 3.0), "words"),
    "SEED_COSINE": ((0.45, 0.55, 0.65), "sentences"),
    "DOUBT_COSINE": ((0.2, 0.3, 0.4), "in_french"),
    "TRANSLATION_COSINE": ((0.7, 0.8, 0.9), "in_french"),
}


class Domain(NamedTuple):
    texts: list[str]
    truth: pd.DataFrame  # a column for each theme
    words: pd.DataFrame  # its rows of aspect_words.csv

    examples: dict[str, list[str]]  # sentences on one theme alone, which are not among the texts

    @classmethod
    def of(cls, frame: pd.DataFrame, words: pd.DataFrame) -> "Domain":
        is_on = frame[list(words.theme)].notna()
        single = is_on[is_on.sum(axis=1) == 1]
        rows = {theme: single.index[single[theme]][:_EXAMPLES] for theme in words.theme}
        examples = {theme: list(frame.text[found]) for theme, found in rows.items()}
        frame = frame.drop(list(itertools.chain(*rows.values()))).reset_index(drop=True)
        return cls(list(frame.text), frame[list(words.theme)], words, examples)

    def themes(self, column: str) -> dict[str, Any]:
        if column == "sentences":
            return self.examples
        return dict(zip(self.words.theme, self.words[column], strict=True))

    def f1(self, found: np.ndarray) -> float:
        return 100 * f1_score(self.truth.notna(), found, average="macro")


def found_by_finder(domain: Domain, column: str, fitted_on: np.ndarray | None = None) -> np.ndarray:
    """`[texts, themes]`, without the sentiment. The themes are adapted to the rows `fitted_on`."""
    said = Clauses.of(domain.texts, Boilerplate(frozenset(), []))
    seeds = list(theme_list(domain.themes(column)).values())
    encoder = topic_encoder(domain.texts, list(itertools.chain(*seeds)), silent)
    vectors = encoder.encode(said.clauses)
    is_used = np.ones(len(said.rows), bool) if fitted_on is None else fitted_on[said.rows]
    used = list(itertools.compress(said.clauses, is_used))
    finder = MentionFinder.fit(seeds, used, vectors[is_used], encoder)
    found = np.zeros(domain.truth.shape, bool)
    np.logical_or.at(found, said.rows, finder.find(said.clauses, vectors)[0])
    return found


def end_to_end(domain: Domain) -> dict[str, float]:
    model = SAIM2TextClassifier().fit(X_target=domain.texts)
    themes = model.themes(domain.texts, themes=domain.themes("words"))
    said = pd.DataFrame(themes.mentions(domain.texts), columns=domain.truth.columns)
    is_scored = (domain.truth.isin(["positive", "negative"]) & said.notna()).to_numpy()
    right = (said == domain.truth).to_numpy()[is_scored]

    is_single = (domain.truth.notna().sum(axis=1) == 1) & (domain.truth == "negative").any(axis=1)
    complaints = list(itertools.compress(domain.texts, is_single))
    aspects = domain.truth[is_single].notna().idxmax(axis=1)
    main = [names[0] if names else "" for names in model.themes(domain.texts).of_texts(complaints)]
    vectors = topic_encoder(domain.texts, [], silent).encode(complaints)
    clusters = KMeans(MOST_THEMES, n_init=10, random_state=0).fit_predict(vectors)
    return {
        "Macro-F1": domain.f1(said.notna().to_numpy()),
        "Right sentiment": 100 * right.mean(),
        "Macro-F1, words in French": domain.f1(found_by_finder(domain, "in_french")),
        "Macro-F1, three sentences": domain.f1(found_by_finder(domain, "sentences")),
        "Drift, %": drift(domain),
        "Discovery, AMI": 100 * adjusted_mutual_info_score(aspects, main),
        "k-means, AMI": 100 * adjusted_mutual_info_score(aspects, clusters),
    }


def drift(domain: Domain) -> float:
    """The mean relative change of a theme's count, if it is adapted to a file with fewer of it."""
    usual, changes = found_by_finder(domain, "words").sum(axis=0), []
    is_dropped = np.random.default_rng(0).random(len(domain.texts)) < 0.75
    for theme, is_on_it in enumerate(domain.truth.notna().to_numpy().T):
        found = found_by_finder(domain, "words", ~(is_on_it & is_dropped))
        changes.append(abs(found[:, theme].sum() / usual[theme] - 1))
    return 100 * float(np.mean(changes))


def ablation(domains: list[Domain]) -> list[list[str]]:
    table = [["Constant", "Words", "As shipped", "Chosen without the domain", "Switched off"]]
    for name, (values, column) in _CONSTANTS.items():
        scores = []
        for value in (*values, _OFF):
            with mock.patch.object(constants, name, value):
                scores.append([each.f1(found_by_finder(each, column)) for each in domains])
        *tried, off = np.array(scores)
        best = np.argmax(np.sum(tried, axis=1, keepdims=True) - tried, axis=0)
        left_out = np.array(tried)[best, np.arange(len(domains))]
        shipped = tried[values.index(vars(constants)[name])]
        table.append([name, column, *(f"{each.mean():.1f}" for each in (shipped, left_out, off))])
    return table


def main() -> None:
    domains = {}
    for name, words in pd.read_csv(Path(__file__).with_name("aspect_words.csv")).groupby("domain"):
        frame = pd.read_csv(SHARED_DATA / "aspects" / f"{name}.csv")
        domains[name] = Domain.of(frame, words)
    table = pd.DataFrame({name: end_to_end(domain) for name, domain in domains.items()})
    cells = table.assign(mean=table.mean(axis=1)).map("{:.1f}".format).reset_index(names="")
    print(markdown([list(cells.columns), *cells.to_numpy().tolist()]), end="\n\n", flush=True)
    print(markdown(ablation(list(domains.values()))))


if __name__ == "__main__":
    main()
