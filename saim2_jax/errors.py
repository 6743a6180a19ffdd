"""The exceptions that are addressed to the user."""

import contextlib
import traceback
from collections.abc import Collection, Iterator
from pathlib import Path


class InputError(ValueError):
    """Bad data, files or settings. The message is one line: the cause, then the way out."""


class DamagedFileError(InputError):
    """A file is not what it should be. The caller may know where to get a sound one."""


class NoLabelsError(InputError):
    """A file has texts and no labels, which a target may."""


def first_line(error: Exception) -> str:
    """Of another library's message, for quoting in ours; the error's type if it has none."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


@contextlib.contextmanager
def refusing_damage(name: str, what: str = "read") -> Iterator[None]:
    """Each decompressor, format and model has a library with errors of its own."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{name} cannot be {what}: {first_line(error).rstrip('.')}.") from error


@contextlib.contextmanager
def blaming(files: Collection[Path]) -> Iterator[None]:
    """If the user's own files are at work, turns any error into one line with its place."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError | MemoryError) or not files:
            raise
        frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename) in files]
        place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else next(iter(files))
        raise InputError(f"{place}, {type(error).__name__} ({first_line(error)}).") from error
