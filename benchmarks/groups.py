"""The shares of groups and the verdicts on their differences, with domains as the groups.

    python -m benchmarks.groups shares      error, width and coverage, with 200 labels and with none
    python -m benchmarks.groups verdicts    how often a doubling is found, and a difference invented
    python -m benchmarks.groups trends      the same for a steady rise, by the test of the trend

Each file is drawn from real reviews, and a model is fitted to it with default flags and no labels.
Those models are kept in --workdir; empty it after changing how they are fitted.
"""

import argparse
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from benchmarks.pages import markdown
from benchmarks.pairs import labels_of, mixed_domains, of_estimate
from saim2_jax import SAIM2TextClassifier
from saim2_jax.app.annotations import Annotations
from saim2_jax.app.hashes import hashes_of
from saim2_jax.app.model import Model
from saim2_jax.app.results import Shares
from saim2_jax.app.sampling import Sample
from saim2_jax.app.shares import Predictions, class_shares
from saim2_jax.datasets import amazon20
from saim2_jax.datasets.dataset import Split
from saim2_jax.datasets.locations import SHARED_DATA, DataFiles
from saim2_jax.io.crossed_groups import Grouping
from saim2_jax.stats.prediction_powered import wilson_interval

_GROUPS, _ROWS, _LABELS = 10, 300, 200
_EQUAL, _UNEQUAL = [0.25] * _GROUPS, np.linspace(0.05, 0.45, _GROUPS).tolist()
_REVIEWS = {"apps": 0, "clothing": 1, "drugs": 2}  # Their places in `mixed`.
# The groups' rates of negative rows, their size, and whether they are periods.
_CASES = {
    "Found: the last of 12 months doubles": ([0.1] * 11 + [0.2], 345, "month"),
    "Found: the last 6 of 12 months double": ([0.1] * 6 + [0.2] * 6, 345, "month"),
    "Found: the second of 2 months doubles": ([0.1, 0.2], 345, "month"),
    "Invented: 2 months of 345 rows": ([0.1] * 2, 345, "month"),
    "Invented: 12 months of 345": ([0.1] * 12, 345, "month"),
    "Invented: 10 groups of 300": ([0.3] * 10, 300, "none"),
    "Invented: 200 groups of 20": ([0.1] * 200, 20, "none"),
}
_TRENDS = {
    "Found: from 10% to 20% over 12 months": (np.linspace(0.1, 0.2, 12).tolist(), 345, "month"),
    "Invented: 12 months at 10%": ([0.1] * 12, 345, "month"),
    "Invented: 12 months at 15%": ([0.15] * 12, 345, "month"),
}


class File(NamedTuple):
    setting: str
    texts: list[str]
    labels: np.ndarray  # 0 is negative
    groups: np.ndarray


def drawn_file(
    setting: str, domains: Sequence[Split], negative: Sequence[float | None], seed: int
) -> File:
    """A group from each domain, with that share of negative rows, or else its natural shares."""
    rng, used, texts, labels, groups = np.random.default_rng(seed), set(), [], [], []
    for group, (domain, share) in enumerate(zip(domains, negative, strict=True)):
        truth = labels_of(domain)
        free = [row for row in rng.permutation(domain.size) if domain.documents[row] not in used]
        if share is not None:
            bad, good = ([row for row in free if truth[row] == label] for label in (0, 1))
            size = min(_ROWS, len(bad) / share, len(good) / (1 - share))
            free = bad[: round(size * share)] + good[: round(size * (1 - share))]
        for row in free[:_ROWS]:
            used.add(domain.documents[row])
            texts.append(domain.documents[row])
            labels.append(truth[row])
            groups.append(group)
    return File(setting, texts, np.array(labels), np.array(groups))


def domains_of(options: argparse.Namespace) -> tuple[list[Split], ...]:
    files = DataFiles(amazon20.AMAZON_20, None)
    names = amazon20.DEVELOPMENT_DOMAINS if options.development else amazon20.REPORTING_DOMAINS
    two, three = (list(mixed_domains(options.mixed, each).values()) for each in (False, True))
    return [files.read(name, "source") for name in names], two, three


def files_of(options: argparse.Namespace) -> Iterator[tuple[File, str]]:
    """With a name for each one's model. Of `mixed`'s seven domains, three give two groups."""
    products, two, three = domains_of(options)
    for seed in range(options.files):
        rng = np.random.default_rng(seed)
        strangers = [*products[:8], *(two[place] for place in rng.permutation(7)[:2])]
        unequal = rng.permutation(_UNEQUAL).tolist()
        settings: dict[str, tuple[list[Split], Sequence[float | None]]] = {
            "amazon20, equal": (products, _EQUAL),
            "amazon20, unequal": (products, unequal),
            "two strangers, equal": (strangers, _EQUAL),
            "two strangers, unequal": (strangers, [0.15] * 8 + [0.5] * 2),
            "mixed, equal": (two + two[-3:], _EQUAL),
            "mixed, unequal": (two + two[-3:], unequal),
            "mixed, three classes": (three + three[-3:], [None] * _GROUPS),
        }
        for setting, (domains, shares) in settings.items():
            suffix = "-development" * (options.development and not setting.startswith("mixed"))
            yield drawn_file(setting, domains, shares, seed), f"{setting}-{seed}{suffix}"


def fitted(
    file: File, name: str, options: argparse.Namespace, drawn: Iterable[int] = ()
) -> SAIM2TextClassifier:
    folder = options.workdir / Path(options.features).name / name.replace(", ", "-")
    if not folder.exists():
        middle = "neutral" if file.labels.max() == 2 else None
        # The trials count every row, so none may go without a class.
        model = SAIM2TextClassifier(options.features, middle_class=middle, abstain=False)
        names = ["negative", *["neutral"] * bool(middle), "positive"]
        known = {row: names[file.labels[row]] for row in drawn}
        labels = [known.get(row) for row in range(len(file.texts))]
        model.fit(X_target=file.texts, y_target=labels).save(folder)
    return SAIM2TextClassifier.load(folder)


class Counted(NamedTuple):
    """A file as its model sees it, so that a trial costs no prediction."""

    model: Model
    probabilities: np.ndarray
    features: Any
    hashes: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, file: File, model: Model) -> "Counted":
        probabilities, _, features, _ = model.read(file.texts)
        features = model.record.first_view(features)
        features = features if model.kind == "terms" else scipy.sparse.csr_array(features).toarray()
        return cls(model, probabilities, features, hashes_of(file.texts), file.labels)

    def again(self, rows: np.ndarray) -> "Counted":
        """Those rows, as texts that are new to the model and to each other."""
        hashes = np.arange(len(rows), dtype=np.uint64)
        return Counted(
            self.model, self.probabilities[rows], self.features[rows], hashes, self.labels[rows]
        )

    def shares(self, cells: Sequence[Any], drawn: np.ndarray, period: str = "none") -> Shares:
        grouping, record = Grouping.of({"by": cells[:1]}, period, None), self.model.record
        values, groups = np.unique(cells, return_inverse=True)
        keys, ones = [grouping.key([value]) for value in values.tolist()], np.ones(len(groups))
        sample = Sample(None, groups, ones, ones > 0, keys, self.hashes[drawn], groups[drawn])
        given = Annotations.of(
            [""] * len(drawn), self.labels[drawn], range(len(self.model.classes))
        )
        given = given._replace(hashes=self.hashes[drawn], probabilities=self.probabilities[drawn])
        is_own = np.isin(self.hashes, record.target)
        predicted = Predictions(
            sample, self.probabilities, is_own, given, self.features, self.model.kind
        )
        return class_shares(predicted, record, self.model.classes, grouping)


def scored(file: File, found: Shares, drawn: np.ndarray) -> dict[str, float]:
    """Means over the groups, beside those of each group's own labels with Wilson's interval."""
    one_hot, records = np.eye(file.labels.max() + 1)[file.labels], []
    for name, group in found.groups.items():
        inside = file.groups == int(name)
        truth, own = one_hot[inside].mean(axis=0), one_hot[drawn][inside[drawn]]
        ends = np.transpose(list(group.shares.values())) / 100
        record = of_estimate(truth.round(4), *ends)
        if len(own):
            counted = own.mean(axis=0)
            alone = of_estimate(truth, counted, *wilson_interval(counted, len(own), 0.95))
            record |= {f"{key}, own labels": alone[key] for key in ("Share's error", "Width")}
        records.append(record)
    means = pd.DataFrame(records).drop(columns="Coverage of all classes at once").mean().to_dict()
    return means | {"Tables with a verdict": 100.0 * has_verdict(found)}


def has_verdict(found: Shares) -> bool:
    changes = (change for group in found.differences.values() for change in group.values())
    return any(change.verdict != "undecided" for change in changes)


def measure_shares(options: argparse.Namespace) -> None:
    """`shares --labels` has many draws for each file. `fit --target_labels` has one."""
    records = []
    for file, name in files_of(options):
        counted, cells = Counted.of(file, fitted(file, name, options).model_), file.groups.tolist()
        draws = [np.random.default_rng(n).permutation(len(cells)) for n in range(options.draws)]
        for road, drawn in [("none", draws[0][:0]), *(("given", d[:_LABELS]) for d in draws)]:
            found = scored(file, counted.shares(cells, drawn), drawn)
            records.append({"labels": road, "Setting": file.setting, **found})
        if options.remembered:
            drawn = np.random.default_rng(len(records)).permutation(len(cells))[:_LABELS]
            model = fitted(file, f"{name}-taught", options, drawn)
            found = scored(file, model.shares(file.texts, by=cells), drawn)
            records.append({"labels": "remembered", "Setting": file.setting, **found})
    for road, of_road in pd.DataFrame(records).groupby("labels", sort=False):
        table = of_road.drop(columns="labels").groupby("Setting", sort=False).mean().dropna(axis=1)
        for key in ("Share's error", "Width") * (road != "none"):
            table[f"{key}, % of own labels'"] = 100 * table[key] / table.pop(f"{key}, own labels")
        show(f"Labels: {road}", table)


def measure_verdicts(options: argparse.Namespace) -> None:
    """Each group's rows are drawn anew from one file, each row's class at the group's rate."""
    products, two, _ = domains_of(options)
    pools = {"amazon20": products, **{n: [two[place]] * 7 for n, place in _REVIEWS.items()}}
    records = []
    for pool, domains in pools.items():
        file = drawn_file(pool, domains, [None] * len(domains), 0)
        quiet = drawn_file(pool, domains, [0.1] * len(domains), 0)  # As a usual month is.
        name = pool + "-development" * (options.development and len(domains) == len(products))
        counted, rng = (
            Counted.of(file, fitted(quiet, name, options).model_),
            np.random.default_rng(0),
        )
        of_class = [np.flatnonzero(file.labels == label) for label in (0, 1)]
        for (case, (rates, size, period)), labels, _ in itertools.product(
            (_TRENDS if options.command == "trends" else _CASES).items(),
            (0, _LABELS),
            range(options.tables),
        ):
            is_bad = rng.random(len(rates) * size) < np.repeat(rates, size)
            rows = np.where(is_bad, *(rng.choice(each, len(is_bad)) for each in of_class))
            months = [f"{2000 + n // 12}-{1 + n % 12:02}-01" for n in range(len(rates))]
            drawn = rng.permutation(len(rows))[:labels]
            found = counted.again(rows).shares(np.repeat(months, size).tolist(), drawn, period)
            is_hit = has_verdict(found)
            if options.command == "trends":
                verdict = found.trend["negative"].verdict
                is_hit = verdict == "higher" if rates[-1] > rates[0] else verdict != "undecided"
            elif max(rates) > min(rates):
                is_hit = found.differences[months[np.argmax(rates)][:7]]["negative"].low > 0
            records.append({"Case": case, "Texts": f"{pool}, {labels}", "hit": 100.0 * is_hit})
    table = pd.DataFrame(records).pivot_table("hit", "Case", "Texts", sort=False)
    show("Tables in 100 with that verdict, by the texts and the number of labels", table)


def show(title: str, table: pd.DataFrame) -> None:
    cells = table.map("{:.1f}".format).reset_index()
    print(f"{title}\n\n{markdown([list(cells.columns), *cells.to_numpy().tolist()])}\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = {"shares": measure_shares, "verdicts": measure_verdicts, "trends": measure_verdicts}
    parser.add_argument("command", choices=commands)
    parser.add_argument("--features", default="auto")
    parser.add_argument("--files", type=int, default=5, help="of each setting")
    parser.add_argument("--draws", type=int, default=20, help="of the labels, for each file")
    parser.add_argument("--tables", type=int, default=200, help="of each case")
    parser.add_argument("--remembered", action="store_true", help="also fit with the labels")
    parser.add_argument("--development", action="store_true", help="amazon20's first ten domains")
    parser.add_argument("--mixed", type=Path, default=SHARED_DATA / "mixed", help="its folder")
    parser.add_argument("--workdir", type=Path, default=Path("runs/groups"))
    options = parser.parse_args()
    commands[options.command](options)


if __name__ == "__main__":
    main()
