"""A checkpoint after each stage, named by its recipe. The only file that knows Orbax.

<stage>-<digest of the recipe>/
    checkpoint.json   format version, recipe, origin, warnings, SHA-256 of every other file
    arrays/           Orbax: `scale`; `params`, `losses`, `terms` and `kept`, with the seed first
"""

import contextlib
import json
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from saim2_jax.core.networks import Params
from saim2_jax.errors import DamagedFileError, InputError, first_line
from saim2_jax.io.files import sha256_of
from saim2_jax.training.migration import upgrade_checkpoint
from saim2_jax.training.recipes import Recipe, digest_recipe

FORMAT_VERSION = 2
MANIFEST = "checkpoint.json"
_log = logging.getLogger(__name__)


class StageResult(NamedTuple):
    """What one stage gave, for all seeds."""

    params: Params  # NumPy arrays with the seed first
    losses: np.ndarray  # [seeds, scans]: the mean loss of each equal stretch of the stage
    warnings: list[str]
    terms: dict[str, np.ndarray]  # the same for each of the loss's terms
    kept: dict[str, np.ndarray] | None  # by `Stage.kept_arrays`
    scale: float = 1.0  # by which rows are multiplied before the network reads them
    origin: dict[str, Any] | None = None  # the method, its settings, the width and the classes


class StageStore(Protocol):
    """Where the training loop looks for a stage's result before it trains, and puts it after."""

    def load(self, recipe: Recipe) -> StageResult | None:
        """The stored result of exactly this `recipe`, or None."""

    def save(self, recipe: Recipe, result: StageResult) -> None:
        """Stores the `result` under its `recipe`."""

    def why_missing(self, recipe: Recipe) -> str:
        """A clause that tells the user why nothing is stored for this `recipe`."""


class Checkpoints:
    """A folder of checkpoints, which one process at a time may write to.

    Args:
        folder: It is made by the first save.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()  # Orbax takes no relative path.

    def save(self, recipe: Recipe, result: StageResult) -> None:
        """Writes a checkpoint, all or nothing: its folder gets its name only once it is whole.

        The save is synchronous. Orbax has no checksums, so ours must be taken between its write and
        the rename. Its asynchronous save offers no step there that can report an error, and
        renaming later would lose a finished stage to a kill during the next.

        Args:
            recipe: Names the checkpoint.
            result: What to store.
        """
        path = self._path(recipe)
        partial = path.with_name(f".{path.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)  # Left by a run that was killed.
        partial.mkdir(parents=True)
        try:
            arrays = {
                "params": result.params,
                "losses": result.losses,
                "terms": result.terms,
                "kept": result.kept,
                "scale": result.scale,
            }
            with _orbax() as orbax:
                context = orbax.Context()
                context.array.saving.use_compression = False  # Weights hardly shrink.
                with context:
                    orbax.save(partial / "arrays", arrays)
            manifest = {
                "format_version": FORMAT_VERSION,
                "recipe": recipe,
                "origin": result.origin,
                "warnings": result.warnings,
                "sha256": {
                    file.relative_to(partial).as_posix(): sha256_of(file)
                    for file in sorted(partial.rglob("*"))
                    if file.is_file()
                },
            }
            (partial / MANIFEST).write_text(json.dumps(manifest, indent=1))
            shutil.rmtree(path, ignore_errors=True)  # If it was trained again on request.
            partial.rename(path)
        except Exception as error:  # TensorStore reports a full disk as a ValueError.
            shutil.rmtree(partial, ignore_errors=True)
            raise InputError(f"Cannot save the checkpoint {path}: {_cause(error)}.") from error

    def load(self, recipe: Recipe) -> StageResult | None:
        """The stored result of exactly this recipe, or None.

        Args:
            recipe: Names the checkpoint.
        """
        path = self._path(recipe)
        if not path.exists():
            if self._differences(recipe):
                _log.info("Running %s anew: %s.", recipe["name"], self.why_missing(recipe))
            return None
        result = read_checkpoint(path, recipe)
        _log.info("Reusing the checkpoint %s", path.name)
        return result

    def discard(self, recipe: Recipe) -> None:
        """Deletes the checkpoint of this `recipe`."""
        shutil.rmtree(self._path(recipe))

    def why_missing(self, recipe: Recipe) -> str:
        """A clause that names the entries in which the nearest checkpoint differs from `recipe`."""
        differences = self._differences(recipe)
        if not differences:
            return f"{self._folder} has none"
        return f"the nearest checkpoint in {self._folder} differs in {', '.join(differences)}"

    def _differences(self, recipe: Recipe) -> list[str]:
        """The entries in which the most similar checkpoint of the same stage differs."""
        candidates = []
        for manifest in self._folder.glob(f"{recipe['name']}-*/{MANIFEST}"):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
                other = json.loads(manifest.read_text())["recipe"]
                candidates.append([k for k in recipe | other if recipe.get(k) != other.get(k)])
        return min(candidates, key=len, default=[])

    def _path(self, recipe: Recipe) -> Path:
        return self._folder / f"{recipe['name']}-{digest_recipe(recipe)[:16]}"


def read_checkpoint(path: Path, recipe: Recipe | None = None) -> StageResult:
    """Verifies a checkpoint and reads it, in today's format.

    Args:
        path: Its folder.
        recipe: If given, the checkpoint counts as damaged unless it was made from this.
    """
    try:
        return _read(path, recipe)
    except InputError:
        raise
    except Exception as error:  # Orbax and TensorStore raise many kinds.
        raise DamagedFileError(
            f"The checkpoint {path} is damaged ({_cause(error)}). "
            "Delete that folder, and its stage is trained again."
        ) from error


def _read(path: Path, recipe: Recipe | None) -> StageResult:
    manifest = json.loads((path / MANIFEST).read_text())
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(f"The checkpoint {path} is from a newer saim2-jax. Upgrade to read it.")
    if recipe and manifest["recipe"] != recipe:
        raise ValueError("it was made from other data or settings than its name says")
    # Checked first, since Orbax misses some damage and prints tracebacks for some.
    for name, checksum in manifest["sha256"].items():
        if not (path / name).is_file() or sha256_of(path / name) != checksum:
            raise ValueError(f"{name} is missing or has changed")
    with _orbax() as orbax:
        arrays = jax.tree.map(np.asarray, orbax.load(path / "arrays"))
    upgrade_checkpoint(manifest, arrays)
    arrays["scale"] = float(arrays["scale"])
    return StageResult(**arrays, warnings=manifest["warnings"], origin=manifest["origin"])


@contextlib.contextmanager
def _orbax() -> Iterator[Any]:
    """Orbax, imported late as it is slow, and kept from logging the errors that it also raises."""
    from orbax.checkpoint import v1

    loggers = [logging.getLogger(name) for name in ("absl", "asyncio")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield v1
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def _cause(error: Exception) -> str:
    return first_line(error)[:120].rstrip(".")
