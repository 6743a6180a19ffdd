"""The whole report: one Markdown page, and each table and figure as files."""

import collections
import os
import re
import urllib.parse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from saim2_jax.errors import InputError
from saim2_jax.experiments.report import figures
from saim2_jax.experiments.report.claims import claims_table
from saim2_jax.experiments.report.collection import Collection
from saim2_jax.experiments.report.formats import (
    FORMATS,
    LATEX_MARK,
    ResultTable,
    escape_markdown,
    markdown,
)
from saim2_jax.experiments.report.sheet import Sheet
from saim2_jax.experiments.report.summary import summary_table
from saim2_jax.experiments.report.tables import tables_of
from saim2_jax.io.files import atomic_file

_GENERATED = "This page is generated."
_MOST_LISTED = 12
_MOST_UNFOLDED_ROWS = 18
_FILES = {"csv": "CSV", "tex": "LaTeX"}


def sheets_of(collection: Collection) -> dict[str, Sheet]:
    """Each experiment's results, by its name.

    Args:
        collection: A sweep's results.
    """
    return {outline["name"]: Sheet(outline, collection) for outline in collection.outlines}


def all_tables(collection: Collection) -> list[ResultTable]:
    """The summary and the claims, if there are any, and then each experiment's tables.

    Args:
        collection: A sweep's results.
    """
    sheets = sheets_of(collection)
    tables = [table for sheet in sheets.values() for table in tables_of(sheet)]
    return [*filter(None, (summary_table(sheets), claims_table(sheets))), *tables]


class ReportParts(NamedTuple):
    """What a report has besides its page."""

    figures: bool = True
    exports: bool = True  # Each table as files, and each figure as PDF too.


def write_report(
    collection: Collection, folder: Path, page: Path, command: str, wanted: ReportParts
) -> None:
    """Writes the page and its files. It replaces only what an earlier report wrote.

    Args:
        collection: A sweep's results.
        folder: Where the tables and figures go.
        page: The Markdown file to write.
        command: What makes the page again, to be shown on it.
        wanted: Which files to write besides the page.
    """
    tables = all_tables(collection) if wanted.exports else []
    texts = {f"{t.name}.{suffix}": render(t) for t in tables for suffix, render in FORMATS.items()}
    sheets = sheets_of(collection).values() if wanted.figures else ()
    pictures = [picture for sheet in sheets for picture in figures.pictures_of(sheet)]
    suffixes = ["png", "pdf"] if wanted.exports else ["png"]
    _require_ours(page, folder, [*texts, *(f"{p.name}.{s}" for p in pictures for s in suffixes)])
    for path in (folder, page.parent):
        path.mkdir(parents=True, exist_ok=True)
    # LaTeX comes first. Only it has a mark, by which a rerun after a kill knows the others as ours.
    for name in sorted(texts, key=lambda name: not name.endswith(".tex")):
        _write(folder / name, texts[name])
    for picture in pictures:
        figures.save(picture, folder, suffixes)
    link = Path(os.path.relpath(folder, page.parent)).as_posix()
    _write(page, render_page(collection, link, command, wanted))


def _require_ours(page: Path, folder: Path, names: Sequence[str]) -> None:
    """Refuses to replace any file that an earlier report did not write."""
    earlier = page.read_text("utf-8", "replace") if page.is_file() else _GENERATED
    if _GENERATED not in earlier[:200]:
        raise InputError(f"{page} is not a page that this command wrote. Choose another --page.")
    marked = [
        p.stem for p in folder.glob("*.tex") if p.read_bytes().startswith(LATEX_MARK.encode())
    ]
    for path in (folder / name for name in names if (folder / name).exists()):
        is_ours = path.stem in marked
        if path.suffix in (".png", ".pdf"):  # They are named after their experiment's table.
            is_known = (
                path.stem.startswith(tuple(marked)) or urllib.parse.quote(path.name) in earlier
            )
            is_ours = is_known and b"Matplotlib" in path.read_bytes()
        if not is_ours:
            raise InputError(
                f"{path} is not from this command. Move it, or choose another --output."
            )


def render_page(collection: Collection, folder: str, command: str, wanted: ReportParts) -> str:
    """The page's text.

    Args:
        collection: A sweep's results.
        folder: The relative path from the page to the tables and figures.
        command: What makes the page again, to be shown on it.
        wanted: Which files the page may link to.
    """
    sheets = sheets_of(collection)
    parts = ["# Results", f"{_GENERATED} To make it again:", _shell(command)]
    parts.append(
        "Figures marked as published are the paper's. All others were measured by the command "
        "above each table, on the hardware below it, and are of each run's last step."
    )
    if collection.missing:
        runs = len(collection.missing) + len(collection.results)
        parts.append(f"**{len(collection.missing)} of {runs} runs are missing.**")
    if summary := summary_table(sheets):
        parts += ["## Summary", *_table(summary, folder, wanted)]
    if claims := claims_table(sheets):
        parts += ["## The paper's claims", *_table(claims, folder, wanted)]
    for sheet in sheets.values():
        parts += _section(sheet, folder, wanted)
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def _section(sheet: Sheet, folder: str, wanted: ReportParts) -> list[str]:
    """One experiment. Long tables are folded away, after the short ones that sum them up."""
    outline = sheet.outline
    parts = [f"## {escape_markdown(outline['title'])}", escape_markdown(outline["note"])]
    parts.append(_shell(outline["command"]))
    for table in sorted(tables_of(sheet), key=_is_long):
        if _is_long(table):
            opening = f"<details><summary>The table, of {len(table.rows)} rows</summary>"
            parts += [opening, *_table(table, folder, wanted), "</details>"]
        else:
            parts += _table(table, folder, wanted)
    for picture in figures.pictures_of(sheet) if wanted.figures else ():
        parts += _figure(picture, folder, wanted)
    return [*parts, *_machines(sheet), "\n".join(_remarks(sheet))]


def _is_long(table: ResultTable) -> bool:
    return len(table.rows) > _MOST_UNFOLDED_ROWS


def _table(table: ResultTable, folder: str, wanted: ReportParts) -> list[str]:
    if not wanted.exports:
        return [markdown(table)]
    links = (f"[{title}]({_link(folder, table.name, suffix)})" for suffix, title in _FILES.items())
    return [markdown(table), f"As {' and '.join(links)}."]


def _figure(picture: figures.Picture, folder: str, wanted: ReportParts) -> list[str]:
    caption = escape_markdown(picture.caption)
    image = f"![{caption}]({_link(folder, picture.name, 'png')})"
    if wanted.exports:
        caption += f" [PDF]({_link(folder, picture.name, 'pdf')})"
    return [image, caption]


def _link(folder: str, name: str, suffix: str) -> str:
    return urllib.parse.quote(f"{folder}/{name}.{suffix}".removeprefix("./"))


def _shell(command: str) -> str:
    most_backticks = max(map(len, re.findall("`+", command)), default=0)
    fence = "`" * max(3, most_backticks + 1)
    return f"{fence}sh\n{command}\n{fence}"


def _machines(sheet: Sheet) -> Iterator[str]:
    machines = set()
    for result in (r for row in sheet.rows for r in sheet.results(row["label"]) if r):
        device, versions = result["device"], result["versions"]
        kind = f"{device['count']} × {device['kind']}"
        if device["platform"] == "cpu":
            kind = f"{device['processor']} CPU"
        machines.add(f"{kind}, Python {versions['python']}, JAX {versions['jax']}")
    if machines:
        yield escape_markdown(f"Run on: {'; '.join(sorted(machines))}.")


def _remarks(sheet: Sheet) -> Iterator[str]:
    """What is missing, and what the runs warned of."""
    tasks = collections.defaultdict(list)
    for label, task, reason in sheet.missing():
        tasks["Missing", label, reason].append(task)
    for label in (row["label"] for row in sheet.rows):
        for result in filter(None, sheet.results(label)):
            # Without what differs from task to task.
            texts = (re.sub(r" \(\d+ of \d+ seeds\)$", "", text) for text in result["warnings"])
            for text in dict.fromkeys(texts):
                tasks["Warning", label, text].append(result["task"])
    for (kind, label, text), names in list(tasks.items())[:_MOST_LISTED]:
        where = ", ".join(names) if len(names) <= 4 else f"{len(names)} tasks"
        yield f"- **{kind}:** {escape_markdown(f'{label} on {where}. {text}')}"
    if len(tasks) > _MOST_LISTED:
        yield f"- And {len(tasks) - _MOST_LISTED} more. `saim2 sweep --dry_run` lists missing runs."


def _write(path: Path, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode())
