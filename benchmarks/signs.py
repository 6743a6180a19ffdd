"""How well do signs that need no target labels foretell the real gain from adapting?

python -m benchmarks.signs

saim2_plus runs without its fallback on development tasks, many of them made hard on purpose. The
gain is its macro-F1 less that of source_only, each an ensemble of two seeds as in `saim2 fit`.
"""

import jax
import jax.numpy as jnp
import numpy as np
import scipy.stats
from sklearn.metrics import roc_auc_score

from benchmarks.development import PAIRS, Condition, SkewedTask, skewed_task
from benchmarks.runs import markdown
from saim2_jax.core.linear.guidance import Study
from saim2_jax.core.pseudo_dataset import draw_pseudo_batch
from saim2_jax.core.sliced_wasserstein import random_directions, sliced_wasserstein
from saim2_jax.methods import make_method
from saim2_jax.methods.contract import Method
from saim2_jax.methods.priors import resolve_prior
from saim2_jax.methods.problem import Matrix, Problem
from saim2_jax.methods.saim2 import Adaptation, Saim2
from saim2_jax.methods.saim2_plus import Saim2Plus
from saim2_jax.methods.signs import Signs
from saim2_jax.training.groups import unstack
from saim2_jax.training.inference import embed, predict
from saim2_jax.training.loop import Trained, train
from saim2_jax.training.placement import place_problem

SEEDS = range(2)
_prepare, _distance = jax.jit(Adaptation.prepare), jax.jit(sliced_wasserstein)
_HARM = -1.0  # Points of macro-F1.
_SHORT_SENTENCES = [("MR", "baby"), ("MR", "music"), ("baby", "MR"), ("music", "MR")]
# Each is pairs of domains, a condition, and the target_prior.
CASES = {
    "balanced": (PAIRS, Condition(), "estimate"),
    "85% positive": (PAIRS, Condition(positive_share=0.85), "estimate"),
    "85% positive, told balanced": (PAIRS, Condition(positive_share=0.85), "source"),
    "to or from short sentences": (_SHORT_SENTENCES, Condition(), "estimate"),
    "40 target rows": (PAIRS, Condition(pool_rows=40), "estimate"),
    "150 + 150 rows": (PAIRS, Condition(150, 150), "estimate"),
    "150 + 150 rows, 85% positive": (PAIRS, Condition(150, 150, 0.85), "estimate"),
}


def theorem_terms(method: Method, problem: Problem, trained: Trained) -> dict[str, float]:
    """The measurable terms of Theorem 1, for the first seed right after its adaptation."""
    key, adapted = jax.random.key(0), trained.stages[1].params
    stage = Saim2().plan(problem).stages[1]
    pretrained = unstack(trained.stages[0].params, 1)[0]
    anchor = _prepare(stage, key, pretrained, place_problem(problem))
    assumed = np.array(list(trained.findings["target_shares"].values()))

    def distance(rows: Matrix, shares: np.ndarray) -> float:
        pseudo, _ = draw_pseudo_batch(key, anchor.pseudo_dataset, jnp.asarray(shares), 1000)
        directions = random_directions(key, 64, pseudo.shape[1])
        return float(_distance(embed(method, adapted, rows)[0], pseudo, directions))

    predicted = predict(method, adapted, problem.source)[0].argmax(axis=1)
    return {
        "Theorem 1: low source error": -np.mean(predicted != problem.labels),
        "Theorem 1: low SWD(source, pseudo)": -distance(problem.source, problem.source_shares),
        "Theorem 1: low SWD(target, pseudo)": -distance(problem.target, assumed),
    }


def after_self_training(problem: Problem, prior: str) -> tuple[float, float]:
    """The teacher's reverse validation, and the share of the target's labels that it changed."""
    study, rounds = Study(problem.source, problem.labels, problem.target), Saim2Plus.teacher_rounds
    shares = resolve_prior(prior, problem)
    before, after = (study.guidance(shares, n).labels.argmax(axis=1) for n in (0, rounds))
    return study.reverse_accuracy(shares, rounds), float(np.mean(before != after))


def measure(task: SkewedTask, prior: str) -> dict[str, float]:
    """The gains, and the signs, each turned so that more should be better."""
    method = make_method("saim2_plus", target_prior=prior, fallback=False)
    baseline, problem = make_method("source_only"), task.problem
    trained = train(method, problem, SEEDS)
    signs = Signs(**trained.findings["signs"])
    guarded = train(method.replace(fallback=True), problem, SEEDS) if signs.show_harm else trained
    unadapted, plain, with_fallback = (
        task.macro_f1(predict(chosen, result.params, task.test))
        for chosen, result in [
            (baseline, train(baseline, problem, SEEDS)),
            (method, trained),
            (method, guarded),
        ]
    )
    first, second = predict(method, trained.params, problem.target).argmax(axis=2)
    after, labels_changed = after_self_training(problem, prior)
    return {
        "gain": plain - unadapted,
        "gain with fallback": with_fallback - unadapted,
        "fell back": signs.show_harm,
        "Reverse validation, after": after,
        "Reverse validation, after less before": after - signs.reverse_accuracy_before,
        "Source accuracy": signs.source_accuracy,
        "Few labels changed": -labels_changed,
        "Small error of the estimated shares": -(signs.share_error or 0),
        "Assumed and estimated shares agree": -signs.share_conflict,
        "Seeds agree": np.mean(first == second),
        "No class collapse": min(first.mean(), 1 - first.mean()),
        **theorem_terms(method, problem, trained),
    }


def main() -> None:
    cases = [["Case", "Tasks", "Gain", "Gain with fallback", "Harmed", "Fell back"]]
    measured = []
    for title, (pairs, condition, prior) in CASES.items():
        tasks = [measure(skewed_task(pair, condition), prior) for pair in pairs]
        gains = [np.mean([task[name] for task in tasks]) for name in ("gain", "gain with fallback")]
        counts = [sum(task["gain"] < _HARM for task in tasks)]
        counts.append(int(sum(task["fell back"] for task in tasks)))
        cases.append([title, str(len(tasks)), *(f"{g:+.1f}" for g in gains), *map(str, counts)])
        measured += tasks
    print(markdown(cases))

    columns = {name: np.array([task[name] for task in measured], float) for name in measured[0]}
    gain, harmed = columns["gain"], columns["gain"] < _HARM
    rows = [["Sign", "Rank correlation with the gain", "AUC for harm"]]
    for name in list(columns)[3:]:
        correlation = scipy.stats.spearmanr(columns[name], gain).statistic
        rows.append([name, f"{correlation:+.2f}", f"{roc_auc_score(harmed, -columns[name]):.2f}"])
    print(f"\n{markdown(rows)}")


if __name__ == "__main__":
    main()
