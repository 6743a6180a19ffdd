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


def test_long_work_says_how_much_time_is_left(monkeypatch, caplog):
    now = [0.0]
    monkeypatch.setattr(console, "time", types.SimpleNamespace(monotonic=lambda: now[0]))
    with caplog.at_level("INFO", "saim2_jax"), console.show_progress() as progress:
        for now[0], done in (0, 0), (30, 100), (120, 400):
            progress("embedding", done, 400)
    assert caplog.messages == ["embedding 100/400, 01:30 left", "embedding 400/400"]
