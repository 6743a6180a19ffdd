"""The paper's claims, each with a rule that decides it from the results."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy.stats

from saim2_jax.experiments.paper import (
    ALIGNMENT_ONLY,
    BLIND,
    BLIND_SCORER,
    LARGER_POOL,
    LITERAL,
    SAIM2,
    SCALED,
    SOURCE_ONLY,
    SPREAD,
    TAT_MSDA,
    TWINS,
)
from saim2_jax.experiments.published import published_mean
from saim2_jax.experiments.report.choices import choose
from saim2_jax.experiments.report.formats import ResultTable
from saim2_jax.experiments.report.sheet import Sheet, compare
from saim2_jax.experiments.scorers import ORACLE

_LEVEL = 0.05
_CLOSE = 0.5  # Points by which a figure may fall short of the published one.
_ALIKE = 1.0  # Points by which two figures may differ and be called alike.
_RIVALS = ("DSN", "CMD", "ASYM", "MT-Tri")
UNSEEN, IN_POOL = "Test texts unseen", "Test texts in the pool"  # The two protocols.
CAPTION = (
    f"A gain holds if p is under {_LEVEL}, a published figure if ours is at most {_CLOSE} points "
    f"lower, and a likeness if the difference is under {_ALIKE:g} point. An empty cell was not run."
)

Finding = tuple[bool, str]  # Whether a claim holds, and the evidence as a sentence.


class Claim(NamedTuple):
    text: str
    experiments: tuple[str, ...]
    decide: Callable[..., Finding]  # given those experiments' sheets
    is_transductive: bool = False  # Its experiments' data sets allow no other protocol.


def as_defined(sheets: Mapping[str, Sheet]) -> dict[str, Sheet]:
    """Those of the `sheets` whose experiments were run just as the project defines them."""
    return {
        name: sheet
        for name, sheet in sheets.items()
        if sheet.outline["command"] == f"saim2 sweep --experiment={name}"
    }


def claims_table(sheets: Mapping[str, Sheet]) -> ResultTable | None:
    """Each claim's verdict; None unless some experiment was run just as the project defines it.

    Args:
        sheets: Each experiment's results, by its name.
    """
    defined, rows = as_defined(sheets), []
    for claim in _CLAIMS:
        unseen, in_pool = claim.experiments, tuple(TWINS.get(n, "") for n in claim.experiments)
        if claim.is_transductive:
            unseen, in_pool = (), claim.experiments
        cells = (_verdict(claim, names, defined) for names in (unseen, in_pool))
        rows.append([claim.text, *itertools.chain(*cells)])
    header = ["Claim", UNSEEN, "Evidence", IN_POOL, "Evidence there"]
    return ResultTable("claims", CAPTION, header, rows) if defined else None


def _verdict(claim: Claim, names: Sequence[str], sheets: Mapping[str, Sheet]) -> tuple[str, str]:
    """The verdict and the evidence from the experiments of one protocol, if it has them all."""
    if not (names and all(names)):
        return "", ""
    if lacking := [name for name in names if name not in sheets or sheets[name].missing()]:
        return "not decided", f"It needs all of {' and '.join(lacking)}."
    holds, evidence = claim.decide(*(sheets[name] for name in names))
    return "holds" if holds else "does not hold", evidence


def _gain(values: np.ndarray, reference: np.ndarray, unit: str = " points") -> Finding:
    difference, p, wins = compare(values, reference)
    evidence = f"{difference:+.2f}{unit}, higher on {wins} of {len(values)} tasks, p = {p:.2g}."
    return difference > 0 and p < _LEVEL, evidence


def _beats(label: str, other: str) -> Callable[[Sheet], Finding]:
    return lambda sheet: _gain(sheet.scores(label), sheet.scores(other))


def _reaches(sheet: Sheet, label: str, published: str) -> Finding:
    ours, theirs = sheet.scores(label).mean(), published_mean(published)
    return ours >= theirs - _CLOSE, f"{ours:.2f} against {theirs:.2f}."


def _beats_control(sheet: Sheet) -> Finding:
    ours, control = sheet.scores(SAIM2), sheet.controls(SAIM2)
    holds, evidence = _gain(ours, control)
    over_baseline = ours.mean() - sheet.scores(SOURCE_ONLY).mean()
    return holds, f"{evidence} Over source only it gains {over_baseline:.2f}."


def _blind(sheet: Sheet) -> Finding:
    ours, best = (choose(sheet, scorer).accuracy.mean() for scorer in (BLIND_SCORER, ORACLE))
    theirs = published_mean("saim2")
    return ours >= theirs - _CLOSE, f"{ours:.2f} against {theirs:.2f}. The oracle has {best:.2f}."


def _literal(sheet: Sheet) -> Finding:
    holds, evidence = _reaches(sheet, LITERAL, "saim2")
    return holds, f"{evidence} Source only has {sheet.scores(SOURCE_ONLY).mean():.2f}."


def _best_on_most(sheet: Sheet) -> Finding:
    ours = sheet.scores(SAIM2).mean(axis=1)
    wins = np.sum(ours > np.max([sheet.scores(name).mean(axis=1) for name in _RIVALS], axis=0))
    _, dann = _gain(sheet.scores(SAIM2), sheet.scores("DANN"))
    return wins > len(ours) / 2, (
        f"Above all of {', '.join(_RIVALS)} on {wins} of {len(ours)} tasks. Against DANN, which "
        f"the paper leaves out: {dann}"
    )


def _beats_tat(table1: Sheet, on_msda: Sheet) -> Finding:
    holds, evidence = _gain(table1.scores(SAIM2), on_msda.scores(TAT_MSDA))
    ours, theirs = on_msda.scores(TAT_MSDA).mean(), published_mean("tat")
    return holds, f"{evidence} Our TAT on mSDA has {ours:.2f}, and the published one {theirs:.2f}."


def _alike(sheet: Sheet) -> Finding:
    dsn, cmd = sheet.scores("DSN").mean(), sheet.scores("CMD").mean()
    return abs(dsn - cmd) < _ALIKE, f"{dsn:.2f} and {cmd:.2f}."


def _robust(table1: Sheet, table2: Sheet) -> Finding:
    balanced = table1.scores(SAIM2).mean()
    skewed = [table2.scores(f"{SAIM2}, {skew}").mean() for skew in ("80/20", "90/10")]
    return balanced - min(skewed) < _ALIKE, (
        f"{balanced:.2f} balanced, {skewed[0]:.2f} at 80/20 and {skewed[1]:.2f} at 90/10, where "
        f"source only has {table2.scores(f'{SOURCE_ONLY}, 90/10').mean():.2f}."
    )


def _along_axis(sheet: Sheet) -> tuple[np.ndarray, np.ndarray]:
    """The axis's values `[n]`, and the accuracies there `[n, seeds]`."""
    places = np.array([row["options"][sheet.outline["axis"]] for row in sheet.rows])
    return places, np.array([sheet.scores(row["label"]).mean(axis=0) for row in sheet.rows])


def _insensitive(sheet: Sheet) -> Finding:
    weights, scores = _along_axis(sheet)
    means = scores.mean(axis=1)
    worst, best = (
        f"{means[i]:.2f} at λ = {weights[i]:g}" for i in (means.argmin(), means.argmax())
    )
    return np.ptp(means) < _ALIKE, f"From {worst} to {best}."


def _rises_with_tau(sheet: Sheet) -> Finding:
    taus, scores = _along_axis(sheet)
    difference, p, _ = compare(scores[-1][None], scores[0][None])
    first, last = (f"{scores[i].mean():.2f} at τ = {taus[i]:g}" for i in (0, -1))
    return difference > 0 and p < _LEVEL, f"{first} and {last}; p = {p:.2g} over seeds."


def _steadier(sheet: Sheet) -> Finding:
    taus, scores = _along_axis(sheet)
    low, high = scores[taus <= 0.8], scores[taus > 0.8]
    # Each seed's mean squared deviation on either side, paired by seed.
    spreads = [np.mean((s - s.mean(axis=1, keepdims=True)) ** 2, axis=0) for s in (low, high)]
    p = scipy.stats.wilcoxon(*spreads).pvalue
    stds = np.sqrt(np.mean(spreads, axis=1))
    evidence = f"Std {stds[0]:.2f} up to 0.8 and {stds[1]:.2f} above; p = {p:.2g} over seeds."
    return stds[1] < stds[0] and p < _LEVEL, evidence


def _margin(sheet: Sheet, label: str, domain: str) -> Finding:
    before, after = (sheet.geometry(label, w, f"{domain}_margin") for w in ("before", "after"))
    holds, evidence = _gain(after, before, "")
    return holds, f"From {before.mean():.2f} to {after.mean():.2f}: {evidence}"


def _widens(domain: str) -> Callable[[Sheet], Finding]:
    def decide(sheet: Sheet) -> Finding:
        holds, evidence = _margin(sheet, SAIM2, domain)
        aligned = sheet.geometry(ALIGNMENT_ONLY, "after", f"{domain}_margin").mean()
        return holds, f"{evidence} Alignment only ends at {aligned:.2f}."

    return decide


def _bound_falls(sheet: Sheet) -> Finding:
    names = {"source_error": "e(S)", "source_to_pseudo": "D(S,P)"}
    names |= {"target_to_pseudo": "D(T,P)", "joint_error": "e(S,P)"}
    falls, changes = [], []
    for measure, name in names.items():
        before, after = (sheet.geometry(SAIM2, when, measure) for when in ("before", "after"))
        falls.append(_gain(before, after)[0])
        changes.append(f"{name} {before.mean():.3f} to {after.mean():.3f}")
    return all(falls), f"{sum(falls)} of 4 fall: {', '.join(changes)}."


def _mixture_fits(sheet: Sheet) -> Finding:
    source, target = (
        sheet.geometry(SAIM2, "before", f"{d}_to_pseudo") for d in ("source", "target")
    )
    evidence = f"D is {source.mean():.3f} from the source and {target.mean():.3f} from the target."
    return _gain(target, source)[0], evidence


_CLAIMS = (
    Claim("SAIM² beats source only", ("table1",), _beats(SAIM2, SOURCE_ONLY)),
    Claim("It beats its matched control", ("table1",), _beats_control),
    Claim(
        "It reaches Table 1's accuracy", ("table1",), lambda sheet: _reaches(sheet, SAIM2, "saim2")
    ),
    Claim("It does so with settings chosen blind", (BLIND,), _blind),
    Claim("It does so with the settings as stated", ("table1",), _literal),
    Claim(
        "It does so with a power of the idf",
        ("collapse",),
        lambda sheet: _reaches(sheet, SCALED, "saim2"),
    ),
    Claim("It is the best method on most tasks", ("table1",), _best_on_most),
    Claim("DSN and CMD perform alike", ("table1",), _alike),
    Claim(
        "30,000 features beat 5,000",
        ("table1_30k",),
        _beats(SAIM2, f"{SAIM2}, 5,000 terms"),
        is_transductive=True,
    ),
    Claim(
        "It reaches Table 1's accuracy with 30,000 and a pool of 2,000",
        ("table1_30k",),
        lambda sheet: _reaches(sheet, SAIM2, "saim2 30k"),
        is_transductive=True,
    ),
    Claim(
        "With 30,000, a pool as large as the paper's gains",
        ("pool_30k",),
        _beats(LARGER_POOL, SAIM2),
        is_transductive=True,
    ),
    Claim("It beats TAT with 30,000", ("table1_30k", "msda_30k"), _beats_tat, is_transductive=True),
    Claim("A skewed pool hardly hurts", ("table1", "table2"), _robust),
    Claim("It beats alignment alone", ("table3",), _beats(SAIM2, ALIGNMENT_ONLY)),
    Claim("Accuracy rises with τ", ("tau",), _rises_with_tau),
    Claim("Accuracy varies less above τ = 0.8", ("tau",), _steadier),
    Claim("λ hardly matters", ("lambda",), _insensitive),
    Claim("The mixture's samples lie near the source", ("theorem",), _mixture_fits),
    Claim("Adaptation widens the source's margin", ("theorem",), _widens("source")),
    Claim("Adaptation widens the target's margin", ("theorem",), _widens("target")),
    Claim("Adaptation lowers every term of Theorem 1", ("theorem",), _bound_falls),
    Claim("Without the collapse, accuracy rises with τ", ("tau_spread",), _rises_with_tau),
    Claim("Without it, accuracy varies less above τ = 0.8", ("tau_spread",), _steadier),
    *(
        Claim(
            f"Without it, adaptation widens the {domain}'s margin",
            ("collapse",),
            functools.partial(_margin, label=SPREAD, domain=domain),
        )
        for domain in ("source", "target")
    ),
)
