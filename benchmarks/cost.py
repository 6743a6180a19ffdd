"""What the default encoder costs, with cold vector caches. Run it on an idle machine.

    python -m benchmarks.cost predict    10,000 new reviews, one short text, and unlike texts
    python -m benchmarks.cost fit        200,000 + 200,000 reviews, beside tf-idf
    python -m benchmarks.cost shares     a million rows, beside tf-idf
    python -m benchmarks.cost encoder    beside ONNX Runtime, which the extra `peers` brings

`predict` compares with an encoder that reads every text in floats: that of --beside=CHECKOUT, or
else this one's.
"""

import argparse
import collections
import dataclasses
import itertools
import json
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.pages import markdown
from benchmarks.pairs import labels_of, macro_f1, mixed_domains
from benchmarks.spliced_reviews import Review, spliced_reviews, write_reviews
from benchmarks.stopwatch import run_python
from saim2_jax import SAIM2TextClassifier
from saim2_jax.app.model import Model
from saim2_jax.app.serialization import load_model, save_model
from saim2_jax.datasets.amazon import HATN_AMAZON
from saim2_jax.datasets.locations import SHARED_DATA, DataFiles
from saim2_jax.features.pretrained import encoders
from saim2_jax.features.pretrained.presets import PRESETS
from saim2_jax.io.tables.writing import Block, write_table

_NEW_ROWS, _SOURCE_ROWS, _MONTHS = 10_000, 2_000, 20
_ONE_TEXT = """
import statistics, sys, time
from saim2_jax import SAIM2TextClassifier
model, seconds = SAIM2TextClassifier.load(sys.argv[1]), []
for number in range(100):
    started = time.perf_counter()
    model.predict([f"Broke after {number} days"])
    seconds.append(time.perf_counter() - started)
print(statistics.median(seconds))
"""
Table = Iterator[Sequence[Any]]


def real_reviews(*domains: str) -> list[Review]:
    """Distinct ones, shuffled."""
    splits = [DataFiles(HATN_AMAZON, None).read(domain, "source") for domain in domains]
    found = {
        text: HATN_AMAZON.classes[label]
        for split in splits
        for text, label in zip(split.documents, labels_of(split), strict=True)
    }
    reviews = list(found.items())
    return [reviews[row] for row in np.random.default_rng(0).permutation(len(reviews))]


def timed(*arguments: object, checkout: Path | None = None) -> tuple[dict[str, float], list[str]]:
    """A new process, with no vectors. Compiled code is kept, as it is for users."""
    with tempfile.TemporaryDirectory() as cache:
        variables = {"SAIM2_CACHE_DIR": cache, "JAX_ENABLE_COMPILATION_CACHE": "true"}
        variables["JAX_COMPILATION_CACHE_DIR"] = str(Path(cache).parent / "saim2-cost")
        variables["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        variables["PYTHONPATH"] = str(checkout or Path(__file__).parents[1])
        return run_python("-P", *arguments, **variables)


def saim2(command: str, checkout: Path | None = None, /, **flags: Any) -> Any:
    given = (f"--{name}={value}" for name, value in flags.items())
    return timed("-m", "saim2_jax", command, *given, checkout=checkout)


def predict(options: argparse.Namespace, folder: Path) -> Table:
    """From books to kitchen and electronics, whose other reviews are the target of the fit."""
    reviews, ours, floats = real_reviews("kitchen", "electronics"), folder / "ours", folder / "old"
    source = write_reviews(folder / "source.csv", real_reviews("books"), _SOURCE_ROWS)
    target = write_reviews(folder / "target.csv", reviews[_NEW_ROWS:], len(reviews))
    new = write_reviews(folder / "new.csv", reviews, _NEW_ROWS)
    fits = [saim2("fit", source=source, target=target, model=ours)]
    model = load_model(ours)
    if options.beside:
        files = {"source": source, "target": target, "model": floats}
        fits.append(saim2("fit", options.beside, **files, features="english"))
    else:
        joined: Any = model.featurizer
        parts = dataclasses.replace(joined.parts[0], bits=32, probe=None), *joined.parts[1:]
        featurizer = dataclasses.replace(joined, parts=parts)
        save_model(dataclasses.replace(model, featurizer=featurizer, cascade=None), floats)
    yield "", "Default", "Floats, every text"
    yield "`fit`, s", *(f"{fit.figures['seconds']:.0f}" for fit in fits)
    both, outputs = (
        ((ours, None), (floats, options.beside)),
        [folder / "a.jsonl", folder / "b.jsonl"],
    )
    ones = [float(timed("-c", _ONE_TEXT, each, checkout=place)[1][0]) for each, place in both]
    yield "One short text, ms", *(f"{1000 * seconds:.1f}" for seconds in ones)
    runs = [
        saim2("predict", place, model=each, input=new, output=output)
        for (each, place), output in zip(both, outputs, strict=True)
    ]
    yield "`predict`, s", *(f"{run.figures['seconds']:.0f}" for run in runs)
    records = [[json.loads(line) for line in output.open()] for output in outputs]
    places = {name: place for place, name in enumerate(HATN_AMAZON.classes)}
    truth = np.array([places[record["label"]] for record in records[0]])
    scores = [macro_f1(truth, [places.get(r["prediction"]) for r in of]) for of in records]
    yield "Macro-F1", *(f"{score:.2f}" for score in scores)

    print(markdown([*_early_exits(model, reviews[:_NEW_ROWS], options.mixed)]), end="\n\n")


def _early_exits(model: Model, own: list[Review], mixed: Path) -> Table:
    assert model.cascade is not None
    suites = {"The target's kind": own, "DVDs": real_reviews("dvd")[:2_000]}
    for name, split in (mixed_domains(mixed, with_neutral=False) if mixed.is_dir() else {}).items():
        labels = np.array(HATN_AMAZON.classes)[labels_of(split)]
        suites[name] = list(zip(split.documents, labels, strict=True))
    yield "", "Early exits, %", "Answers changed, %", "Macro-F1", "Reading every text"
    for name, reviews in suites.items():
        texts, labels = map(list, zip(*reviews, strict=True))
        truth = np.searchsorted(HATN_AMAZON.classes, labels)
        ours, whole = (how(texts).classes for how in (model.predict, model.read))
        _, exits = model.cascade.early_exits(texts)
        shares = 100 * exits.mean(), 100 * np.mean(ours != whole)
        yield name, *(f"{x:.2f}" for x in (*shares, macro_f1(truth, ours), macro_f1(truth, whole)))


def fit(options: argparse.Namespace, folder: Path) -> Table:
    files = {
        role: write_reviews(folder / f"{role}.csv", spliced_reviews(domain, role, None), 200_000)
        for role, domain in (("source", "electronics"), ("target", "kitchen"))
    }
    yield "Features", "Seconds", "Peak GB", "Negative, of a true 50%"
    for features in "tfidf", "auto":
        figures, _ = saim2("fit", **files, model=folder / features, features=features)
        shares = SAIM2TextClassifier.load(folder / features).shares_
        assert shares is not None
        yield features, *_cost(figures), shares.shares["negative"]


def shares(options: argparse.Namespace, folder: Path) -> Table:
    """Months that are 10% negative, but for two with 20%, drawn from 10,000 real reviews.

    A row's number makes its text a new one, so the cache saves nothing.
    """
    reviews, rng = real_reviews("kitchen", "electronics"), np.random.default_rng(0)
    by_class = [[t for t, label in reviews[:_NEW_ROWS] if label == c] for c in HATN_AMAZON.classes]
    truth = collections.Counter[str]()

    def months(size: int) -> Iterator[Block]:
        truth.clear()
        for number in range(_MONTHS):
            name = f"{2024 + number // 12}-{number % 12 + 1:02}"
            is_positive = rng.random(size) > (0.2 if number in (7, 15) else 0.1)
            truth[name] = 100 * np.mean(~is_positive)
            texts = (by_class[c][rng.integers(len(by_class[c]))] for c in is_positive.astype(int))
            yield Block(
                ["text", "date"], [[f"{t} #{n}", f"{name}-15"] for n, t in enumerate(texts)]
            )

    target = reviews[_NEW_ROWS:]
    files = {"source": write_reviews(folder / "source.csv", real_reviews("books"), _SOURCE_ROWS)}
    files["target"] = write_reviews(folder / "target.csv", target, len(target))
    for features in "tfidf", "auto":
        saim2("fit", **files, model=folder / features, features=features)
    yield "Rows", "Features", "Seconds", "Peak GB", "Negative", "True", "Months held", "Verdicts"
    for rows, names in (100_000, ["auto"]), (1_000_000, ["tfidf", "auto"]):
        write_table(folder / "long.csv", "csv", months(rows // _MONTHS))
        for name in names:
            flags = {"model": folder / name, "input": folder / "long.csv", "by": "date"}
            figures, output = saim2("shares", **flags, json=True)
            found = json.loads("".join(output))
            groups = {month: group["negative"] for month, group in found["groups"].items()}
            held = sum(g["low"] <= truth[month] <= g["high"] for month, g in groups.items())
            verdicts = [
                (month, d["negative"]["verdict"]) for month, d in found["differences"].items()
            ]
            yield (
                f"{rows:,}",
                name,
                *_cost(figures),
                "{estimate:.1f} ({low:.1f} to {high:.1f})".format(**found["shares"]["negative"]),
                f"{truth.total() / _MONTHS:.1f}",
                f"{held} of {_MONTHS}",
                ", ".join(" ".join(each) for each in verdicts if each[1] != "undecided"),
            )


def _cost(figures: dict[str, float]) -> tuple[str, str]:
    return f"{figures['seconds']:.0f}", f"{figures['peak_gb']:.2f}"


def encoder(options: argparse.Namespace, folder: Path) -> Table:
    """The same texts, tokens and layers. All take turns three times, and the best turn counts."""
    from benchmarks.onnx_peer import onnx_encoders

    texts, spec = [text for text, _ in real_reviews("kitchen")[:300]], PRESETS["english"]
    loaded, floats = encoders.load(spec)
    contenders: dict[str, Callable] = {
        "saim2-jax, float32": floats,
        "saim2-jax, 8 bits": encoders.load(spec._replace(bits=8))[1],
        **onnx_encoders(loaded, folder),
    }
    vectors, seconds = {}, dict.fromkeys(contenders, np.inf)
    for _, (name, encode) in itertools.product(range(3), contenders.items()):
        started = time.perf_counter()
        vectors[name] = encode(texts)
        seconds[name] = min(seconds[name], time.perf_counter() - started)
    exact = next(iter(vectors.values()))
    yield "", "Reviews a second", "Error, in % of the vectors' spread"
    for name, found in vectors.items():
        error = (np.mean((found - exact) ** 2) / exact.var(axis=0).mean()) ** 0.5
        yield name, f"{len(texts) / seconds[name]:.1f}", f"{100 * error:.1f}"


COMMANDS = {command.__name__: command for command in (predict, fit, shares, encoder)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("--beside", type=lambda path: Path(path).resolve())
    parser.add_argument("--mixed", type=Path, default=SHARED_DATA / "mixed", help="its folder")
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        table = [list(map(str, row)) for row in COMMANDS[chosen.command](chosen, Path(scratch))]
    print(markdown([row + [""] * (len(table[0]) - len(row)) for row in table]))
