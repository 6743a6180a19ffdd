import gc
import os
import tempfile
from pathlib import Path

import hypothesis
import jax
import pytest

from saim2_jax.cli.main import main
from saim2_jax.datasets.locations import SHARED_DATA
from saim2_jax.datasets.synthetic import SYNTHETIC
from tests.encoders import write_bert
from tests.support import ROOT

hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("quick")

# Most tests compile for longer than they compute, so XLA does not optimise their machine code.
QUICK_COMPILING = "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes"
if jax.__version_info__ < (0, 11):  # XLA stops at a flag that it no longer knows.
    QUICK_COMPILING += " --xla_cpu_use_fusion_emitters=false"
    QUICK_COMPILING += " --xla_cpu_parallel_codegen_split_count=1"


def pytest_configure(config):
    """Compiling is most of the tests' time, so workers and subprocesses share what they compile."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="saim2-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder.name
    os.environ.setdefault("XLA_FLAGS", QUICK_COMPILING)
    os.environ["JAX_TRACEBACK_IN_LOCATIONS_LIMIT"] = "0"
    jax.config.update("jax_traceback_in_locations_limit", 0)
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # They share a GPU too.
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.05"
    jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def pytest_collection_modifyitems(items):
    """Those that clear JAX's caches come last, so that the others keep what they have traced."""
    items.sort(key=lambda item: "either_kernel" in item.fixturenames)


def pytest_collection_finish():
    """The libraries' objects live on, and would be searched for garbage again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets. Without it a test skips, except in CI, where it fails."""
    folder = Path(os.environ.get("SAIM2_DATA_DIR") or ROOT / SHARED_DATA).resolve()
    if not (folder / "amazon5k").is_dir():
        reason = "needs the real data sets: set SAIM2_DATA_DIR to the folder that holds them"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return folder


@pytest.fixture
def saim2(capsys, tmp_path, monkeypatch):
    """Calls the command line in this process, from an empty folder: (status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call


@pytest.fixture(params=["native", "plain JAX"])
def either_kernel(request, monkeypatch):
    monkeypatch.setenv("SAIM2_NATIVE", "1" if request.param == "native" else "0")
    jax.clear_caches()
    with jax.default_matmul_precision("highest"):
        yield
    jax.clear_caches()


@pytest.fixture
def own_domains(tmp_path):
    """A folder of two domains: one labelled file, and one with a pool and a test set."""
    folder = tmp_path / "shop"
    (folder / "gadgets").mkdir(parents=True)
    files = {"novels.csv": ("novels", "source"), "gadgets/test.csv": ("gadgets", "test")}
    for name, (domain, role) in files.items():
        rows = zip(*SYNTHETIC.read(None, domain, role), strict=True)
        lines = (f"{text},{('bad', 'good')[label]}\n" for text, label in rows)
        (folder / name).write_text("text,label\n" + "".join(lines))
    pool = SYNTHETIC.read(None, "gadgets", "pool").documents
    (folder / "gadgets" / "unlabelled.csv").write_text("\n".join(["text", *pool, ""]))
    return folder


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    monkeypatch.setenv("SAIM2_CACHE_DIR", str(tmp_path / "cache"))
    return write_bert(tmp_path / "tiny")
