"""Usage: saim2 run [--task=K2E] [--seeds=10] [--flag=value ...]

Runs a method on a benchmark task, and scores it beside the source-only model.
With no flags it runs on small synthetic reviews, offline. `python -m launch.main` is the same.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from saim2_jax.cli.console import format_table, show_progress
from saim2_jax.cli.flags import Flags
from saim2_jax.data.benchmarks.tasks import DATASETS, TaskSpec, find_dataset, task_name
from saim2_jax.errors import InputError
from saim2_jax.experiments.results import PREDICTIONS, RESULT
from saim2_jax.experiments.run import Run, describe, execute
from saim2_jax.methods import make_method
from saim2_jax.training.loop import PHASES
from saim2_jax.training.placement import PATHS

_MOST_SEEDS = 100_000
_COLUMNS = {
    "accuracy": "accuracy",
    "accuracy_without_repeats": "without repeats",
    "macro_f1": "macro-F1",
    "auc": "AUC",
}


def main(arguments: Sequence[str]) -> None:
    flags = _define_flags(arguments)
    if not flags.parse(arguments):
        return
    values = flags.values
    run = Run(_task(flags), make_method(values.method, **flags.settings()), _seeds(flags))
    workdir = Path(values.workdir).expanduser() if values.workdir else _default_workdir(run)
    with show_progress() as progress:
        result = execute(
            run,
            workdir,
            data_dir=values.data_dir,
            phase=values.stage,
            path=values.path,
            seeds_per_group=values.seeds_per_group,
            progress=progress,
        )
    if result is None:
        transductive = run.task.transductive or find_dataset(run.task.dataset).pool_is_test
        title = describe(run.task.dataset, run.task.task, transductive)
        print(f"{title}: pretraining is saved in {workdir}. Go on with --stage=adapt.")
    else:
        print(_summary(result))
        print(f"\nWrote {RESULT} and {PREDICTIONS} to {workdir}")


def _define_flags(arguments: Sequence[str]) -> Flags:
    flags = Flags(__doc__)
    flags.add("task", None, "K2E and the like for the Amazon domains, or source:target by name.")
    flags.add("dataset", None, f"One of {', '.join(DATASETS)}. With --task, amazon5k by default.")
    flags.add("seeds", 10, "How many independent runs to train.")
    flags.add("first_seed", 0, "The number of the first of them.")
    flags.add("data_dir", None, "A folder that holds one folder per data set.")
    flags.add("workdir", None, "The run's folder. By default runs/DATASET/TASK/METHOD.")
    flags.add_choice("stage", PHASES, "Which phase to run; the other may be another job.")
    flags.add("transductive", False, "Add the test rows, unlabelled, to the target's pool.")
    flags.add(
        "extra_pool", None, "A data set, such as hatn_amazon, with more of the target's text."
    )
    flags.add("features", "tfidf", "tfidf, or the name or folder of a sentence-embedding model.")
    flags.add("target_positive_share", None, "Drop pool rows until this share is positive.", float)
    flags.add("test_positive_share", None, "Drop test rows until this share is positive.", float)
    flags.add_choice("path", PATHS, "How features are multiplied; auto goes by device and data.")
    flags.add("seeds_per_group", None, "Seeds in one vmap. By default, chosen by device.", int)
    flags.add_method("saim2", arguments)
    return flags


def _task(flags: Flags) -> TaskSpec:
    values = flags.values
    # Synthetic data never stands in for data that the user pointed at.
    wants_real_data = flags.given("task") or flags.given("data_dir")
    unnamed = "amazon5k" if wants_real_data else "synthetic"
    dataset = find_dataset(values.dataset if flags.given("dataset") else unnamed)
    task = values.task if flags.given("task") else dataset.default_task
    if task is None:
        example = ":".join(dataset.domains[:2])
        raise InputError(f"{dataset.name} needs a --task, such as --task={example}.")
    return TaskSpec(
        dataset.name,
        task_name(dataset, task),
        values.features,
        values.transductive,
        values.target_positive_share,
        values.test_positive_share,
        values.extra_pool,
    )


def _seeds(flags: Flags) -> range:
    first, count = flags.values.first_seed, flags.values.seeds
    if not 1 <= count <= _MOST_SEEDS:
        raise InputError(f"--seeds must be from 1 to {_MOST_SEEDS:,}, and is {count}.")
    if not 0 <= first < 2**31:
        raise InputError(f"--first_seed must be from 0 to {2**31 - 1}, and is {first}.")
    return range(first, first + count)


def _default_workdir(run: Run) -> Path:
    name = run.method.name + ("-transductive" if run.task.transductive else "")
    return Path("runs", run.task.dataset, run.task.task.replace(":", "-to-"), name)


def _summary(result: dict[str, Any]) -> str:
    scores, data, seeds = result["scores"], result["data"], result["config"]["seeds"]
    columns = [name for name in _COLUMNS if name in scores["final"]]
    if not data["test_rows_in_pool"]:
        columns.remove("accuracy_without_repeats")
    baseline = result["source_only_method"]
    title = "source only" if baseline == "source_only" else f"source only ({baseline})"
    models = {title: scores["source_only"]}
    if result["method"] != baseline:
        models[result["method"]] = scores["final"]
    rows = [["", *(_COLUMNS[name] for name in columns)]]
    for model, score in models.items():
        rows.append([model, *("{mean:.2f} ± {std:.2f}".format(**score[name]) for name in columns)])
    title = describe(result["dataset"], result["task"], result["transductive"])
    lines = [f"\n{title}", f"Percent, mean ± std over {seeds} seed{'s' * (seeds > 1)}\n"]
    lines.append(format_table(rows))
    if "accuracy_without_repeats" in columns:
        repeats = f"{data['test_rows_in_pool']} of the {data['test_rows']} test rows"
        lines.append(f"\nRepeats are the {repeats} that also stand in the data set's pool.")
    return "\n".join(lines)
