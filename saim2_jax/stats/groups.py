"""The class shares of groups, which borrow strength from each other (small-area estimation).

Take one class, with y = 1 for its rows and f the model's score for it. Beside all rows, a group has

    mean y = δ + chance,        mean f = gap · mean y + s + chance.

δ is what really differs. s is style: texts that merely sound more or less like the class. All of a
group's rows show gap · δ + s, and its labelled rows show δ and s apart. Both are Gaussian, on
scales that all groups teach together, but a few groups may be far out. Every choice of scales is
weighed by its evidence, so nothing is sampled.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtri, softmax

from saim2_jax.stats.prediction_powered import SKIPPED, Moments
from saim2_jax.stats.shares import Estimate

# Each is values, and their chances beforehand.
_SPREADS = np.geomspace(0.005, 0.32, 7), np.array([10, 2, 2, 2, 2, 1, 1]) / 20  # Of δ.
# Few labels cannot show that groups differ. A share's interval must not take them to be alike.
_WIDE_SPREADS = _SPREADS[0], np.array([1, 2, 4, 8, 16, 32, 16]) / 79
_STYLES = np.array([0.5, 1, 2, 4]), np.array([0.3, 0.45, 0.2, 0.05])  # Of s, in its usual size.
# Style that no distance shows, such as irony, in a score's noise. Only labels can find it.
_HIDDEN = np.array([0, 0.3, 1]), np.array([0.9, 0.07, 0.03])
_TAILS = np.array([1, 8]), np.array([0.9, 0.1])  # Of one group's scale, beside the others'.
_STYLE_TAILS = np.array([0.6, 2.5]), np.array([0.7, 0.3])
_CAUTION = 2  # A verdict allows for so many times the style, since it is drawn from the far tail.
_ANY_SPREAD = np.array([0.5]), np.ones(1)

_PROFILE_ROWS = 20  # What the model's own idea of its errors is worth, in labels of each class.
_WEAKEST_CONTRAST = 0.4  # Between classes' mean probabilities. A weaker one is not blown up.
_GAP_ERROR = 0.1  # As a share of the gap, if the shares of all rows are certain.


class Groups(NamedTuple):
    """What is known of G groups. They make up all rows."""

    rows: np.ndarray  # [G]
    scores: np.ndarray  # [G, k]: the sums of their probabilities
    products: np.ndarray  # [k, k]: Σ f fᵀ, over all rows
    styles: np.ndarray  # [G]: the usual size of each one's s, in a score's noise
    doubts: np.ndarray | None = None  # [G, k, k]: of their mean f, if only a sample was read


class Drawn(NamedTuple):
    """Random rows of those groups."""

    groups: np.ndarray  # [n]
    labels: np.ndarray  # [n]
    probabilities: np.ndarray  # [n, k], of a model that saw none of the labels


class Belief(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray


class GroupShares(NamedTuple):
    estimates: list[Estimate]  # of the rows at hand
    # `[G, k]`: of δ, the rate that a group would have with ever more rows, less that of all groups.
    alone: Belief  # from its own rows
    pooled: Belief  # with the others' help
    row_variances: np.ndarray  # [G, k]: of one row's y, as those beliefs take it
    gap_errors: np.ndarray  # [k]: every δ may be too large or too small by one such factor


class _Evidence(NamedTuple):
    """For one class. Arrays are `[G]`, and means are beside those of all rows."""

    labelled: np.ndarray  # how many rows
    others: np.ndarray  # how many rows
    styles: np.ndarray
    truth: np.ndarray  # the labelled rows' mean y
    slips: np.ndarray  # their mean f - gap · y
    score: np.ndarray  # the other rows' mean f
    doubt: np.ndarray  # the variance of that, if it was extrapolated
    gap: float
    noise: float  # the variance of f within a class


def group_shares(
    groups: Groups,
    drawn: Drawn,
    overall: Estimate,
    profiles: np.ndarray | None,
    is_blind: bool = False,
) -> GroupShares:
    """They agree with the `overall` shares, and have those intervals' level.

    `profiles` `[k, k]` are the mean probabilities that the model expects to give each class. None
    takes it to be calibrated. `is_blind` leaves the probabilities out.
    """
    drawn = Drawn._make(each[drawn.labels != SKIPPED] for each in drawn)
    truth, rows = np.eye(len(overall.shares))[drawn.labels], groups.rows
    counts, scores = np.zeros((2, *groups.scores.shape))
    np.add.at(counts, drawn.groups, truth)
    np.add.at(scores, drawn.groups, drawn.probabilities)
    labelled, whole = counts.sum(axis=1), Moments(rows.sum(), groups.scores.sum(0), groups.products)
    if profiles is None:
        profiles = whole.products / whole.sums.clip(1e-9)[:, None]
    profiles = _PROFILE_ROWS * profiles + truth.T @ drawn.probabilities
    profiles /= (_PROFILE_ROWS + truth.sum(axis=0))[:, None]
    unmixing, gaps = _unmixing(0 * profiles if is_blind else profiles)

    def means(sums: np.ndarray, sizes: np.ndarray, centre: np.ndarray) -> np.ndarray:
        return (sums - sizes[:, None] * centre) / sizes.clip(1)[:, None]

    of_labels = means(counts, labelled, overall.shares)
    slips = means(scores, labelled, whole.mean) @ unmixing - gaps * of_labels
    of_others = means(groups.scores - scores, rows - labelled, whole.mean) @ unmixing
    spreads = np.diag(unmixing.T @ whole.covariance @ unmixing).clip(0)
    noises = np.maximum(spreads - gaps**2 * _variance(overall.shares), 0.05 * spreads + 1e-6)
    doubts = np.zeros_like(of_others)
    if groups.doubts is not None:
        doubts = np.einsum("ik,gij,jk->gk", unmixing, groups.doubts, unmixing)
        doubts *= (rows / (rows - labelled).clip(1))[:, None] ** 2
    found = [
        _beliefs(_Evidence._make([labelled, rows - labelled, groups.styles, *each]), share)
        for *each, share in zip(
            of_labels.T, slips.T, of_others.T, doubts.T, gaps, noises, overall.shares, strict=True
        )
    ]
    *beliefs, variances = (np.stack(each, axis=-1) for each in zip(*found, strict=True))
    others, alone, pooled = map(Belief._make, beliefs)
    gap_errors = np.minimum(_GAP_ERROR + overall.errors, 0.5)
    others = others._replace(variance=others.variance + (gap_errors * others.mean) ** 2)
    return GroupShares(
        _estimates(rows, counts, others, overall), alone, pooled, variances, gap_errors
    )


def _unmixing(profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`[k, k]`, for a score of each class that the other classes' mix does not move; its gaps."""
    k, centred = len(profiles), profiles - profiles.mean(axis=0)
    unmixing = np.linalg.solve(centred.T @ centred + _WEAKEST_CONTRAST**2 * np.eye(k), centred.T)
    return unmixing, np.diag(centred @ unmixing) * k / (k - 1)


def _variance(share: np.ndarray) -> np.ndarray:
    """Of one row's y. No estimate makes a class impossible."""
    return (share * (1 - share)).clip(0.02)


def _beliefs(evidence: _Evidence, share: np.ndarray) -> tuple[Belief, Belief, Belief, np.ndarray]:
    """Of the unlabelled rows' share beside `share`; of δ, alone and pooled; a row's variance."""
    variance = np.broadcast_to(_variance(share), evidence.truth.shape)
    first, pooled, _ = _posterior(evidence, variance, _SPREADS)
    # A group that seems to have fewer of a rare class may just have been lucky.
    variance = np.maximum(variance, _variance(share + first.mean))
    others, _, styles = _posterior(evidence, variance, _WIDE_SPREADS)
    if evidence.labelled.any():
        evidence = evidence._replace(styles=_CAUTION * evidence.styles)
    else:  # Nothing has told style from δ, so nothing was learnt of it.
        styles = _STYLES[1].reshape(styles.shape)
    _, alone, _ = _posterior(evidence, variance, _ANY_SPREAD, styles)
    return others, alone, pooled, variance


def _posterior(
    evidence: _Evidence,
    variance: np.ndarray,
    spreads: tuple[np.ndarray, np.ndarray],
    style_chances: np.ndarray | None = None,
) -> tuple[Belief, Belief, np.ndarray]:
    """Of the unlabelled rows' share, of δ, and of the style's scales unless those are given.

    The axes are δ's scale, the style's, the hidden style's, the two tails, and the groups.
    """
    labelled, others, styles, truth, slips, score, unread, gap, noise = evidence
    of_a_score = gap**2 * variance + noise + others * unread  # The variance for one other row.
    hidden = _HIDDEN if labelled.any() else (np.zeros(1), np.ones(1))
    grids = spreads, _STYLES, hidden, _TAILS, _STYLE_TAILS
    spread, style, unseen, tail, style_tail, _ = np.ix_(
        *(values for values, _ in grids), np.zeros(1)
    )
    chance_of = np.ix_(*(np.log(chances) for _, chances in grids), np.zeros(1))
    prior_δ = (spread * tail) ** 2
    prior_s = noise * style_tail**2 * ((style * styles) ** 2 + unseen**2) + 1e-12

    # The precision [[a, b], [b, c]] of (δ, s), and its product (u, v) with their mean.
    of_score = others / of_a_score
    a, b = 1 / prior_δ + labelled / variance + gap**2 * of_score, gap * of_score
    c = 1 / prior_s + labelled / noise + of_score
    u, v = labelled * truth / variance + b * score, labelled * slips / noise + of_score * score
    determinant = a * c - b**2
    δ, s = (c * u - b * v) / determinant, (a * v - b * u) / determinant

    fits = (u * δ + v * s - np.log(determinant * prior_δ * prior_s)) / 2
    fits = fits + chance_of[3] + chance_of[4]
    of_scales = logsumexp(fits, axis=(3, 4), keepdims=True).sum(axis=-1, keepdims=True)
    scales = softmax(of_scales + sum(chance_of[:3])) if style_chances is None else style_chances
    weights = scales * softmax(fits, axis=(3, 4))

    def mixed(means: np.ndarray, variances: np.ndarray) -> Belief:
        mean, squares = (
            np.sum(weights * each, axis=(0, 1, 2, 3, 4)) for each in (means, variances + means**2)
        )
        return Belief(mean, (squares - mean**2).clip(0))

    # What the score shows beyond δ and s is partly the chance in these very rows' classes.
    gain = gap * variance / of_a_score
    kept = 1 - gain * gap
    doubt = (kept**2 * c + 2 * kept * gain * b + gain**2 * a) / determinant
    of_others = mixed(kept * δ + gain * (score - s), doubt + kept * variance / others.clip(1))
    return of_others, mixed(δ, c / determinant), scales.sum(axis=0, keepdims=True)


def _estimates(
    rows: np.ndarray, counts: np.ndarray, others: Belief, overall: Estimate
) -> list[Estimate]:
    """The labelled rows' `counts` `[G, k]` are certain. The `others` are moved to fit `overall`."""
    rows, labelled = rows[:, None], counts.sum(axis=1, keepdims=True)
    unlabelled = max((rows - labelled).sum(), 1)
    weights, reach = (rows - labelled) / unlabelled, rows.sum() / unlabelled
    mean = others.mean - np.sum(weights * others.mean, axis=0)
    mean += reach * overall.shares - counts.sum(axis=0) / unlabelled
    variance = (1 - 2 * weights) * others.variance + np.sum(weights**2 * others.variance, axis=0)
    margin = ndtri((1 + overall.level) / 2) * np.sqrt(variance.clip(0))
    low = mean - np.hypot(margin, reach * (overall.shares - overall.low))
    high = mean + np.hypot(margin, reach * (overall.high - overall.shares))
    mean = mean.clip(1e-9) / mean.clip(1e-9).sum(axis=1, keepdims=True)
    # Style may have carried an estimate past an end, and its interval must not go with it.
    low, high = np.minimum(low, mean - margin / 2), np.maximum(high, mean + margin / 2)
    ends = [(counts + (rows - labelled) * each.clip(0, 1)) / rows for each in (mean, low, high)]
    return [
        Estimate(shares, low, high, overall.level, int(labels))
        for shares, low, high, labels in zip(*ends, labelled[:, 0], strict=True)
    ]
