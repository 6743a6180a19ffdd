"""The exceptions that are addressed to the user."""

import contextlib
import traceback
from collections.abc import Collection, Iterator
from pathlib import Path


class InputError(ValueError):
    """Bad data, files or settings. The message is one line: the cause, then the way out."""


class DamagedFileError(InputError):
    """A file is not what it should be. A caller may add where to get an intact copy."""


class NoLabelsError(InputError):
    """A file has texts but no labels. That is allowed for a target, so callers may catch it."""


def first_line(error: Exception) -> str:
    """The first line of another library's message, to quote in ours; the error's type if it has
    none.

    Args:
        error: What the library raised.
    """
    return (str(error).strip() or type(error).__name__).splitlines()[0]


@contextlib.contextmanager
def refusing_damage(name: str, what: str = "read") -> Iterator[None]:
    """Turns any library's error into an `InputError`: "NAME cannot be WHAT: the cause."

    Each decompressor, format and model has a library with error types of its own.

    Args:
        name: The file or model, as the message names it.
        what: What was being done to it, such as "read as Parquet".
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{name} cannot be {what}: {first_line(error).rstrip('.')}.") from error


@contextlib.contextmanager
def blaming(files: Collection[Path]) -> Iterator[None]:
    """Turns any error into an `InputError` that names the line of the user's code where it arose.

    Args:
        files: The user's own Python files that are in use. With none, errors pass unchanged.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError | MemoryError) or not files:
            raise
        frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename) in files]
        place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else next(iter(files))
        raise InputError(f"{place}, {type(error).__name__} ({first_line(error)}).") from error
