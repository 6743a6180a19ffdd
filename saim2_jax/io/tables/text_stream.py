"""A file or a pipe as decoded text."""

import codecs
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any

import chardet

from saim2_jax.errors import InputError, refusing_damage

HEAD_BYTES = 65_536
MAX_LINE_CHARACTERS = 10_000_000

# What spreadsheets save in. The rarer encodings would win some short files by chance.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5"]
_ENCODINGS += [f"cp{page}" for page in (874, 932, 949, *range(1250, 1258))]
_CONTROLS = bytes([*range(9), *range(14, 32)])
_UNDECODED = re.compile(r"[\udc80-\udcff]")


class TextStream:
    """Decodes a buffered `file` from its start. What it guesses goes into `notes`.

    Args:
        name: The file, as messages name it.
        file: Its bytes, with a `peek` method.
        can_rewind: Whether it can be read again, which a pipe cannot.
        given: The encoding that the user named, if any.
    """

    def __init__(self, name: str, file: Any, can_rewind: bool, given: str | None) -> None:
        self.name, self.can_rewind = name, can_rewind
        self.notes: list[str] = []
        if given:
            given = _codec_name(given)
        head = file.peek()
        evidence = _evidence(file if can_rewind else io.BytesIO(head))
        encoding = _detected(evidence) or given
        if encoding is None:
            raise InputError(
                f"{name} is a binary file, not text. Give CSV, TSV, XLSX, JSON, JSON Lines,"
                " Parquet, svmlight or plain text."
            )
        # The user's encoding may be meant for another file, so it cannot overrule clear Unicode.
        is_clearly_unicode = bool(evidence) and encoding.startswith("utf")
        if given and not is_clearly_unicode:
            encoding = given
        elif not encoding.startswith("utf"):
            self.notes.append(
                f"{name} is not UTF-8 and was read as {encoding}. If its letters come out wrong,"
                " set --encoding."
            )
        self.encoding = encoding.removesuffix("-sig")
        self.start = head.decode(encoding, "replace").lstrip("\ufeff").replace("\0", "")
        # With newline="", lines end at CR, LF or CRLF only, and are left as they are.
        self._text = io.TextIOWrapper(file, encoding, "surrogateescape", newline="")
        # A given encoding is trusted once it has decoded something other than ASCII.
        self._may_be_wrong, self._has_stray_bytes = bool(given), False

    def pieces(self, size: int) -> Iterator[str]:
        """The text from its start, a line at a time.

        Args:
            size: The most characters in a piece. A longer line comes in several.
        """
        line = 1
        with refusing_damage(self.name, f"read as {self.encoding} text"):
            if self.can_rewind:
                self._text.seek(0)
            while piece := self._text.readline(size):
                if not piece.isascii():
                    piece = self._checked(piece, line).removeprefix("\ufeff")
                if piece.endswith(("\n", "\r")):
                    line += 1
                yield piece.replace("\0", "")

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines with their line ends."""
        for number, line in enumerate(self.pieces(MAX_LINE_CHARACTERS + 1), start=1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{self.name}, line {number} is longer than the limit of"
                    f" {MAX_LINE_CHARACTERS:,} characters."
                )
            yield number, line

    def _checked(self, piece: str, line: int) -> str:
        piece, undecoded = _UNDECODED.subn("\ufffd", piece)
        if undecoded and not self._has_stray_bytes:
            self._has_stray_bytes = True
            cause = f"{self.name}, line {line}: the text is not valid {self.encoding}."
            if self._may_be_wrong:
                raise InputError(f"{cause} Set another --encoding.")
            self.notes.append(f"{cause} Such bytes were read as \ufffd; --encoding may help.")
        self._may_be_wrong = False
        return piece


def _evidence(file: io.BufferedIOBase) -> bytes:
    """The first lines that are not plain ASCII, since chardet weighs only the first 16 KB."""
    lines = iter(lambda: file.readline(4096), b"")
    head = b"".join(itertools.islice(lines, 200))
    controls = len(head) - len(head.translate(None, _CONTROLS))
    if controls > 2 + len(head) / 50 or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return head  # UTF-16 or binary data, which chardet must see with its control bytes.
    non_ascii = (line for line in itertools.chain(io.BytesIO(head), lines) if not line.isascii())
    return b"".join(itertools.islice(non_ascii, 200)).translate(None, _CONTROLS)


def _detected(evidence: bytes) -> str | None:
    """The likeliest encoding, or None for binary data."""
    # chardet would take UTF-8 with a few broken bytes for a code page, so that is tested first.
    beyond_ascii = re.sub(r"[\0-\x7f]", "", evidence.decode(errors="replace"))
    if 0 < 2 * beyond_ascii.count("\ufffd") <= len(beyond_ascii) and b"\0" not in evidence:
        return "utf-8"
    # Indented, because chardet takes what starts with "BM" for a bitmap, "BMW" too.
    if evidence[:1].isalnum():
        evidence = b"  " + evidence
    return chardet.detect(evidence, include_encodings=_ENCODINGS, compat_names=False)["encoding"]


def _codec_name(encoding: str) -> str:
    try:
        b"a".decode(encoding, "replace")  # Also refuses codecs that are not for text, like "hex".
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Try utf-8, utf-16 or cp1252.") from None
    return codecs.lookup(encoding).name
