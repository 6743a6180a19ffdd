import collections
import errno
import json
import os
import shlex
import subprocess
import sys
import threading
import time
from pathlib import Path

import chex
import filelock
import jax
import numpy as np
import pytest

from saim2_jax.datasets.locations import DataFiles
from saim2_jax.experiments.definitions import grid_axis, grid_rows
from saim2_jax.experiments.sweep import worker
from saim2_jax.experiments.sweep.folder import SweepFolder
from saim2_jax.training.trainer import Trainer
from tests.cli.arguments import overruled
from tests.support import ROOT, assert_refused, quick_flags

TASK = ["--dataset=synthetic", "--task=novels:gadgets", "--seeds=2"]
SWEEP = ["sweep", *TASK, "--workdir=out", *quick_flags()]  # At tau = 0.6; a second --tau adds.
BASELINES = ["sweep", *TASK, "--workdir=out", *quick_flags("source_only")]
ENVIRONMENT = {"PYTHONPATH": str(ROOT)}


def results(folder="out"):
    return {p.parent.name: json.loads(p.read_text()) for p in Path(folder).rglob("result.json")}


@pytest.fixture
def stages_trained(monkeypatch):
    trained, train_stage = [], Trainer._train

    def counted(run, number, *rest):
        trained.append(run._labels[number].replace(":", ""))
        return train_stage(run, number, *rest)

    monkeypatch.setattr(Trainer, "_train", counted)
    return trained


def test_a_grid_shares_its_work_equals_single_runs_and_is_not_repeated(saim2, stages_trained):
    assert saim2("run", *TASK, "--workdir=single", *quick_flags(tau=0.7, swd_weight=5))[0] == 0
    stages_trained.clear()
    compiled = []

    def count(event, seconds, fun_name="", **_):
        compiled.extend([fun_name] * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(count)
    try:
        status, stdout, stderr = saim2(*SWEEP, "--tau=0.7", "--swd_weight=5,50")
    finally:
        jax.monitoring.unregister_event_duration_listener(count)
    assert status == 0 and "4 done" in stdout and "[1/4]" in stderr and " left" in stderr
    assert compiled == []
    expected = {"saim2 pretrain": 1, "saim2 adapt": 4, "saim2 control": 1}
    del (counts := collections.Counter(stages_trained))["source_only pretrain"]
    assert counts == expected

    (same,) = (
        name
        for name, result in results().items()
        if (result["config"]["tau"], result["config"]["swd_weight"]) == (0.7, 5)
    )
    np.testing.assert_array_equal(
        *(
            np.load(f"{folder}/predictions.npz")["probabilities"]
            for folder in ("single", f"out/runs/{same}")
        )
    )
    _, stdout, _ = saim2(*SWEEP, "--tau=0.70", "--swd_weight=50.0,6")
    assert "2 skipped as finished, 2 done" in stdout


@pytest.mark.slow
def test_an_added_seed_is_trained_alone_and_the_run_is_as_if_made_at_once(saim2, monkeypatch):
    sweep = *SWEEP, "--tau=0.9999999", "--analysis=geometry"
    assert saim2(*sweep)[0] == saim2(*overruled(sweep, "--seeds=3", "--workdir=whole"))[0] == 0
    asked, measure = [], worker.measure
    monkeypatch.setattr(
        worker, "measure", lambda run, *r: asked.append(run.seeds) or measure(run, *r)
    )
    assert saim2(*overruled(sweep, "--seeds=3"))[0] == 0 and asked == [range(2, 3)] * 2
    for name, whole in results("whole").items():
        joined = results()[name]
        for key in ("config", "warnings"):
            assert joined[key] == whole[key]
        for key in ("scores", "control", "selection", "geometry"):
            chex.assert_trees_all_close(joined[key], whole[key], rtol=1e-5)
        np.testing.assert_allclose(joined["losses"][1]["mean"], whole["losses"][1]["mean"], 1e-5)
        ours, theirs = (Path(folder, "runs", name) for folder in ("out", "whole"))
        for file in ("losses.csv", "flags.txt"):
            assert (ours / file).read_text() == (theirs / file).read_text()
        np.testing.assert_equal(*(dict(np.load(f / "predictions.npz")) for f in (ours, theirs)))
    assert (
        saim2(*overruled(sweep, "--seeds=3", "--retrain"))[0] == 0 and asked[2:] == [range(3)] * 2
    )


def test_a_dry_run_lists_the_combinations_and_writes_nothing(saim2):
    grid = "--methods=saim2,cmd", "--target_prior=source", "--target_prior=neg=0.1,pos=0.9"
    status, stdout, _ = saim2("sweep", "--dataset=synthetic", *grid, "--transductive", "--dry_run")
    assert status == 0 and "6 runs: 0 finished" in stdout  # 2 tasks of (2 of saim2 + 1 of cmd)
    assert "target_prior=neg=0.1,pos=0.9" in stdout
    assert not list(Path().iterdir())


def test_changed_data_runs_anew_and_moved_data_does_not(saim2, own_domains):
    sweep = ["sweep", "--task=novels:gadgets", "--seeds=1", *quick_flags("source_only")]
    assert saim2(*sweep, f"--dataset={own_domains}")[0] == 0
    Path("elsewhere").mkdir()
    moved = own_domains.rename(Path("elsewhere", own_domains.name))
    sweep += ["--data_dir=elsewhere", f"--dataset={moved.name}", "--dry_run"]
    assert "1 finished" in saim2(*sweep)[1]
    with (moved / "gadgets" / "unlabelled.csv").open("a") as file:
        file.write("one more sturdy charger\n")
    assert "0 finished" in saim2(*sweep)[1]


def test_data_that_changes_under_a_sweep_is_not_stored_under_the_old_hash(
    saim2, own_domains, monkeypatch
):
    work = worker.Worker.work

    def edit_first(*arguments):
        (own_domains / "gadgets" / "unlabelled.csv").write_text("text\na sturdy charger\n")
        return work(*arguments)

    monkeypatch.setattr(worker.Worker, "work", edit_first)
    status, stdout, _ = saim2("sweep", f"--dataset={own_domains}", "--workdir=out")
    assert status == 2 and "data changed" in stdout and not results()


@pytest.mark.slow
def test_unreadable_data_hides_neither_earlier_results_nor_a_new_plan(saim2, own_domains):
    films = own_domains / "films.csv"
    films.write_bytes((own_domains / "novels.csv").read_bytes())
    sweep = ["sweep", "--dataset=shop", "--name=x", "--task=novels:gadgets,films:gadgets"]
    sweep += ["--seeds=1", *quick_flags("source_only")]
    assert saim2(*sweep)[0] == 0
    films.write_text("")
    assert saim2(*sweep)[0] == 2
    assert "2 runs, and 0 missing" in saim2("report")[1]
    assert saim2(*sweep, "--learning_rate=0.01")[0] == 2
    assert "1 runs, and 1 missing" in saim2("report")[1]


def test_a_folder_with_nothing_to_score_points_to_fit(saim2, own_domains):
    (own_domains / "gadgets" / "test.csv").unlink()
    assert_refused(saim2("sweep", "--dataset=shop"), "saim2 fit")


def test_an_unset_share_is_a_line_of_its_own():
    options = {"target_positive_share": [None, 0.6, 0.8], "transductive": [True]}
    assert grid_axis(options) == "target_positive_share"
    series = [row.series for row in grid_rows(["cmd"], options)]
    assert series == ["cmd target_positive_share=none", "cmd", "cmd"]


def test_failed_runs_are_listed_and_stop_no_other(saim2, monkeypatch):
    measure = worker.measure

    def faulty(run, *rest):
        return 1 / 0 if run.method.learning_rate == 0.02 else measure(run, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(worker, "measure", faulty)
        outcome = saim2(*BASELINES, "--learning_rate=1e38,0.02,0.01")
    assert outcome[0] == 2 and "Error: 2 of 3 runs failed" in outcome[2].splitlines()[-1]
    assert "learning_rate=1e+38: Training diverged" in outcome[1]
    assert "learning_rate=0.02: ZeroDivisionError" in outcome[1]
    assert len(results()) == 1
    assert any("Traceback" in path.read_text() for path in Path("out").rglob("unfinished.txt"))

    assert saim2("report", "--workdir=out")[0] == 0
    page = Path("out/report/README.md").read_text()
    assert "2 of 3 runs are missing" in page and "| missing |" in page and "diverged" in page
    assert "1 skipped as finished, 1 done" in saim2(*BASELINES, "--learning_rate=0.02,0.01")[1]


@pytest.mark.slow
@pytest.mark.parametrize("writes_left", range(1, 6))  # The outline, a note, and four files.
def test_a_full_disk_loses_nothing(saim2, monkeypatch, writes_left):
    assert saim2(*BASELINES, "--learning_rate=0.01")[0] == 0
    before, room = results(), iter(range(writes_left))

    def fsync(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        outcome = saim2(*BASELINES, "--learning_rate=0.01,0.02")
    assert_refused(outcome, "1 of 2 runs failed")
    assert "No space left" in outcome[1]
    assert results() == before and not list(Path("out").rglob("*.partial"))
    assert "1 skipped as finished, 1 done" in saim2(*BASELINES, "--learning_rate=0.01,0.02")[1]


def test_a_damaged_result_is_made_again(saim2):
    saim2(*BASELINES)
    (before,), (path,) = results().values(), Path("out").rglob("result.json")
    path.write_text(path.read_text()[:100])
    assert "damaged" in saim2(*BASELINES, "--dry_run")[1]
    assert "1 done" in saim2(*BASELINES)[1]
    assert json.loads(path.read_text())["accuracy"] == before["accuracy"]
    path.with_name("predictions.npz").write_bytes(b"")
    assert "1 done" in saim2(*BASELINES)[1]


@pytest.mark.slow
def test_an_interrupted_run_resumes_from_its_checkpoint_after_the_untried_ones(
    saim2, monkeypatch, stages_trained
):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("saim2_jax.experiments.run.write_result", interrupt)
        assert saim2(*SWEEP, "--checkpoint_after=0")[0] == 130
    stages_trained.clear()
    next(Path("out").rglob("baseline/*/checkpoint.json")).write_text("")
    status, _, stderr = saim2(*SWEEP, "--tau=0.7")
    assert status == 0 and stderr.index("tau=0.7") < stderr.index("tau=0.6")
    assert stages_trained.count("saim2 adapt") == 1
    assert not list(Path("out").rglob("checkpoints"))


def test_a_run_that_another_worker_holds_is_put_off_and_taken_over(saim2):
    saim2(*BASELINES, "--learning_rate=0.01")
    (path,) = Path("out").rglob("result.json")
    path.unlink()
    is_held = threading.Event()

    def hold_until_the_other_run_is_done():
        with filelock.FileLock(path.parent / ".lock"):
            is_held.set()
            while not results():
                time.sleep(0.05)

    threading.Thread(target=hold_until_the_other_run_is_done, daemon=True).start()
    is_held.wait()
    status, stdout, stderr = saim2(*BASELINES, "--learning_rate=0.01,0.02")
    assert status == 0 and "2 done" in stdout
    assert stderr.index("0.02") < stderr.index("Waiting for the worker")


@pytest.mark.slow
def test_one_of_two_workers_is_killed_and_the_other_finishes_everything(saim2):
    rates = "--learning_rate=" + ",".join(f"0.0{number}" for number in range(11, 19))
    command = [sys.executable, "-m", "launch.sweep", *BASELINES[1:], rates]
    options = {"env": os.environ | ENVIRONMENT, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **options) as doomed:
        while doomed.poll() is None and not list(Path("out").rglob("unfinished.txt")):
            time.sleep(0.01)
        threading.Timer(0.5, doomed.kill).start()
        assert saim2(*BASELINES, rates)[0] == 0
    assert saim2(*overruled(BASELINES, "--workdir=alone"), rates)[0] == 0
    assert len(results()) == 8
    for name in results():
        assert SweepFolder(Path("out")).is_finished(name)
        assert results()[name]["scores"] == results("alone")[name]["scores"]


@pytest.fixture
def sbatch(tmp_path, monkeypatch):
    """Stands in for Slurm's command, and gives the arguments of the last call."""
    (tmp_path / "bin").mkdir()
    program, record = tmp_path / "bin" / "sbatch", tmp_path / "arguments"
    program.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > {shlex.quote(str(record))}\necho 42\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    return lambda: record.read_text().splitlines()


@pytest.mark.slow
def test_the_array_script_runs_its_element_and_only_the_rest_is_submitted_again(saim2, sbatch):
    folder = "it's $(touch hacked) 100%"
    sweep = overruled(BASELINES, f"--workdir={folder}")
    sweep += ["--learning_rate=0.01,0.02,0.03,0.04", "--slurm"]
    status, stdout, _ = saim2(*sweep, "--gpus=1", "--partition=gpu", "--time=1:00:00")
    assert status == 0 and "job 42" in stdout
    *options, script = sbatch()
    wanted = "--array=0-3 --requeue --gres=gpu:1 --partition=gpu --time=1:00:00"
    assert set(wanted.split()) <= set(options)
    assert f"--output={Path(folder).absolute()}%/slurm/%A_%a.log" in options

    element = os.environ | ENVIRONMENT | {"SLURM_ARRAY_TASK_ID": "1"}
    subprocess.run(["bash", script], env=element, cwd="/", check=True)
    assert [result["config"]["learning_rate"] for result in results(folder).values()] == [0.02]
    assert not Path("hacked").exists()
    saim2(*sweep, "--max_parallel=2")
    assert "--array=0,2-3%2" in sbatch()
    saim2(*sweep, "--runs_per_job=2")
    assert "--array=0-1" in sbatch()


def test_an_element_reads_only_its_own_data(saim2, sbatch, monkeypatch):
    sweep = [*BASELINES, "--task=gadgets:novels"]
    saim2(*sweep, "--slurm")
    assert "--outlined" in Path(sbatch()[-1]).read_text()
    read, original = set(), DataFiles.read
    monkeypatch.setattr(DataFiles, "read", lambda *given: read.add(given[1:]) or original(*given))
    assert saim2(*sweep, "--outlined", "--shard=0/2")[0] == 0
    assert read == {
        ("gadgets", "source"),
        ("gadgets", "test"),
        ("novels", "pool"),
        ("novels", "test"),
    }
    assert saim2(*sweep, "--dry_run")[1].count("finished  ") == 1


def test_the_paper_can_be_planned_and_shares_runs_between_its_tables(saim2, real_data):
    flags = "--experiment=table1,table3,terms", "--task=K2E", f"--data_dir={real_data}"
    assert "20 runs: 0 finished" in saim2("sweep", *flags, "--dry_run")[1]  # Of 15 + 3 + 5 cells.


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ([], "Say what to run"),
        (["--experiment=table9"], "table9"),
        (["--experiment=tau", "--steps=1,2"], "cannot go with --experiment"),
        (["--task=K2E", "--data_dir=nowhere"], "is missing"),
        ([*TASK, "--tau=0.5,high"], "'high'"),
        ([*TASK, "--tau=0.5,2"], "tau must be"),
        ([*TASK, "--method=cmd", "--tau=0.5"], "not a setting of cmd"),
        ([*TASK, "--name=../up"], "file name"),
        ([*TASK, "--analysis=tsne"], "tsne"),
        ([*TASK, "--analysis=geometry", "--method=mt_tri"], "one softmax layer"),
        ([*TASK, "--extra_pool=,none"], "empty value"),
        ([*TASK, "--target_positive_share=7", "--dry_run"], "between 0 and 1"),
        ([*TASK, "--shard=2/2"], "--shard"),
        ([*TASK, "--gpus=1"], "Add --slurm"),
        ([*TASK, "--slurm", "--time=soon"], "--time"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(saim2, arguments, phrase):
    assert_refused(saim2("sweep", *arguments), phrase)
    assert not list(Path().iterdir())
