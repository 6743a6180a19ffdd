"""Usage: saim2 predict --model=DIR --input=FILE [--output=FILE] [--flag=value ...]

Writes every input row, in order, with its own columns and then the prediction, its confidence and
a probability for each class; for stars, the expected rating too. A row with no text, with a
non-answer, or with a text that the model cannot read gets empty cells. Rows stream through, so the
input may be of any length, or a pipe. Several inputs give one table, with their names in a column
`file`.
"""

import collections
import dataclasses
import logging
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.app.classes import UNSURE, decisions, ratings_of
from saim2_jax.app.explanation import explain
from saim2_jax.app.model import Model
from saim2_jax.app.screening import NONE_APART, SetApart
from saim2_jax.app.serialization import load_model
from saim2_jax.cli import file_flags, streaming
from saim2_jax.cli.console import show_progress
from saim2_jax.cli.flags import Flags
from saim2_jax.cli.outputs import OVERWRITE_HELP, Output
from saim2_jax.errors import InputError
from saim2_jax.features.joined import uses_encoder
from saim2_jax.io.corpus import ColumnChoice
from saim2_jax.io.documents import Document, is_blank, take
from saim2_jax.io.files import PIPE
from saim2_jax.io.inputs import Inputs, Rows
from saim2_jax.io.tables.table import Table
from saim2_jax.io.tables.writing import FORMATS, Block, format_of, unused_names, write_blocks
from saim2_jax.progress import Progress, silent

_DECIMALS = 6
_ARROW_TYPES = {str: "string", int: "int64", float: "float64", bool: "bool"}
_log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> None:
    """Runs `saim2 predict`.

    Args:
        arguments: The command line after the command's name.
    """
    flags = _define_flags()
    if not flags.parse(arguments, required=["model"]):
        return
    values = flags.values
    _check_paths(flags)
    output = Output(values.output, "predictions", values.overwrite)
    output.check(values.input)
    model = load_model(values.model, values.method)
    assert model.featurizer is not None
    is_embedding = uses_encoder(model.featurizer)
    text = ColumnChoice("--text_column", values.text_column, model.metadata.get("text_columns", ()))
    with file_flags.open_inputs(flags, text) as inputs, show_progress() as progress:
        output_format = _output_format(flags, inputs.first.table)
        classes = list(model.classes)
        labels = classes if output_format in ("csv", "tsv") else _as_numbers_if_all_are(classes)
        labels = list(map(str, classes)) if values.unsure_below else labels  # One type a column.
        answers = _Answers(model, labels, values.unsure_below, values.explain)
        added = unused_names(list(answers.types()), inputs.columns)
        if added[0] != "prediction":
            _log.warning("The input has columns of the usual names, so see %r.", added[0])
        types = dict(zip(added, answers.types().values(), strict=True))
        tally = _Tally()
        # Counting words is too quick to watch; embedding is not.
        total = inputs.count_rows() if is_embedding else None
        chunks = streaming.watched_chunks(inputs, total, progress if is_embedding else silent)
        with output.open() as file:
            escaped = write_blocks(
                file,
                output_format,
                _blocks(answers, inputs, chunks, tally),
                escape_formulas=values.escape_formulas,
                labels=list(map(str, classes)),
                types=inputs.types | types,
            )
    if escaped:
        _log.warning(
            "%s cell(s) would run as formulas in a spreadsheet, and got a ' in front."
            " --noescape_formulas leaves them as they are.",
            f"{escaped:,}",
        )
    tally.set_apart.log()
    if tally.unknown:
        _log.warning(
            "%s row(s) have no word that the model knows, so their predictions mean nothing.",
            f"{tally.unknown:,}",
        )
    possible, counts = [*labels, UNSURE] if values.unsure_below else labels, tally.predictions
    shares = "; ".join(f"{counts[label]:,} as {label}" for label in possible)
    if counts[None]:
        shares += f"; {counts[None]:,} have no prediction"
    destination = "standard output" if values.output == PIPE else values.output
    _log.info("Wrote %s rows to %s: %s", f"{counts.total():,}", destination, shares)


def _define_flags() -> Flags:
    flags = Flags(__doc__)
    file_flags.add_model_flags(flags)
    flags.add("input", [PIPE], "A file or folder of texts; may be repeated. - is standard input.")
    flags.add("output", PIPE, "The file to write, in its extension's format; - is standard output.")
    flags.add("overwrite", False, OVERWRITE_HELP)
    flags.add("output_format", None, f"One of {', '.join(FORMATS)}, where no extension says.")
    flags.add("escape_formulas", True, "In CSV and TSV, put ' before what would run as a formula.")
    flags.add("unsure_below", 0.0, 'Answer "unsure" below this confidence, such as 0.8.')
    flags.add("explain", False, "Add the few words that decided each text. This is much slower.")
    file_flags.add_text_flag(flags)
    file_flags.add_format_flags(flags)
    return flags


def _check_paths(flags: Flags) -> None:
    values = flags.values
    if not flags.given("input") and sys.stdin.isatty():
        raise InputError("Missing --input. See --help.")
    if values.output_format not in (None, *FORMATS):
        raise InputError(f"--output_format must be one of {', '.join(FORMATS)}.")
    if not values.output_format:
        format_of(values.output)


def _output_format(flags: Flags, table: Table) -> str:
    like_input = "jsonl" if table.format == "JSON" else "tsv" if table.separator == "\t" else "csv"
    return flags.values.output_format or format_of(flags.values.output) or like_input


def _as_numbers_if_all_are(classes: list[Any]) -> list[Any]:
    """Labels are kept as text; a format that has numbers should get 5 stars back as 5."""
    whole = all(isinstance(c, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,14}", c) for c in classes)
    return [int(name) for name in classes] if whole else classes


class _Answers(NamedTuple):
    """The columns that follow the input's."""

    model: Model
    labels: list[Any]  # the classes, as they are written
    unsure_below: float
    explain: bool

    def types(self) -> dict[str, str]:
        classes = self.model.classes
        types = {"prediction": _ARROW_TYPES[type(self.labels[0])], "confidence": "float64"}
        types |= {f"probability_{name}": "float64" for name in classes}
        types |= {} if ratings_of(classes) is None else {"expected_rating": "float64"}
        return types | ({"deciding_words": "string"} if self.explain else {})

    def cells(self, texts: list[Document], probabilities: np.ndarray) -> list[list[Any]]:
        """A list for each text."""
        predictions = decisions(probabilities, np.array(self.labels, object), self.unsure_below)
        rounded = probabilities.round(_DECIMALS)
        columns = [predictions.tolist(), rounded.max(axis=1).tolist(), *rounded.T.tolist()]
        if "expected_rating" in self.types():
            columns.append(self.model.ratings(probabilities).round(3).tolist())
        if self.explain:
            columns.append([", ".join(words) for words in explain(self.model, texts)])
        return [list(cells) for cells in zip(*columns, strict=True)]


@dataclasses.dataclass
class _Tally:
    """What has been written so far."""

    predictions: collections.Counter[Any] = dataclasses.field(default_factory=collections.Counter)
    set_apart: SetApart = NONE_APART
    unknown: int = 0  # Rows with no known word, of a model that answers them all the same.


def _blocks(
    answers: _Answers,
    inputs: Inputs,
    chunks: Iterator[tuple[Rows, Progress]],
    tally: _Tally,
) -> Iterator[Block]:
    """The output rows. They are counted in the `tally`."""
    assert answers.model.featurizer is not None
    for chunk, progress in chunks:
        added: list[list[Any]] = [[None] * len(answers.types())] * len(chunk.rows)
        if places := [place for place, text in enumerate(chunk.texts) if not is_blank(text)]:
            texts = [chunk.texts[place] for place in places]
            file_flags.require_form(answers.model.featurizer.reads, chunk.input.table.name, texts)
            probabilities, is_known, _, screened = answers.model.predict(texts, progress)
            answered = np.flatnonzero(screened.is_answered)
            cells = answers.cells(take(texts, answered), probabilities[answered])
            for row, of_row in zip(answered, cells, strict=True):
                added[places[row]] = of_row
            tally.set_apart = tally.set_apart.plus(screened.set_apart())
            tally.unknown += int(np.sum(~is_known[answered]))
        tally.predictions.update(prediction for prediction, *_ in added)
        yield inputs.block(chunk, list(answers.types()), added)
