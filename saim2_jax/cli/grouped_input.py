"""What `shares` and `themes` share: inputs whose rows stream past, each with its group."""

import logging
from collections.abc import Hashable, Iterator

from saim2_jax.app import counting
from saim2_jax.app.annotations import Annotations
from saim2_jax.app.model import Model
from saim2_jax.app.results import Share
from saim2_jax.app.sampling import Chunk
from saim2_jax.app.shares import Predictions
from saim2_jax.cli import file_flags
from saim2_jax.cli.flags import Flags
from saim2_jax.errors import InputError
from saim2_jax.features.joined import uses_encoder
from saim2_jax.io.corpus import ColumnChoice
from saim2_jax.io.crossed_groups import Grouping
from saim2_jax.io.documents import is_blank
from saim2_jax.io.inputs import Input, Inputs
from saim2_jax.io.tables.table import Row
from saim2_jax.progress import Progress, silent
from saim2_jax.stats.differences import Difference

_log = logging.getLogger(__name__)


def add_flags(flags: Flags) -> None:
    """Defines the flags that group the input's rows.

    Args:
        flags: The command's flags.
    """
    file_flags.add_model_flags(flags)
    flags.add("input", [], "A file or folder of texts; may be repeated. - is standard input.")
    flags.add(
        "by",
        [],
        "Compare the values of this column, or with `file` the inputs; may be given twice.",
    )
    flags.add("period", None, "For dates: day, week, month (the default), quarter, year, or none.")
    flags.add("day_first", None, "01/02/2024 is in February; --noday_first if in January.", bool)
    flags.add("json", False, "Print JSON.")


def predict_sample(
    flags: Flags, text: ColumnChoice, model: Model, given: Annotations | None, progress: Progress
) -> tuple[Predictions, Grouping | None]:
    """Reads the inputs to their end, as `counting.predict_sample`. It also returns any grouping.

    Args:
        flags: The command's flags.
        text: Which column holds the texts.
        model: It predicts a sample of the rows.
        given: Labels for some of them.
        progress: Is told how an encoder's work goes. Counting words is too quick to watch.
    """
    with file_flags.open_inputs(flags, text, flags.values.by) as inputs:
        grouping = _grouping(flags, inputs)
        watching = progress if uses_encoder(model.featurizer) else silent
        chunks = _chunks(inputs, grouping, model)
        return counting.predict_sample(model, chunks, given, watching), grouping


def _grouping(flags: Flags, inputs: Inputs) -> Grouping | None:
    values = flags.values
    titles = [by.name if by else name for by, name in zip(inputs.first.by, values.by, strict=True)]
    if len(set(titles)) < len(titles):
        raise InputError("--by names one column twice.")
    cells = dict(zip(titles, inputs.first_cells, strict=True))
    grouping = Grouping.of(cells, values.period, values.day_first, inputs.by_file)
    return grouping if cells else None


def _chunks(inputs: Inputs, grouping: Grouping | None, model: Model) -> Iterator[Chunk]:
    assert model.featurizer is not None
    empty = 0
    for source, rows, texts in inputs.chunks():
        kept = [place for place, document in enumerate(texts) if not is_blank(document)]
        empty, texts = empty + len(texts) - len(kept), [texts[place] for place in kept]
        if texts:
            file_flags.require_form(model.featurizer.reads, source.table.name, texts)
            keys = [_key(grouping, source, rows[place]) for place in kept] if grouping else None
            yield texts, keys
    if empty:
        _log.info("%s rows have no text, and are not counted.", f"{empty:,}")


def _key(grouping: Grouping, source: Input, row: Row) -> Hashable:
    try:
        return grouping.key(source.by_cells(row))
    except InputError as error:
        raise InputError(f"{source.table.place(row.number)}: {error}") from error


def difference_cells(change: Difference | None) -> list[str]:
    """Its points with their interval, and its verdict.

    Args:
        change: None for a group that has nothing to compare with.
    """
    return ["{:+.1f} ({:+.1f} to {:+.1f})".format(*change), change.verdict] if change else ["", ""]


def marked(share: Share | None, change: Difference | None) -> str:
    """A share, with its verdict if it has one.

    Args:
        share: None for a group that has no row to count.
        change: None for a group that has nothing to compare with.
    """
    verdict = f" {change.verdict}" if change and change.verdict != "undecided" else ""
    return f"{share}{verdict}" if share else ""
