import os
import sys

import pytest

from saim2_jax.errors import InputError
from saim2_jax.io.files import atomic_file, check_output, output_file, partial_beside
from tests.support import python

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX locks and limits")


def write(path, content):
    with atomic_file(path) as file:
        file.write(content)


def test_what_a_killed_writer_left_is_cleared_by_the_next(tmp_path):
    script = """if True:
        import os, pathlib
        from saim2_jax.io.files import atomic_file, partial_beside
        path = pathlib.Path("out[1].csv")
        with atomic_file(path) as file, partial_beside(path, is_folder=True) as folder:
            (folder / "part").write_text("half")
            file.write(b"half")
            file.flush()
            os._exit(1)
    """
    python("-c", script, cwd=tmp_path)
    assert len(list(tmp_path.iterdir())) == 4  # Each with its lock.
    (mine := tmp_path / ".out[1].csv.my-notes.partial").write_text("mine")
    write(path := tmp_path / "out[1].csv", b"whole")
    assert set(tmp_path.iterdir()) == {mine, path}


def test_a_living_writer_is_left_alone(tmp_path):
    with partial_beside(tmp_path / "out") as partial:
        partial.write_text("slow")
        os.utime(partial, (0, 0))
        write(tmp_path / "out", b"quick")
        assert partial.read_text() == "slow"


def test_a_write_that_finds_no_room_names_the_file_and_keeps_the_old_one(tmp_path):
    (tmp_path / "out").write_text("old")
    script = """if True:
        import pathlib, resource
        from saim2_jax.io.files import atomic_file
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        with atomic_file(pathlib.Path("out")) as file:
            file.write(bytes(2000))
    """
    assert python("-c", script, cwd=tmp_path).stderr.endswith("File too large: 'out'\n")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_destination_is_checked_without_a_trace(tmp_path):
    (file := tmp_path / "file").touch()
    check_output(tmp_path / "new" / "out.csv")
    with pytest.raises(InputError, match="file is a file, not a folder"):
        check_output(file / "new" / "out.csv")
    with pytest.raises(InputError, match="is a folder"):
        check_output(tmp_path)
    assert list(tmp_path.iterdir()) == [file]


def test_a_replaced_file_has_its_permissions_from_the_first_byte(tmp_path):
    (path := tmp_path / "out").touch(0o600)
    with output_file(path) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == 0o600
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_write_that_fails_leaves_no_new_folder(tmp_path):
    with pytest.raises(InputError), output_file(tmp_path / "new" / "deeper" / "out"):
        raise InputError
    assert list(tmp_path.iterdir()) == []
