"""Chooses a method's settings on the development tasks, with the same effort for every method.

    python -m benchmarks.tune saim2 alignment_only source_only tat-msda

A method gets 20 trials of one seed on 7 tasks: 10 drawn at random from its search space, then 10
that each change one or two settings of the best so far. A trial's score is the mean of its
accuracies on the pool and on the 400 test rows, which alone would be too noisy. Trials are kept in
benchmarks/results/tuning/, so a rerun resumes. NAME-msda tunes a method anew on mSDA's features.

The methods that read words in order are slower and need a larger pool. They get 6 trials, half of
them random, on the 2 pooled tasks.
"""

import functools
import json
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.development import PAIRS, POOLED, DevelopmentTask, development_task, pooled_task
from saim2_jax.core.networks import Params
from saim2_jax.errors import InputError
from saim2_jax.features.contract import MSDA, TFIDF
from saim2_jax.io.files import atomic_file
from saim2_jax.methods import make_method
from saim2_jax.methods.contract import Method
from saim2_jax.training.inference import predict
from saim2_jax.training.loop import train

TRIALS, WORD_ORDER_TRIALS = 20, 6
RESULTS = Path(__file__).parent / "results" / "tuning"

Settings = dict[str, Any]
Space = dict[str, list[Any]]
# The first value of every setting makes the first trial.
_ADAPTATION: Space = {
    "steps": [800, 400, 1500],
    "learning_rate": [3e-3, 1e-3, 1e-2],
    "weight_decay": [1e-4, 3e-5, 3e-4, 1e-3],
    "pretrain_steps": [500, 200],
    "pretrain_weight_decay": [1e-5, 1e-6, 3e-5],
}
_JOINT: Space = {
    "steps": [600, 300, 1200],
    "learning_rate": [3e-3, 1e-3, 1e-2],
    "weight_decay": [1e-5, 3e-5, 1e-4],
}
_TRI_TRAINING: Space = {
    "threshold": [0.9, 0.5, 0.7, 0.8, 0.95],
    "penalty_weight": [0.01, 0.001, 0.1],
    "rounds": [8, 2, 4, 16],
    "learning_rate": [1e-3, 3e-4, 3e-3, 1e-2],
    "weight_decay": [1e-5, 3e-5, 1e-4],
    "pretrain_steps": [150, 50, 100, 300],
}
_PIVOTS: Space = {
    "pivots": [200, 400],
    "pivot_odds": [2.0, 1.7, 2.5],
    "pivot_steps": [2100, 4200],
    "pivot_learning_rate": [1e-2, 2e-2],
    "word_dropout": [0.3, 0.5],
    "steps": [400, 800],
    "learning_rate": [3e-3, 1e-2],
    "weight_decay": [1e-3, 1e-2],
}
SEARCH_SPACES: dict[str, Space] = {
    "source_only": {
        "steps": [300, 100, 200, 500, 1000, 2000],
        "learning_rate": [3e-3, 3e-4, 1e-3, 1e-2],
        "weight_decay": [1e-5, 0.0, 1e-6, 3e-5, 1e-4],
    },
    "logistic": {
        "steps": [500, 100, 200, 1000],
        "learning_rate": [0.03, 0.01, 0.1],
        "weight_decay": [1e-4, 1e-5, 3e-5, 3e-4, 1e-3],
    },
    "alignment_only": {"swd_weight": [100.0, 10.0, 30.0, 300.0, 1000.0], **_ADAPTATION},
    "saim2": {"swd_weight": [100.0, 10.0, 30.0, 300.0, 1000.0], **_ADAPTATION},
    "dann": {
        "domain_weight": [1.0, 0.1, 0.3, 3.0],
        "discriminator_units": [32, 0],
        "discriminator_learning_rate": [3e-2, 3e-3, 1e-2],
        "steps": [600, 300, 1200],
        "learning_rate": [3e-3, 1e-3, 1e-2],
        "weight_decay": [1e-5, 3e-5, 1e-4],
    },
    "cmd": {
        "cmd_weight": [1.0, 0.3, 2.0, 4.0],
        "batch_size": [300, 128],
        "steps": [400, 200, 800],
        "learning_rate": [0.03, 0.01, 0.02, 0.05],
        "weight_decay": [1e-5, 0.0, 3e-5, 1e-4],
    },
    "dsn": {
        "similarity_weight": [1.0, 0.3, 3.0, 10.0],
        "reconstruction_weight": [0.1, 0.01, 1.0],
        "difference_weight": [0.05, 0.005, 0.5],
        "steps": [200, 100, 400],
        "learning_rate": [3e-3, 1e-2],
        "weight_decay": [1e-5, 3e-5, 1e-4],
    },
    "tat": {
        "domain_rate": [0.1, 0.01, 0.03, 0.3, 1.0],
        "class_rate": [1e-4, 1e-5, 1e-3],
        "consistency_weight": [10.0, 1.0, 3.0, 30.0],
        "steps": [300, 150, 600],
        "learning_rate": [3e-3, 1e-2],
        "weight_decay": [1e-4, 1e-5, 3e-5, 3e-4],
    },
    "coral": {"coral_weight": [1e4, 1e3, 1e5, 1e6], **_JOINT},
    "cdan": {
        "domain_weight": [1.0, 0.1, 0.3, 3.0],
        "discriminator_learning_rate": [3e-2, 3e-3, 1e-2],
        **_JOINT,
    },
    "mdd": {"mdd_weight": [0.1, 0.03, 0.3, 1.0], "margin": [4.0, 1.0, 2.0], **_JOINT},
    "mcc": {"mcc_weight": [1.0, 0.1, 0.3, 3.0], "temperature": [2.5, 1.0, 5.0], **_JOINT},
    "shot": {
        "label_weight": [0.3, 0.1, 1.0],
        "steps": [300, 100, 800],
        "learning_rate": [3e-3, 3e-4, 1e-3, 1e-2],
        "weight_decay": [1e-4, 1e-5, 3e-4, 1e-3],
        "pretrain_steps": [500, 200],
        "pretrain_weight_decay": [1e-5, 1e-6, 3e-5],
    },
    "asym": _TRI_TRAINING,
    "mt_tri": _TRI_TRAINING,
    "lstm_cnn": {
        "steps": [400, 200, 800],
        "learning_rate": [1e-2, 3e-3, 3e-2],
        "weight_decay": [1e-3, 0.0, 1e-2],
        "word_dropout": [0.3, 0.0, 0.5, 0.7],
    },
    "pblm": _PIVOTS,
    "trl": _PIVOTS,
}
# mSDA's rows are dense and have far fewer directions, so they may want a larger penalty.
SEARCH_SPACES |= {
    f"{name}-{MSDA}": SEARCH_SPACES[name] | {"weight_decay": [1e-4, 1e-5, 3e-5, 3e-4, 1e-3]}
    for name in ("source_only", "logistic", "dann", "tat")
}


def accuracies_on(task: DevelopmentTask, method: Method, params: Params) -> list[float]:
    """On the pool and on the test rows."""
    scored = (task.problem.target, task.pool_labels), (task.test, task.test_labels)
    return [np.mean(predict(method, params, x).argmax(axis=2) == y) for x, y in scored]


def accuracies_on_pairs(method: Method, features: str = TFIDF) -> list[float]:
    accuracies = []
    for task in (development_task(*pair, features) for pair in PAIRS):
        accuracies += accuracies_on(task, method, train(method, task.problem, seeds=[0]).params)
    return accuracies


def accuracies_on_pooled(method: Method, pool_rows: int | None = None) -> list[float]:
    accuracies = []
    for source_domain in POOLED:
        problem, rows, labels = pooled_task(source_domain, method.token_limits(), pool_rows)
        params = train(method, problem, seeds=[0]).params
        accuracies.append(np.mean(predict(method, params, rows).argmax(axis=2) == labels))
    return accuracies


def development_score(name: str, settings: Settings) -> float:
    name, _, features = name.partition("-")
    method = make_method(name, **settings)
    try:
        if method.token_limits():
            return 100 * float(np.mean(accuracies_on_pooled(method)))
        return 100 * float(np.mean(accuracies_on_pairs(method, features or TFIDF)))
    except InputError:  # It diverged.
        return 0.0


def next_settings(space: Space, trials: list[dict[str, Any]], random_trials: int) -> Settings:
    rng = random.Random(len(trials))
    settings = {name: values[0] for name, values in space.items()}
    while settings in [trial["settings"] for trial in trials]:
        if len(trials) < random_trials:
            changed = list(space)
        else:
            settings = dict(max(trials, key=lambda trial: trial["score"])["settings"])
            changed = rng.sample(list(space), rng.choice([1, 2]))
        settings |= {name: rng.choice(space[name]) for name in changed}
    return settings


def write_trials(path: Path, trials: list[dict[str, Any]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(path) as file:
        file.write(("[\n" + ",\n".join(map(json.dumps, trials)) + "\n]\n").encode())


def search(
    path: Path, space: Space, score: Callable[[Settings], float], count: int, random_trials: int
) -> None:
    """Adds trials to those in `path` until there are `count`."""
    trials = json.loads(path.read_text()) if path.exists() else []
    while len(trials) < count:
        settings = next_settings(space, trials, random_trials)
        trials.append({"score": round(score(settings), 2), "settings": settings})
        print(path.stem, trials[-1], flush=True)
        write_trials(path, trials)
    print("Best for", path.stem, max(trials, key=lambda trial: trial["score"]))


def tune(name: str) -> None:
    count = WORD_ORDER_TRIALS if make_method(name.partition("-")[0]).token_limits() else TRIALS
    score = functools.partial(development_score, name)
    search(RESULTS / f"{name}.json", SEARCH_SPACES[name], score, count, count // 2)


if __name__ == "__main__":
    for method_name in sys.argv[1:] or SEARCH_SPACES:
        tune(method_name)
