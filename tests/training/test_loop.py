import collections

import chex
import jax
import numpy as np
import pytest
import scipy.sparse

from saim2_jax.errors import InputError
from saim2_jax.methods.source_only import SourceOnly
from saim2_jax.training import steps
from saim2_jax.training.inference import predict
from saim2_jax.training.loop import TrainOptions, resume, train
from saim2_jax.training.placement import choose_path
from saim2_jax.training.trainer import Trainer
from tests.support import python, quick_method, toy_problem

PROBLEM, _ = toy_problem()


@pytest.mark.slow
def test_one_compilation_per_stage_whatever_the_seeds_and_floats():
    compilations = collections.Counter()

    def count(event, seconds, fun_name="", **_):
        compilations[fun_name] += event.endswith("backend_compile_duration")

    jax.clear_caches()
    jax.monitoring.register_event_duration_secs_listener(count)
    try:
        train(quick_method("saim2"), PROBLEM, range(3), TrainOptions(seeds_per_group=1))
        other = quick_method("saim2", tau=0.5, swd_weight=7, learning_rate=0.1, steps=150)
        train(other, PROBLEM, range(5, 10), TrainOptions(seeds_per_group=1))
    finally:
        jax.monitoring.unregister_event_duration_listener(count)
    assert compilations["jit(advance)"] == compilations["jit(begin)"] == 2


def test_groups_that_do_not_divide_the_seeds_give_the_same_models():
    method = quick_method("source_only")
    grouped = train(method, PROBLEM, range(5), TrainOptions(seeds_per_group=3)).params
    chex.assert_trees_all_close(grouped, train(method, PROBLEM, range(5)).params, atol=1e-4)


@pytest.mark.slow
def test_ten_seeds_on_four_devices_equal_ten_on_one():
    script = (
        "import jax; from tests.support import *\n"
        "from saim2_jax.training.loop import train\n"
        "from saim2_jax.features.problem import digest_arrays\n"
        "trained = train(quick_method('saim2'), toy_problem()[0], range(10))\n"
        "print(jax.local_device_count(), digest_arrays(jax.tree.leaves(trained.params)))"
    )
    one, four = (
        python("-c", script, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES=n).stdout.split()
        for n in "14"
    )
    assert (one[0], four[0]) == ("1", "4")
    assert one[1] == four[1]


def test_an_accelerator_gets_a_whole_stage_before_anything_is_read_back(monkeypatch):
    method, events, advance = quick_method("source_only"), [], steps.advance
    expected = train(method, PROBLEM, [0]).params  # Compiled here, for the real device.
    monkeypatch.setattr(steps, "advance", lambda *a: events.append("scan") or advance(*a))
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(Trainer, "_context_bytes", lambda *_: 0)
    report = lambda what, done, total: events.append(done)  # noqa: E731
    trained = train(method, PROBLEM, [0], TrainOptions(path="sparse"), progress=report)
    assert events == [0, "scan", "scan", 50, 100]
    chex.assert_trees_all_close(trained.params, expected, atol=1e-4)


def test_exactly_the_steps_asked_for_are_taken():
    """Until the gradient turns, each step of Adam moves a weight by the learning rate."""
    problem = PROBLEM.replace(labels=np.minimum(np.arange(120), 2)[::-1] // 2, classes=("a", "b"))
    method = SourceOnly(steps=7, learning_rate=1e-4, hidden_units=8, batch_size=32)
    reports = []
    trained = train(method, problem, [0], progress=lambda *report: reports.append(report))
    np.testing.assert_allclose(np.abs(trained.params["classifier"]["bias"]), 7e-4, rtol=0.03)
    assert reports[-1] == ("source_only: pretrain", 7, 7)


def test_a_matrix_gives_the_same_model_whatever_its_type():
    method = quick_method("source_only")
    dense = PROBLEM.replace(source=PROBLEM.source.toarray(), target=PROBLEM.target.toarray())
    chex.assert_trees_all_equal(
        *(train(method, problem, [0]).params for problem in (dense, PROBLEM))
    )


def test_the_path_goes_by_content_and_device(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    assert choose_path(PROBLEM.source) == choose_path(PROBLEM.source.toarray()) == "sparse"
    assert choose_path(scipy.sparse.csr_matrix(np.ones((3, 3)))) == "dense"
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert choose_path(PROBLEM.source) == "dense"
    assert choose_path(scipy.sparse.csr_matrix((100_000, 30_000))) == "sparse"


def test_prediction_keeps_the_order_of_rows_across_blocks():
    method = quick_method("source_only")
    params = train(method, PROBLEM, [0, 1]).params
    rows = np.random.default_rng(0).integers(120, size=2500)
    expected = predict(method, params, PROBLEM.target)[:, rows]
    np.testing.assert_allclose(predict(method, params, PROBLEM.target[rows]), expected, atol=1e-6)
    assert predict(method, params, PROBLEM.target[:0]).shape == (2, 0, 3)


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        ({"target": PROBLEM.target[:0]}, "target has no rows"),
        ({"target": PROBLEM.target[:, :9]}, "64 features and the target 9"),
        ({"source": PROBLEM.source * np.nan}, "not a finite number"),
        ({"labels": PROBLEM.labels % 2}, "no row of class 'c'"),
        ({"labels": PROBLEM.labels + 1}, "indices"),
        ({"labels": PROBLEM.labels[1:]}, "119 labels"),
    ],
)
def test_a_problem_that_cannot_be_learnt_is_refused(change, phrase):
    with pytest.raises(InputError, match=phrase):
        train(quick_method("saim2"), PROBLEM.replace(**change), [0])


@pytest.mark.slow
def test_plain_jax_trains_the_models_that_the_native_kernels_do(monkeypatch):
    method = quick_method("saim2")
    expected = predict(method, train(method, PROBLEM, [0]).params, PROBLEM.target)
    monkeypatch.setenv("SAIM2_NATIVE", "0")
    jax.clear_caches()
    params = train(method, PROBLEM, [0]).params
    jax.clear_caches()
    monkeypatch.undo()
    assert np.abs(predict(method, params, PROBLEM.target) - expected).mean() < 2e-3


def test_resuming_goes_on_from_the_last_stages_parameters():
    first = train(quick_method("source_only"), PROBLEM, [0, 1])
    second = resume(first._replace(planned=[*first.planned, *first.planned]), PROBLEM)
    assert (second.stages[1].losses[:, 0] < first.stages[0].losses[:, -1]).all()


@pytest.mark.parametrize("name", ["source_only", pytest.param("tat", marks=pytest.mark.slow)])
def test_a_deeper_encoder_learns_and_all_its_layers_decay(name):
    def trained(**settings):
        method = quick_method(name, depth=3, activation="relu", learning_rate=0.02, **settings)
        params = train(method, PROBLEM, [0]).params
        return params, np.mean(predict(method, params, PROBLEM.source).argmax(2) == PROBLEM.labels)

    (free, accuracy), (held, _) = trained(), trained(weight_decay=1)
    assert accuracy > 0.9
    for layer in ("encoder", "encoder layer 2", "encoder layer 3"):
        assert np.abs(held[layer]["kernel"]).mean() < 0.1 * np.abs(free[layer]["kernel"]).mean()


def test_an_accelerators_groups_leave_room_for_their_contexts():
    method = quick_method("saim2", pseudo_samples=5000)
    stages = method.stages(PROBLEM)
    assert Trainer(method, stages, PROBLEM, [0])._context_bytes(stages[1]) >= 4 * 3 * 5000 * 8
