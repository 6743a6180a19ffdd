import json
import os
import pty
import shutil
import subprocess
import sys
import termios
from pathlib import Path

import filelock
import numpy as np
import pandas
import pytest

from saim2_jax.datasets.synthetic import SYNTHETIC
from saim2_jax.datasets.tasks import TaskSpec
from saim2_jax.experiments.tasks import load_task
from saim2_jax.methods.saim2 import TERMS
from tests.cli.arguments import overruled
from tests.support import ROOT, assert_refused, python, quick_flags, toy_problem

QUICK = ["run", "--seeds=2", "--workdir=out", *quick_flags()]


def result():
    return json.loads(Path("out/result.json").read_text())


@pytest.mark.slow
def test_with_no_flags_it_adapts_on_synthetic_reviews_and_says_so(tmp_path):
    outcome = python("-m", "launch.main", cwd=tmp_path)
    assert outcome.returncode == 0, outcome.stderr
    assert "synthetic" in outcome.stdout and "±" in outcome.stdout
    assert "saim2: adapt" in outcome.stderr
    assert "%|" not in outcome.stderr and "Warning" not in outcome.stderr
    (path,) = tmp_path.glob("runs/synthetic/*/saim2/result.json")
    written = json.loads(path.read_text())
    assert written["accuracy"]["mean"] > written["source_only"]["mean"] + 5


@pytest.mark.slow
def test_a_terminal_gets_a_progress_bar(tmp_path):
    reader, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    command = [sys.executable, "-m", "launch.main", *overruled(QUICK[1:], f"--workdir={tmp_path}")]
    subprocess.run([*command, "--stage=pretrain"], cwd=ROOT, stderr=terminal, check=True)
    assert b"%|" in os.read(reader, 1 << 16)


def test_the_files_agree_with_each_other_and_with_the_table(saim2):
    status, table, _ = saim2(*QUICK)
    assert status == 0
    probabilities = np.load("out/predictions.npz")["probabilities"]
    assert probabilities.shape == (2, 600, 2)
    labels = SYNTHETIC.read(None, "gadgets", "test").labels
    accuracy = 100 * (probabilities.argmax(axis=2) == labels).mean(axis=1)
    assert result()["accuracy"]["per_seed"] == pytest.approx(accuracy)
    assert f"{accuracy.mean():.2f} ± {accuracy.std():.2f}" in table
    assert result()["config"]["tau"] == 0.6
    assert result()["versions"]["jax"] and result()["device"]["platform"]
    assert "transductive" not in table and not result()["transductive"]


@pytest.mark.slow
def test_the_source_only_figure_is_that_of_the_tuned_method(saim2):
    saim2(*QUICK)
    beside = result()["source_only"]
    saim2("run", "--seeds=2", "--workdir=out", "--method=source_only")
    assert result()["accuracy"] == beside


@pytest.mark.slow
def test_the_control_is_the_method_with_every_term_but_the_sources_gone(saim2):
    _, table, _ = saim2(*QUICK, "--depth=2", "--activation=tanh")
    control = result()["control"]
    assert f"matched control   {control['mean']:.2f}" in table
    Path("bare.py").write_text(
        "from saim2_jax.methods.saim2 import Saim2\n"
        "class Bare(Saim2, kw_only=True):\n"
        "    def stages(self, problem):\n"
        "        first = self.pretraining()\n"
        "        return [first, self.make_stage(type(first))]"
    )
    assert saim2(*overruled(QUICK, "--depth=2", "--activation=tanh", "--method=bare.py"))[0] == 0
    assert result()["accuracy"] == result()["control"] == control


def test_no_result_is_written_if_the_last_checkpoint_cannot_be(saim2):
    Path("out/checkpoints").mkdir(parents=True)
    Path("out/checkpoints/baseline").touch()
    assert_refused(saim2(*QUICK), "checkpoints/baseline")
    assert not Path("out/result.json").exists()


@pytest.mark.slow
def test_transductive_is_marked_in_every_output(saim2):
    _, table, log = saim2(*QUICK, "--transductive")
    assert "transductive" in table and "transductive" in log
    assert result()["transductive"] and result()["config"]["transductive"]
    assert np.load("out/predictions.npz")["transductive"]
    assert result()["data"]["pool_rows"] == 1200


def test_two_jobs_give_the_result_of_one(saim2):
    assert_refused(saim2(*QUICK, "--stage=adapt"), "--stage=pretrain")
    assert saim2(*QUICK, "--stage=pretrain")[0] == 0
    assert not Path("out/result.json").exists()
    assert "Reusing the checkpoint pretrain" in saim2(*QUICK, "--stage=adapt")[2]
    saim2(*overruled(QUICK, "--workdir=whole"))
    split, whole = (
        np.load(f"{name}/predictions.npz")["probabilities"] for name in ("out", "whole")
    )
    np.testing.assert_array_equal(split, whole)


def test_a_damaged_checkpoint_is_named_and_the_way_out_works(saim2):
    saim2(*QUICK)
    (checkpoint,) = Path("out/checkpoints").glob("pretrain-*")
    before = result()
    for path in (checkpoint / "arrays").rglob("*"):
        if path.is_file():
            path.write_bytes(b"damaged")
    assert_refused(saim2(*QUICK), checkpoint, "Delete")
    assert result() == before
    shutil.rmtree(checkpoint)
    assert saim2(*QUICK)[0] == 0


def test_no_sample_above_tau_is_told_and_recorded(saim2):
    status, _, log = saim2(*overruled(QUICK, "--tau=0.9999999"))
    assert status == 0
    assert "Warning: No sample of class" in log
    assert "No sample of class" in result()["warnings"][0]


def test_a_folder_in_use_is_left_alone(saim2):
    Path("out").mkdir()
    with filelock.FileLock("out/.lock"):
        assert_refused(saim2(*QUICK), "Another run")


@pytest.mark.parametrize(
    ("flags", "phrases"),
    [
        (["--task=K2X"], ["K2X", "B2D", "K2E"]),
        (["--task=K2K"], ["K2K"]),
        (["--task="], ["B2D"]),
        (["--dataset=nusax", "--task=K2E"], ["english"]),
        (["--dataset=amazon5k"], ["--task"]),
        (["--data_dir=somewhere"], ["--task"]),
        (["--dataset=imdb"], ["amazon5k"]),
        (["--seeds=0"], ["--seeds"]),
        (["--seeds=ten"], ["--seeds"]),
        (["--first_seed=-1"], ["--first_seed"]),
        (["--tau=1"], ["tau", "[0, 1)"]),
        (["--tau=-0.1"], ["tau"]),
        (["--tau=nan"], ["tau"]),
        (["--stage=both"], ["pretrain"]),
        (["--method=magic"], ["source_only"]),
        (["--method=source_only"], ["setting of the chosen method"]),
        (["K2E"], ["Unexpected argument"]),
        (["--target_positive_share=1.5"], ["--target_positive_share"]),
        (["--task=K2E", "--data_dir=nowhere"], ["kitchen_train.svmlight", "--data_dir"]),
        (["--workdir=/dev/null/out"], ["/dev/null/out"]),
        (["--swd_weight=1e39"], ["not finite"]),
        (["--steps=99999999999"], ["steps must be at most 10,000,000"]),
        (["--hidden_units=1000000"], ["hidden_units must be from 1 to 16,384"]),
        (["--depth=1000"], ["depth must be from 1 to 100"]),
        (["--target_label_count=601"], ["--target_label_count", "600"]),
    ],
)
def test_bad_input_gets_one_line(saim2, flags, phrases):
    assert_refused(saim2(*overruled(QUICK, *flags)), *phrases)
    assert not Path("out/result.json").exists()


@pytest.mark.slow
def test_a_real_task_gains_over_source_only(saim2, real_data):
    assert (
        saim2("run", "--task=B2K", "--seeds=2", "--workdir=out", f"--data_dir={real_data}")[0] == 0
    )
    assert result()["source_only"]["mean"] > 75
    assert result()["accuracy"]["mean"] > result()["source_only"]["mean"] + 3
    assert result()["warnings"] == []
    assert len(result()["data"]["sha256"]) == 4
    assert result()["data"]["test_rows_in_pool"] == 156


def test_every_term_is_logged_for_every_seed_and_the_flagfile_repeats_the_run(saim2):
    assert saim2(*QUICK, "--first_seed=4", "--tensorboard", "--transductive")[0] == 0
    log = pandas.read_csv("out/losses.csv").query("stage == 'adapt'")
    table = log.pivot(index=["seed", "step"], columns="term", values="value")
    assert table.index.tolist() == [(4, 50), (4, 100), (5, 50), (5, 100)]
    np.testing.assert_allclose(table[list(TERMS)].sum(axis=1), table["loss"], rtol=1e-5)
    (events,) = Path("out/tensorboard/seed_5").iterdir()
    assert events.read_bytes().count(b"2_adapt/target_swd") == 2
    first = result()
    assert saim2("run", "--flagfile=out/flags.txt", "--workdir=again")[0] == 0
    again = json.loads(Path("again/result.json").read_text())
    assert (again["config"], again["scores"]) == (first["config"], first["scores"])


@pytest.mark.slow
@pytest.mark.parametrize("place", ["gadgets/unlabelled.csv", "gadgets.csv"])
def test_a_target_without_labels_is_adapted_to_and_not_scored(saim2, own_domains, place):
    (own_domains / "gadgets/test.csv").unlink()
    (own_domains / "gadgets/unlabelled.csv").rename(own_domains / place)
    task = "--dataset=shop", "--task=novels:gadgets"
    status, stdout, _ = saim2(*QUICK, *task)
    assert status == 0 and "cannot be scored" in stdout
    assert result()["accuracy"] is None
    predicted = np.load("out/predictions.npz")["probabilities"].argmax(axis=2)
    assert np.mean(predicted == SYNTHETIC.read(None, "gadgets", "pool").labels) > 0.8
    assert "no labels to score by" in saim2("sweep", *task)[1]


@pytest.mark.slow
@pytest.mark.parametrize("target_rows", [60, 5])
def test_run_and_fit_train_one_model(saim2, target_rows):
    """With rows far from unit length, classes that sort otherwise as text, and a tiny target."""
    problem, labels = toy_problem()
    Path("own").mkdir()
    for name, matrix in ("a", problem.source), ("b", problem.target[:target_rows]):
        pairs = (" ".join(f"{j}:{100.5 * row[0, j]}" for j in row.indices) for row in matrix)
        lines = (f"{label + 8} {row}\n" for label, row in zip(labels, pairs, strict=False))
        Path("own", f"{name}.svm").write_text("".join(lines))
    assert saim2(*QUICK, "--dataset=own", "--task=a:b")[0] == 0
    assert (
        saim2("fit", "--source=own/a.svm", "--target=own/b.svm", "--model=m", *quick_flags())[0]
        == 0
    )
    assert saim2("predict", "--model=m", "--input=own/b.svm", "--output=p.csv")[0] == 0
    by_fit = pandas.read_csv("p.csv")[[f"probability_{name}" for name in (8, 9, 10)]]
    by_run = np.load("out/predictions.npz")["probabilities"].mean(axis=0)
    np.testing.assert_allclose(by_fit, by_run, atol=1e-5)
    assert result()["method"] == ("saim2" if target_rows > 20 else "source_only")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ("--steps=99999999999", "at most"),
        ("--hidden_units=16000 --depth=50 --seeds=1000", "GB or more"),
        ("--hidden_units=4000 --batch_size=9000000 --seeds=1", "Out of memory"),
    ],
)
def test_absurd_sizes_are_refused_under_a_cap_on_memory_and_time(tmp_path, flags, phrase):
    script = (
        "import resource, sys; from saim2_jax.cli.main import main\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (6 * 10**9,) * 2)\n"
        "resource.setrlimit(resource.RLIMIT_CPU, (90, 90))\n"
        "sys.exit(main(sys.argv[1:]))"
    )
    outcome = python("-c", script, "run", *flags.split(), cwd=tmp_path)
    assert_refused((outcome.returncode, "", outcome.stderr), phrase)


@pytest.mark.slow
def test_labelled_pool_rows_are_marked_and_never_scored(saim2, own_domains):
    (own_domains / "gadgets/unlabelled.csv").unlink()
    task = "--dataset=shop", "--task=novels:gadgets", "--target_label_count=50"
    _, table, log = saim2(*QUICK, *task)
    assert "with 50 target labels" in table and "with 50 target labels" in log
    predictions = np.load("out/predictions.npz")
    assert result()["target_label_count"] == predictions["target_label_count"] == 50
    given = load_task(
        TaskSpec("shop", "novels:gadgets", target_label_count=50)
    ).problem.target_labels
    assert sorted([*given.rows, *predictions["test_rows"]]) == list(range(600))
    np.testing.assert_array_equal(
        given.labels, SYNTHETIC.read(None, "gadgets", "test").labels[given.rows]
    )
