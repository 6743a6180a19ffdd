"""What a run can add to its result: studies of the embedding, before and after adaptation.

They read test labels, of finished models only, and nothing is trained or chosen by them.
"""

import importlib.util
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.core.networks import Params
from saim2_jax.errors import InputError
from saim2_jax.experiments import geometry
from saim2_jax.experiments.geometry import Cloud
from saim2_jax.experiments.tasks import Task
from saim2_jax.features.matrices import Matrix
from saim2_jax.methods.contract import Method
from saim2_jax.training.fitting import Fitted
from saim2_jax.training.tuning import domains_of

ANALYSES = ("geometry", "umap")
_PANEL_POINTS = 1000


class Snapshot(NamedTuple):
    """One seed's embeddings at one time."""

    classifier: Params
    source: Cloud
    source_test: Cloud
    pool: np.ndarray
    test: Cloud
    pseudo: Cloud | None  # if the method draws one


def check_analyses(names: Sequence[str], method: Method) -> None:
    """Raises `InputError` for an analysis that cannot be made, before any training is wasted.

    Args:
        names: The analyses that were asked for.
        method: The method to be analysed.
    """
    if unknown := sorted(set(names) - set(ANALYSES)):
        known = ", ".join(ANALYSES)
        raise InputError(f"Unknown analysis {unknown[0]!r}. The analyses are {known}.")
    if "umap" in names and not importlib.util.find_spec("umap"):
        raise InputError('UMAP is an extra. In the checkout, run: pip install -e ".[figures]"')
    if names and type(method).predict is not Method.predict:
        raise InputError(f"The analyses need one softmax layer, and {method.name} has other ways.")


def analyse(names: Sequence[str], fitted: Fitted, task: Task, path: str) -> dict[str, Any]:
    """The analyses' entries for a run's result, as JSON.

    Args:
        names: Some of `ANALYSES`.
        fitted: The trained method.
        task: With its test labels and its `source_test`.
        path: One of `placement.PATHS`.
    """
    found: dict[str, Any] = {}
    if "geometry" in names:
        by_seed = [list(map(_measure, pair)) for pair in _snapshots(fitted, task, path)]
        found["geometry"] = {
            when: {name: [seed[index][name] for seed in by_seed] for name in by_seed[0][index]}
            for index, when in enumerate(("before", "after"))
        }
    if "umap" in names:
        before, after = next(_snapshots(fitted, task, path))
        panels = {"source": before.source_test, "pseudo": before.pseudo}
        panels |= {"target_before": before.test, "target_after": after.test}
        found["umap"] = project({name: cloud for name, cloud in panels.items() if cloud})
    return found


def project(panels: dict[str, Cloud]) -> dict[str, list[list[list[float]]]]:
    """A sample of each panel in two dimensions, class by class. One UMAP is fitted to them all.

    Args:
        panels: Labelled embeddings, by the panel's name.
    """
    rng = np.random.default_rng(0)
    samples = {}
    for name, cloud in panels.items():
        rows = rng.permutation(len(cloud.labels))[:_PANEL_POINTS]
        samples[name] = Cloud(cloud.points[rows], cloud.labels[rows])
    with warnings.catch_warnings(action="ignore"):  # UMAP warns of TensorFlow and of one core.
        from umap import UMAP

        plane = UMAP(random_state=0).fit_transform(np.vstack([c.points for c in samples.values()]))
    parts = np.split(
        np.float64(plane).round(2), np.cumsum([len(c.labels) for c in samples.values()])
    )
    classes = range(1 + max(cloud.labels.max() for cloud in panels.values()))
    return {
        name: [part[cloud.labels == label].tolist() for label in classes]
        for (name, cloud), part in zip(samples.items(), parts, strict=False)
    }


def _measure(at: Snapshot) -> dict[str, float]:
    measures = {
        "target_error": geometry.error(at.classifier, at.test),
        "source_error": geometry.error(at.classifier, at.source_test),
        "source_to_target": geometry.distance(at.source.points, at.pool),
        "source_margin": float(np.median(geometry.margins(at.classifier, at.source_test))),
        "target_margin": float(np.median(geometry.margins(at.classifier, at.test))),
        "source_separation": geometry.separation(at.source_test),
        "target_separation": geometry.separation(at.test),
        "effective_rank": geometry.effective_rank(at.pool),
    }
    if at.pseudo:
        measures["source_to_pseudo"] = geometry.distance(at.source.points, at.pseudo.points)
        measures["target_to_pseudo"] = geometry.distance(at.pool, at.pseudo.points)
        measures["joint_error"] = geometry.joint_error(at.source, at.source_test, at.pseudo)
    return measures


def _snapshots(fitted: Fitted, task: Task, path: str) -> Iterator[tuple[Snapshot, ...]]:
    """For each seed: after the first stage, and after the last."""

    def snapshot(params: Params, seed: int) -> Snapshot:
        def embedded(rows: Matrix) -> np.ndarray:
            return fitted.adapted._replace(params=params).embeddings(rows, seed, path)

        assert task.test_labels is not None
        assert task.source_test is not None and task.source_test.labels is not None
        return Snapshot(
            {name: weights[seed] for name, weights in params["classifier"].items()},
            Cloud(embedded(source), task.problem.labels),
            Cloud(embedded(task.source_test.documents), task.source_test.labels),
            embedded(pool),
            Cloud(embedded(task.test), task.test_labels),
            geometry.kept_pseudo_dataset(fitted.trained, seed),
        )

    stages, (source, pool) = fitted.trained.stages, domains_of(task.problem)
    for seed in range(len(stages[0].losses)):
        yield tuple(snapshot(stages[number].params, seed) for number in (0, -1))
