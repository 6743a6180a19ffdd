import json
import shutil
import signal

import chex
import pytest

from saim2_jax.errors import InputError
from saim2_jax.training.checkpoints import Checkpoints
from saim2_jax.training.loop import TrainOptions, train
from tests.support import assert_refused, python, quick_flags, quick_method, toy_problem

PROBLEM, _ = toy_problem()


def run(folder, problem=PROBLEM, seeds=(0, 1), phase="all", **settings):
    """The trained parameters, and the names of the stages that really ran."""
    ran = set()
    trained = train(
        quick_method("saim2", **settings),
        problem,
        seeds,
        TrainOptions(checkpoints=Checkpoints(folder), phase=phase),
        progress=lambda what, done, total: ran.add(what.split()[-1]),
    )
    return trained.params, ran


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    return folder, run(folder)[0]


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "moved")


def test_a_rerun_trains_nothing(finished, folder):
    params, ran = run(folder)
    assert ran == set()
    chex.assert_trees_all_equal(params, finished[1])


@pytest.mark.parametrize("change", [{"tau": 0.3}, {"swd_weight": 5}])
def test_a_changed_tau_or_lambda_reuses_only_the_pretraining(folder, tmp_path, change):
    params, ran = run(folder, **change)
    assert ran == {"adapt"}
    chex.assert_trees_all_equal(params, run(tmp_path / "fresh", **change)[0])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"problem": PROBLEM.replace(source=2 * PROBLEM.source)}, "data"),
        ({"problem": PROBLEM.replace(target=PROBLEM.target[::-1])}, "data"),
        ({"problem": PROBLEM.replace(labels=PROBLEM.labels[::-1])}, "data"),
        ({"seeds": (1, 2)}, "seeds"),
        ({"hidden_units": 9}, "network"),
        ({"pretrain_learning_rate": 0.02}, "stage 1 learning_rate"),
    ],
)
def test_other_data_or_settings_are_never_reused(folder, change, named):
    with pytest.raises(InputError, match=f"differs in {named}\\."):
        run(folder, phase="adapt", **change)


def test_other_data_trains_both_stages_again_and_says_why(folder, caplog):
    caplog.set_level("INFO", "saim2_jax")
    assert run(folder, PROBLEM.replace(source=2 * PROBLEM.source))[1] == {"pretrain", "adapt"}
    assert "differs in data" in caplog.text


@pytest.mark.parametrize("damage", ["flip", "truncate", "delete"])
def test_damage_to_any_file_is_reported(finished, tmp_path, damage):
    files = [path for path in finished[0].glob("adapt-*/**/*") if path.is_file()]
    files = [path for path in files if path.stat().st_size]  # Orbax leaves an empty marker.
    assert len(files) > 3
    for number, original in enumerate(files):
        folder = shutil.copytree(finished[0], tmp_path / str(number))
        path, content = folder / original.relative_to(finished[0]), original.read_bytes()
        half = len(content) // 2
        if damage == "delete":
            path.unlink()
        else:
            flipped = bytes(byte ^ 1 for byte in content[half:]) if damage == "flip" else b""
            path.write_bytes(content[:half] + flipped)
        with pytest.raises(InputError, match=r"adapt-\w+ is damaged"):
            run(folder)


def test_a_newer_format_is_refused(folder):
    (manifest,) = folder.glob("pretrain-*/checkpoint.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="newer"):
        run(folder)


KILLED_WHILE_SAVING = """
import os, pathlib, signal, sys
from orbax.checkpoint import v1
from tests.training.test_checkpoints import run

def save_part_and_die(path, *arguments, save=v1.save):
    save(path, *arguments)
    if "adapt" in path.parent.name:
        max(path.rglob("*"), key=lambda file: file.is_file() * file.stat().st_size).write_text("")
        os.kill(os.getpid(), signal.SIGKILL)

v1.save = save_part_and_die
run(pathlib.Path(sys.argv[1]))
"""


@pytest.mark.slow
def test_resumed_equals_uninterrupted_after_a_kill_during_a_save(finished, tmp_path):
    assert python("-c", KILLED_WHILE_SAVING, tmp_path).returncode == -signal.SIGKILL
    assert list(tmp_path.glob(".adapt-*"))
    params, ran = run(tmp_path)
    assert ran == {"adapt"}
    chex.assert_trees_all_equal(params, finished[1])
    assert not list(tmp_path.glob(".*"))


def fill_the_disk(path, *arguments):
    path.mkdir()
    raise ValueError("No space left on device")


@pytest.mark.parametrize("phase", ["pretrain", "all"])
def test_a_failed_save_is_reported_and_leaves_nothing(tmp_path, monkeypatch, phase):
    monkeypatch.setattr("orbax.checkpoint.v1.save", fill_the_disk)
    with pytest.raises(InputError, match=r"pretrain-\w+: No space"):
        run(tmp_path, phase=phase)
    assert not list(tmp_path.iterdir())


def test_a_failed_save_is_not_hidden_by_a_later_error(tmp_path, monkeypatch):
    monkeypatch.setattr("orbax.checkpoint.v1.save", fill_the_disk)
    with pytest.raises(InputError, match="Cannot save the checkpoint"):
        run(tmp_path, swd_weight=1e39)  # Adaptation would diverge.


def test_a_run_writes_no_result_after_a_failed_save(saim2, tmp_path, monkeypatch):
    monkeypatch.setattr("orbax.checkpoint.v1.save", fill_the_disk)
    task = "--dataset=synthetic", "--task=novels:gadgets", "--seeds=1"
    assert_refused(saim2("run", *task, *quick_flags()), "Cannot save the checkpoint")
    assert not list(tmp_path.rglob("result.json"))


def test_the_mixture_and_the_terms_come_back_from_a_checkpoint(folder):
    fresh, stored = (
        train(quick_method("saim2"), PROBLEM, (0, 1), TrainOptions(checkpoints=store)).stages[1]
        for store in (None, Checkpoints(folder))
    )
    assert stored.kept["means"].shape == (2, 3, 8)
    chex.assert_trees_all_equal((stored.kept, stored.terms), (fresh.kept, fresh.terms))
