"""Chooses a method's settings on the development tasks, with the same effort for every method.

    python -m benchmarks.tune saim2 alignment_only source_only tat-msda

A method gets 20 trials of one seed on 7 tasks: the first values of its `search_space`, 9 random
draws from that, and then 10 that each change one or two settings of the best so far. A trial's
score is the mean of its accuracies on the pool and on the 400 test rows, which alone would be too
noisy. Trials are kept in benchmarks/results/tuning/, so a rerun resumes. NAME-msda tunes a method
anew on mSDA's features.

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
from saim2_jax.methods.contract import Method
from saim2_jax.methods.registry import METHODS, make_method
from saim2_jax.methods.settings import SearchSpace
from saim2_jax.training.inference import predict
from saim2_jax.training.loop import train

TRIALS, WORD_ORDER_TRIALS = 20, 6
RESULTS = Path(__file__).parent / "results" / "tuning"

Settings = dict[str, Any]
NAMES = [name for name in METHODS if name not in ("self_training", "saim2_plus")]
NAMES += [f"{name}-{MSDA}" for name in ("source_only", "logistic", "dann", "tat")]
# mSDA's rows are dense and have far fewer directions, so they may want a larger penalty.
_ON_MSDA: SearchSpace = {"weight_decay": [1e-4, 1e-5, 3e-5, 3e-4, 1e-3]}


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


def next_settings(space: SearchSpace, trials: list[dict[str, Any]], random_trials: int) -> Settings:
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
    path: Path,
    space: SearchSpace,
    score: Callable[[Settings], float],
    count: int,
    random_trials: int,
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
    method, _, features = name.partition("-")
    count = WORD_ORDER_TRIALS if make_method(method).token_limits() else TRIALS
    space = make_method(method).search_space() | (_ON_MSDA if features else {})
    score = functools.partial(development_score, name)
    search(RESULTS / f"{name}.json", space, score, count, count // 2)


if __name__ == "__main__":
    for method_name in sys.argv[1:] or NAMES:
        tune(method_name)
