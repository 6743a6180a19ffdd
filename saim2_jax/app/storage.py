"""The model folder: JSON and plain arrays under a format version and a checksum. No pickle."""

import contextlib
import hashlib
import io
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from saim2_jax import __version__
from saim2_jax.errors import InputError
from saim2_jax.io.files import (
    atomic_file,
    check_creatable,
    copy_permissions,
    folders_above,
    partial_beside,
)

FORMAT = "saim2-model"
FORMAT_VERSION = 4
DESCRIPTION, ARRAYS, REPORT = "model.json", "arrays.npz", "report.html"

Description = dict[str, Any]
Arrays = dict[str, Any]  # Nested. In the file, a name is its path with slashes.


def check_destination(folder: str | Path, overwrite: bool) -> Path:
    """Refuses a place where saving would fail or destroy something. Worth calling before a fit.

    Args:
        folder: Where the model is to be saved.
        overwrite: Whether a model that is there may be replaced.

    Returns:
        The folder's absolute path.
    """
    path = Path(folder).expanduser().resolve()
    if path == Path.cwd():
        raise InputError("A model needs a folder of its own, not the working directory.")
    nearest = next(place for place in (path, *path.parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, and a model is a folder. Choose another name.")
    if path.exists() and any(path.iterdir()):
        if not _holds_model(path):
            raise InputError(f"{folder} holds other files and no model. Choose another folder.")
        if not overwrite:
            raise InputError(
                f"{folder} already holds a model. Choose another folder, or replace it with"
                " --overwrite (in Python, overwrite=True)."
            )
    check_creatable(path)
    return path


def is_model_file(path: Path) -> bool:
    """Whether writing to `path` would damage a model.

    Args:
        path: A file that is to be written.
    """
    path = path.resolve()
    return path.name.lower() in (DESCRIPTION, ARRAYS, REPORT) and _holds_model(path.parent)


def write_model(
    folder: str | Path,
    description: Mapping[str, Any],
    arrays: Mapping[str, Any],
    report: str | None,
    overwrite: bool,
) -> None:
    """Saves a model. The folder is built beside its place and renamed, so it is whole or absent.

    Args:
        folder: Where to save it.
        description: What goes into `model.json`.
        arrays: What goes into `arrays.npz`, in nested dictionaries.
        report: The text of `report.html`, or None for no report.
        overwrite: Whether a model that is there may be replaced. Other files in its folder stay.
    """
    path = check_destination(folder, overwrite)
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **_flat(arrays))
    content = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__}
    content = json.loads(json.dumps({**content, **description}))  # As it will be read back.
    content = {"sha256": _checksum(content, packed.getvalue()), **content}
    files = {DESCRIPTION: json.dumps(content, indent=1).encode(), ARRAYS: packed.getvalue()}
    if report is not None:
        files[REPORT] = report.encode(errors="replace")
    with folders_above(path), partial_beside(path, is_folder=True) as partial:
        copy_permissions(path, partial)
        for name, data in files.items():
            with atomic_file(partial / name, like=path / name) as file:
                file.write(data)
        _move_into_place(partial, path)


def read_model(folder: str | Path) -> tuple[Description, Arrays]:
    """The description and the arrays, exactly as they were written.

    Args:
        folder: A model's folder. One that is damaged, or of a newer format, is refused.
    """
    path = Path(folder).expanduser()
    if not path.is_dir():
        raise InputError(f"{folder} is not a folder. Name one that `saim2 fit` or `save` wrote.")
    try:
        content = json.loads(_read(path / DESCRIPTION))
        version, checksum = int(content["format_version"]), content.pop("sha256", None)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError):
        raise damaged(folder, f"{DESCRIPTION} is not a model's description") from None
    if version > FORMAT_VERSION:
        raise from_newer_version(folder, f"model format {version}, not {FORMAT_VERSION}")
    packed = _read(path / ARRAYS)
    if checksum != _checksum(content, packed):
        raise damaged(folder, f"{DESCRIPTION} or {ARRAYS} has changed since it was saved")
    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
        return content, _nested(arrays)


@contextlib.contextmanager
def reporting_damage(folder: str | Path) -> Iterator[None]:
    """Turns a `KeyError` or `TypeError` in taking a description apart into "the model is damaged".

    Args:
        folder: The model's folder, for the message.
    """
    try:
        yield
    except (KeyError, TypeError) as error:
        raise damaged(folder, f"a part is missing or malformed ({error})") from error


def damaged(folder: str | Path, cause: str) -> InputError:
    """The error for a model that cannot be read.

    Args:
        folder: The model's folder.
        cause: What is wrong with it.
    """
    return InputError(f"The model {folder} is damaged: {cause}. Restore a copy, or fit it again.")


def from_newer_version(folder: str | Path, cause: str) -> InputError:
    """The error for a model that only a later release can read.

    Args:
        folder: The model's folder.
        cause: What it has that this release lacks.
    """
    return InputError(
        f"The model {folder} is from a newer version of saim2-jax than {__version__}: it has"
        f" {cause}. Upgrade saim2-jax, or fit it again."
    )


def _flat(arrays: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """By their paths. Flax has this too, but would bring JAX."""
    found: dict[str, Any] = {}
    for name, value in arrays.items():
        is_folder = isinstance(value, Mapping)
        found |= _flat(value, f"{prefix}{name}/") if is_folder else {prefix + name: value}
    return found


def _nested(flat: Mapping[str, np.ndarray]) -> Arrays:
    """As Flax's `unflatten_dict`, which would bring JAX with it."""
    arrays: Arrays = {}
    for path, array in flat.items():
        *parents, name = path.split("/")
        branch = arrays
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[name] = array
    return arrays


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{path.parent} is not a whole model: cannot read {path.name} ({error.strerror})."
        ) from error


def _checksum(description: Mapping[str, Any], arrays: bytes) -> str:
    # Of the content and not the file, which Git or an editor may give other line ends.
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode() + arrays).hexdigest()


def _holds_model(path: Path) -> bool:
    """Whether the folder holds a model, even a damaged one. Another program's files are none."""
    has_description, has_arrays = (path / DESCRIPTION).is_file(), (path / ARRAYS).is_file()
    if has_description and not has_arrays:
        return FORMAT.encode() in (path / DESCRIPTION).read_bytes()
    return has_arrays and (has_description or (path / REPORT).is_file())


def _move_into_place(new: Path, path: Path) -> None:
    if not path.exists():
        new.rename(path)
        return
    # No portable call swaps two folders. A kill between these renames leaves the old one whole.
    old = path.rename(new.with_suffix(".replaced"))
    try:
        new.rename(path)
    except BaseException:
        old.rename(path)
        raise
    for entry in list(old.iterdir()):
        if entry.name in (DESCRIPTION, ARRAYS, REPORT):
            entry.unlink()
        else:  # The user's own, such as predictions.
            entry.rename(path / entry.name)
    old.rmdir()
