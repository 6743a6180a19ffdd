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
    """Refuses an `output` that cannot be written, or whose loss the user has not asked for.

    A table is the command's own if its columns end with those that the command `added`, and then
    with any `optional` ones; both may be patterns such as `probability_*`. Where those names are
    too common to tell, give the input's columns as what they must come `after`. With no `added`
    columns the output is an HTML page, which is known by its generator. One of the `inputs`, or a
    model's file, is refused even with `overwrite`.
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
    if not _is_own_table(path, added, optional, after) if added else is_foreign(path, _OWN_PAGE):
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
    patterns = [[name] for name in added] + [optional] * len(columns)
    return (
        len(columns) - start >= len(added)
        and (after is None or set(columns[:start]) <= set(after))
        and all(
            any(fnmatch.fnmatchcase(name, pattern) for name in forms for pattern in allowed)
            for *forms, allowed in zip(columns[start:], names[start:], patterns, strict=False)
        )
    )


def _columns_of(path: Path, added: Sequence[str]) -> list[str]:
    """None if it is no table, or a workbook to which a sheet was added."""
    options = ReadOptions(header=True, sheet="1", expected_columns=added)
    with contextlib.suppress(InputError), open_table(path, options) as table:
        cells = table.head[0].cells if table.head else table.columns
        columns = [n for n, cell in zip(table.columns, cells, strict=False) if cell is not ABSENT]
        return columns if table.sheets == 1 else []
    return []
