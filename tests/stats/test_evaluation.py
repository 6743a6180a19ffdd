import numpy as np
import pytest
from sklearn import metrics

from saim2_jax.stats.evaluation import _agresti_min, evaluate


def outcome(both, only_adapted, only_unadapted, neither):
    """The evaluation of two models that get these numbers of rows right."""
    right = np.repeat(
        [[1, 1], [1, 0], [0, 1], [0, 0]], [both, only_adapted, only_unadapted, neither], 0
    )
    truth = np.arange(len(right)) % 2
    return evaluate(truth, *(np.where(model, truth, 1 - truth) for model in right.T), ["a", "b"])


def test_scores_match_scikit_learn():
    truth, adapted, unadapted = np.random.default_rng(0).integers(3, size=(3, 200))
    result = evaluate(truth, adapted, unadapted, "abc")
    for scores, predicted in (result.adapted, adapted), (result.unadapted, unadapted):
        assert scores.confusion == metrics.confusion_matrix(truth, predicted).tolist()
        assert scores.accuracy == pytest.approx(100 * metrics.accuracy_score(truth, predicted))
        macro_f1 = metrics.f1_score(truth, predicted, average="macro")
        assert scores.macro_f1 == pytest.approx(100 * macro_f1)
        by_class = metrics.precision_recall_fscore_support(truth, predicted, average=None)
        expected = np.transpose(by_class)
        per_class = [list(vars(row).values()) for row in scores.per_class.values()]
        np.testing.assert_allclose(per_class, expected * [100, 100, 100, 1])


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        ((150, 25, 5, 20), "better"),
        ((150, 5, 25, 20), "worse"),
        ((150, 16, 14, 20), "undecided"),
        ((150, 0, 0, 50), "undecided"),
        ((0, 4, 0, 0), "undecided"),
        ((1, 0, 0, 0), "undecided"),
    ],
)
def test_verdicts(counts, verdict):
    result = outcome(*counts)
    assert result.accuracy_gain.verdict == result.macro_f1_gain.verdict == verdict
    assert result.accuracy_gain.points == pytest.approx(100 * (counts[1] - counts[2]) / sum(counts))


@pytest.mark.parametrize(
    ("rows", "win", "loss"), [(50, 0.1, 0.1), (200, 0.1, 0.04), (2000, 0.02, 0.01)]
)
def test_the_interval_covers_the_true_gain_95_times_in_100(rows, win, loss):
    samples = np.random.default_rng(0).multinomial(rows, [win, loss, 1 - win - loss], 2000)
    low, high = np.transpose([_agresti_min(wins, losses, rows) for wins, losses, _ in samples])
    assert np.mean((low <= 100 * (win - loss)) & (100 * (win - loss) <= high)) == pytest.approx(
        0.95, abs=0.02
    )


def test_on_balanced_classes_the_bootstrap_agrees_with_the_formula():
    result = outcome(700, 120, 60, 120)
    assert result.macro_f1_gain.low == pytest.approx(result.accuracy_gain.low, abs=0.3)
    assert result.macro_f1_gain.high == pytest.approx(result.accuracy_gain.high, abs=0.3)
