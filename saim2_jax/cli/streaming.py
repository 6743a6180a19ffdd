"""The inputs' texts a few at a time, with the progress of them all."""

from collections.abc import Iterator

from saim2_jax.io.inputs import Inputs, Rows
from saim2_jax.progress import Progress

_WHAT = "reading"


def watched_chunks(
    inputs: Inputs, total: int | None, progress: Progress
) -> Iterator[tuple[Rows, Progress]]:
    """Each chunk, with a `Progress` to give to the work on that chunk.

    Args:
        inputs: The open files.
        total: Their rows, from `count_rows`. With None, each chunk's progress is shown alone.
        progress: Is told how far the whole work is.
    """
    before = 0
    for chunk in inputs.chunks():

        def of_chunk(
            _: str, done: int, size: int, start: int = before, count: int = len(chunk.rows)
        ) -> None:
            if total and done < size:
                progress(_WHAT, start + count * done // size, total)

        yield chunk, of_chunk if total else progress
        before += len(chunk.rows)
        if total and chunk.rows:
            progress(_WHAT, before, total)
