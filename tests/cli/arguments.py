"""Command lines that tests build from a usual one."""


def overruled(usual, *flags):
    """The usual arguments and then the flags, without those of the usual that the flags name."""
    names = {flag.partition("=")[0] for flag in flags}
    return [*(word for word in usual if word.partition("=")[0] not in names), *flags]
