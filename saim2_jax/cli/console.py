"""What the user sees: a command's log and progress on stderr, and its results on stdout."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tqdm import tqdm

from saim2_jax.io.terminal import one_line, printable
from saim2_jax.progress import Progress

if TYPE_CHECKING:
    from saim2_jax.app.results import Shares

_SECONDS_BETWEEN_LINES = {False: 5, True: 60}  # The key is whether the display is quiet.
_SECONDS_WORTH_A_LINE = 1  # Quicker work finishes without a word.
_SECONDS_WORTH_TELLING = 10  # Less time than this is not shown as the time left.
_log = logging.getLogger(__name__)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + one_line(record.getMessage()), file=sys.stderr)  # Above any bar.


@contextlib.contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Shows the library's log, and leaves logging as it was found."""
    logger, handler = logging.getLogger("saim2_jax"), _Handler()
    level, propagate = logger.level, logger.propagate
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.addHandler(handler)
    for stream in (sys.stdout, sys.stderr):  # An ASCII console must not choke on ± or τ.
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


@contextlib.contextmanager
def show_progress(quiet_stages: bool = False) -> Iterator[Progress]:
    """Yields a `Progress` that shows a bar on a terminal, and plain log lines elsewhere.

    Args:
        quiet_stages: Whether to write those lines only for work that takes over a minute.
    """
    display = _Bar() if sys.stderr.isatty() else _Lines(quiet_stages)
    with contextlib.closing(display):
        yield display.show


class _Bar:
    def __init__(self) -> None:
        self._bar: tqdm | None = None
        self._what = ""

    def show(self, what: str, done: int, total: int) -> None:
        # The first units include compiling, so the bar starts its clock anew when they are done.
        if self._bar is None or what != self._what or self._bar.n == 0:
            self.close()
            self._bar = tqdm(desc=one_line(what), total=total, initial=done, unit="", leave=False)
            self._what = what
        self._bar.update(done - self._bar.n)
        if done == total:
            self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


class _Lines:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._last_line = time.monotonic()
        self._under_way: str | None = None
        self._began = self._last_line
        # When the first units were done, and how many. They include compiling, so the pace is
        # measured from then on.
        self._warmed_up = self._began, 0

    def show(self, what: str, done: int, total: int) -> None:
        if self._quiet and done == 0:
            self._last_line = time.monotonic()
        if what != self._under_way:
            self._began = time.monotonic()
        if what != self._under_way or self._warmed_up[1] == 0:
            self._warmed_up = time.monotonic(), done
        is_due = time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES[self._quiet]
        was_long = time.monotonic() - self._began > _SECONDS_WORTH_A_LINE
        if is_due or (done == total and was_long and not self._quiet):
            _log.info("%s %d/%d%s", what, done, total, self._time_left(done, total))
            self._last_line = time.monotonic()
        self._under_way = what if done < total else None

    def _time_left(self, done: int, total: int) -> str:
        start, first = self._warmed_up
        elapsed = time.monotonic() - start
        if done == first or elapsed < _SECONDS_WORTH_A_LINE:
            return ""
        seconds = elapsed * (total - done) / (done - first)
        if seconds < _SECONDS_WORTH_TELLING:
            return ""
        return f", {tqdm.format_interval(seconds)} left"

    def close(self) -> None:
        """Lines need no tidying up."""


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns: the first to the left, the others to the right.

    Args:
        rows: The cells, with the same number in each row.
    """
    rows = [list(map(one_line, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    )


def show(text: str) -> None:
    """Prints a result. It may hold a user's words, so it loses its control characters.

    Args:
        text: One line or several.
    """
    print(printable(text))


def format_shares(shares: "Shares", largest_first: bool = False) -> str:
    """A table of each class's share and its interval.

    Args:
        shares: The estimate for a whole file.
        largest_first: Whether the classes stand by their shares, and not in the model's order.
    """
    rows = [["class", "share", f"{shares.level}% interval"]]
    for name in shares.largest_first() if largest_first else shares.shares:
        share = shares.shares[name]
        rows.append([name, f"{share.estimate:.1f}%", f"{share.low:.1f} to {share.high:.1f}"])
    return format_table(rows)
