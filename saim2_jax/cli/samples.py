"""The file of target texts that goes out to be labelled, and how its labels join the target."""

import contextlib
import io
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from saim2_jax.app.annotations import Annotations
from saim2_jax.app.hashes import NOT_FOUND, hashes_of, locate
from saim2_jax.app.model import Model
from saim2_jax.cli import file_flags
from saim2_jax.cli.labels_file import SAMPLE_COLUMNS
from saim2_jax.cli.outputs import Output
from saim2_jax.errors import InputError
from saim2_jax.io.corpus import Corpus
from saim2_jax.io.documents import Document, form_of, take
from saim2_jax.io.files import check_output
from saim2_jax.io.tables.writing import Block, format_of, write_blocks

_KIND = "sample"
_log = logging.getLogger(__name__)


def place_labels(
    target: Corpus, texts: list[Document], given: Annotations, classes: Sequence[str]
) -> dict[str, Any]:
    """The arguments of `fit` or `adapt` for the target's labels.

    Args:
        target: Labelled texts that it lacks are appended to it, only to teach.
        texts: The annotated rows of the files of labels.
        given: Their annotations.
        classes: The names that the labels stand for.
    """
    size = len(target.texts)
    if not texts:
        return {
            "y_target": [None] * size,
            "hand_picked": [False] * size,
            "uncounted": [False] * size,
        }
    file_flags.require_form(form_of(target.texts), "A file of labels", texts)
    places = locate(given.hashes, hashes_of(target.texts))
    is_drawn = given.is_random & given.drawn_from_here(places)
    if strays := given.take(given.is_random & ~is_drawn).label_count:
        _log.warning(
            "%s labelled rows were not drawn from the target. They teach the model, and measure"
            " nothing. Draw a sample with --sample_to_label.",
            f"{strays:,}",
        )
    for number in np.flatnonzero((places == NOT_FOUND) & given.is_labelled):
        places[number] = len(target.texts)
        target.texts.append(texts[number])
        target.origins.append(("labelled text", int(number) + 1))

    rows, labelled = np.arange(len(target.texts)), given.is_labelled
    names = dict(zip(places[labelled], (classes[c] for c in given.labels[labelled]), strict=True))
    return {
        "y_target": [names.get(row) for row in rows],
        "hand_picked": (~np.isin(rows, places[is_drawn])).tolist(),
        "sifted": bool(given.is_sifted.any()),
        "skipped": np.isin(rows, places[is_drawn & ~labelled]).tolist(),
        "uncounted": (rows >= size).tolist(),
    }


def check_destination(name: str, size: int, overwrite: bool) -> None:
    """Refuses a sample that cannot be written. Call it before training, when that costs nothing.

    Args:
        name: The sample's file.
        size: How many rows the sample has.
        overwrite: Whether a sample that nobody has changed may be replaced.
    """
    path = Path(name).expanduser()
    if size < 1:
        raise InputError(f"--sample_size must be 1 or more, and is {size}.")
    if format_of(path) is None:
        raise InputError(f"--sample_to_label={path} needs an extension such as .csv or .xlsx.")
    if path.exists() and (not overwrite or Output(name, _KIND).holds_other_work()):
        raise InputError(f"{path} exists and may hold your labels. Choose another name.")
    check_output(name)


@contextlib.contextmanager
def drawing(
    name: str, model: Model, target: Corpus, given: dict[str, Any], size: int
) -> Iterator[None]:
    """Makes the sample now, and puts it in its place if the block succeeds.

    It has no predictions, which would sway whoever labels it. A row that was picked by hand may be
    drawn, or the sample would lack its kind.

    Args:
        name: The sample's file.
        model: The new one. Texts that it would not count are not drawn.
        target: The target's texts.
        given: What `new_model.read_given` returned.
        size: How many rows the sample has.
    """
    is_labelled = np.array([label is not None for label in given["y_target"]])
    is_taken = is_labelled & ~np.array(given["hand_picked"])
    order = np.random.default_rng(1).permutation(given["uncounted"].count(False))
    rows = _worth_a_label(model, target.texts, order[~is_taken[order]], size)
    cells = [[target.texts[row], "", target.place(row)] for row in rows]
    draft, output = io.BytesIO(), Output(name, _KIND)
    write_blocks(draft, format_of(name) or "csv", [Block(SAMPLE_COLUMNS, cells)])
    yield
    if output.holds_other_work():
        _log.warning("%s was changed during the fit, so it is kept and not drawn anew.", name)
    else:
        with output.open() as file:
            file.write(draft.getvalue())


def _worth_a_label(model: Model, texts: list[Document], order: np.ndarray, size: int) -> list[int]:
    """The first rows that the model answers, or would once labels have taught it their language."""
    rows: list[int] = []
    for start in range(0, len(order), size):
        batch = order[start : start + size]
        screened = model.screened(take(texts, batch))
        is_worth = ~screened.is_non_answer if model.record.needs_labels else screened.is_answered
        rows += batch[is_worth].tolist()
        if len(rows) >= size:
            break
    return rows[:size]
