"""A file or a pipe as decoded text."""

import codecs
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

from saim2_jax.data.tables.encoding import detect_encoding, is_binary
from saim2_jax.errors import InputError

HEAD_BYTES = 65_536
MAX_LINE_CHARACTERS = 10_000_000

_UNDECODED = re.compile(r"[\udc80-\udcff]+")


class TextStream:
    """Decodes `file`, of which `head` has been read already. What it guesses goes into `notes`."""

    def __init__(self, name: str, file: BinaryIO, head: bytes, encoding: str | None) -> None:
        self.name = name
        self.notes: list[str] = []
        self.can_rewind = file.seekable()
        self._file, self._head = file, head
        self._chosen_by_user = encoding is not None
        self._repaired = False
        self.encoding = detect_encoding(head, self._blocks(), encoding and _known(encoding))
        if is_binary(head, self.encoding):
            raise InputError(
                f"{name} is a binary file, not text. Give CSV, TSV, XLSX, JSON, JSON Lines,"
                " Parquet, svmlight or plain text."
            )
        if not encoding and not self.encoding.startswith("utf"):
            self.notes.append(
                f"{name} is not UTF-8 and was read as {self.encoding}. If its letters come out"
                " wrong, set --encoding."
            )
        self.start = head.decode(self.encoding, "replace").lstrip("\ufeff")

    def pieces(self, size: int) -> Iterator[str]:
        """The text from its start, a line at a time, or `size` characters of a longer line."""
        if self.can_rewind:
            self._file.seek(len(self._head))
        # With newline="", lines end at CR, LF or CRLF only, and are left as they are.
        text = io.TextIOWrapper(
            io.BufferedReader(_Rejoined(self._head, self._file)),
            self.encoding,
            errors="surrogateescape",
            newline="",
        )
        line = 1
        try:
            while piece := text.readline(size):
                if not piece.isascii():
                    piece = self._repair(piece, line).removeprefix("\ufeff")
                line += piece.endswith(("\n", "\r"))
                yield piece
        except UnicodeError as error:
            raise self._not_in_encoding(f"after line {line - 1}") from error

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines with their line ends."""
        for number, line in enumerate(self.pieces(MAX_LINE_CHARACTERS + 1), start=1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{self.name}, line {number} is longer than the limit of"
                    f" {MAX_LINE_CHARACTERS:,} characters."
                )
            yield number, line

    def _repair(self, piece: str, line: int) -> str:
        """Stray bytes in UTF-8 are nearly always Windows-1252, pasted in or appended."""
        if not _UNDECODED.search(piece):
            return piece
        if self._chosen_by_user:
            raise self._not_in_encoding(f"line {line}")
        if not self._repaired:
            self._repaired = True
            self.notes.append(
                f"{self.name}, line {line} is the first with bytes that are not {self.encoding};"
                " they were read as cp1252. If that is wrong, set --encoding."
            )
        return _UNDECODED.sub(
            lambda run: run[0].encode("utf-8", "surrogateescape").decode("cp1252", "replace"), piece
        )

    def _not_in_encoding(self, where: str) -> InputError:
        return InputError(
            f"{self.name}, {where}: the text is not valid {self.encoding}. The file is cut short,"
            " or needs another --encoding."
        )

    def _blocks(self) -> Iterator[bytes]:
        if not self.can_rewind:
            # Without the last line, which may end in half a character.
            whole_lines = self._head.rpartition(b"\n")[0] if len(self._head) == HEAD_BYTES else b""
            return iter([whole_lines or self._head])
        self._file.seek(0)
        read, rest_of_line = self._file.read, self._file.readline
        return itertools.takewhile(
            bool, (read(HEAD_BYTES) + rest_of_line(HEAD_BYTES) for _ in itertools.count())
        )


def _known(encoding: str) -> str:
    try:
        b"a".decode(encoding, "replace")  # Also refuses codecs that are not for text, like "hex".
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Try utf-8, utf-16 or cp1252.") from None
    return codecs.lookup(encoding).name


class _Rejoined(io.RawIOBase):
    """`head`, then the rest of `file`: a pipe cannot seek back to what was looked at."""

    def __init__(self, head: bytes, file: BinaryIO) -> None:
        self._head, self._file = io.BytesIO(head), file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
