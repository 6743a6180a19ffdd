"""Works through a sweep's jobs, beside any other workers on the same folder."""

import collections
import contextlib
import functools
import logging
import statistics
import time
import traceback
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from saim2_jax.errors import InputError, first_line
from saim2_jax.experiments.more_seeds import joined
from saim2_jax.experiments.results import Record
from saim2_jax.experiments.run import Options, measure, write
from saim2_jax.experiments.sweep.folder import SweepFolder
from saim2_jax.experiments.sweep.jobs import Job
from saim2_jax.experiments.sweep.shared_stages import RecentStages, SharedStages
from saim2_jax.experiments.tasks import TaskLoader
from saim2_jax.progress import Progress, silent
from saim2_jax.training.checkpoints import Checkpoints

_log = logging.getLogger(__name__)
_STARTED = "It was started, and is still running or was killed."


class Worker:
    """Runs a sweep's jobs one after another.

    Args:
        folder: The sweep's folder.
        loader: Reads the tasks' data and makes their features.
        options: How to train, and what to write.
        checkpoint_after: The seconds of training from which a stage is written to disk.
        progress: Is told how far each run is.
    """

    def __init__(
        self,
        folder: SweepFolder,
        loader: TaskLoader,
        options: Options,
        checkpoint_after: float,
        progress: Progress = silent,
    ) -> None:
        self._folder, self._loader, self._options = folder, loader, options
        self._checkpoint_after, self._progress = checkpoint_after, progress
        self._recent = RecentStages()
        self._clock = Clock()

    def work(self, jobs: Sequence[Job]) -> list[tuple[Job, str]]:
        """Returns once every job is finished or has failed: the failed ones, with the reasons.

        Args:
            jobs: The jobs. Those that are finished already are skipped.
        """
        unfinished = [job for job in jobs if not self._folder.is_finished(job.name)]
        # A run that took its worker down, by using up the memory say, must not block the rest.
        unfinished.sort(key=lambda job: self._folder.why_unfinished(job.name) is not None)
        queue = collections.deque((job, False) for job in unfinished)
        failures = []
        while queue:
            job, wait = queue.popleft()
            if wait:
                _log.info("Waiting for the worker that has %s", job.title)
            try:
                outcome = self._attempt(job, wait)
            except Exception as error:  # Whatever it was, the other runs go on.
                failures.append((job, self._note_failure(job, error)))
                outcome = f"FAILED. {failures[-1][1]}"
            if outcome is None:
                queue.append((job, True))  # To be taken over, should its worker die.
                continue
            left = self._clock.time_left([job for job, _ in queue])
            _log.info(
                "[%d/%d] %s: %s%s", len(jobs) - len(queue), len(jobs), job.title, outcome, left
            )
        return failures

    def _attempt(self, job: Job, wait: bool) -> str | None:
        """Runs a job and returns its outcome for the log, or None if another worker has it."""
        with self._folder.claim(job.name, wait) as owned:
            if not owned:
                return None
            if self._folder.is_finished(job.name):
                return "finished by another worker"
            if job.unreadable:
                raise InputError(job.unreadable)
            self._folder.note_unfinished(job.name, _STARTED)
            started = time.monotonic()
            accuracy = self._run(job)
            self._folder.tidy(job.name)
        seconds = time.monotonic() - started
        self._clock.add(job, seconds)
        return f"{accuracy:.2f} in {seconds:.1f} s"

    def _run(self, job: Job) -> float:
        run, workdir = job.run, self._folder.run_folder(job.name)
        task = self._loader.load(run.task, run.method)
        if task.checksums != job.identity["data"]:
            raise InputError("Its data changed after the sweep began. Run the sweep again.")
        for warning in task.warnings:
            _log.warning("%s", warning)
        if task.test_labels is None:
            raise InputError("Its target has no labels to score by. Use `saim2 run` for it.")

        def store_in(folder: Path) -> SharedStages:
            return SharedStages(self._recent, Checkpoints(folder), self._checkpoint_after)

        parts, rest = self._stored_seeds(job)
        if rest:
            remaining = job.with_seeds(rest).run
            record = measure(
                remaining, task, workdir, store_in, self._options, self._progress, bool(parts)
            )
            assert record is not None
            parts.append(record)
        record = functools.reduce(joined, parts)
        write(run, record, workdir, self._options)
        return record.result["accuracy"]["mean"]

    def _stored_seeds(self, job: Job) -> tuple[list[Record], range]:
        """The same run's records for its first seeds, and the seeds that are left."""
        if self._folder.is_outdated(job.name):
            return [], job.run.seeds
        parts, rest = [], job.run.seeds
        for seeds in self._seed_ranges:
            if rest[: len(seeds)] == seeds and seeds != job.run.seeds:
                record = self._folder.record(job.with_seeds(seeds).name)
                # A record without a scale also lacks controls and scorers, so it cannot be joined.
                if record and record.result["scale"] is not None:
                    parts.append(record)
                    rest = rest[len(seeds) :]
        return parts, rest

    @functools.cached_property
    def _seed_ranges(self) -> list[range]:
        return sorted(self._folder.seed_ranges(), key=lambda seeds: (seeds.start, -len(seeds)))

    def _note_failure(self, job: Job, error: Exception) -> str:
        details = ""
        if isinstance(error, InputError):
            reason = " ".join(str(error).splitlines())
        elif isinstance(error, OSError) and error.strerror:
            reason = f"{error.filename or self._folder.run_folder(job.name)}: {error.strerror}."
        else:
            reason = f"{type(error).__name__}: {first_line(error)}"
            details = "\n" + "".join(traceback.format_exception(error))
        with contextlib.suppress(OSError):  # The disk may be full.
            self._folder.note_unfinished(job.name, reason + details)
        return reason


class Clock:
    """Estimates a job's time from those of its data set and method so far, or else from all."""

    def __init__(self) -> None:
        self._seconds: dict[tuple[str, str], list[float]] = collections.defaultdict(list)

    def add(self, job: Job, seconds: float) -> None:
        """Records a finished job's time.

        Args:
            job: The job.
            seconds: How long it took.
        """
        self._seconds[self._kind(job)].append(seconds)

    def time_left(self, jobs: Sequence[Job]) -> str:
        """The end of a log line, such as "; about 02:10 left"; empty if there is no estimate.

        Args:
            jobs: The jobs that are still to run.
        """
        if not jobs or not self._seconds:
            return ""
        # Medians, since the first run of a kind also compiles.
        typical = {kind: statistics.median(seconds) for kind, seconds in self._seconds.items()}
        unknown = statistics.median(typical.values())
        seconds = sum(typical.get(self._kind(job), unknown) for job in jobs)
        return f"; about {tqdm.format_interval(seconds)} left"

    @staticmethod
    def _kind(job: Job) -> tuple[str, str]:
        return job.run.task.dataset, job.run.method.name
