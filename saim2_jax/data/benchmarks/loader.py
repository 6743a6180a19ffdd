"""Loads many tasks, reading each domain once for each role that it plays."""

from saim2_jax.data.benchmarks.catalogue import find_task
from saim2_jax.data.benchmarks.locations import DataFiles, Reads
from saim2_jax.data.benchmarks.tasks import Task, TaskSpec, load_task
from saim2_jax.data.token_ids import TokenLimits
from saim2_jax.progress import Progress, silent


class TaskLoader:
    """Keeps every file that it has parsed, and the features of the last task."""

    def __init__(self, data_dir: str | None = None, progress: Progress = silent) -> None:
        self.data_dir = data_dir
        self._progress = progress
        self._reads: Reads = {}
        self._last: dict[tuple, Task] = {}

    def checksums(self, spec: TaskSpec, with_source_test: bool = False) -> dict[str, str]:
        """`Task.checksums`, without the cost of the features."""
        dataset, source, target = find_task(spec.dataset, spec.task, self.data_dir)
        files = DataFiles(dataset, self.data_dir, self._reads)
        files.read(source, "source")
        files.read(target, "pool")
        files.read(target, "test")
        if spec.extra_pool and target in (extra := files.find(spec.extra_pool)).domains:
            files.read_from(extra, target, "pool")
        if with_source_test:
            files.read(source, "test")
        return files.checksums

    def load(self, spec: TaskSpec, limits: TokenLimits | None, with_source_test: bool) -> Task:
        key = spec, limits, with_source_test
        if key not in self._last:
            self._last.clear()
            self._last[key] = load_task(
                spec, self.data_dir, self._progress, limits, with_source_test, self._reads
            )
        return self._last[key]
