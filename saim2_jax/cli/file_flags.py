"""What the practitioner's commands share: the flags for reading files, and what they say."""

import contextlib
import logging
from collections.abc import Iterator, Sequence

from saim2_jax.cli.flags import Flags
from saim2_jax.errors import InputError
from saim2_jax.io.corpus import ColumnChoice, Corpus
from saim2_jax.io.documents import Documents, form_of
from saim2_jax.io.inputs import FILE, Inputs
from saim2_jax.io.tables.table import ReadOptions

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "none": ""}
TO_JOIN = "To join columns, write title+body."
_log = logging.getLogger(__name__)


def add_model_flags(flags: Flags) -> None:
    """Adds `--model` and `--method`, for a command that loads a model.

    Args:
        flags: The command's flags.
    """
    flags.add("model", None, "The folder that `saim2 fit` wrote.")
    flags.add("method", None, "Your own method's FILE.py, if the model has its network.")


def add_label_flags(flags: Flags) -> None:
    """Adds `--label_column` and `--label_map`.

    Args:
        flags: The command's flags.
    """
    flags.add("label_column", None, "The label's column, given as for the text.")
    flags.add(
        "label_map",
        None,
        "Renames, merges or drops labels: 1..2=negative,3=drop,4..5=positive.",
        if_twice="Put all rules in one, with commas between them.",
    )


def add_text_flag(flags: Flags) -> None:
    """Adds `--text_column`.

    Args:
        flags: The command's flags.
    """
    flags.add(
        "text_column",
        None,
        "The text's column: its name, its number from 1, or in JSON a path such as review.body."
        " title+body joins two. Needed only if several columns could be the text.",
        if_twice=TO_JOIN,
    )


def add_format_flags(flags: Flags) -> None:
    """Adds `--encoding`, `--separator`, `--header` and `--sheet`.

    Args:
        flags: The command's flags.
    """
    flags.add("encoding", None, "Such as utf-8 or cp1250. Detected by default.")
    flags.add("separator", None, "One character, tab, or none. Detected by default.")
    flags.add("header", None, "The first row names the columns; --noheader if not.", bool)
    flags.add("sheet", None, "The name or number of a workbook's sheet.")


def read_options(flags: Flags) -> ReadOptions:
    """What the format flags say.

    Args:
        flags: The command's flags, after parsing.
    """
    values = flags.values
    separator = _SEPARATOR_NAMES.get(values.separator, values.separator)
    if separator and (len(separator) > 1 or separator in '"\r\n'):
        raise InputError(f"--separator must be one character, tab or none, and is {separator!r}.")
    return ReadOptions(values.encoding, separator, values.header, values.sheet)


def announce(role: str, corpus: Corpus) -> None:
    """Logs what was read from each file, and any warnings.

    Args:
        role: What the files are, such as "Source".
        corpus: What was read.
    """
    for file in corpus.files:
        _log.info("%s: %s", role, file)
        for note in file.notes:
            _log.warning("%s", note)


@contextlib.contextmanager
def open_inputs(flags: Flags, text: ColumnChoice, by: Sequence[str] = ()) -> Iterator[Inputs]:
    """Opens the files of `--input`. It logs what was detected, and at the end any warnings.

    Args:
        flags: The command's flags, after parsing.
        text: Which column holds the texts.
        by: The names of the columns that group the rows.
    """
    with Inputs(flags.values.input, read_options(flags), text, by) as inputs:
        for description in inputs.descriptions:
            _log.info("Input: %s", description)
        if len(flags.values.input) > 1 and (name := inputs.columns[-1]) != FILE:
            _log.warning("An input has a column %r, so the files' names are in %r.", FILE, name)
        yield inputs
    for note in inputs.notes:
        _log.warning("%s", note)


def require_form(wanted: str, name: str, documents: Documents) -> None:
    """Refuses documents of the wrong form: features would pass for words, and give confident
    nonsense.

    Args:
        wanted: The form that the model takes, as `form_of` names it.
        name: The file, for the message.
        documents: One or more of its documents.
    """
    if (form := form_of(documents)) != wanted:
        raise InputError(f"{name} holds {form}, and the model takes {wanted}.")
