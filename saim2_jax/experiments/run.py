"""One run: a method on a task, for several seeds, scored beside source only and its control."""

import contextlib
import dataclasses
import functools
import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from saim2_jax.core import native
from saim2_jax.datasets.catalogue import find_dataset
from saim2_jax.datasets.tasks import TaskSpec
from saim2_jax.errors import InputError
from saim2_jax.experiments import logs, selection
from saim2_jax.experiments.analyses import analyse, check_analyses
from saim2_jax.experiments.control import by_classifier, has_classifier, train_control
from saim2_jax.experiments.own_scorers import own_scorers
from saim2_jax.experiments.results import PREDICTIONS, RESULT, Record, environment, write_result
from saim2_jax.experiments.scores import score
from saim2_jax.experiments.tasks import Task, load_task
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.io.files import is_foreign
from saim2_jax.methods.contract import Method
from saim2_jax.methods.registry import file_of
from saim2_jax.progress import Progress, silent
from saim2_jax.training.checkpoints import Checkpoints, StageStore
from saim2_jax.training.fitting import Ensemble, Fitted, fit_beside_baseline
from saim2_jax.training.loop import Trained, TrainOptions, train
from saim2_jax.training.placement import choose_path

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Run:
    """Everything that decides a result."""

    task: TaskSpec
    method: Method
    seeds: range = range(10)
    analyses: tuple[str, ...] = ()  # of ANALYSES
    scorers: tuple[str, ...] = ()  # the files of the user's own

    def config(self) -> dict[str, Any]:
        """Every setting in one flat dictionary, under the names of the flags."""
        return {
            **dataclasses.asdict(self.task),
            "method": self.method.name,
            "seeds": len(self.seeds),
            "first_seed": self.seeds.start,
            **dataclasses.asdict(self.method),
        }


class Options(NamedTuple):
    """How a run is carried out. It changes results by rounding at most."""

    data_dir: str | None = None
    path: str = "auto"
    seeds_per_group: int | None = None
    tensorboard: bool = False
    retrain: bool = False
    phase: str = "all"
    scorers: bool = True  # whether to record the scores that need no target label


def execute(
    run: Run,
    workdir: Path,
    options: Options = Options(),  # noqa: B008
    progress: Progress = silent,
) -> dict[str, Any] | None:
    """Trains what the folder lacks, and writes the result.

    Args:
        run: The task, the method and the seeds.
        workdir: The run's folder.
        options: How to carry it out.
        progress: Is told of each long step.

    Returns:
        The result, or None if the phase left stages to do.
    """
    _require_own_files(workdir)
    task = load_task(
        run.task,
        options.data_dir,
        progress,
        run.method.token_limits(),
        with_source_test=True,
        takes_examples=run.method.takes_examples,
    )
    _announce(run, task)
    with _exclusive(workdir):
        record = measure(run, task, workdir, Checkpoints, options, progress)
        if record:
            write(run, record, workdir, options)
    return record.result if record else None


def measure(
    run: Run,
    task: Task,
    workdir: Path,
    store_in: Callable[[Path], StageStore],
    options: Options,
    progress: Progress,
    is_addition: bool = False,
) -> Record | None:
    """Trains the method, its baseline and its control, and scores them.

    Args:
        run: The task, the method and the seeds.
        task: That task, loaded.
        workdir: The run's folder.
        store_in: Gives the store for a folder of checkpoints.
        options: How to carry it out.
        progress: Is told of each long step.
        is_addition: Whether these seeds extend an earlier record. The held-out twin is always of
            seed 0, so it is not trained again.

    Returns:
        What is to be written, or None if the phase left stages to do.
    """
    started = time.perf_counter()
    check_analyses(run.analyses, run.method)
    path = choose_path(task.problem.source, options.path)
    folder = workdir / "checkpoints"
    training = TrainOptions(
        path, options.seeds_per_group, store_in(folder), options.phase, options.retrain
    )
    fitted = fit_beside_baseline(
        run.method,
        task.problem,
        run.seeds,
        training,
        baseline_checkpoints=store_in(folder / "baseline"),
        progress=progress,
    )
    trained, baseline = fitted.trained, fitted.unadapted.method
    if not trained.finished:
        return None
    model, control = fitted.adapted, None
    if fitted.unadapted is not model and has_classifier(model, task.problem):
        for_control = training.for_other_model(store_in(folder / "control"))
        control = train_control(trained, task.problem, for_control, progress)
    probabilities = _probabilities(fitted, control, task, path)
    scorers = {}
    if options.scorers or run.scorers:
        for_twin = training.for_other_model(store_in(folder / "held_out"))
        scorers = _scorers(run, fitted, task, for_twin, progress, is_addition)
    warnings = task.warnings + fitted.warnings
    if run.analyses and not task.source_test_is_new:
        warnings.append("The source has no test rows, so it is scored on its training rows.")
    result = {
        **_scored(run, task, probabilities),
        "method": fitted.method_name,
        "source_only_method": baseline.name,
        "source_only_config": dataclasses.asdict(baseline),
        "source_only_steps": fitted.unadapted_steps,
        "scale": model.scale,
        "selection": scorers,
        "findings": fitted.findings,
        "losses": _losses(trained),
        **analyse(run.analyses, fitted, task, path),
        "warnings": warnings,
        **environment(),
        "path": path,
        "native_kernels": native.available(),
        "seconds": round(time.perf_counter() - started, 2),
    }
    losses = list(logs.loss_rows(trained, run.seeds))
    return Record(result, _predictions(run, task, probabilities), losses)


def write(run: Run, record: Record, workdir: Path, options: Options) -> None:
    """Writes a run's files, the result last.

    Args:
        run: What was run.
        record: From `measure`.
        workdir: The run's folder.
        options: How it was carried out.
    """
    logs.write_losses(workdir, record.losses, options.tensorboard)
    logs.write_flags(workdir, _flags(run, options))
    write_result(workdir, record.result, record.arrays)


def _scorers(
    run: Run,
    fitted: Fitted,
    task: Task,
    options: TrainOptions,
    progress: Progress,
    is_addition: bool,
) -> dict[str, float]:
    """The scores that need no target label. `options` are for a twin, should one be trained."""
    model, validation, path = fitted.adapted, task.validation, options.path
    values, own = selection.on_the_pool(model, task.problem, path), own_scorers(run.scorers)
    if validation is None:
        return values
    if validation.problem is task.problem:
        return values | selection.on_held_out_rows(model, fitted.trained, validation, path, own)
    if is_addition:
        return values
    # The run's own models were trained on the validation rows, so a twin is trained without them.
    twin = train(
        model.method, validation.problem, [0], options, scale=model.scale, progress=progress
    )
    return values | selection.on_held_out_rows(model, twin, validation, path, own)


def _probabilities(
    fitted: Fitted, control: Ensemble | None, task: Task, path: str
) -> dict[str, np.ndarray]:
    """Each model's probabilities for the test rows, `[seeds, rows, classes]`."""
    model, stages = fitted.adapted, fitted.trained.stages
    is_own_baseline = fitted.unadapted is model
    predictors: dict[str, Callable] = {"final": model.by_seed}
    if len(stages) > 1:
        predictors["pretrained"] = model._replace(params=stages[0].params).by_seed
    if not is_own_baseline:
        predictors["source_only"] = fitted.unadapted.by_seed
    if control:
        predictors["control"] = functools.partial(by_classifier, control)
    with ThreadPoolExecutor() as pool:
        futures = {name: pool.submit(each, task.test, path) for name, each in predictors.items()}
        found = {name: future.result() for name, future in futures.items()}
    found.setdefault("pretrained", found["final"])
    if is_own_baseline:
        found["source_only"] = found["control"] = found["final"]
    return found


def describe(dataset: str, task: str, transductive: bool, labels: int | None) -> str:
    """How a task is named to the user, with all that a reader of its numbers must know.

    Args:
        dataset: The data set's name.
        task: The task's name.
        transductive: Whether the test rows are in the pool.
        labels: The number of target labels, if any were given.
    """
    notes = {
        "synthetic reviews, not real data": dataset == "synthetic",
        "transductive": transductive,
        f"with {labels} target labels": bool(labels),
    }
    return ", ".join([f"{dataset} {task}", *(note for note, holds in notes.items() if holds)])


def _flags(run: Run, options: Options) -> dict[str, Any]:
    """The flags that repeat the run, from any working directory."""
    folder = find_dataset(run.task.dataset, options.data_dir).folder
    features = Path(run.task.features)
    is_local = features.is_dir() and not FeatureRequest(run.task.features).is_default
    return run.config() | {
        "dataset": folder.resolve() if folder else run.task.dataset,
        "features": features.resolve() if is_local else run.task.features,
        "method": file_of(run.method) or run.method.name,
        "data_dir": Path(options.data_dir).expanduser().resolve() if options.data_dir else None,
        "path": options.path,
        "seeds_per_group": options.seeds_per_group,
    }


def _announce(run: Run, task: Task) -> None:
    title = describe(task.dataset, task.name, task.transductive, run.task.target_label_count)
    sizes = (matrix.shape[0] for matrix in (task.problem.source, task.problem.target, task.test))
    _log.info("%s: %d labelled, %d unlabelled and %d test rows", title, *sizes)
    for warning in task.warnings:
        _log.warning("%s", warning)


def _scored(run: Run, task: Task, probabilities: dict[str, np.ndarray]) -> dict[str, Any]:
    scores = {
        model: score(values, task.test_labels, task.repeats_pool)
        for model, values in probabilities.items()
        if task.test_labels is not None
    }
    return {
        "dataset": task.dataset,
        "task": task.name,
        "transductive": task.transductive,
        "target_label_count": run.task.target_label_count or 0,
        "accuracy": scores["final"]["accuracy"] if scores else None,
        "source_only": scores["source_only"]["accuracy"] if scores else None,
        "control": scores["control"]["accuracy"] if "control" in scores else None,
        "scores": scores,
        "config": {**run.config(), "task": task.name, "transductive": task.transductive},
        "data": {
            "classes": task.problem.classes,
            "features": task.problem.source.shape[1],
            "source_rows": task.problem.own_rows,
            "pool_rows": task.problem.target.shape[0],
            "test_rows": task.test.shape[0],
            "test_rows_in_pool": int(task.repeats_pool.sum()),
            "sha256": task.checksums,
        },
    }


def _losses(trained: Trained) -> list[dict[str, Any]]:
    """For each stage, the seeds' mean training loss over equal stretches of its steps."""
    return [
        {"stage": stage.name, "steps": stage.steps, "mean": result.losses.mean(axis=0).tolist()}
        for stage, result in zip(trained.planned, trained.stages, strict=True)
    ]


def _predictions(run: Run, task: Task, probabilities: dict[str, np.ndarray]) -> dict[str, Any]:
    return {
        "probabilities": probabilities["final"],
        "source_only_probabilities": probabilities["source_only"],
        "test_rows": task.test_rows,
        "classes": np.array(task.problem.classes),
        "seeds": np.array(run.seeds),
        "dataset": task.dataset,
        "task": task.name,
        "transductive": task.transductive,
        "target_label_count": run.task.target_label_count or 0,
    }


def _require_own_files(workdir: Path) -> None:
    """Refuses to overwrite a file of the user's that has the name of one of ours."""
    signatures = {
        RESULT: b'"format_version"',
        PREDICTIONS: b"format_version.npy",
        logs.LOSSES: b"seed,stage_number,",
        logs.FLAGS: b"# saim2 run",
    }
    for name, signature in signatures.items():
        if is_foreign(workdir / name, signature):
            raise InputError(
                f"{workdir / name} is not as a run writes it. Choose another --workdir."
            )


@contextlib.contextmanager
def _exclusive(workdir: Path) -> Iterator[None]:
    try:
        workdir.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(workdir / ".lock", blocking=False).acquire()
    except filelock.Timeout as error:
        raise InputError(f"Another run is using {workdir}. Wait, or choose another.") from error
    except OSError as error:
        raise InputError(f"Cannot use {workdir} as the run's folder: {error.strerror}.") from error
    with lock:
        yield
