"""Usage: saim2 run [--task=K2E] [--seeds=10] [--flag=value ...]

Runs a method on a benchmark task, and scores it beside source only and a matched control.
With no flags it runs on small synthetic reviews, offline. `python -m launch.main` is the same.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from saim2_jax.cli.console import format_table, show, show_progress
from saim2_jax.cli.flags import Flags
from saim2_jax.cli.run_flags import DATASET_HELP, TASK_FLAGS, add_run_flags, options_of, seeds_of
from saim2_jax.datasets.catalogue import all_tasks, find_dataset, find_domains, task_name
from saim2_jax.datasets.tasks import TaskSpec
from saim2_jax.errors import InputError
from saim2_jax.experiments.logs import FLAGS, LOSSES
from saim2_jax.experiments.results import PREDICTIONS, RESULT
from saim2_jax.experiments.run import Run, describe, execute
from saim2_jax.methods.registry import make_method
from saim2_jax.methods.saim2 import Saim2
from saim2_jax.training.loop import PHASES

_COLUMNS = {
    "accuracy": "accuracy",
    "accuracy_without_repeats": "without repeats",
    "macro_f1": "macro-F1",
    "auc": "AUC",
}


def main(arguments: Sequence[str]) -> None:
    """Runs `saim2 run`.

    Args:
        arguments: The command line after the command's name.
    """
    flags = _define_flags(arguments)
    if not flags.parse(arguments):
        return
    values = flags.values
    run = Run(_task(flags), make_method(values.method, **flags.settings()), seeds_of(flags))
    options = options_of(flags)._replace(retrain=values.retrain, phase=values.stage)
    dataset = find_dataset(run.task.dataset, values.data_dir)
    workdir = (
        Path(values.workdir).expanduser() if values.workdir else _default_workdir(run, dataset.name)
    )
    with show_progress() as progress:
        result = execute(run, workdir, options, progress)
    if result is None:
        on_pool = dataset.tests_on_pool(find_domains(dataset, run.task.task)[1])
        title = describe(
            dataset.name,
            run.task.task,
            run.task.transductive or on_pool,
            run.task.target_label_count,
        )
        show(f"{title}: pretraining is saved in {workdir}. Go on with --stage=adapt.")
    else:
        show(_summary(result))
        show(f"\nWrote {RESULT}, {PREDICTIONS}, {LOSSES} and {FLAGS} to {workdir}")


def _define_flags(arguments: Sequence[str]) -> Flags:
    flags = Flags(__doc__)
    flags.add("task", None, "K2E or BDE2K for the Amazon domains; by name, books+dvd:kitchen.")
    flags.add("dataset", None, f"{DATASET_HELP} With --task, amazon5k by default.")
    flags.add("workdir", None, "The run's folder. By default runs/DATASET/TASK/METHOD.")
    flags.add_choice("stage", PHASES, "Which phase to run; the other may be another job.")
    add_run_flags(flags)
    for name, definition in TASK_FLAGS.items():
        flags.add(name, *definition)
    flags.add_method(Saim2, arguments)
    return flags


def _task(flags: Flags) -> TaskSpec:
    values = flags.values
    # Synthetic data never stands in for data that the user pointed at.
    wants_real_data = flags.given("task") or flags.given("data_dir")
    unnamed = "amazon5k" if wants_real_data else "synthetic"
    name = values.dataset if flags.given("dataset") else unnamed
    dataset = find_dataset(name, values.data_dir)
    task = values.task if flags.given("task") else dataset.default_task
    if task is None:
        example = next(iter(all_tasks(dataset)), "source:target")
        raise InputError(f"{dataset.name} needs a --task, such as --task={example}.")
    options: dict[str, Any] = {option: values[option].value for option in TASK_FLAGS}
    return TaskSpec(name, task_name(dataset, task), **options)


def _default_workdir(run: Run, dataset: str) -> Path:
    name = run.method.name
    if run.task.transductive:
        name += "-transductive"
    if run.task.target_label_count:
        name += f"-{run.task.target_label_count}-labels"
    return Path("runs", dataset, run.task.task.replace(":", "-to-"), name)


def _summary(result: dict[str, Any]) -> str:
    scores, data, seeds = result["scores"], result["data"], result["config"]["seeds"]
    if not scores:
        return f"\n{result['task']} cannot be scored, since its target has no labels."
    columns = [name for name in _COLUMNS if name in scores["final"]]
    if not data["test_rows_in_pool"]:
        columns.remove("accuracy_without_repeats")
    baseline = result["source_only_method"]
    title = "source only" if baseline == "source_only" else f"source only ({baseline})"
    if result["config"]["tune_layers"] and result["method"] != baseline:
        title += ", frozen"
    models = {title: scores["source_only"]}
    if result["method"] != baseline:
        if "control" in scores:
            models["matched control"] = scores["control"]
        models[result["method"]] = scores["final"]
    rows = [["", *(_COLUMNS[name] for name in columns)]]
    for model, score in models.items():
        rows.append([model, *("{mean:.2f} ± {std:.2f}".format(**score[name]) for name in columns)])
    title = describe(
        result["dataset"], result["task"], result["transductive"], result["target_label_count"]
    )
    over = f"{seeds} seeds" if seeds > 1 else "1 seed"
    lines = [f"\n{title}", f"Percent, mean ± std over {over}\n"]
    lines.append(format_table(rows))
    if "matched control" in models:
        lines.append(
            "\nThe control has the method's network and steps, and learns the source alone."
        )
    if "accuracy_without_repeats" in columns:
        repeats = f"{data['test_rows_in_pool']} of the {data['test_rows']} test rows"
        lines.append(f"\nRepeats are the {repeats} that also stand in the data set's pool.")
    return "\n".join(lines)
