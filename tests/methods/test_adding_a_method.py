"""A researcher's own file: the examples of docs/adding-a-method.md, and what may go wrong."""

import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from saim2_jax import SAIM2TextClassifier, methods
from saim2_jax.app import storage
from saim2_jax.errors import InputError
from saim2_jax.methods.registry import find_methods, make_method
from saim2_jax.training.inference import predict
from saim2_jax.training.loop import TrainOptions, train
from tests.cli.arguments import overruled
from tests.reviews import LABELS, SOURCE, TARGET, read_csv, write_csv
from tests.support import PACKAGE, ROOT, assert_refused, quick_flags, quick_settings, toy_problem

PAGE = (ROOT / "docs" / "adding-a-method.md").read_text("utf-8")
CORAL, COMMAND, _, _, _, GATED, _ = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)
FIRST_CORAL = (Path(__file__).parent / "examples" / "from_the_first_guide.py").read_text()
SAIM2 = (PACKAGE / "methods/saim2.py").read_text("utf-8").replace('"saim2"', '"copy"')
SUBCLASS = "from saim2_jax.methods.{0} import *\nclass Mine({1}, kw_only=True):\n"
OWN_NETWORK = GATED[GATED.index("    def init") :]
IMPORTS = "import jax\nfrom saim2_jax.core.networks import *\n"
PROBLEM, TARGET_LABELS = toy_problem()
QUICK = quick_flags()[1:]
SWEEP = "sweep", "--dataset=synthetic", "--task=novels:gadgets", "--seeds=2", *QUICK


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def method_of(code, like="saim2", **settings):
    Path("mine.py").write_text(code, "utf-8")
    return make_method("mine.py", **quick_settings(like) | settings)


def results():
    found = [json.loads(path.read_text()) for path in Path("runs").rglob("result.json")]
    return {result["method"]: result for result in found}


@pytest.mark.slow
@pytest.mark.parametrize("code", [CORAL, FIRST_CORAL], ids=["today's", "the first"])
def test_the_example_runs_from_the_command_line(saim2, code):
    Path("coral.py").write_text(code)
    status, _, stderr = saim2(*COMMAND.split()[1:])
    assert status == 0 and "Warning" not in stderr, stderr
    result = results()["coral"]
    assert result["config"]["coral_weight"] == 10
    assert result["accuracy"]["mean"] > result["source_only"]["mean"]


def test_a_file_in_the_package_is_found_unless_its_name_is_taken(tmp_path, monkeypatch):
    monkeypatch.setattr(methods, "__path__", [*methods.__path__, str(tmp_path)])
    try:
        Path("dropped_in.py").write_text(FIRST_CORAL.replace('"coral"', '"mine"'))
        assert find_methods()["mine"].__name__ == "Coral"
        Path("dropped_too.py").write_text(FIRST_CORAL.replace('"coral"', '"cmd"'))
        importlib.invalidate_caches()
        with pytest.raises(InputError, match="Two methods are named 'cmd'"):
            find_methods()
    finally:
        for name in ("dropped_in", "dropped_too"):
            sys.modules.pop(f"saim2_jax.methods.{name}", None)


@pytest.mark.parametrize(
    ("name", "base"),
    [
        ("saim2", "Saim2"),
        *(
            pytest.param(*pair, marks=pytest.mark.slow)
            for pair in [
                ("saim2_plus", "Saim2Plus"),
                ("alignment_only", "AlignmentOnly"),
                ("cmd", "Cmd"),
            ]
        ),
    ],
)
def test_stages_train_the_methods_own_encoder(name, base):
    method = method_of(IMPORTS + SUBCLASS.format(name, base) + OWN_NETWORK, name)
    predicted = predict(method, train(method, PROBLEM, [0]).params, PROBLEM.target).argmax(axis=2)
    assert np.mean(predicted == TARGET_LABELS) > 0.65


def test_weight_decay_reaches_every_matrix_of_an_own_encoder():
    code = IMPORTS + SUBCLASS.format("source_only", "SourceOnly") + OWN_NETWORK
    free, held = (
        train(method_of(code, "source_only", weight_decay=decay), PROBLEM, [0]).params
        for decay in (0, 1)
    )
    for layer in ("value", "gate", "classifier"):
        ratio = np.abs(held[layer]["kernel"]).mean() / np.abs(free[layer]["kernel"]).mean()
        assert (ratio < 0.1) == (layer != "classifier")


def test_a_stage_or_a_setting_that_is_for_another_encoder_is_refused():
    def trained(code, **settings):
        Path("mine.py").write_text(IMPORTS + code)
        return train(
            make_method("mine.py", **settings), PROBLEM, [0], TrainOptions(phase="pretrain")
        )

    with pytest.raises(InputError, match="no other encoder than Encoder"):
        trained(SUBCLASS.format("tat", "Tat") + OWN_NETWORK)
    with pytest.raises(InputError, match="takes no depth"):
        trained(GATED, depth=2)
    with pytest.raises(InputError, match="takes no activation"):
        train(make_method("logistic", activation="relu"), PROBLEM, [0])


def test_a_subclass_of_saim2_has_the_stages_that_it_defines():
    code = SUBCLASS.format("saim2", "Saim2") + "    def stages(self, problem):\n"
    plan = method_of(code + "        return super().stages(problem)[::-1]").plan(PROBLEM)
    assert [stage.name for stage in plan.stages] == ["adapt", "pretrain"]
    assert "target_shares" in plan.findings


def test_a_loss_that_inherited_terms_would_hide_is_refused():
    code = (
        "from saim2_jax.methods.pretraining import Pretraining\n"
        "class Backwards(Pretraining, kw_only=True):\n"
        "    def loss(self, *arguments): return -super().loss(*arguments)\n"
        + SUBCLASS.format("source_only", "SourceOnly")
        + "    def stages(self, problem): return [self.make_stage(Backwards)]"
    )
    with pytest.raises(InputError, match="Backwards has terms"):
        train(method_of(code, "source_only"), PROBLEM, [0])


@pytest.mark.slow
def test_a_changed_copy_never_shares_a_result_and_an_edit_trains_anew(saim2):
    target_term = "self.swd_weight * sliced_wasserstein(target"
    Path("copy.py").write_text(SAIM2.replace(target_term, f"0 * {target_term}"), "utf-8")
    assert saim2(*SWEEP, "--method=saim2,copy.py")[0] == 0
    copy, original = (results()[name]["accuracy"]["mean"] for name in ("copy", "saim2"))
    assert original > copy + 3
    assert "2 skipped" in saim2(*SWEEP, "--method=saim2,copy.py")[1]
    assert "0 skipped as finished, 1 done" in saim2(*SWEEP, "--method=saim2", "--retrain")[1]
    Path("copy.py").write_text(SAIM2, "utf-8")
    assert "1 finished, 1 to run" in saim2(*SWEEP, "--method=saim2,copy.py", "--dry_run")[1]


@pytest.mark.slow
def test_an_edited_method_trains_the_stages_that_it_touches_and_a_flag_trains_all(saim2):
    def reused(code, *flags):
        Path("mine.py").write_text(code)
        status, _, log = saim2("run", "--method=mine.py", "--seeds=2", *QUICK, *flags)
        assert status == 0, log
        return re.findall(r"Reusing the checkpoint (\w+)", log)

    everything = ["pretrain", "adapt", "pretrain", "control"]  # The third is the baseline's.
    untouched = [name for name in everything if name != "adapt"]
    assert reused(SAIM2) == []
    assert reused(SAIM2.replace("Algorithm 1", "its algorithm") + "\n\n# A comment.") == everything
    assert reused(SAIM2, "--retrain") == []
    assert reused(SAIM2.replace("anchor.mixture.weights", "jnp.ones(2) / 2")) == untouched
    assert reused(SAIM2.replace("self.initial_gain)", "2.0)")) == ["pretrain"]


@pytest.mark.slow
def test_the_array_script_and_the_flagfile_find_the_file_from_elsewhere(saim2):
    Path("mine.py").write_text(SUBCLASS.format("saim2", "Saim2") + "    pass")
    script = saim2(*SWEEP, "--method=mine.py", "--slurm", "--dry_run")[1].split("\n\n")[-1]
    element = {"PYTHONPATH": str(ROOT), "SLURM_ARRAY_TASK_ID": "0"}
    subprocess.run(["bash", "-c", script], env=os.environ | element, cwd="/", check=True)
    (flags,) = Path.cwd().rglob("flags.txt")
    expected = results()["mine"]
    Path("elsewhere").mkdir()
    os.chdir("elsewhere")
    assert saim2("run", f"--flagfile={flags}")[0] == 0
    for key in ("config", "scores"):
        assert results()["mine"][key] == expected[key]


@pytest.mark.parametrize(
    ("code", "phrases"),
    [
        (None, ["Cannot read", "mine.py"]),
        ("x = 1", ["one subclass of Method", "none"]),
        ("x = 1\ny = z", ["mine.py, line 2, NameError"]),
        ("def", ["SyntaxError", "line 1"]),
        (CORAL + GATED, ["Coral, Gated"]),
        (GATED.replace('"gated"', '"saim2"'), ["'saim2' is taken"]),
        (CORAL.replace("coral_weight", "seeds"), ["cannot be named seeds"]),
        (GATED + "    steps: int = 5", ["steps must be a setting"]),
    ],
    ids=range(8),
)
def test_a_faulty_file_gets_one_line(saim2, code, phrases):
    if code:
        Path("mine.py").write_text(code)
    for command in (["run"], ["sweep", "--dataset=synthetic"]):
        assert_refused(saim2(*command, "--method=mine.py"), *phrases)


@pytest.mark.slow
def test_a_model_runs_no_code_that_was_not_named(saim2):
    write_csv(Path("s.csv"), text=SOURCE, label=LABELS)
    write_csv(Path("t.csv"), text=TARGET)
    Path("gated.py").write_text(GATED)
    fit = (
        "fit",
        "--source=s.csv",
        "--target=t.csv",
        "--model=m",
        "--method=gated.py",
        "--features=tfidf",
        *QUICK,
    )
    assert re.search("predict --model=m .*--method=gated.py", saim2(*fit)[1])
    expected = SAIM2TextClassifier.load("m", method="gated.py").predict(TARGET).tolist()

    Path("gated.py").write_text(GATED + "open('ran', 'w').close()")
    use = "predict", "--model=m", "--input=t.csv", "--output=p.csv"
    assert_refused(saim2(*use), "gated.py", "--method=FILE.py")
    description, arrays = storage.read_model("m")
    network = description["classifiers"]["adapted"]["network"]
    network |= {"name": "gated.py", "settings": {}}
    del network["file"]
    storage.write_model("crafted", description, arrays, None, overwrite=False)
    assert_refused(saim2(*overruled(use, "--model=crafted")), "'gated.py'")
    assert not Path("ran").exists()

    assert saim2(*use, "--method=gated.py")[0] == 0
    assert [row["prediction"] for row in read_csv(Path("p.csv"))] == expected
    Path("gated.py").write_text(GATED.replace("tanh", "relu"))
    assert_refused(saim2(*use, "--method=gated.py"), "does not predict as")


@pytest.mark.slow
def test_a_model_whose_method_changed_only_the_training_needs_no_file():
    Path("mine.py").write_text(SUBCLASS.format("saim2", "Saim2") + "    pass")
    settings = quick_settings("saim2") | {"depth": 2, "activation": "tanh"}
    model = SAIM2TextClassifier("tfidf", "mine.py", settings=settings).fit(SOURCE, LABELS, TARGET)
    model.save("m")
    Path("mine.py").unlink()
    loaded = SAIM2TextClassifier.load("m")
    assert (loaded.method, loaded.classifier_.method_) == ("mine", "mine")
    np.testing.assert_array_equal(loaded.predict_proba(TARGET), model.predict_proba(TARGET))


@pytest.mark.parametrize(
    ("code", "phrase"),
    [
        (GATED + "    tau = 0.5", "must give its tau as tau: float = setting"),
        (CORAL.replace('    name = "adapt"\n', ""), "each with a name"),
        (CORAL.replace("[self.pretraining(), matching]", "matching"), "a list of stages"),
        (CORAL.replace(", weight_decay=1e-4", ""), r"mine.py, line \d+, TypeError.*weight_decay"),
        (CORAL.replace("int = static()", "int"), r"mine.py, line \d+, Tracer"),
        (GATED.replace('"classifier"', '"head"'), "KeyError.*classifier"),
    ],
    ids=range(6),
)
def test_a_common_mistake_is_named_before_training(code, phrase):
    Path("mine.py").write_text(code, "utf-8")
    with pytest.raises(InputError, match=phrase):
        train(make_method("mine.py"), PROBLEM, [0], progress=lambda *_: pytest.fail("It trains."))


def test_a_file_beside_a_method_is_its_own_and_is_read_again_after_an_edit(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for folder in "ab":
        Path(folder).mkdir()
        Path(folder, "beside.py").write_text("SIGN = 1")
        Path(folder, "mine.py").write_text("from beside import SIGN\n" + GATED + "    sign = SIGN")
    try:
        assert make_method("a/mine.py").sign == 1
        Path("a/beside.py").write_text("SIGN = -1")
        assert make_method("a/mine.py").sign == -1
        with pytest.raises(InputError, match="imports beside, and so would get"):
            make_method("b/mine.py")
    finally:
        del sys.modules["beside"]


@pytest.mark.slow
def test_parameters_in_a_list_are_saved():
    code = GATED.replace(
        '"gate": init_linear(keys[1], features, self.hidden_units)',
        '"gate": [init_linear(keys[1], features, self.hidden_units)]',
    )
    Path("mine.py").write_text(code.replace('params["gate"]', 'params["gate"][0]'))
    model = SAIM2TextClassifier("tfidf", "mine.py", settings=quick_settings("saim2")).fit(
        SOURCE, LABELS, TARGET
    )
    model.save("m")
    loaded = SAIM2TextClassifier.load("m", method="mine.py")
    np.testing.assert_array_equal(loaded.predict_proba(TARGET), model.predict_proba(TARGET))
