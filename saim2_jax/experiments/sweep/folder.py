"""A sweep's folder.

experiments/NAME.json     which run fills which cell of that experiment
runs/NAME-HASH/           a run's folder, as `saim2 run` writes it
    unfinished.txt        why it has no result yet; written before the run starts
    outdated              its result is to be replaced
"""

import contextlib
import json
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from saim2_jax.errors import DamagedFileError, InputError
from saim2_jax.experiments.logs import read_losses
from saim2_jax.experiments.results import PREDICTIONS, RESULT, Record, read_result, read_versioned
from saim2_jax.io.files import atomic_file, is_foreign

FORMAT_VERSION = 1
DEFAULT_FOLDER = "runs/sweep"
_UNFINISHED, _OUTDATED = "unfinished.txt", "outdated"


class SweepFolder:
    """Reads and writes a sweep's folder. Any number of processes may use one at once.

    Args:
        path: The folder, which need not exist yet.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def run_folder(self, name: str) -> Path:
        """The folder of one run.

        Args:
            name: The run's name.
        """
        return self.path / "runs" / name

    def write_outline(self, outline: dict[str, Any], saw_all_data: bool = True) -> None:
        """Stores which run fills which cell of an experiment.

        Args:
            outline: The experiment, from `outline_of`.
            saw_all_data: Whether this machine could read the data of all its runs.
        """
        path = self.path / "experiments" / f"{outline['name']}.json"
        text = json.dumps({"format_version": FORMAT_VERSION, **outline}, indent=1).encode()
        if is_foreign(path, b'"format_version"'):
            raise InputError(f"{path} is not as a sweep writes it. Choose another --workdir.")
        with contextlib.suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            stored = path.read_bytes()
            # A machine that cannot see the data names its runs wrongly, and must not hide the
            # results of those that can.
            if stored == text or (not saw_all_data and _cells(stored) == _cells(text)):
                return
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(path) as file:
            file.write(text)

    def outlines(self) -> list[dict[str, Any]]:
        """The stored experiments, in order of name."""
        paths = sorted((self.path / "experiments").glob("*.json"))
        return [read_versioned(path, FORMAT_VERSION) for path in paths]

    def result(self, name: str) -> dict[str, Any] | None:
        """A run's `result.json`, or None if that is missing or damaged.

        Args:
            name: The run's name.
        """
        try:
            return read_result(self.run_folder(name))
        except (FileNotFoundError, NotADirectoryError, DamagedFileError):
            return None

    def record(self, name: str) -> Record | None:
        """All that a finished run wrote; None if any of it cannot be read.

        Args:
            name: The run's name.
        """
        result = self.result(name) if self.is_finished(name) else None
        with contextlib.suppress(OSError, ValueError, zipfile.BadZipFile):
            if result:
                with np.load(self.run_folder(name) / PREDICTIONS) as arrays:
                    return Record(result, dict(arrays), read_losses(self.run_folder(name)))
        return None

    def seed_ranges(self) -> set[range]:
        """The distinct ranges of seeds that the stored results have."""
        ranges = set()
        for path in self.path.glob("runs/*"):
            # Damage concerns only its own run.
            with contextlib.suppress(InputError, OSError, KeyError):
                config = read_result(path)["config"]
                ranges.add(range(config["first_seed"], config["first_seed"] + config["seeds"]))
        return ranges

    def is_finished(self, name: str) -> bool:
        """Whether a run has a whole result that is not to be replaced.

        Args:
            name: The run's name.
        """
        is_whole = zipfile.is_zipfile(self.run_folder(name) / PREDICTIONS)
        return is_whole and not self.is_outdated(name) and self.result(name) is not None

    def is_outdated(self, name: str) -> bool:
        """Whether a run is marked to be trained anew.

        Args:
            name: The run's name.
        """
        return (self.run_folder(name) / _OUTDATED).exists()

    def outdate(self, name: str) -> None:
        """Marks a run to be trained anew. Its result stays until the new one is whole.

        Args:
            name: The run's name.
        """
        with self.claim(name, wait=True):
            shutil.rmtree(self.run_folder(name) / "checkpoints", ignore_errors=True)
            (self.run_folder(name) / _OUTDATED).touch()

    def why_unfinished(self, name: str) -> str | None:
        """Why a run has no result, in one line; None if it was never started.

        Args:
            name: The run's name.
        """
        with contextlib.suppress(OSError):
            note = (self.run_folder(name) / _UNFINISHED).read_text("utf-8", "replace")
            return note.partition("\n")[0]
        if self.is_outdated(name):
            return "It is to be trained anew."
        return "Its files are damaged." if (self.run_folder(name) / RESULT).exists() else None

    def note_unfinished(self, name: str, reason: str) -> None:
        """Records why a run has no result.

        Args:
            name: The run's name.
            reason: Its first line is the reason, and any others are details.
        """
        with atomic_file(self.run_folder(name) / _UNFINISHED) as file:
            file.write(f"{reason}\n".encode(errors="replace"))

    def tidy(self, name: str) -> None:
        """Removes what a finished run no longer needs, and what killed writers left behind.

        Args:
            name: The run's name.
        """
        folder = self.run_folder(name)
        shutil.rmtree(folder / "checkpoints", ignore_errors=True)
        for path in (folder / _UNFINISHED, folder / _OUTDATED, *folder.glob(".*.partial")):
            path.unlink(missing_ok=True)

    @contextlib.contextmanager
    def claim(self, name: str, wait: bool) -> Iterator[bool]:
        """Locks a run, and yields whether this process got the lock. A process that dies loses it.

        Args:
            name: The run's name.
            wait: Whether to wait while another process has the lock.
        """
        self.run_folder(name).mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.run_folder(name) / ".lock")
        with contextlib.suppress(filelock.Timeout):
            lock.acquire(blocking=wait)
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def require_usable(self) -> None:
        """Makes the folder, or says why that cannot be done."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot use {self.path} as a folder: {error.strerror}.") from error


def _cells(outline_text: bytes) -> dict[str, Any]:
    """An outline without the names of its runs."""
    outline = json.loads(outline_text)
    return outline | {"rows": [row | {"runs": list(row["runs"])} for row in outline["rows"]]}
