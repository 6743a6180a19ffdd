"""Usage: saim2 report [--workdir=DIR] [--output=DIR] [--select=SCORER]

Turns a sweep's results into one Markdown page, tables as Markdown, CSV and LaTeX, and figures as
PNG and PDF. The sweep may be unfinished: what it lacks is marked as missing.
"""

import importlib.util
import logging
import shlex
from collections.abc import Sequence
from pathlib import Path

from saim2_jax.cli.console import format_table, show
from saim2_jax.cli.flags import Flags
from saim2_jax.errors import InputError
from saim2_jax.experiments.report.choices import choose, is_grid, methods_of, recorded_scorers
from saim2_jax.experiments.report.collection import Collection, collect, read_bundle, write_bundle
from saim2_jax.experiments.report.formats import MISSING, plain_cells
from saim2_jax.experiments.report.page import ReportParts, sheets_of, write_report
from saim2_jax.experiments.report.tables import method_table
from saim2_jax.experiments.scorers import SCORERS
from saim2_jax.experiments.sweep.folder import DEFAULT_FOLDER, SweepFolder
from saim2_jax.io.files import check_output

_log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> None:
    """Runs `saim2 report`.

    Args:
        arguments: The command line after the command's name.
    """
    flags = Flags(__doc__)
    flags.add("workdir", DEFAULT_FOLDER, "The sweep's folder, or a file that --bundle wrote.")
    flags.add("output", None, "The folder to write to. By default, report/ in or beside that.")
    flags.add("page", None, "Where to write the page. By default, README.md in that folder.")
    flags.add("bundle", None, "Also write all results to this one file, to commit or to send.")
    flags.add(
        "select",
        None,
        f"Print each method's choice by a scorer: {', '.join(SCORERS)} or yours.",
    )
    flags.add("figures", True, "Draw the figures; --nofigures writes only tables.")
    flags.add("exports", True, "--noexports writes only the page and the pictures that it shows.")
    if not flags.parse(arguments):
        return
    values = flags.values
    source = Path(values.workdir).expanduser()
    collection = read_bundle(source) if source.is_file() else collect(SweepFolder(source))
    chosen = _chosen(collection, values.select) if flags.given("select") else []
    beside = source.parent if source.is_file() else source
    folder = Path(values.output).expanduser() if values.output else beside / "report"
    page = Path(values.page).expanduser() if values.page else folder / "README.md"
    bundle = Path(values.bundle).expanduser() if values.bundle else None
    if bundle:
        _check_bundle(collection, bundle)
    command = shlex.join(["saim2", "report", *flags.arguments(without=["bundle", "select"])])
    write_report(
        collection,
        folder,
        page,
        command,
        ReportParts(values.figures and _can_draw(), values.exports),
    )
    if bundle:
        write_bundle(collection, bundle)
    show("\n\n".join([*chosen, _summary(collection)]))
    show(f"Wrote {page}, and its tables and figures to {folder}")


def _chosen(collection: Collection, scorer: str) -> list[str]:
    sheets = [sheet for sheet in sheets_of(collection).values() if is_grid(sheet)]
    known = dict.fromkeys([*SCORERS, *(name for s in sheets for name in recorded_scorers(s))])
    if scorer not in known:
        raise InputError(f"Unknown scorer {scorer!r}. The scorers are {', '.join(known)}.")
    grids = [sheet for sheet in sheets if scorer in recorded_scorers(sheet)]
    if not grids:
        raise InputError(
            f"No grid here has runs that record {scorer}. Sweep two settings or more, and add "
            "--retrain if their runs were made without scorers."
        )
    texts = []
    for grid in grids:
        methods = methods_of(grid)
        for method, among in methods.items():
            labels, accuracy = choose(grid, scorer, among)
            rows = [["", "row", "accuracy"]]
            for task, label, seeds in zip(grid.outline["tasks"], labels, accuracy, strict=True):
                rows.append([task, label or MISSING, f"{seeds.mean():.2f}" if label else ""])
            title = grid.outline["name"] + (f", {method}" if len(methods) > 1 else "")
            texts.append(f"{title}, chosen by {scorer}\n{format_table(rows)}")
        table = method_table(grid, scorer)
        texts.append(f"{table.caption}\n{format_table(plain_cells(table))}")
    return texts


def _check_bundle(collection: Collection, path: Path) -> None:
    """Refuses to replace anything but a bundle, or a whole bundle by an unfinished sweep."""
    check_output(path)
    if path.exists() and not read_bundle(path).missing and collection.missing:
        raise InputError(f"{path} is whole, and this sweep is not. Choose another --bundle.")


def _can_draw() -> bool:
    if importlib.util.find_spec("matplotlib"):
        return True
    _log.warning('Figures are an extra. In the checkout, run: pip install -e ".[figures]"')
    return False


def _summary(collection: Collection) -> str:
    names = ", ".join(outline["name"] for outline in collection.outlines)
    return f"{names}: {len(collection.results)} runs, and {len(collection.missing)} missing."
