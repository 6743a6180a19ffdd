"""Which encoding some bytes are in, and whether they are text at all."""

import codecs
import collections
import re
from collections.abc import Iterable

import charset_normalizer

_SAMPLE_BYTES = 200_000
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # Before UTF-16, whose mark it starts with.
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp874"]
_OTHER_SCRIPTS += ["cp932", "gb18030", "cp949", "cp950"]
# charset-normalizer tells scripts apart well, but takes Western text with few accents for any
# Latin code page. The right one is that in which the accents make up one language's alphabet.
_ALPHABETS = {
    "cp1252": ("àâæçéèêëîïôœùûüÿ", "äöüßé", "áéíóúñü¿¡", "áàâãçéêíóôõú", "àèéìòù", "åäöæøé"),
    "cp1250": ("ąćęłńóśźż", "áäčďéěíĺľňóôřšťúůýž", "áéíóöőúüű", "ăâîşţ", "čćđšž"),
    "cp1254": ("çğıİöşüâî",),
    "cp1257": ("ąčęėįšųūž", "āčēģīķļņšūž"),
}
_TYPOGRAPHY = "‘’“”„«»–—…•€°®™©´\xa0"
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")


def detect_encoding(head: bytes, blocks: Iterable[bytes], given: str | None = None) -> str:
    """The encoding of a file that starts with `head`; `blocks` give all that can be seen.

    A `given` one replaces guesses but not proof: it may be meant for another of a command's files.
    """
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(len(head) / 50, 10 * min(even, odd), 3):
        return "utf-16-be" if even > odd else "utf-16-le"
    sample = _lines_beyond_ascii(blocks)
    as_utf8 = sample.decode("utf-8", "surrogateescape")
    invalid = len(re.findall(r"[\udc80-\udcff]", as_utf8))
    if given and (invalid or not sample):
        return given
    if len(re.findall(r"[^\x00-\x7f]", as_utf8)) >= 2 * invalid:
        return "utf-8"
    in_runs = sum(map(len, re.findall(rb"(?:[\x80-\xff][\x40-\xff]){2,}", sample)))
    runs_of_high_bytes = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", sample)))
    if min(in_runs, 2 * runs_of_high_bytes) > invalid / 2 and _latin_fit(sample, "cp1252") < 0.9:
        match = charset_normalizer.from_bytes(sample, cp_isolation=_OTHER_SCRIPTS).best()
        if match is not None:
            return match.encoding
    # Windows-1252 is by far the most common, so another page must fit clearly better.
    return max(_ALPHABETS, key=lambda page: _latin_fit(sample, page) + 0.1 * (page == "cp1252"))


def is_binary(head: bytes, encoding: str) -> bool:
    text = head.decode(encoding, "replace")
    return head.startswith(b"%PDF-") or len(_CONTROL.findall(text)) > max(2, len(text) / 50)


def _lines_beyond_ascii(blocks: Iterable[bytes]) -> bytes:
    sample = bytearray()
    for block in blocks:
        if not block.isascii():
            sample += b"".join(line for line in block.splitlines(True) if not line.isascii())
        if len(sample) > _SAMPLE_BYTES:
            break
    return bytes(sample)


def _latin_fit(sample: bytes, page: str) -> float:
    """The share of the non-ASCII characters that the best-fitting alphabet explains."""
    counts = collections.Counter(re.findall(r"[^\x00-\x7f]", sample.decode(page, "replace")))
    return max(
        sum(counts[letter] for letter in {*alphabet, *alphabet.upper(), *_TYPOGRAPHY})
        for alphabet in _ALPHABETS[page]
    ) / max(counts.total(), 1)
