"""Usage: saim2 themes --model=DIR --input=FILE [--of=CLASS] [--by=COLUMN] [--output=FILE] [--json]

Says what the texts of one class are about: by default, what the unhappy ones complain of. Each
theme has a name in the writers' own words, a share and quotations. They are found in a sample of
bounded size, so the input may be of any length.
"""

import json
import logging
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from saim2_jax.app.serialization import load_model
from saim2_jax.app.themes import Theme, Themes, find_themes, require_texts
from saim2_jax.cli import file_flags, grouped_input, streaming
from saim2_jax.cli.console import format_table, show, show_progress
from saim2_jax.cli.flags import Flags
from saim2_jax.cli.outputs import OVERWRITE_HELP, Output
from saim2_jax.errors import InputError
from saim2_jax.io.corpus import ColumnChoice
from saim2_jax.io.files import PIPE, is_stream
from saim2_jax.io.inputs import Inputs
from saim2_jax.io.tables.writing import Block, format_of, unused_names, write_blocks
from saim2_jax.progress import Progress

JSON_VERSION = 1
_ADDED = ["theme", "other_themes"]
_MOST_LISTED = 12  # Of more groups, only those with a verdict are printed.
_log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> None:
    """Runs `saim2 themes`.

    Args:
        arguments: The command line after the command's name.
    """
    flags = _define_flags()
    if not flags.parse(arguments, required=["model", "input"]):
        return
    values = flags.values
    if values.output:
        _check_output(flags)
    model = load_model(values.model, values.method)
    require_texts(model)
    place = model.class_to_explain(values.of)
    text = ColumnChoice("--text_column", values.text_column, model.metadata.get("text_columns", ()))
    with show_progress() as progress:
        predicted, grouping = grouped_input.predict_sample(flags, text, model, None, progress)
        predicted.set_apart.log()
        themes = find_themes(model, place, predicted, grouping, progress)
        if values.output:
            _write_rows(flags, text, themes, progress)
    show(json.dumps(_as_json(themes), indent=2) if values.json else _as_text(themes))


def _define_flags() -> Flags:
    flags = Flags(__doc__)
    grouped_input.add_flags(flags)
    flags.add("of", None, "The class whose texts are read. By default the most negative one.")
    flags.add("output", None, "Write the input's rows with their themes to this file.")
    flags.add("overwrite", False, OVERWRITE_HELP)
    flags.heading("Reading the file")
    file_flags.add_text_flag(flags)
    file_flags.add_format_flags(flags)
    return flags


def _output(flags: Flags) -> Output:
    return Output(flags.values.output, "themes", flags.values.overwrite)


def _check_output(flags: Flags) -> None:
    values = flags.values
    if values.output == PIPE or any(map(is_stream, values.input)):
        raise InputError("--output reads the input twice, so both must be files and not pipes.")
    format_of(values.output)
    _output(flags).check(values.input)


def _write_rows(flags: Flags, text: ColumnChoice, themes: Themes, progress: Progress) -> None:
    values = flags.values
    inputs = Inputs(values.input, file_flags.read_options(flags), text, values.by)
    with inputs, _output(flags).open() as file:
        types = inputs.types | dict.fromkeys(unused_names(_ADDED, inputs.columns), "string")
        blocks = _blocks(themes, inputs, progress)
        write_blocks(file, format_of(values.output) or "csv", blocks, types=types)
    _log.info("Wrote %s", values.output)


def _blocks(themes: Themes, inputs: Inputs, progress: Progress) -> Iterator[Block]:
    for chunk, of_chunk in streaming.watched_chunks(inputs, inputs.count_rows(), progress):
        found = themes.of_texts(list(map(str, chunk.texts)), of_chunk)
        added = [[names[0] if names else "", "; ".join(names[1:])] for names in found]
        yield inputs.block(chunk, _ADDED, added)


def _as_json(themes: Themes) -> dict[str, Any]:
    def of_theme(theme: Theme) -> dict[str, Any]:
        found = {"name": theme.name, "share": theme.share._asdict(), "quotations": theme.quotations}
        for key, by_group in ("groups", theme.groups), ("differences", theme.differences):
            if theme.groups:
                found[key] = {name: each._asdict() for name, each in by_group.items()}
        return found

    return {
        "format_version": JSON_VERSION,
        "class": themes.of,
        "rows": themes.rows,
        "sampled_rows": themes.sampled_rows,
        "without_theme": themes.without_theme,
        "themes": list(map(of_theme, themes.themes)),
    }


def _as_text(themes: Themes) -> str:
    sampled = f", {themes.sampled_rows:,} of them read" if themes.sampled_rows < themes.rows else ""
    parts = [f"\n{themes.rows:,} texts are taken for {themes.of}{sampled}."]
    for theme in themes.themes:
        lines = [f"{theme.share.estimate:5.1f}%  {theme.name}"]
        lines += [f'        "{quotation}"' for quotation in theme.quotations]
        rows = []
        for name, share in theme.groups.items():
            change = theme.differences.get(name)
            if len(theme.groups) <= _MOST_LISTED or (change and change.verdict != "undecided"):
                rows.append([name, str(share), *grouped_input.difference_cells(change)])
        lines += [textwrap.indent(format_table(rows), " " * 10)] if rows else []
        parts.append("\n".join(lines))
    parts.append(
        f"{themes.without_theme:5.1f}%  give no clear reason.\n\n"
        "A text may hold several themes, so the shares may add up to more than 100."
    )
    return "\n\n".join(parts)
