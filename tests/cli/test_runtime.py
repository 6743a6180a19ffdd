import types

import pytest

from saim2_jax.cli import console
from saim2_jax.processor import processor_name
from tests.support import python, quick_flags


def output_of_run(folder, cache, hash_seed):
    """Of a run in a new process, with no cache of the tests' own."""
    folder.mkdir()
    command = "-m", "launch.main", "--seeds=1", *quick_flags("saim2_plus")
    variables = {"SAIM2_CACHE_DIR": str(cache), "JAX_COMPILATION_CACHE_DIR": ""}
    done = python(*command, cwd=folder, PYTHONHASHSEED=str(hash_seed), **variables)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr and "Error" not in done.stderr
    return done.stdout


@pytest.mark.slow
def test_a_second_run_compiles_nothing_and_an_unusable_cache_is_passed_over(tmp_path):
    cache = tmp_path / "cache"
    first = output_of_run(tmp_path / "first", cache, hash_seed=0)
    compiled = set(cache.glob("compiled/*/*"))
    assert any("advance" in path.name for path in compiled)
    # Sets have another order, which must not reach a program.
    assert output_of_run(tmp_path / "second", cache, hash_seed=1) == first
    assert set(cache.glob("compiled/*/*")) == compiled

    (tmp_path / "a file").touch()
    assert output_of_run(tmp_path / "third", tmp_path / "a file", hash_seed=0) == first


@pytest.mark.slow
def test_a_half_written_entry_does_not_stop_the_cache(tmp_path):
    (folder := tmp_path / "compiled" / processor_name()).mkdir(parents=True)
    (folder / "killed-cache").write_bytes(b"half")
    script = """if True:
        import jax, saim2_jax.cli.runtime as runtime
        runtime.keep_compilations()
        jax.jit(lambda x: x + 1)(1.0)
    """
    python("-c", script, SAIM2_CACHE_DIR=str(tmp_path), JAX_COMPILATION_CACHE_DIR="")
    assert list(folder.glob("jit*-cache"))


def test_the_time_left_leaves_out_the_first_units_which_compile(monkeypatch, caplog):
    now = [0.0]
    monkeypatch.setattr(console, "time", types.SimpleNamespace(monotonic=lambda: now[0]))
    with caplog.at_level("INFO", "saim2_jax"), console.show_progress() as progress:
        for now[0], done in (0, 0), (100, 10), (130, 100), (230, 400):
            progress("training", done, 400)
    assert caplog.messages == [
        "training 10/400",
        "training 100/400, 01:40 left",
        "training 400/400",
    ]


def test_xla_keeps_no_autotuning_in_our_cache(tmp_path):
    script = """if True:
        import jax, saim2_jax.cli.runtime as runtime
        runtime.keep_compilations()
        print(jax.config.jax_persistent_cache_enable_xla_caches)
    """
    done = python("-c", script, SAIM2_CACHE_DIR=str(tmp_path), JAX_COMPILATION_CACHE_DIR="")
    assert done.stdout == "none\n"


@pytest.mark.parametrize(
    "lost",
    ["Doomed()", "with contextlib.suppress(BaseException): press()", "turn_into_another_error()"],
)
def test_ctrl_c_stops_a_command_even_where_python_drops_it_and_cleaning_up_finishes(lost):
    script = f"""if True:
        import contextlib, signal, sys, time
        from saim2_jax.cli import main

        def press():
            signal.raise_signal(signal.SIGINT)

        class Doomed:
            def __del__(self):
                press()

        def turn_into_another_error():
            try:
                press()
            except KeyboardInterrupt:
                raise ImportError from None

        def work(arguments):
            try:
                {lost}
                time.sleep(20)
                print("went on")
            finally:
                time.sleep(0.5)
                print("cleaned up")

        signal.signal(signal.SIGINT, signal.default_int_handler)
        main._dispatch = work
        sys.exit(main.main([]))
    """
    done = python("-c", script)
    assert (done.returncode, done.stdout, done.stderr) == (130, "cleaned up\n", "\nInterrupted.\n")
