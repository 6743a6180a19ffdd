"""Pretrained encoders under the paper's protocol.

    python -m benchmarks.encoders choose
    python -m benchmarks.encoders tuned --tasks K2E --layers 2 --steps 125

`choose` picks the frozen features and the leading method of the experiment `encoders`, on four
development domains. `tuned` is the published paper's variant: the encoder's top layers are first
trained on the source, and SAIM² then runs on its frozen vectors. With a GPU, give it all twelve
tasks and `--layers 10`.
"""

import argparse
import dataclasses
import itertools
from collections.abc import Sequence

import jax
import numpy as np

from benchmarks.pages import markdown
from saim2_jax.datasets.fdu_mtl import FDU_MTL
from saim2_jax.datasets.locations import DataFiles
from saim2_jax.datasets.tasks import TaskSpec
from saim2_jax.experiments.tasks import load_task
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.matrices import Matrix
from saim2_jax.features.problem import Problem
from saim2_jax.linear.preparing import Material, prepare
from saim2_jax.methods.registry import make_method
from saim2_jax.training.fitting import Ensemble, unit_scale
from saim2_jax.training.loop import train
from saim2_jax.training.tuning import TUNED, domains_of

_DOMAINS, _ROWS = ("apparel", "camera_photo", "music", "software"), 600
_FEATURES = (
    *("english", "english-large", "english+english-large", "english+english-large+tfidf"),
    *("english-largest", "english-largest+tfidf", "english+english-large+english-largest+tfidf"),
)
_METHODS = "logistic", "saim2", "self_training"
_TUNING_BATCH, _HEAD_STEPS = 32, 500  # The head learns alone first, so it does not mislead layers.


def accuracy(name: str, problem: Problem, rows: Matrix, labels: np.ndarray, seeds: int) -> float:
    scale = unit_scale(problem.source)
    trained = train(make_method(name), problem, range(seeds), scale=scale)
    predicted = Ensemble(trained.method, trained.params, scale).by_seed(rows).argmax(axis=2)
    return 100 * float(np.mean(predicted == labels))


def choose() -> None:
    files = DataFiles(FDU_MTL, None)
    whole = (files.read(domain, "source") for domain in _DOMAINS)
    splits = [each.take(np.random.default_rng(0).permutation(each.size)[:_ROWS]) for each in whole]
    pairs = list(zip(splits, splits[1:] + splits[:1], strict=True))
    table = [["", *_METHODS]]
    for features in _FEATURES:
        request, found = FeatureRequest(features, is_private=False, bits=8), []
        for name, (source, target) in itertools.product(_METHODS, pairs):
            material = Material(source.documents, source.labels, target.documents, FDU_MTL.classes)
            _, problem = prepare(request, material, make_method(name).takes_examples)
            found.append(accuracy(name, problem, problem.target, target.labels, seeds=1))
        means = np.reshape(found, (len(_METHODS), -1)).mean(axis=1)
        table.append([features, *(f"{mean:.2f}" for mean in means)])
    print(markdown(table))


def tuned(tasks: Sequence[str], layers: int, steps: int) -> None:
    table = [["", "Source only", "SAIM²", "Source only, tuned", "SAIM², tuned"]]
    tuner = make_method("source_only", steps=_HEAD_STEPS + steps, batch_size=_TUNING_BATCH)
    for name in tasks:
        spec = TaskSpec("sorted_data_acl", name, "english", tune_layers=layers, tune_steps=steps)
        task = load_task(dataclasses.replace(spec, encoder_bits=8))
        assert task.test_labels is not None
        frozen = task.problem.replace(tuning=None)
        weights = jax.tree.map(lambda leaf: leaf[0], train(tuner, task.problem, [0]).params[TUNED])
        source, target = (rows.features(weights) for rows in domains_of(task.problem))
        found = [
            # The pool is the test set, in the same order.
            accuracy(method, problem, problem.target, task.test_labels, seeds=3)
            for problem in (frozen, frozen.replace(source=source, target=target))
            for method in ("source_only", "saim2")
        ]
        table.append([name, *(f"{value:.2f}" for value in found)])
    print(markdown(table))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("what", choices=["choose", "tuned"])
    parser.add_argument("--tasks", nargs="+", default=["K2E"])
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--steps", type=int, default=125)
    given = parser.parse_args()
    if given.what == "choose":
        choose()
    else:
        tuned(given.tasks, given.layers, given.steps)
