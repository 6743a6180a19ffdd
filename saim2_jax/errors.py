"""The one exception that is addressed to the user."""


class InputError(ValueError):
    """Bad data, files or settings. The message is one line: the cause, then the way out."""
