"""`saim2 COMMAND`: hands over to a command's file, and turns errors into one line."""

import os
import re
import sys
from collections.abc import Sequence

import saim2_jax
from saim2_jax.cli.interrupts import stopping_on_interrupt
from saim2_jax.errors import InputError
from saim2_jax.io.terminal import one_line

# Each is a module here with `main(arguments)`, imported only when called, so that help is instant.
COMMANDS = {
    "fit": "Make a classifier for a file of reviews, with or without labelled ones.",
    "predict": "Label a file of reviews with a saved classifier.",
    "shares": "Say how many are unhappy, where and since when; --report makes a page of it.",
    "themes": "Count the themes that you name, or discover what the unhappy reviews are about.",
    "adapt": "Adapt a saved classifier to new reviews, without those that it was trained on.",
    "evaluate": "Score a saved classifier on labelled reviews, beside the unadapted one.",
    "run": "Run a method on a benchmark task, for several seeds.",
    "sweep": "Run the paper's experiments, or a grid of runs, here or on Slurm.",
    "report": "Turn a sweep's results into tables and figures. For reviews, see shares.",
}
_HEADINGS = {"fit": "For your own reviews:\n", "run": "\nFor research:\n"}  # Above that command.
_XLA_OUT_OF_MEMORY = r"RESOURCE_EXHAUSTED|(?i:out of memory)|bad_alloc"
_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command line and returns its exit status.

    Args:
        arguments: Those after the program's name; by default the process's own.
    """
    try:
        with stopping_on_interrupt():
            _dispatch(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # As under `| head`. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except (MemoryError, RuntimeError) as error:  # XLA's is a kind of RuntimeError.
        if isinstance(error, RuntimeError) and not re.search(_XLA_OUT_OF_MEMORY, str(error)):
            raise
        return _fail("Out of memory. Use fewer seeds, rows or features, or smaller settings.")
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return _INTERRUPTED
    return 0


def _dispatch(arguments: Sequence[str]) -> None:
    command, *rest = arguments or ["--help"]
    if command in ("--help", "-h", "help"):
        print("Usage: saim2 COMMAND [--flag=value ...]\n")
        for name, summary in COMMANDS.items():
            print(f"{_HEADINGS.get(name, '')}  {name:<10}{summary}")
        print("\n`saim2 COMMAND --help` lists a command's flags.")
    elif command == "--version":
        print(f"saim2-jax {saim2_jax.__version__}")
    elif command in COMMANDS:
        from saim2_jax.cli import runtime
        from saim2_jax.cli.console import logging_to_stderr

        module = runtime.load(command)
        runtime.keep_compilations()
        with logging_to_stderr():
            module.main(rest)
    else:
        raise InputError(f"Unknown command {command!r}. The commands are {', '.join(COMMANDS)}.")


def _fail(message: str) -> int:
    print(f"Error: {one_line(message)}", file=sys.stderr)
    return _BAD_INPUT
