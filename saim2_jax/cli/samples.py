"""The file of target texts that goes out to be labelled, and how its labels join the target."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from saim2_jax.app.sample import drawn_from_here
from saim2_jax.app.seen import fingerprints
from saim2_jax.app.tally import Homes
from saim2_jax.cli import file_flags
from saim2_jax.cli.labels_file import SAMPLE_COLUMNS, Labelled, numbered_draws
from saim2_jax.errors import InputError
from saim2_jax.io.corpus import Corpus
from saim2_jax.io.documents import form_of
from saim2_jax.io.files import check_output, output_file
from saim2_jax.io.tables.reading import open_table
from saim2_jax.io.tables.table import cell_text
from saim2_jax.io.tables.writing import Block, format_of, write_table

_log = logging.getLogger(__name__)


def place_labels(target: Corpus, rows: Sequence[Labelled]) -> dict[str, Any]:
    """The arguments of `fit` or `adapt`. Texts that the target lacks join it, only to teach."""
    texts, size = [row.text for row in rows], len(target.texts)
    if texts:
        file_flags.require_form(form_of(target.texts), "A file of labels", texts)
    homes = Homes(prints := fingerprints(texts))
    homes.add(fingerprints(target.texts), range(size))
    places = homes.of(prints)
    is_here = drawn_from_here(np.array([p is not None for p in places], bool), numbered_draws(rows))
    labels, drawn, strays = dict[int, str | None](), set[int](), 0
    for number, (row, place) in enumerate(zip(rows, places, strict=True)):
        if place is None and row.label is not None:
            place = len(target.texts)
            target.texts.append(row.text)
            target.origins.append(("labelled text", number + 1))
        if place is not None:
            labels[place] = row.label
            drawn |= {place} if row.draw and is_here[number] else set()
        strays += bool(row.draw and row.label is not None and not is_here[number])
    if strays:
        _log.warning(
            "%s labelled rows were not drawn from the target. They teach the model, and measure"
            " nothing. Draw a sample with --sample_to_label.",
            f"{strays:,}",
        )
    every = range(len(target.texts))
    return {
        "y_target": [labels.get(row) for row in every],
        "hand_picked": [row not in drawn for row in every],
        "sifted": any(row.is_sifted for row in rows),
        "skipped": [row in drawn and labels[row] is None for row in every],
        "uncounted": [row >= size for row in every],
    }


def check_destination(name: str, size: int, overwrite: bool) -> None:
    """Before training, so that a refusal costs nothing."""
    path = Path(name).expanduser()
    if size < 1:
        raise InputError(f"--sample_size must be 1 or more, and is {size}.")
    if format_of(path) is None:
        raise InputError(f"--sample_to_label={path} needs an extension such as .csv or .xlsx.")
    if path.exists() and not (overwrite and _is_untouched(path)):
        raise InputError(f"{path} exists and may hold your labels. Choose another name.")
    check_output(name)


@contextlib.contextmanager
def drawing(name: str, target: Corpus, given: dict[str, Any], size: int) -> Iterator[None]:
    """Makes the sample now, and puts it in its place if the block succeeds.

    It has no predictions, which would sway whoever labels it. A row that was picked by hand may be
    drawn, or the sample would lack its kind.
    """
    path = Path(name).expanduser()
    is_labelled = np.array([label is not None for label in given["y_target"]])
    is_taken = is_labelled & ~np.array(given["hand_picked"])
    order = np.random.default_rng(1).permutation(given["uncounted"].count(False))
    cells = [[target.texts[row], "", target.place(row)] for row in order[~is_taken[order]][:size]]
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, path.name)
        write_table(draft, format_of(path) or "csv", [Block(SAMPLE_COLUMNS, cells)])
        yield
        if path.exists() and not _is_untouched(path):
            _log.warning("%s was changed during the fit, so it is kept and not drawn anew.", path)
        else:
            with output_file(name) as file:
                file.write(draft.read_bytes())


def _is_untouched(path: Path) -> bool:
    """Whether it is a sample with no label, and nothing else of the user's."""
    with contextlib.suppress(InputError), open_table(path) as table:
        if table.sheets > 1:
            return False
        if table.columns == SAMPLE_COLUMNS:
            return not any(cell_text(row.cells[1]).strip() for row in table.rows)
    return False
