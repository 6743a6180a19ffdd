"""Opens a file of any supported kind. Its content decides which, since extensions often lie."""

import contextlib
import io
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from xopen import xopen

from saim2_jax.errors import InputError, refusing_damage
from saim2_jax.io import svmlight
from saim2_jax.io.files import PIPE
from saim2_jax.io.tables.delimited import read_delimited
from saim2_jax.io.tables.folder import is_system_file, read_folder
from saim2_jax.io.tables.json_records import read_json
from saim2_jax.io.tables.spreadsheet import read_spreadsheet
from saim2_jax.io.tables.table import ReadOptions, Table
from saim2_jax.io.tables.text_stream import HEAD_BYTES, TextStream

COMPRESSED_SUFFIX = re.compile(r"\.(gz|bz2|xz|zst|zip)$", re.IGNORECASE)

_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_JSON_START = re.compile(
    r'\s*(\[[\s\[\],]*)?\{\s*["}]|\s*\[\s*(\[\s*["\d]|"[^\n]*"\s*(,|\]\s*$)|\]\s*$)'
)
_OTHER_FORMATS = {
    r"<(\?xml|!doctype|html)": "is HTML or XML, not a table. Export it as CSV, XLSX or JSON.",
    r"%PDF-": "is a PDF, not a table. Export it as CSV, XLSX or JSON.",
    r"(%[^\r\n]*+\s*+)*+@relation\s": "is ARFF. Save it as CSV, which Weka's ArffViewer can do.",
    r"(\[\s*)?\{\s*u?'[^'\n]*'\s*:": "holds Python dictionaries, not JSON. Convert each with"
    " json.dumps(ast.literal_eval(text)).",
}


@contextlib.contextmanager
def open_table(path: str | Path, options: ReadOptions | None = None) -> Iterator[Table]:
    """Opens a file of any supported format as a table, and closes it at the end.

    Args:
        path: A file, a folder of texts, or "-" for standard input.
        options: What overrules the detection of encoding, separator, header and sheet.

    Raises:
        InputError: The file cannot be read, or is in no supported format.
    """
    options = options or ReadOptions()
    place = Path(path).expanduser()
    with contextlib.ExitStack() as stack:
        try:
            if path == PIPE:
                table = _read("standard input", sys.stdin.buffer, "", options)
            elif place.is_dir():
                table = read_folder(place, options)
            else:  # Opened by descriptor, since xopen would trust the extension of a name.
                file = stack.enter_context(os.fdopen(os.open(place, os.O_RDONLY), "rb"))
                table = _read(str(place), file, place.name, options)
        except OSError as error:
            raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
        yield table


def _read(name: str, file: Any, file_name: str, options: ReadOptions) -> Table:
    suffix = Path(COMPRESSED_SUFFIX.sub("", file_name)).suffix.lower()
    can_rewind = file.seekable()
    with refusing_damage(name, "unpacked"):
        file = io.BufferedReader(xopen(io.BufferedReader(file), "rb", threads=0), HEAD_BYTES)
        is_workbook = file.peek().startswith((_ZIP, _XLS))
        is_parquet = file.peek().startswith(b"PAR1\x15") or suffix == ".parquet"
        is_text = not is_workbook and not is_parquet
        stream = TextStream(name, file, can_rewind, options.encoding) if is_text else None
        if not is_text and not can_rewind:  # These formats keep their index at the end.
            file = io.BytesIO(file.read())
    if stream:
        return _read_text(stream, suffix, options)
    if not is_workbook:
        from saim2_jax.io.tables.parquet import read_parquet  # pyarrow is slow to import.

        return read_parquet(name, file, options)
    with refusing_damage(name, "read as a spreadsheet or an archive"):
        archive = zipfile.ZipFile(file) if file.read(4) == _ZIP else None
        if not archive or _WORKBOOK_PARTS.intersection(archive.namelist()):
            return read_spreadsheet(name, file, archive, options)
        files = [
            f for f in archive.namelist() if not f.endswith("/") and not is_system_file(Path(f))
        ]
        if len(files) != 1:
            raise InputError(f"{name} is an archive of {len(files):,} files. Unpack it first.")
        return _read(name, archive.open(files[0]), files[0], options)


def _read_text(stream: TextStream, suffix: str, options: ReadOptions) -> Table:
    # Only --separator=none rules out these formats. Any other may be meant for another file.
    if options.separator != "":
        for start, refusal in _OTHER_FORMATS.items():
            if re.match(start, stream.start.lstrip(), re.IGNORECASE):
                raise InputError(f"{stream.name} {refusal}")
        if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(stream.start):
            return read_json(stream, suffix, options)
        if suffix in (".svmlight", ".libsvm", ".svm") or svmlight.is_svmlight(stream.start):
            return svmlight.as_table(stream)
    return read_delimited(stream, suffix, options)
