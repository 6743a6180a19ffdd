"""Texts as people write them, with default flags.

    python -m benchmarks.texts non_answers       how many are found, and how many reviews are lost
    python -m benchmarks.texts mixed_languages   files that are half English
    python -m benchmarks.texts repeats           verdicts among equal groups whose rows are repeated

Finished cases are kept in --workdir; empty it after changing the code.
"""

import argparse
import csv
import functools
from pathlib import Path

import numpy as np

from benchmarks.cases import Cases, Record, main
from benchmarks.groups import has_verdict
from benchmarks.pairs import labels_of, language_domains, macro_f1, mixed_domains, natural_domains
from saim2_jax import SAIM2TextClassifier
from saim2_jax.datasets.dataset import Split
from saim2_jax.features.contract import AUTO, FeatureRequest
from saim2_jax.features.languages import ENGLISH
from saim2_jax.linear.phrases import Kind, Phrases

_SHORT = 40  # Characters.
_ROWS, _GROUPS, _COPIES, _TABLES = 300, 8, 5, 20


def non_answers(options: argparse.Namespace) -> Cases:
    @functools.cache
    def phrases(preset: str) -> Phrases:
        name = preset if options.features == AUTO else options.features
        return Phrases.fit(FeatureRequest(name, bits=8))

    def lost(preset: str, texts: list[str]) -> Record:
        is_lost = phrases(preset).kinds(texts) == Kind.NON_ANSWER
        is_short = np.array([len(text) <= _SHORT for text in texts])
        of_short = 100 * is_lost[is_short].mean() if is_short.sum() >= 50 else np.nan
        return {"Lost": 100 * is_lost.mean(), "Lost, of the short ones": of_short}

    def found(preset: str, rows: list[list[str]]) -> Record:
        truth = np.array([Kind[kind] for _, kind, _ in rows])
        kinds = phrases(preset).kinds([text for *_, text in rows])
        return {kind.name: 100 * np.mean(kinds[truth == kind] == kind) for kind in Kind}

    for suite, preset, domains in (
        ("mixed", "english", mixed_domains(options.mixed, with_neutral=False)),
        ("amazon20", "english", natural_domains(options)),
        ("languages", "multilingual", language_domains()),
    ):
        for name, split in domains.items():
            yield suite, name, functools.partial(lost, preset, split.documents)
    lines = Path(__file__).with_name("held_out_phrases.tsv").read_text("utf-8").splitlines()
    rows = list(csv.reader(lines[2:], delimiter="\t", quoting=csv.QUOTE_NONE))
    for preset, in_english in ("english", True), ("multilingual", False):
        chosen = [row for row in rows if (row[0] == ENGLISH) == in_english]
        yield f"held-out phrases, {preset}", preset, functools.partial(found, preset, chosen)


def mixed_languages(options: argparse.Namespace) -> Cases:
    def measure(parts: dict[str, Split]) -> Record:
        texts, record = [text for part in parts.values() for text in part.documents], {}
        for features in options.features, "multilingual":
            model = SAIM2TextClassifier(features).fit(X_target=texts).model_
            for name, part in parts.items():
                predicted = model.predict(part.documents).classes
                record[f"{features}, {name}"] = macro_f1(labels_of(part), predicted)
            assert model.target_shares is not None
            truth = 100 * np.mean([labels_of(part) == 0 for part in parts.values()])
            estimate, low, high = model.target_shares.shares["negative"]
            record[f"{features}, share's error"] = abs(estimate - truth)
            record[f"{features}, coverage"] = 100 * (low <= truth <= high)
        return record

    english = list(mixed_domains(options.mixed, with_neutral=False).items())
    for number, (language, other) in enumerate(language_domains().items()):
        name, own = english[number % len(english)]
        parts = {"English": own.take(np.arange(_ROWS)), "other": other.take(np.arange(_ROWS))}
        yield "half English", f"{name} and {language}", functools.partial(measure, parts)


def repeats(options: argparse.Namespace) -> Cases:
    def measure(texts: list[str]) -> Record:
        model, record = SAIM2TextClassifier(options.features).fit(X_target=texts), {}
        for copies in 1, _COPIES:
            groups = np.random.default_rng(0).integers(_GROUPS, size=(_TABLES, len(texts)))
            tables = (model.shares(texts * copies, by=np.tile(by, copies)) for by in groups)
            record[f"Verdicts, {copies} of each"] = 100 * np.mean(list(map(has_verdict, tables)))
        return record

    for name, split in mixed_domains(options.mixed, with_neutral=False).items():
        yield "mixed", name, functools.partial(measure, split.documents[:400])


if __name__ == "__main__":
    main([non_answers, mixed_languages, repeats], __doc__)
