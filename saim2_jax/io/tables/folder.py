"""A folder of text files, one text a file. If they lie in subfolders, those name the classes."""

from collections.abc import Iterator
from pathlib import Path

from saim2_jax.errors import InputError
from saim2_jax.io.tables.names import SPLITS
from saim2_jax.io.tables.table import MAX_TEXT_CHARACTERS, ReadOptions, Row, Table
from saim2_jax.io.tables.text_stream import TextStream

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet", ".svmlight")
_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")


def read_folder(folder: Path, options: ReadOptions) -> Table:
    """Reads a folder as a table with the columns file, text and, if it has subfolders, label.

    Args:
        folder: The folder.
        options: What the user has said about its files.
    """
    paths = (path for entry in folder.iterdir() for path in (entry, *entry.rglob("*")))
    files = sorted(path.relative_to(folder) for path in paths if path.is_file())
    files = [file for file in files if not is_system_file(file)]
    if table := next((file for file in files if file.suffix.lower() in TABLE_SUFFIXES), None):
        raise InputError(
            f"{folder} is a folder, so each file in it should be one text, but {table} is a table."
            " Name that file itself."
        )
    notes = []
    in_classes = [file for file in files if len(file.parts) > 1]
    if in_classes and len(in_classes) < len(files):
        notes.append(f"{folder}: left out {len(files) - len(in_classes)} file(s) in no subfolder.")
    columns = ["file", "text", "label"] if in_classes else ["file", "text"]
    rows = _rows(folder, in_classes or files, options, notes)
    return Table(str(folder), "folder", columns, rows, notes, "file", text_position=1)


def is_system_file(path: Path) -> bool:
    """Whether a file is hidden, or one that Windows or macOS leaves in folders and archives.

    Args:
        path: The file's path within its folder or archive.
    """
    return any(name.startswith(".") or name.lower() in _SYSTEM_FILES for name in path.parts)


def _rows(folder: Path, files: list[Path], options: ReadOptions, notes: list[str]) -> Iterator[Row]:
    earlier_notes = len(notes)
    for number, file in enumerate(files, start=1):
        with (folder / file).open("rb") as binary:
            stream, text = TextStream(binary.name, binary, True, options.encoding), ""
            for _, line in stream.lines():
                text += line
                if len(text) > MAX_TEXT_CHARACTERS:
                    raise InputError(
                        f"{binary.name} is over the limit of {MAX_TEXT_CHARACTERS:,} characters."
                    )
        if len(notes) == earlier_notes:  # Once, not for each of a thousand files.
            notes += stream.notes
        cells = [file.as_posix(), text.rstrip("\r\n")]
        if subfolders := file.parts[:-1]:
            cells.append(next((name for name in subfolders if name.lower() not in SPLITS), ""))
        yield Row(number, cells)
