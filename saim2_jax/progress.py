"""How long jobs report progress without printing."""

from collections.abc import Callable

# Called with what is being done, how many units are finished, and how many there are.
Progress = Callable[[str, int, int], None]


def silent(what: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing.

    Args:
        what: The kind of work.
        done: How much of it is done.
        total: How much there is.
    """
