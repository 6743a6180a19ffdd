"""Opens a file of any supported kind. Its content decides which, since extensions often lie."""

import contextlib
import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from saim2_jax.data.tables.delimited import read_delimited
from saim2_jax.data.tables.folder import read_folder
from saim2_jax.data.tables.json_records import read_json
from saim2_jax.data.tables.spreadsheet import read_spreadsheet
from saim2_jax.data.tables.svmlight_lines import looks_like_svmlight, read_svmlight
from saim2_jax.data.tables.table import ReadOptions, Table
from saim2_jax.data.tables.text_stream import HEAD_BYTES, TextStream
from saim2_jax.errors import InputError

PIPE = "-"

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COMPRESSED_MAGIC = (b"\x1f\x8b", b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*(\{\s*["}]|\[\s*["\d]|"[^\n]*"\s*(,|\]\s*$)|\]\s*$))')
_MARKUP_START = re.compile(r"\s*<(\?xml|!doctype|html)", re.IGNORECASE)


@contextlib.contextmanager
def open_table(path: str | Path, options: ReadOptions | None = None) -> Iterator[Table]:
    """Opens a file, a folder of texts, or "-" for standard input."""
    options = options or ReadOptions()
    if path == PIPE:
        yield _read("standard input", sys.stdin.buffer, "", options)
        return
    path = Path(path).expanduser()
    with contextlib.ExitStack() as stack:
        try:
            if path.is_dir():
                table = read_folder(path, options)
            else:
                file = stack.enter_context(path.open("rb"))
                table = _read(str(path), file, path.suffix.lower(), options)
        except OSError as error:
            raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
        yield table


def _read(name: str, file: BinaryIO, suffix: str, options: ReadOptions) -> Table:
    head = file.read(HEAD_BYTES)
    if head.startswith(_COMPRESSED_MAGIC):
        raise InputError(f"{name} is compressed. Unpack it first.")
    if head.startswith(_WORKBOOK_MAGIC):
        return read_spreadsheet(name, _from_start(file, head), options)
    if head.startswith(b"PAR1\x15") or suffix == ".parquet":
        from saim2_jax.data.tables.parquet import read_parquet  # pyarrow is slow to import.

        return read_parquet(name, _from_start(file, head))
    stream = TextStream(name, file, head, options.encoding)
    if _MARKUP_START.match(stream.start):
        raise InputError(f"{name} is HTML or XML, not a table. Export it as CSV, XLSX or JSON.")
    if options.separator != "":  # A separator may be meant for another of the command's files.
        if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(stream.start):
            return read_json(stream, suffix, options)
        if suffix in (".svmlight", ".libsvm", ".svm") or looks_like_svmlight(stream.start):
            return read_svmlight(stream)
    return read_delimited(stream, suffix, options)


def _from_start(file: BinaryIO, head: bytes) -> BinaryIO:
    """Workbooks and Parquet keep their index at the end, so a pipe must be read whole."""
    if not file.seekable():
        return io.BytesIO(head + file.read())
    file.seek(0)
    return file
