"""The class shares of groups, which borrow strength from each other (small-area estimation).

Take one class, with y = 1 for its rows and f the model's score for it. Measured from the means of
all rows, a group has

    mean y = δ + sampling error,        mean f = gap · mean y + s + sampling error.

δ is the group's real difference. s is its style: its texts merely sound more or less like the
class. The gap is how much higher the class's own rows score than the rest. Unlabelled rows show
only gap · δ + s, while labelled rows show δ and s separately.

δ and s have Gaussian priors. Their scales are shared by all groups, but each group has a small
chance of a much larger scale of its own. The scales lie on a grid, and each point of it is weighted
by its marginal likelihood, so the posterior is a finite mixture and nothing is sampled.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtri, softmax

from saim2_jax.stats.estimates import Estimate
from saim2_jax.stats.prediction_powered import Moments


class _Prior(NamedTuple):
    """A discrete prior on a scale."""

    values: np.ndarray
    probabilities: np.ndarray


# Three priors on the standard deviation of δ. The first expects groups to be alike.
_ALIKE_GROUPS = _Prior(np.geomspace(0.005, 0.32, 7), np.array([10, 2, 2, 2, 2, 1, 1]) / 20)
# The second is for a share's interval: few labels cannot show that groups differ, and the interval
# must not assume that they do not.
_VARIED_GROUPS = _Prior(_ALIKE_GROUPS.values, np.array([1, 2, 4, 8, 16, 32, 16]) / 79)
# The third is so wide that each group is judged by its own rows.
_UNRELATED_GROUPS = _Prior(np.array([0.5]), np.ones(1))

# The standard deviation of s, as a multiple of what a group's way of writing suggests.
_STYLE_SCALE = _Prior(np.array([0.5, 1, 2, 4]), np.array([0.3, 0.45, 0.2, 0.05]))
# Style that the features do not show, such as irony, in standard deviations of a score. Only
# labels can find it.
_HIDDEN_STYLE = _Prior(np.array([0, 0.3, 1]), np.array([0.9, 0.07, 0.03]))
_NO_HIDDEN_STYLE = _Prior(np.zeros(1), np.ones(1))
# Each group's own factors on the scales of δ and s. They give the priors heavy tails.
_DIFFERENCE_FACTOR = _Prior(np.array([1, 8]), np.array([0.9, 0.1]))
_STYLE_FACTOR = _Prior(np.array([0.6, 2.5]), np.array([0.7, 0.3]))
# The axes of the grid: δ's scale, the style's, the hidden style's, and the two factors. One more
# axis follows, for the groups.
_GRID_AXES, _FACTOR_AXES = (0, 1, 2, 3, 4), (3, 4)

# A verdict depends on the posterior's far tail, so it allows for this many times the style.
_VERDICT_STYLE_FACTOR = 2
# The model's own soft confusion matrix counts as this many labels of each class.
_CONFUSION_PRIOR_ROWS = 20
# The ridge in inverting that matrix. A contrast between classes below this is not amplified.
_UNMIXING_RIDGE = 0.4
_GAP_ERROR = 0.1  # The gap's relative error, even if the shares of all rows are certain.


class Groups(NamedTuple):
    """What is known of G groups, which together make up all rows."""

    rows: np.ndarray  # [G]
    scores: np.ndarray  # [G, k]: the sums of their probabilities
    products: np.ndarray  # [k, k]: Σ f fᵀ, over all rows
    styles: np.ndarray  # [G]: the expected size of each one's s, in standard deviations of a score
    # [G, k, k]: the covariance of each one's mean f, if that was estimated from a subsample
    variances: np.ndarray | None = None


class Posterior(NamedTuple):
    """A posterior's first two moments: `[G]` for one class, or `[G, k]`."""

    mean: np.ndarray
    variance: np.ndarray


class GroupShares(NamedTuple):
    """Each group's shares, and what is needed to compare the groups."""

    estimates: list[Estimate]  # the shares among the rows at hand
    # δ is the rate that a group would have with ever more rows, less that of all groups.
    alone: Posterior  # [G, k]: of δ, from the group's own rows
    pooled: Posterior  # [G, k]: of δ, shrunk towards the other groups
    row_variances: np.ndarray  # [G, k]: the variance of one row's y that those posteriors assume
    gap_errors: np.ndarray  # [k]: the gap's relative error, which scales every δ alike


class _Evidence(NamedTuple):
    """What the rows show of one class. Arrays are `[G]`, and means are less those of all rows."""

    labelled_rows: np.ndarray
    unlabelled_rows: np.ndarray
    styles: np.ndarray  # as in `Groups`
    label_mean: np.ndarray  # the labelled rows' mean y, which measures δ
    residual_mean: np.ndarray  # their mean f - gap · y, which measures s
    score_mean: np.ndarray  # the unlabelled rows' mean f, which measures gap · δ + s
    subsample_variance: np.ndarray  # of that mean, if it was estimated from a subsample
    gap: float
    noise: float  # the variance of f within a class


class _ClassFit(NamedTuple):
    """What is inferred for one class. Arrays are `[G]`."""

    unlabelled: Posterior  # of the unlabelled rows' share, less the share among all rows
    alone: Posterior  # of δ
    pooled: Posterior  # of δ
    row_variance: np.ndarray


class _Mixture(NamedTuple):
    """One class's posterior under one prior, averaged over the grid of scales."""

    unlabelled: Posterior  # as in `_ClassFit`
    difference: Posterior  # of δ
    style_weights: np.ndarray  # the posterior of the two scales of style, on the grid's axes


class _Gaussian(NamedTuple):
    """The posterior of (δ, s) for each point of the grid and each group."""

    difference: np.ndarray  # the mean of δ
    style: np.ndarray  # the mean of s
    difference_variance: np.ndarray
    style_variance: np.ndarray
    covariance: np.ndarray
    log_likelihood: np.ndarray  # of the group's evidence, up to a term that all points share


def group_shares(
    groups: Groups,
    label_groups: np.ndarray,
    labels: np.ndarray,
    probabilities: np.ndarray,
    overall: Estimate,
    expected: np.ndarray | None,
    labels_alone: bool = False,
) -> GroupShares:
    """Estimates each group's class shares, so that they agree with those of all rows.

    Args:
        groups: The sums over all rows of G groups.
        label_groups: `[n]`, the group of each random labelled row. There may be none.
        labels: `[n]`, of those rows.
        probabilities: `[n, k]`, on those rows, of a model that saw none of the labels.
        overall: The shares `[k]` of all rows. The groups' intervals get its level.
        expected: The soft confusion matrix `[k, k]` that the model expects: row i holds the mean
            probabilities of the rows of class i. None takes the model to be calibrated.
        labels_alone: Whether to ignore the probabilities, and go by the labels alone.
    """
    one_hot = np.eye(len(overall.shares))[labels]
    label_counts = _sums_by_group(one_hot, label_groups, len(groups.rows))
    labelled_scores = _sums_by_group(probabilities, label_groups, len(groups.rows))

    confusion = _soft_confusion(groups, one_hot, probabilities, expected)
    if labels_alone:
        confusion = np.zeros_like(confusion)
    evidence = _evidence(groups, label_counts, labelled_scores, confusion, overall.shares)
    fits = [_fit_class(each, share) for each, share in zip(evidence, overall.shares, strict=True)]

    gap_errors = np.minimum(_GAP_ERROR + overall.errors, 0.5)
    mean, variance = _stacked([fit.unlabelled for fit in fits])
    unlabelled = Posterior(mean, variance + (gap_errors * mean) ** 2)
    return GroupShares(
        estimates=_estimates(groups.rows, label_counts, unlabelled, overall),
        alone=_stacked([fit.alone for fit in fits]),
        pooled=_stacked([fit.pooled for fit in fits]),
        row_variances=np.stack([fit.row_variance for fit in fits], axis=-1),
        gap_errors=gap_errors,
    )


def _sums_by_group(values: np.ndarray, group_ids: np.ndarray, count: int) -> np.ndarray:
    """`[n, k]` to `[count, k]`."""
    sums = np.zeros((count, values.shape[1]))
    np.add.at(sums, group_ids, values)
    return sums


def _stacked(by_class: list[Posterior]) -> Posterior:
    """k posteriors `[G]` as one `[G, k]`."""
    return Posterior(
        np.stack([each.mean for each in by_class], axis=-1),
        np.stack([each.variance for each in by_class], axis=-1),
    )


def _soft_confusion(
    groups: Groups, one_hot: np.ndarray, probabilities: np.ndarray, expected: np.ndarray | None
) -> np.ndarray:
    """`[k, k]`: each class's mean probabilities in the labelled rows, shrunk to the `expected`.

    A calibrated model expects E[f | class i] = Σ fᵢ f / Σ fᵢ.
    """
    if expected is None:
        expected = groups.products / groups.scores.sum(axis=0).clip(1e-9)[:, None]
    sums = _CONFUSION_PRIOR_ROWS * expected + one_hot.T @ probabilities
    return sums / (_CONFUSION_PRIOR_ROWS + one_hot.sum(axis=0))[:, None]


def _unmixing(confusion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix U `[k, k]` that turns probabilities into scores, and the scores' gaps `[k]`.

    A class's own probability also moves with the mix of the other classes. Its score f = p U
    hardly does, since U is a ridge inverse of the centred confusion matrix C:

        U = (CᵀC + λ² I)⁻¹ Cᵀ,        gap = diag(C U) · k / (k - 1).
    """
    k = len(confusion)
    centred = confusion - confusion.mean(axis=0)
    unmixing = np.linalg.solve(centred.T @ centred + _UNMIXING_RIDGE**2 * np.eye(k), centred.T)
    return unmixing, np.diag(centred @ unmixing) * k / (k - 1)


def _evidence(
    groups: Groups,
    label_counts: np.ndarray,
    labelled_scores: np.ndarray,
    confusion: np.ndarray,
    shares: np.ndarray,
) -> list[_Evidence]:
    """For each class, from the labelled rows' sums of y and of probabilities, both `[G, k]`."""
    unmixing, gaps = _unmixing(confusion)
    all_rows = Moments(groups.rows.sum(), groups.scores.sum(axis=0), groups.products)
    labelled = label_counts.sum(axis=1)
    unlabelled = groups.rows - labelled

    label_means = _centred_means(label_counts, labelled, shares)
    labelled_means = _centred_means(labelled_scores, labelled, all_rows.mean) @ unmixing
    residual_means = labelled_means - gaps * label_means
    unlabelled_scores = groups.scores - labelled_scores
    score_means = _centred_means(unlabelled_scores, unlabelled, all_rows.mean) @ unmixing

    # Var f = gap² · Var y + noise. At least a twentieth of it is taken to be noise.
    score_variances = np.diag(unmixing.T @ all_rows.covariance @ unmixing).clip(0)
    explained = gaps**2 * _bernoulli_variance(shares)
    noises = np.maximum(score_variances - explained, 0.05 * score_variances + 1e-6)

    subsample_variances = np.zeros_like(score_means)
    if groups.variances is not None:
        subsample_variances = np.einsum("ik,gij,jk->gk", unmixing, groups.variances, unmixing)
        # The labelled rows' scores are exact, so the whole error falls on the other rows' mean.
        subsample_variances *= (groups.rows / unlabelled.clip(1))[:, None] ** 2

    return [
        _Evidence(
            labelled_rows=labelled,
            unlabelled_rows=unlabelled,
            styles=groups.styles,
            label_mean=label_means[:, i],
            residual_mean=residual_means[:, i],
            score_mean=score_means[:, i],
            subsample_variance=subsample_variances[:, i],
            gap=gaps[i],
            noise=noises[i],
        )
        for i in range(len(shares))
    ]


def _centred_means(sums: np.ndarray, sizes: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """`[G, k]`: each group's mean less the `centre`, or 0 for a group with no such rows."""
    return (sums - sizes[:, None] * centre) / sizes.clip(1)[:, None]


def _bernoulli_variance(share: np.ndarray) -> np.ndarray:
    """The variance of one row's y. It has a floor, so that no class is taken to be impossible."""
    return (share * (1 - share)).clip(0.02)


def _fit_class(evidence: _Evidence, share: np.ndarray) -> _ClassFit:
    """Fits the model under each of the three priors on δ. `share` is that among all rows."""
    row_variance = np.broadcast_to(_bernoulli_variance(share), evidence.label_mean.shape)
    alike = _mixture(evidence, row_variance, _ALIKE_GROUPS)

    # A group with more of a rare class varies more. One that seems to have less may just have been
    # lucky, so the variance is never lowered.
    row_variance = np.maximum(row_variance, _bernoulli_variance(share + alike.unlabelled.mean))
    varied = _mixture(evidence, row_variance, _VARIED_GROUPS)

    if evidence.labelled_rows.any():
        evidence = evidence._replace(styles=_VERDICT_STYLE_FACTOR * evidence.styles)
        style_weights = varied.style_weights
    else:  # Without labels, style cannot be told from δ, so its prior is kept.
        style_weights = _STYLE_SCALE.probabilities.reshape(varied.style_weights.shape)
    unrelated = _mixture(evidence, row_variance, _UNRELATED_GROUPS, style_weights)
    return _ClassFit(varied.unlabelled, unrelated.difference, alike.difference, row_variance)


def _mixture(
    evidence: _Evidence,
    row_variance: np.ndarray,
    difference_scale: _Prior,
    scale_weights: np.ndarray | None = None,
) -> _Mixture:
    """Averages the Gaussian posteriors over the grid of scales. At each point the priors are

        Var δ = (difference scale · difference factor)²,
        Var s = noise · style factor² · ((style scale · the group's style)² + hidden style²).

    The three shared scales get the `scale_weights` if those are given, and else their posterior.
    """
    hidden_style = _HIDDEN_STYLE if evidence.labelled_rows.any() else _NO_HIDDEN_STYLE
    priors = difference_scale, _STYLE_SCALE, hidden_style, _DIFFERENCE_FACTOR, _STYLE_FACTOR
    scale, style_scale, hidden, factor, style_factor = _on_grid([each.values for each in priors])
    log_priors = _on_grid([np.log(each.probabilities) for each in priors])

    difference_prior = (scale * factor) ** 2
    relative_style = (style_scale * evidence.styles) ** 2 + hidden**2
    style_prior = evidence.noise * style_factor**2 * relative_style + 1e-12
    gaussian = _gaussian_posterior(evidence, row_variance, difference_prior, style_prior)

    # Each group has its own factors, so they are summed out before the groups are combined.
    log_joint = gaussian.log_likelihood + sum(log_priors[axis] for axis in _FACTOR_AXES)
    if scale_weights is None:
        by_group = logsumexp(log_joint, axis=_FACTOR_AXES, keepdims=True)
        scale_weights = softmax(by_group.sum(axis=-1, keepdims=True) + sum(log_priors[:3]))
    weights = scale_weights * softmax(log_joint, axis=_FACTOR_AXES)

    unlabelled = _unlabelled_share(evidence, row_variance, gaussian)
    return _Mixture(
        unlabelled=_averaged(weights, unlabelled.mean, unlabelled.variance),
        difference=_averaged(weights, gaussian.difference, gaussian.difference_variance),
        style_weights=scale_weights.sum(axis=0, keepdims=True),
    )


def _on_grid(vectors: list[np.ndarray]) -> list[np.ndarray]:
    """Each vector along its own axis of the grid, with a last axis of length 1 for the groups."""
    return [axis[..., None] for axis in np.ix_(*vectors)]


def _score_variance(evidence: _Evidence, row_variance: np.ndarray) -> np.ndarray:
    """`[G]`: the variance of one unlabelled row's f, with its part of a subsample's error."""
    subsample = evidence.unlabelled_rows * evidence.subsample_variance
    return evidence.gap**2 * row_variance + evidence.noise + subsample


def _gaussian_posterior(
    evidence: _Evidence,
    row_variance: np.ndarray,
    difference_prior: np.ndarray,
    style_prior: np.ndarray,
) -> _Gaussian:
    """Bayesian linear regression for (δ, s), given their prior variances.

    With n labelled rows and m others, a group has three independent measurements:

        label mean ~ N(δ, Var y / n),
        residual mean ~ N(s, noise / n),
        score mean ~ N(gap · δ + s, Var f / m).

    The posterior has the precision P = [[a, b], [b, c]] and the mean μ = P⁻¹ (u, v). The marginal
    log-likelihood is (μᵀ P μ - log(det P · Var δ · Var s)) / 2, up to a constant.
    """
    label_precision = evidence.labelled_rows / row_variance
    residual_precision = evidence.labelled_rows / evidence.noise
    score_precision = evidence.unlabelled_rows / _score_variance(evidence, row_variance)

    a = 1 / difference_prior + label_precision + evidence.gap**2 * score_precision
    b = evidence.gap * score_precision
    c = 1 / style_prior + residual_precision + score_precision
    u = label_precision * evidence.label_mean + b * evidence.score_mean
    v = residual_precision * evidence.residual_mean + score_precision * evidence.score_mean

    determinant = a * c - b**2
    difference = (c * u - b * v) / determinant
    style = (a * v - b * u) / determinant
    log_volume = np.log(determinant * difference_prior * style_prior)
    return _Gaussian(
        difference=difference,
        style=style,
        difference_variance=c / determinant,
        style_variance=a / determinant,
        covariance=-b / determinant,
        log_likelihood=(u * difference + v * style - log_volume) / 2,
    )


def _unlabelled_share(
    evidence: _Evidence, row_variance: np.ndarray, gaussian: _Gaussian
) -> Posterior:
    """The posterior of the m unlabelled rows' own mean y, at each point of the grid.

    That mean is δ plus these rows' sampling error, part of which shows in their scores. With the
    slope of y on f, K = gap · Var y / Var f, and w = 1 - K · gap:

        mean y = w δ + K (score mean - s) + error,        Var error = w · Var y / m.
    """
    slope = evidence.gap * row_variance / _score_variance(evidence, row_variance)
    weight = 1 - slope * evidence.gap
    mean = weight * gaussian.difference + slope * (evidence.score_mean - gaussian.style)
    variance = (
        weight**2 * gaussian.difference_variance
        - 2 * weight * slope * gaussian.covariance
        + slope**2 * gaussian.style_variance
        + weight * row_variance / evidence.unlabelled_rows.clip(1)
    )
    return Posterior(mean, variance)


def _averaged(weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> Posterior:
    """The moments `[G]` of a mixture over the grid."""
    mean = np.sum(weights * means, axis=_GRID_AXES)
    mean_square = np.sum(weights * (variances + means**2), axis=_GRID_AXES)
    return Posterior(mean, (mean_square - mean**2).clip(0))


def _estimates(
    rows: np.ndarray, label_counts: np.ndarray, unlabelled: Posterior, overall: Estimate
) -> list[Estimate]:
    """Each group's shares: its `label_counts` `[G, k]` are certain, and the rest is estimated.

    The unlabelled rows' shares are shifted so that all groups add up to the `overall` shares. An
    interval joins a group's own error and that of the overall shares as independent errors.
    """
    rows = rows[:, None]
    labelled_rows = label_counts.sum(axis=1, keepdims=True)
    unlabelled_rows = rows - labelled_rows
    all_unlabelled = max(unlabelled_rows.sum(), 1)
    weights = unlabelled_rows / all_unlabelled
    # All of the overall shares' error lies in the unlabelled rows, where it is this much larger.
    inflation = rows.sum() / all_unlabelled

    share_of_all_unlabelled = inflation * overall.shares - label_counts.sum(axis=0) / all_unlabelled
    mean = unlabelled.mean - np.sum(weights * unlabelled.mean, axis=0) + share_of_all_unlabelled
    # For independent x, Var(xᵍ - Σ w x) = (1 - 2 wᵍ) Var xᵍ + Σ w² Var x.
    variance = (1 - 2 * weights) * unlabelled.variance
    variance += np.sum(weights**2 * unlabelled.variance, axis=0)
    margin = ndtri((1 + overall.level) / 2) * np.sqrt(variance.clip(0))
    low = mean - np.hypot(margin, inflation * (overall.shares - overall.low))
    high = mean + np.hypot(margin, inflation * (overall.high - overall.shares))

    mean = _raked(mean.clip(1e-6), weights, share_of_all_unlabelled.clip(1e-6))
    # Style may have pushed an estimate below 0 or above 1, where clipping would leave its interval
    # no width. So half of the margin is kept around the clipped estimate.
    low, high = np.minimum(low, mean - margin / 2), np.maximum(high, mean + margin / 2)

    def with_labels(shares: np.ndarray) -> np.ndarray:
        return (label_counts + unlabelled_rows * shares.clip(0, 1)) / rows

    mean, low, high = with_labels(mean), with_labels(low), with_labels(high)
    return [
        Estimate(mean[g], low[g], high[g], overall.level, int(labelled_rows[g, 0]))
        for g in range(len(rows))
    ]


def _raked(shares: np.ndarray, weights: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """Scales shares `[G, k]` until each row sums to 1, and their weighted mean is `overall`.

    Without this, clipping a group at 0 would leave the groups' mean above the headline.
    """
    for _ in range(100):
        shares = shares * overall / np.sum(weights * shares, axis=0).clip(1e-12)
        shares /= shares.sum(axis=1, keepdims=True)
    return shares
