"""A command replaces only what it wrote itself, unless it is told to."""

import contextlib
import fnmatch
import re
from collections.abc import Sequence
from pathlib import Path

from saim2_jax.app.storage import is_model_file
from saim2_jax.errors import InputError
from saim2_jax.io.files import PIPE, check_output, is_device, is_foreign
from saim2_jax.io.tables.reading import open_table
from saim2_jax.io.tables.table import ABSENT, ReadOptions

OVERWRITE_HELP = "Replace an output file that this command did not write."
_OWN_PAGE = b'<meta name="generator" content="saim2-jax'


def check_replaceable(
    output: str | Path,
    overwrite: bool,
    inputs: Sequence[str | Path] = (),
    added: Sequence[str] = (),
    optional: Sequence[str] = (),
    after: Sequence[str] | None = None,
) -> None:
    """Refuses an output that cannot be written, or whose loss the user has not asked for.

    A command may replace its own earlier output, which it knows by the last columns.

    Args:
        output: The file to write, or "-".
        overwrite: Whether the user allows replacing other files too.
        inputs: The command's inputs. These, and a model's files, are refused even with `overwrite`.
        added: The columns that the command always appends, as names or patterns such as
            `probability_*`. With none, the output is an HTML page, which is known by its generator
            tag.
        optional: Columns that it may append after those.
        after: The input's columns. Give them if the added names are too common to tell by; every
            earlier column must then be one of these.
    """
    check_output(output)
    path = Path(output).expanduser()
    if output == PIPE or is_device(path):
        return
    if is_model_file(path):
        raise InputError(f"{path} is part of a model. Choose another name.")
    if not path.exists():
        return
    for source in (Path(name).expanduser() for name in inputs if name != PIPE):
        if source.resolve() in path.resolve().parents:
            raise InputError(f"{path} would replace a text in {source}. Choose another name.")
        if source.exists() and source.samefile(path):
            raise InputError(f"The output would replace the input, {source}. Choose another name.")
    if overwrite or (path.stat().st_size < 5 and path.read_bytes().strip() in (b"", b"[]")):
        return
    is_own = (
        _is_own_table(path, added, optional, after) if added else not is_foreign(path, _OWN_PAGE)
    )
    if not is_own:
        raise InputError(
            f"{path} exists, and is not as this command writes it, so it may hold your own work."
            " Choose another name, or replace it with --overwrite."
        )


def _is_own_table(
    path: Path, added: Sequence[str], optional: Sequence[str], after: Sequence[str] | None
) -> bool:
    columns = _columns_of(path, added)
    names = [re.sub(r"_\d+$", "", name) for name in columns]  # As `unused_names` numbers them.
    start = max((place for place, name in enumerate(names) if name == added[0]), default=0)
    if len(columns) - start < len(added):
        return False
    if after is not None and not set(columns[:start]) <= set(after):
        return False

    def is_expected(place: int) -> bool:
        patterns = [added[place - start]] if place - start < len(added) else optional
        spellings = columns[place], names[place]
        return any(fnmatch.fnmatchcase(name, pattern) for name in spellings for pattern in patterns)

    return all(is_expected(place) for place in range(start, len(columns)))


def _columns_of(path: Path, added: Sequence[str]) -> list[str]:
    """The file's columns; empty if it is no table, or a workbook to which a sheet was added."""
    options = ReadOptions(header=True, sheet="1", expected_columns=added)
    with contextlib.suppress(InputError), open_table(path, options) as table:
        cells = table.head[0].cells if table.head else table.columns
        columns = [n for n, cell in zip(table.columns, cells, strict=False) if cell is not ABSENT]
        return columns if table.sheets == 1 else []
    return []
