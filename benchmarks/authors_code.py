"""What the choices in a co-author's public code are worth (digbose92/SAIM2, commit 4bab7fe).

    python -m benchmarks.authors_code choices
    python -m benchmarks.authors_code diagnostics

`choices` tries that code's settings on the development tasks. `diagnostics` measures two things
that it does with the target's true labels: drawing each batch evenly from the classes, and
reporting the best step by test accuracy. Both use labels that a method never has, so their figures
are no results.
"""

import itertools
import sys
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.development import PAIRS, development_task
from benchmarks.pages import markdown
from benchmarks.tune import accuracies_on
from saim2_jax.core.networks import Params, classify
from saim2_jax.core.sparse import Rows
from saim2_jax.datasets.catalogue import AMAZON_TASKS, find_task
from saim2_jax.datasets.locations import DataFiles
from saim2_jax.datasets.skew import skewed_rows
from saim2_jax.datasets.tasks import TaskSpec
from saim2_jax.experiments.tasks import load_task
from saim2_jax.methods.contract import Terms
from saim2_jax.methods.problem import Batch, Data
from saim2_jax.methods.registry import make_method
from saim2_jax.methods.saim2 import Adaptation, Saim2
from saim2_jax.methods.settings import static
from saim2_jax.training.loop import Trained, TrainOptions, resume, train
from saim2_jax.training.placement import place_rows

_SEEDS = range(2)
_SCORED_EVERY = 20  # Steps. That code scores every step, and so gains a little more.
_THEIRS: dict[str, dict[str, Any]] = {
    "λ = 200 on the mean": {"swd_weight": 200.0},
    "ReLU": {"activation": "relu"},
    "τ = 0.95": {"tau": 0.95},
    "No SWD term for the source": {"without": "source_swd"},
}


def choices() -> None:
    together = {name: value for choice in _THEIRS.values() for name, value in choice.items()}
    no_penalty = {"weight_decay": 0.0, "pretrain_weight_decay": 0.0}
    rows = {"Ours": {}, **_THEIRS, "All four": together, "Ours, with no L2 penalty": no_penalty}
    table = [["", "Pool", "Test rows"]]
    for title, settings in rows.items():
        method, tasks = make_method("saim2", **settings), (development_task(*p) for p in PAIRS)
        found = [accuracies_on(t, method, train(method, t.problem, _SEEDS).params) for t in tasks]
        table.append([title, *(f"{100 * value:.2f}" for value in np.mean(found, axis=0))])
    print(markdown(table))


class Peeking(Adaptation, kw_only=True):
    """Eq. 6 with access to the target's labels. It keeps the test accuracy along the way."""

    test: Rows
    test_labels: np.ndarray
    by_class: np.ndarray  # [M], the pool's rows with the negative ones first
    negatives: np.ndarray  # their number
    is_balanced: np.ndarray
    scored_steps: int = static()

    def prepare(self, key: jax.Array, params: Params, data: Data) -> Any:
        return super().prepare(key, params, data), jnp.zeros(self.scored_steps)

    def terms(self, params: Params, context: Any, key: jax.Array, data: Data) -> Terms:
        keys, half, pool = jax.random.split(key, 5), self.batch_size // 2, len(self.by_class)
        source = jax.random.randint(keys[0], (self.batch_size,), 0, len(data.labels))
        first = np.repeat([0, 1], half) * self.negatives
        end = jnp.where(first > 0, pool, self.negatives)
        evenly = jax.random.randint(keys[1], first.shape, first, end)
        at_random = jax.random.randint(keys[2], first.shape, 0, pool)
        target = self.by_class[jnp.where(self.is_balanced, evenly, at_random)]
        rows = data.features[jnp.concatenate([source, len(data.labels) + target])]
        batch = Batch(rows, data.labels[source], target)
        return self.objective(params, context[0], keys[3:], batch, data.embed(params, rows))

    def update(self, params: Params, context: Any, key: jax.Array, data: Data) -> Any:
        anchor, accuracies = context
        assert data.step is not None
        number, rest = divmod(data.step, _SCORED_EVERY)

        def scored() -> jax.Array:
            predicted = classify(params, data.embed(params, self.test)).argmax(axis=1)
            return accuracies.at[number].set(100 * jnp.mean(predicted == self.test_labels))

        return anchor, jax.lax.cond(rest == _SCORED_EVERY - 1, scored, lambda: accuracies)

    def kept_arrays(self, context: Any) -> dict[str, Any]:
        return {"accuracies": context[1]}

    def warnings(self, context: Any, classes: Any) -> list[str]:
        return []


def pool_labels(spec: TaskSpec) -> np.ndarray:
    """The true labels of a task's pool, which `load_task` withholds."""
    dataset, _, target = find_task(spec.dataset, spec.task, None)
    files = DataFiles(dataset, None)
    pool = files.read(target, "pool")
    pool = pool.take(skewed_rows(pool, spec.target_positive_share, 2, "target"))
    return np.asarray(pool.joined(files.read(target, "test")).labels)


def peeking_accuracies(spec: TaskSpec) -> list[float]:
    """At the last step and at the best, with random batches and then with balanced ones."""
    task, method = load_task(spec), Saim2()
    labels = pool_labels(spec)[: task.problem.target.shape[0]]
    pretrained: Trained = train(method, task.problem, _SEEDS, TrainOptions(phase="pretrain"))
    found = []
    for is_balanced in False, True:
        stage = method.make_stage(
            Peeking,
            target_shares=None,
            without=None,
            test=place_rows(task.test, "sparse"),
            test_labels=task.test_labels,
            by_class=np.argsort(labels, kind="stable"),
            negatives=np.sum(labels == 0),
            is_balanced=np.array(is_balanced),
            scored_steps=method.steps // _SCORED_EVERY,
        )
        trained = resume(pretrained._replace(planned=[pretrained.planned[0], stage]), task.problem)
        kept = trained.stages[-1].kept
        assert kept is not None
        curves = kept["accuracies"]
        found += [curves[:, -1].mean(), curves.max(axis=1).mean()]
    return found


def diagnostics() -> None:
    table = [["Pool", "Test texts", "As we run it", "Best step", "Balanced batches", "Both"]]
    for share, transductive in itertools.product((None, 0.9), (False, True)):
        specs = (
            TaskSpec("amazon5k", task, transductive=transductive, target_positive_share=share)
            for task in AMAZON_TASKS
        )
        means = np.mean([peeking_accuracies(spec) for spec in specs], axis=0)
        titles = "90/10" if share else "balanced", "in the pool" if transductive else "unseen"
        table.append([*titles, *(f"{mean:.2f}" for mean in means)])
    print(markdown(table))


if __name__ == "__main__":
    {"choices": choices, "diagnostics": diagnostics}[sys.argv[1]]()
