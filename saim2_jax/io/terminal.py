"""Takes out of a text what would steer a terminal, in place of being shown."""

import re

# Control characters, and those that reverse the direction of what follows them.
_STEERING = re.compile(
    r"(?:\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069])+"
)


def printable(text: str) -> str:
    """The text with a space for each run of control characters. Tabs and line ends stay.

    Args:
        text: Lines that hold something from a user's file.
    """
    return _STEERING.sub(" ", text)


def one_line(text: str) -> str:
    """As `printable`, but tabs and line ends become spaces too.

    Args:
        text: A message, a name or a cell.
    """
    return re.sub(r"[\t\r\n]+", " ", printable(text))
