"""A table's texts a few at a time, with the progress of the whole file."""

from collections.abc import Iterator
from pathlib import Path

from saim2_jax.io.corpus import text_chunks
from saim2_jax.io.documents import Document
from saim2_jax.io.tables.columns import Column
from saim2_jax.io.tables.reading import PIPE, open_table
from saim2_jax.io.tables.table import HEAD_ROWS, ReadOptions, Row, Table
from saim2_jax.progress import Progress

_WHAT = "reading"


def count_rows(table: Table, path: str, options: ReadOptions) -> int | None:
    """How many rows a file has; None for a long pipe, which cannot be read twice.

    A long file gets a pass of its own, which takes far less time than an encoder does.

    Args:
        table: The open file.
        path: Its path, as the user gave it.
        options: The options that it was opened with.
    """
    if len(table.head) < HEAD_ROWS:
        return len(table.head)
    place = Path(path).expanduser()
    if path == PIPE or path.startswith("/dev/") or not (place.is_file() or place.is_dir()):
        return None
    with open_table(path, options) as again:
        return sum(1 for _ in again.rows)


def watched_chunks(
    table: Table, column: Column, total: int | None, progress: Progress
) -> Iterator[tuple[list[Row], list[Document], Progress]]:
    """Each chunk's rows and texts, with a `Progress` to give to the work on that chunk.

    Args:
        table: The open file.
        column: The text's column.
        total: The file's rows, from `count_rows`. With None, each chunk's progress is shown alone.
        progress: Is told how far the whole file is.
    """
    before = 0
    for rows, texts in text_chunks(table, column):

        def of_chunk(
            _: str, done: int, size: int, start: int = before, count: int = len(rows)
        ) -> None:
            if total and done < size:
                progress(_WHAT, start + count * done // size, total)

        yield rows, texts, of_chunk if total else progress
        before += len(rows)
        if total and rows:
            progress(_WHAT, before, total)
