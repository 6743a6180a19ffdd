"""Usage: saim2 shares --model=DIR --input=FILE [--labels=FILE] [--by=COLUMN] [--json | --csv]

Estimates each class's share of the texts, with an interval. Counting predictions would be biased by
the model's errors; this corrects for them. Rows stream through, so the input may be of any length.
"""

import json
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from saim2_jax.cli import file_flags, samples
from saim2_jax.cli.console import format_shares, format_table, show_progress
from saim2_jax.cli.flags import Flags
from saim2_jax.data.corpus import ColumnChoice, choose_text_column, expecting, text_chunks
from saim2_jax.data.documents import Document, is_blank
from saim2_jax.data.groups import NO_VALUE, PERIODS, ByPeriod, ByValue, grouping
from saim2_jax.data.labels import class_order
from saim2_jax.data.tables.columns import Column, named_column
from saim2_jax.data.tables.reading import PIPE, open_table
from saim2_jax.data.tables.table import Row, Table
from saim2_jax.data.tables.writing import Block, write_table
from saim2_jax.errors import InputError
from saim2_jax.model.counting import Sample, Share, Shares
from saim2_jax.model.model import Model, Prediction
from saim2_jax.model.seen import fingerprints
from saim2_jax.progress import Progress, silent

JSON_VERSION = 1
_ALL = "(all)"
_log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> None:
    flags = _define_flags()
    if not flags.parse(arguments, required=["model", "input"]):
        return
    values = flags.values
    if values.json and values.csv:
        raise InputError("Give --json or --csv, not both.")
    if values.period not in (None, *PERIODS) or (values.period and not values.by):
        raise InputError(f"--period is one of {', '.join(PERIODS)}, and needs --by=DATE_COLUMN.")
    model = Model.load(values.model, values.method)
    with show_progress() as progress:
        # Counting words is too quick to watch; embedding is not.
        is_slow = model.featurizer is not None and model.featurizer.name in ("embeddings", "joined")
        shares = _count(flags, model, progress if is_slow else silent)
    for warning in shares.warnings:
        _log.warning("%s", warning)
    order = sorted(shares.groups, key=lambda name: (name == NO_VALUE, class_order(name)))
    groups = {name: shares.groups[name] for name in order}
    if values.json:
        print(json.dumps(_as_json(shares, groups), indent=2))
    elif values.csv:
        _log.info("This rests on %s", shares.rests_on)
        write_table(PIPE, "csv", [_as_block(shares, groups)], labels=list(shares.shares))
    else:
        print(_as_text(shares, groups, values.by))


def _define_flags() -> Flags:
    flags = Flags(__doc__)
    file_flags.add_model_flags(flags)
    flags.add("input", None, "The file or folder of texts; - is standard input.")
    flags.add(
        "labels",
        [],
        "A random sample of such texts with labels; may be repeated. The intervals "
        "then hold however bad the model is.",
    )
    flags.add("by", None, "Also give the shares for each value of this column.")
    flags.add("period", None, "For a column of dates: day, week, month (the default), or none.")
    flags.add("day_first", None, "01/02/2024 is in February; --noday_first if in January.", bool)
    flags.add("json", False, "Print JSON.")
    flags.add("csv", False, "Print CSV.")
    flags.heading("Reading the files")
    file_flags.add_text_flag(flags)
    file_flags.add_label_flags(flags)
    file_flags.add_format_flags(flags)
    return flags


def _count(flags: Flags, model: Model, progress: Progress) -> Shares:
    values = flags.values
    reading = samples.Reading.of(flags, file_flags.read_options(flags), model.metadata)
    text, options = (
        reading.text,
        expecting(reading.options, reading.text, ColumnChoice("--by", values.by)),
    )
    empty = unknown = 0
    with open_table(values.input, options) as table:
        column = choose_text_column(table, table.head, text)
        _log.info("Input: %s (%s), text in %r", table.name, table.describe(), column.name)
        by = named_column(table, table.head, values.by, "--by") if values.by else None
        groups = grouping(
            [by.value(row) for row in table.head if by], values.period, values.day_first
        )
        classes = list(map(str, model.classes))
        labelled = samples.read_labels(values.labels, reading, classes, by.name if by else None)
        sample = _sample(model, labelled, groups, progress) if values.labels else None
        counter = model.counter(sample)
        for rows, texts in text_chunks(table, column):
            kept = [place for place, document in enumerate(texts) if not is_blank(document)]
            empty, texts = empty + len(texts) - len(kept), [texts[place] for place in kept]
            if texts:
                probabilities, is_known, matrix = _predict(model, texts, table.name, progress)
                counter.compare(matrix)
                unknown += int(np.sum(~is_known))
                keys = [_group_of(table, rows[place], by, groups) for place in kept]
                counter.add(probabilities, fingerprints(texts), keys)
    for note in table.notes:
        _log.warning("%s", note)
    if empty:
        _log.info("%s rows have no text, and are not counted.", f"{empty:,}")
    if unknown:
        _log.warning("%s texts have no word that the model knows.", f"{unknown:,}")
    return counter.result(groups.name if by else None)


def _predict(model: Model, texts: list[Document], file: str, progress: Progress) -> Prediction:
    assert model.featurizer is not None
    file_flags.require_form(model.featurizer.reads, file, texts)
    return model.predict(texts, progress)


def _group_of(table: Table, row: Row, by: Column | None, groups: ByValue | ByPeriod) -> Any:
    try:
        return groups.key(by.value(row)) if by else None
    except InputError as error:
        raise InputError(f"{table.place(row.number)}: {error}") from error


def _sample(
    model: Model,
    found: samples.Labelled,
    groups: ByValue | ByPeriod,
    progress: Progress,
) -> Sample:
    classes = list(map(str, model.classes))
    return Sample(
        fingerprints(found.texts),
        np.array([classes.index(label) for label in found.labels]),
        _predict(model, found.texts, "A file of labels", progress)[0],
        list(map(groups.key, found.groups)) if found.groups else None,
        is_sifted=bool(found.dropped),
    )


def _as_json(shares: Shares, groups: dict[str, Shares]) -> dict[str, Any]:
    def by_class(found: Shares) -> dict[str, Any]:
        return {name: share._asdict() for name, share in found.shares.items()}

    sizes = lambda found: {"rows": found.rows, "labelled_rows": found.labelled_rows}  # noqa: E731
    whole = {"format_version": JSON_VERSION, "shares": by_class(shares), "level": shares.level}
    whole |= sizes(shares) | {"rests_on": shares.rests_on, "warnings": shares.warnings}
    whole["distance"] = shares.distance
    if groups:
        whole["groups"] = {name: by_class(group) for name, group in groups.items()}
        whole["group_sizes"] = {name: sizes(group) for name, group in groups.items()}
    return whole


def _as_block(shares: Shares, groups: dict[str, Shares]) -> Block:
    rows = [
        [group, name, *share, found.level, found.rows, found.labelled_rows]
        for group, found in [(_ALL, shares), *groups.items()]
        for name, share in found.shares.items()
    ]
    return Block(["group", "class", *Share._fields, "level", "rows", "labelled_rows"], rows)


def _as_text(shares: Shares, groups: dict[str, Shares], by: str) -> str:
    parts = [f"\n{shares.rows:,} texts", format_shares(shares), f"This rests on {shares.rests_on}"]
    if groups:
        has_labels = any(group.labelled_rows for group in groups.values())
        rows = [[by, "texts", *["labelled"] * has_labels, *shares.shares]]
        for name, group in groups.items():
            cells = ["{:.1f}% ({:.1f} to {:.1f})".format(*share) for share in group.shares.values()]
            rows.append(
                [name, f"{group.rows:,}", *[f"{group.labelled_rows:,}"] * has_labels, *cells]
            )
        basis = "its own labelled rows" if has_labels else "the model erring alike in all groups"
        parts += [format_table(rows), f"Each group's figures rest on {basis}."]
    return "\n\n".join(parts)
