"""Makes Ctrl-C stop a command, wherever it lands.

Python drops a `KeyboardInterrupt` that is raised in a destructor or in a callback from C, and JAX
has one that runs at every garbage collection. An import may turn it into another error.
"""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

_SECONDS_BETWEEN_TRIES = 0.2


@contextlib.contextmanager
def stopping_on_interrupt() -> Iterator[None]:
    """After Ctrl-C, raises `KeyboardInterrupt` again and again until the block has ended."""
    is_ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    is_main = threading.current_thread() is threading.main_thread()
    if not (is_ours and is_main and hasattr(signal, "setitimer")):  # Windows has no such timer.
        yield
        return
    was_interrupted = False
    on_alarm, on_dropped = signal.getsignal(signal.SIGALRM), sys.unraisablehook

    def interrupt(*_: Any) -> None:
        nonlocal was_interrupted
        was_interrupted = True
        sys.unraisablehook = lambda dropped: None
        signal.signal(signal.SIGALRM, _interrupt_again)
        signal.setitimer(signal.ITIMER_REAL, _SECONDS_BETWEEN_TRIES, _SECONDS_BETWEEN_TRIES)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if was_interrupted:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, on_alarm)
            sys.unraisablehook = on_dropped
            raise KeyboardInterrupt


def _interrupt_again(*_: Any) -> None:
    # Code that cleans up after an exception, such as putting an old model back, may finish.
    if sys.exception() is None:
        raise KeyboardInterrupt
