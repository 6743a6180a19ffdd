"""What `shares` and `themes` share: an input whose rows stream past, each with its group."""

import logging
from collections.abc import Hashable, Iterator

from saim2_jax.app.annotations import Annotations
from saim2_jax.app.model import Model
from saim2_jax.app.sampling import Chunk
from saim2_jax.app.shares import Predictions
from saim2_jax.cli import file_flags
from saim2_jax.cli.flags import Flags
from saim2_jax.errors import InputError
from saim2_jax.features.joined import uses_encoder
from saim2_jax.io.corpus import ColumnChoice, choose_text_column, expecting, text_chunks
from saim2_jax.io.crossed_groups import Grouping
from saim2_jax.io.documents import is_blank
from saim2_jax.io.tables.columns import named_column
from saim2_jax.io.tables.table import ReadOptions, Row, Table
from saim2_jax.progress import Progress, silent
from saim2_jax.stats.differences import Difference

_log = logging.getLogger(__name__)


def add_flags(flags: Flags) -> None:
    """Defines the flags that group the input's rows.

    Args:
        flags: The command's flags.
    """
    file_flags.add_model_flags(flags)
    flags.add("input", None, "The file or folder of texts; - is standard input.")
    flags.add("by", [], "Compare the values of this column; may be given twice.")
    flags.add("period", None, "For dates: day, week, month (the default), quarter, year, or none.")
    flags.add("day_first", None, "01/02/2024 is in February; --noday_first if in January.", bool)
    flags.add("json", False, "Print JSON.")


def read_options(flags: Flags, text: ColumnChoice) -> ReadOptions:
    """How the input is read, by the flags and the columns that group it.

    Args:
        flags: The command's flags.
        text: Which column holds the texts.
    """
    by = (ColumnChoice("--by", name) for name in flags.values.by)
    return expecting(file_flags.read_options(flags), text, *by)


class GroupedInput:
    """An open table, with its column of texts and those of `--by`."""

    def __init__(self, flags: Flags, table: Table, text: ColumnChoice) -> None:
        values, self._table = flags.values, table
        self.column = choose_text_column(table, table.head, text)
        _log.info("Input: %s (%s), text in %r", table.name, table.describe(), self.column.name)
        self._by = [named_column(table, table.head, name, "--by") for name in values.by]
        cells = {by.name: [by.value(row) for row in table.head] for by in self._by}
        if len(cells) < len(self._by):
            raise InputError("--by names one column twice.")
        grouping = Grouping.of(cells, values.period, values.day_first)
        self.grouping = grouping if cells else None

    def predict_sample(
        self, model: Model, given: Annotations | None, progress: Progress
    ) -> Predictions:
        """Reads the input to its end, as `Model.predict_sample`.

        Args:
            model: It predicts a sample of the rows.
            given: Labels for some of them.
            progress: Is told how an encoder's work goes. Counting words is too quick to watch.
        """
        watching = progress if uses_encoder(model.featurizer) else silent
        return model.predict_sample(self._chunks(model), given, watching)

    def _chunks(self, model: Model) -> Iterator[Chunk]:
        assert model.featurizer is not None
        empty = 0
        for rows, texts in text_chunks(self._table, self.column):
            kept = [place for place, document in enumerate(texts) if not is_blank(document)]
            empty, texts = empty + len(texts) - len(kept), [texts[place] for place in kept]
            if texts:
                file_flags.require_form(model.featurizer.reads, self._table.name, texts)
                yield texts, [self._key(rows[place]) for place in kept] if self.grouping else None
        for note in self._table.notes:
            _log.warning("%s", note)
        if empty:
            _log.info("%s rows have no text, and are not counted.", f"{empty:,}")

    def _key(self, row: Row) -> Hashable:
        assert self.grouping is not None
        try:
            return self.grouping.key([by.value(row) for by in self._by])
        except InputError as error:
            raise InputError(f"{self._table.place(row.number)}: {error}") from error


def difference_cells(change: Difference | None) -> list[str]:
    """Its points with their interval, and its verdict.

    Args:
        change: None for a group that has nothing to compare with.
    """
    return ["{:+.1f} ({:+.1f} to {:+.1f})".format(*change), change.verdict] if change else ["", ""]
