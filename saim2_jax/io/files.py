"""Where files go, and how they are written so that a kill or a full disk loses nothing."""

import contextlib
import errno
import glob
import hashlib
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import filelock
import platformdirs

from saim2_jax.errors import InputError

PIPE = "-"

_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


def cache_dir() -> Path:
    """The user's cache: `SAIM2_CACHE_DIR`, or else the platform's usual place."""
    return Path(os.environ.get("SAIM2_CACHE_DIR") or platformdirs.user_cache_dir("saim2"))


def sha256_of(path: Path) -> str:
    """The SHA-256 digest of a file's content, in hexadecimal.

    Args:
        path: The file.
    """
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_output(path: str | Path) -> None:
    """Refuses a place where `output_file` would fail. Worth calling before long work.

    Args:
        path: A file, a device, or "-" for standard output.
    """
    place = Path(path).expanduser()
    if path == PIPE or is_device(place):
        return
    if place.is_dir():
        raise InputError(f"{place} is a folder. Name a file to write, such as {place / 'out.csv'}.")
    if place.exists() and not os.access(place, os.W_OK):  # A rename would replace it anyway.
        raise InputError(f"Cannot write {place}: it is read-only.")
    check_creatable(place)


def is_foreign(path: Path, mark: bytes) -> bool:
    """Whether a file exists, has some content, and was not written by us.

    Args:
        path: The file.
        mark: Bytes that our own files of this kind have near their start.
    """
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4096)
    return bool(start.strip()) and mark not in start


def check_creatable(path: Path) -> None:
    """Refuses a path that cannot be created. It tries the nearest existing folder, and leaves
    nothing.

    Args:
        path: A file or folder to be written.
    """
    folder = next(place for place in path.resolve().parents if place.exists())
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: {folder} is a file, not a folder.")
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
            trial.write(b"Is there room?")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


@contextlib.contextmanager
def output_file(path: str | Path) -> Iterator[BinaryIO]:
    """Opens an output for writing. A regular file appears whole or not at all.

    Args:
        path: A file, whose folders are made if need be; a device; or "-" for standard output.
    """
    check_output(path)
    place = Path(path).expanduser()
    if path == PIPE:
        with _errors_naming("standard output"):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
    elif is_device(place):
        with _errors_naming(place), place.open("wb") as device:
            yield device
    else:
        with folders_above(place.resolve()), atomic_file(place.resolve()) as file:
            yield file


@contextlib.contextmanager
def folders_above(path: Path) -> Iterator[None]:
    """Makes a path's missing folders, and removes them again if the work fails.

    Args:
        path: A file or folder to be written.
    """
    new = [folder for folder in path.parents if not folder.exists()]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for folder in new:
            with contextlib.suppress(OSError):
                folder.rmdir()
        raise


@contextlib.contextmanager
def atomic_file(path: Path, like: Path | None = None) -> Iterator[BinaryIO]:
    """Opens a file that takes the place of `path` only once it is whole.

    Args:
        path: The file to write. If it exists, the new one has its permissions from the first byte
            on.
        like: Another file to take the permissions from.
    """
    with partial_beside(path) as partial:
        with partial.open("wb") as file:
            copy_permissions(like or path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


def copy_permissions(old: Path, new: Path) -> None:
    """Copies the mode, the access lists and the owner, as far as the file system allows the user.

    Args:
        old: The file or folder to copy them from. If it does not exist, nothing happens.
        new: The one that gets them.
    """
    with contextlib.suppress(OSError):
        shutil.copystat(old, new)
        os.utime(new)
        if sys.platform != "win32":
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)


@contextlib.contextmanager
def partial_beside(path: Path, is_folder: bool = False) -> Iterator[Path]:
    """A hidden file or folder in which to build `path`, removed at the end unless it was renamed.

    It is locked while in use. So one without a lock was left by a killed process, and is removed.

    Args:
        path: What is being built.
        is_folder: Whether that is a folder.
    """
    prefix = f".{path.name[:50]}."  # A name's length is limited, to 255 bytes as a rule.
    for other in path.parent.glob(f"{glob.escape(prefix)}{'[0-9a-f]' * 8}.partial"):
        with contextlib.suppress(OSError), _lock_of(other):  # A lock that is held raises one.
            _remove(other)
    partial = path.with_name(f"{prefix}{uuid.uuid4().hex[:8]}.partial")
    with _errors_naming(path, partial), contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # Some network file systems have no locks.
            stack.enter_context(_lock_of(partial))
        try:
            if is_folder:
                partial.mkdir()
            else:
                partial.touch(exist_ok=False)
            yield partial
        finally:
            with contextlib.suppress(OSError):
                _remove(partial)


def is_device(path: Path) -> bool:
    """Whether it is a device or a named pipe, which must be written to and not replaced.

    Args:
        path: An output, such as /dev/stdout.
    """
    is_in_dev = path.parent in (Path("/dev"), Path("/dev/fd"))
    return path.exists() and not path.is_dir() and (is_in_dev or not path.is_file())


def is_stream(path: str) -> bool:
    """Whether an input is a pipe or a device, which can be read only once.

    Args:
        path: As the user gave it.
    """
    return path == PIPE or is_device(Path(path).expanduser())


@contextlib.contextmanager
def _errors_naming(path: str | Path, partial: Path | None = None) -> Iterator[None]:
    """Makes errors name `path`. That of a full disk names no file, and others the `partial` one."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM or (partial and str(error.filename).startswith(str(partial))):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


@contextlib.contextmanager
def _lock_of(partial: Path) -> Iterator[None]:
    """Holds the lock of a partial file. Raises an `OSError` if another process has it."""
    with filelock.FileLock(file := partial.with_suffix(".lock.partial"), blocking=False) as lock:
        try:
            yield
        finally:
            lock.release()  # Windows deletes no open file.
            file.unlink(missing_ok=True)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
