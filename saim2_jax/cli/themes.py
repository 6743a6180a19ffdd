"""Usage: saim2 themes --model=DIR --input=FILE [--themes=FILE] [--by=COLUMN] [--output=FILE]

Counts how many texts speak of each theme, and how many of those are unhappy, with quotations.
Without --themes it discovers some, which --save_themes writes down for you to edit. A sample of
bounded size is read, so the input may be of any length.
"""

import json
import logging
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from saim2_jax.app.serialization import load_model
from saim2_jax.app.themes import Measure, Theme, Themes, count_themes, read_themes, require_texts
from saim2_jax.app.unhappy_class import class_to_explain
from saim2_jax.cli import file_flags, grouped_input, streaming
from saim2_jax.cli.console import format_table, show, show_progress
from saim2_jax.cli.flags import Flags
from saim2_jax.cli.outputs import OVERWRITE_HELP, Output
from saim2_jax.errors import InputError
from saim2_jax.io.corpus import ColumnChoice
from saim2_jax.io.files import PIPE, is_stream
from saim2_jax.io.inputs import Inputs
from saim2_jax.io.tables.writing import Block, format_of, unused_names, write_blocks
from saim2_jax.io.theme_lists import as_block, theme_list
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
    _check_outputs(flags)
    named = theme_list(values.themes) if flags.given("themes") else None
    model = load_model(values.model, values.method)
    require_texts(model)
    place = class_to_explain(model, values.of)
    text = ColumnChoice("--text_column", values.text_column, model.metadata.get("text_columns", ()))
    with show_progress() as progress:
        predicted, grouping = grouped_input.predict_sample(flags, text, model, None, progress)
        predicted.set_apart.log()
        reading = read_themes(model, place, predicted, named, progress)
        themes = count_themes(reading, grouping, predicted.sample.keys)
        if values.save_themes:
            _save_themes(flags, themes)
        if values.output:
            _write_rows(flags, text, themes, progress)
    show(json.dumps(_as_json(themes), indent=2) if values.json else _as_text(themes))


def _define_flags() -> Flags:
    flags = Flags(__doc__)
    grouped_input.add_flags(flags)
    flags.add(
        "themes",
        None,
        "A table of your own themes. Its column `theme` has a name, and `words` a few words with"
        " commas between them, or an example sentence.",
    )
    flags.add("save_themes", None, "Write the themes to such a table, to be edited.")
    flags.add("of", None, "The class to explain. By default the unhappy one, or else the largest.")
    flags.add("output", None, "Write the input's rows with their themes to this file.")
    flags.add("overwrite", False, OVERWRITE_HELP)
    flags.heading("Reading the file")
    file_flags.add_text_flag(flags)
    file_flags.add_format_flags(flags)
    return flags


def _output(flags: Flags) -> Output:
    return Output(flags.values.output, "themes", flags.values.overwrite)


def _saved_themes(flags: Flags) -> Output:
    return Output(flags.values.save_themes, "theme list", flags.values.overwrite)


def _check_outputs(flags: Flags) -> None:
    values = flags.values
    inputs = [*values.input, *filter(None, [values.themes])]
    if values.output:
        if values.output == PIPE or any(map(is_stream, values.input)):
            raise InputError("--output reads the input twice, so both must be files and not pipes.")
        format_of(values.output)
        _output(flags).check(inputs)
    if values.save_themes:
        places = [
            Path(name).expanduser().resolve()
            for name in (values.save_themes, values.output)
            if name
        ]
        if values.save_themes == PIPE or len(set(places)) < len(places):
            raise InputError("--save_themes needs a file of its own.")
        format_of(values.save_themes)
        _saved_themes(flags).check(inputs)


def _save_themes(flags: Flags, themes: Themes) -> None:
    name = flags.values.save_themes
    with _saved_themes(flags).open() as file:
        write_blocks(file, format_of(name) or "csv", [as_block(themes.theme_list)])
    _log.info("Wrote %s. Rename, merge and extend its themes, and give it as --themes.", name)


def _write_rows(flags: Flags, text: ColumnChoice, themes: Themes, progress: Progress) -> None:
    values = flags.values
    inputs = Inputs(values.input, file_flags.read_options(flags), text, values.by)
    with inputs, _output(flags).open() as file:
        added = unused_names(_ADDED, inputs.columns)
        if values.themes:
            added = _theme_columns(list(themes.theme_list), inputs.columns)
        types = inputs.types | dict.fromkeys(added, "string")
        blocks = _blocks(themes, bool(values.themes), added, inputs, progress)
        write_blocks(file, format_of(values.output) or "csv", blocks, types=types)
    _log.info("Wrote %s", values.output)


def _theme_columns(names: Sequence[str], taken: Sequence[str]) -> list[str]:
    """Each theme's name, with a suffix only where the input has a column of that name."""
    columns: list[str] = []
    for name in names:
        columns += unused_names([name], [*taken, *columns])
        if columns[-1] != name:
            _log.warning("The name %r is taken, so that theme's column is %r.", name, columns[-1])
    return columns


def _blocks(
    themes: Themes, are_named: bool, columns: Sequence[str], inputs: Inputs, progress: Progress
) -> Iterator[Block]:
    for chunk, of_chunk in streaming.watched_chunks(inputs, inputs.count_rows(), progress):
        texts = list(map(str, chunk.texts))
        if are_named:
            said = themes.mentions(texts, of_chunk)
            added = [[str(each.get(name, "")) for name in themes.theme_list] for each in said]
        else:
            found = themes.of_texts(texts, of_chunk)
            added = [[names[0] if names else "", "; ".join(names[1:])] for names in found]
        yield inputs.block(chunk, columns, added)


def _as_json(themes: Themes) -> dict[str, Any]:
    def of_measure(measure: Measure) -> dict[str, Any]:
        found: dict[str, Any] = {"share": measure.share._asdict()}
        for key, by_group in ("groups", measure.groups), ("differences", measure.differences):
            if measure.groups:
                found[key] = {name: each._asdict() for name, each in by_group.items()}
        return found | {"trend": measure.trend._asdict()} if measure.trend else found

    def of_theme(theme: Theme) -> dict[str, Any]:
        measures = {name: of_measure(each) for name, each in theme.measures().items()}
        found = {"name": theme.name, "words": theme.words} | measures.pop("share") | measures
        return found | {"quotations": theme.quotations, "other_quotations": theme.other_quotations}

    return {
        "format_version": JSON_VERSION,
        "class": themes.of,
        "rows": themes.rows,
        "repeated_rows": themes.repeated_rows,
        "sampled_rows": themes.sampled_rows,
        "without_theme": themes.without_theme,
        "themes": list(map(of_theme, themes.themes)),
    }


def _as_text(themes: Themes) -> str:
    heading = f"\n{themes.rows:,} texts are taken for {themes.of}"
    if themes.repeated_rows:
        heading += f", of which {themes.repeated_rows:,} are repeats and are left out"
    if themes.sampled_rows < themes.rows - themes.repeated_rows:
        heading += f". {themes.sampled_rows:,} were read"
    parts = [f"{heading}. They are about:"]
    parts += [_theme_as_text(theme, themes.of) for theme in themes.themes]
    parts.append(
        f"{themes.without_theme:5.1f}%  none of these.\n\n"
        "A text may hold several themes, so the shares may add up to more than 100."
    )
    return "\n\n".join(parts)


def _theme_as_text(theme: Theme, of: str) -> str:
    spoken, unhappy = theme.mentioned.share.estimate, theme.unhappy.share.estimate
    lines = [f"{spoken:.1f}% of all texts speak of it, and {unhappy:.0f}% of those are {of} on it."]
    if not spoken:
        lines = ["No text speaks of it."]
    lines += [f'"{quotation}"' for quotation in theme.quotations]
    lines += [f'But: "{quotation}"' for quotation in theme.other_quotations]
    measures, rows = theme.measures().values(), []
    for name in theme.mentioned.groups if spoken else ():
        changes = [measure.differences.get(name) for measure in measures]
        is_decided = any(change and change.verdict != "undecided" for change in changes)
        if len(theme.mentioned.groups) <= _MOST_LISTED or is_decided:
            shares = (measure.groups.get(name) for measure in measures)
            rows.append([name, *map(grouped_input.marked, shares, changes)])
    if theme.trend and spoken:
        rows.append(
            ["trend", *(" ".join(grouped_input.difference_cells(m.trend)) for m in measures)]
        )
    if rows:
        header = ["", f"of the {of} texts", "speak of it", f"of those, {of}"]
        lines.append(format_table([header, *rows]))
    return f"{theme.share.estimate:5.1f}%  {theme.name}\n" + textwrap.indent(
        "\n".join(lines), " " * 8
    )
