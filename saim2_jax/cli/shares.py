"""Usage: saim2 shares --model=DIR --input=FILE [--by=COLUMN] [--labels=FILE] [--report=FILE.html]

Estimates each class's share of the texts, with an interval, and says which groups and periods
really differ. Labels correct for the model's errors. A sample of bounded size is read, so the input
may be of any length.
"""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from saim2_jax.app.counting import count_shares, with_probabilities
from saim2_jax.app.model import Model
from saim2_jax.app.results import ALL, Shares
from saim2_jax.app.serialization import load_model
from saim2_jax.app.unhappy_class import class_to_headline
from saim2_jax.cli import file_flags, grouped_input, labels_file
from saim2_jax.cli.console import format_shares, format_table, show, show_progress
from saim2_jax.cli.flags import Flags
from saim2_jax.cli.outputs import OVERWRITE_HELP, Output
from saim2_jax.errors import InputError
from saim2_jax.io.documents import TEXTS
from saim2_jax.io.files import PIPE
from saim2_jax.io.tables.writing import Block, write_table
from saim2_jax.io.theme_lists import ThemeList, theme_list
from saim2_jax.progress import Progress

JSON_VERSION = 1
_MOST_NAMED = 3  # The title of a page on more files only counts them.
_log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> None:
    """Runs `saim2 shares`.

    Args:
        arguments: The command line after the command's name.
    """
    flags = _define_flags()
    if not flags.parse(arguments, required=["model", "input"]):
        return
    values = flags.values
    if values.json and values.csv:
        raise InputError("Give --json or --csv, not both.")
    if values.report:
        _check_report(flags)
    elif for_page := [name for name in ("focus", "title") if flags.given(name)]:
        raise InputError(f"--{for_page[0]} is for the page. Add --report=FILE.html.")
    elif isinstance(values.themes, str):
        raise InputError("--themes=FILE is for the page. Add --report, or use `saim2 themes`.")
    themes = theme_list(values.themes) if isinstance(values.themes, str) else values.themes
    model = load_model(values.model, values.method)
    place = class_to_headline(model, values.of) if values.by or values.report or values.of else 0
    with show_progress() as progress:
        shares = _count(flags, model, place, themes, progress)
    if values.json:
        show(json.dumps(_as_json(shares), indent=2))
    elif values.csv:
        _log.info("This rests on %s", shares.rests_on)
        records = shares.records()
        block = Block(list(records[0]), [list(record.values()) for record in records])
        write_table(PIPE, "csv", [block], labels=list(shares.shares))
    else:
        of = None if place is None else str(model.classes[place])
        show(_as_text(shares, " / ".join(values.by), of))


def _define_flags() -> Flags:
    flags = Flags(__doc__)
    grouped_input.add_flags(flags)
    flags.add("csv", False, "Print CSV.")
    flags.add(
        "labels",
        [],
        "Labels of a random sample of the input, beside any that the model remembers; may be"
        " repeated. The intervals then hold however bad the model is.",
    )
    flags.add("of", None, "The class that the table and the page compare: the unhappy one, or all.")
    flags.add("report", None, "Also write one page, FILE.html, for any reader. It quotes texts.")
    flags.add_switch_or_text(
        "themes",
        "A FILE of your own themes for that page, as for `saim2 themes`. By default some are"
        " discovered; --nothemes needs no download.",
    )
    flags.add("focus", None, "Make that page about this one group of --by, beside the rest.")
    flags.add("title", None, "That page's title. By default the input's name.")
    flags.add("overwrite", False, OVERWRITE_HELP)
    flags.heading("Reading the files")
    file_flags.add_text_flag(flags)
    file_flags.add_label_flags(flags)
    file_flags.add_format_flags(flags)
    return flags


def _check_report(flags: Flags) -> None:
    values = flags.values
    if Path(values.report).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report={values.report} must end in .html.")
    if flags.given("focus") and not values.by:
        raise InputError("--focus names a group, so it needs --by=COLUMN.")
    themes = [values.themes] if isinstance(values.themes, str) else []
    _page(flags).check([*values.input, *values.labels, *themes])


def _page(flags: Flags) -> Output:
    return Output(flags.values.report, "page", flags.values.overwrite)


def _title(paths: Sequence[str]) -> str:
    names = ["standard input" if path == PIPE else Path(path).name for path in paths]
    return ", ".join(names) if len(names) <= _MOST_NAMED else f"{len(names):,} files"


def _count(
    flags: Flags, model: Model, place: int | None, themes: ThemeList | bool, progress: Progress
) -> Shares:
    """Writes the page too, if one is wanted. `place` is that of its class."""
    values = flags.values
    assert model.featurizer is not None
    how = labels_file.LabelOptions.of(flags, file_flags.read_options(flags), model.metadata)
    texts, given = labels_file.read_labels(values.labels, how, list(map(str, model.classes)))
    if texts:
        file_flags.require_form(model.featurizer.reads, "A file of labels", texts)
    given = with_probabilities(model, given, texts)
    predicted, grouping = grouped_input.predict_sample(flags, how.text, model, given, progress)
    shares = count_shares(model, predicted, grouping)
    if values.report:
        from saim2_jax.app.overview import PageRequest, render_overview  # Slow to import.

        if themes is True:
            themes = model.featurizer.reads == TEXTS
        request = PageRequest(values.title or _title(values.input), place, themes, values.focus)
        page = render_overview(model, predicted, shares, grouping, request, progress)
        with _page(flags).open() as file:
            file.write(page.encode(errors="replace"))
        _log.info("Wrote %s", values.report)
    return shares


def _as_json(shares: Shares) -> dict[str, Any]:
    def by_class(found: dict[str, Any]) -> dict[str, Any]:
        return {name: each._asdict() for name, each in found.items()}

    def sizes(found: Shares) -> dict[str, int]:
        return {"rows": found.rows, "labelled_rows": found.labelled_rows}

    whole = {"format_version": JSON_VERSION, "shares": by_class(shares.shares)}
    whole |= {"level": shares.level, **sizes(shares), "rests_on": shares.rests_on}
    whole |= {"warnings": shares.warnings, "distance": shares.distance}
    whole |= {"without_opinion": shares.without_opinion, "not_understood": shares.not_understood}
    if groups := shares.groups.items():
        whole["groups"] = {name: by_class(group.shares) for name, group in groups}
        whole["group_sizes"] = {name: sizes(group) for name, group in groups}
        whole["differences"] = {name: by_class(d) for name, d in shares.differences.items()}
    if shares.trend:
        whole["trend"] = by_class(shares.trend)
    if shares.group_trends:
        whole["group_trends"] = {name: by_class(d) for name, d in shares.group_trends.items()}
    return whole


def _as_text(shares: Shares, by: str, of: str | None) -> str:
    """The class `of` gets its differences in full. Without one, each class gets a mark."""
    table = format_shares(shares, largest_first=of is None)
    parts = [f"\n{shares.rows:,} texts", table, f"This rests on {shares.rests_on}"]
    if not shares.groups:
        return "\n\n".join(parts)
    has_labels = any(group.labelled_rows for group in shares.groups.values())
    has_periods = any(group.period for group in shares.layout)
    counts = ["texts", "labelled"] if has_labels else ["texts"]
    classes, beside = shares.largest_first(), []
    if of is not None:
        # The second of two classes is only the rest.
        classes = list(shares.shares) if len(shares.shares) > 2 else [of]
        beside = [f"{of}: {'change' if has_periods else 'gap to the rest'}", "verdict"]
    rows = [[by, *counts, *classes, *beside]]
    for name, group in shares.groups.items():
        sizes = [f"{group.rows:,}", f"{group.labelled_rows:,}"][: len(counts)]
        changes = shares.differences.get(name, {})
        if of is None:
            cells = [grouped_input.marked(group.shares[c], changes.get(c)) for c in classes]
        else:
            cells = [str(group.shares[c]) for c in classes]
            cells += grouped_input.difference_cells(changes.get(of))
        rows.append([name, *sizes, *cells])
    parts.append(format_table(rows))
    if shares.trend:
        compared = classes if of is None else [of]
        trends = [
            [str(series), c, *grouped_input.difference_cells(by_class[c])]
            for series, by_class in [(ALL, shares.trend), *shares.group_trends.items()]
            for c in compared
        ]
        parts.append(format_table([["", "", "trend, first to last", "verdict"], *trends]))
    note = (
        f"A group's figures rest on {next(iter(shares.groups.values())).rests_on}\n"
        "A verdict means more than chance and style. If nothing differs, at most one table in ten"
        " has any."
    )
    return "\n\n".join([*parts, note])
