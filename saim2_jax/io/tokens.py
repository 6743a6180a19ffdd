"""Cuts text of any script into the terms that tf-idf counts.

A saved model's vocabulary only means something under these rules: a change to what they produce
needs a new `VERSION`.
"""

import html
import itertools
import re
import string
import unicodedata

import regex

VERSION = 2

# No spaces to split on (or, in Korean, endings that make nearly every word unique). Each character
# is a token, so the bigrams are character pairs, which do about as well as a word segmenter.
UNSPACED = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]"
)
_EMOTICON = re.compile(r"[:;]-?[()]")
_TOKEN = regex.compile(
    # Python's \w leaves out combining marks, which would cut Hindi or Tamil words into pieces.
    rf"[[\p{{L}}\p{{N}}]--{UNSPACED}][[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED}]*"
    rf"|{UNSPACED}\p{{M}}*"
    rf"|[\p{{Extended_Pictographic}}★☆!?]|{_EMOTICON.pattern}",
    regex.VERSION1,
)
# A token as a reader sees it, in a text as it was written: "isn't" is one.
WRITTEN_WORD = regex.compile(rf"((?:{_TOKEN.pattern})(?:['’][a-zA-Z]+)?)", regex.VERSION1)
_SEPARATORS = bytes(set(range(128)) - set(f"{string.ascii_letters}{string.digits}!?".encode()))
_BLANK_SEPARATORS = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
_MOSTLY_ASCII = 1.2  # Bytes of UTF-8 a character.
INVISIBLE = re.compile("[\xad\u200b\u2060\ufeff]")  # Where a word may or may not be broken.
HTML_TAG = re.compile(r"</?(?:br|p|div|span|b|i|em|strong|ul|li)\s*/?>")
_ENGLISH_NEGATIONS = (("can't", "can not"), ("won't", "will not"), ("n't", " not"))


def tokens(text: str) -> list[str]:
    """Lower-case words, emoji, `!` and `?`, in order.

    Args:
        text: A text in any script.
    """
    if "&" in text:
        text = html.unescape(text)
    if not text.isascii():
        text = (
            unicodedata.normalize("NFKC", INVISIBLE.sub("", text))
            .replace("’", "'")
            .replace("İ", "i")
        )
    text = HTML_TAG.sub(" ", text.casefold())
    for contraction, words in _ENGLISH_NEGATIONS:
        text = text.replace(contraction, words)
    return _find_tokens(text)


def _find_tokens(text: str) -> list[str]:
    """`_TOKEN.findall`, with ASCII words cut at their separators, which is ten times as fast."""
    encoded = text.encode(errors="surrogatepass")
    has_emoticon = ("(" in text or ")" in text) and _EMOTICON.search(text)
    if has_emoticon or len(encoded) > _MOSTLY_ASCII * len(text):
        return _TOKEN.findall(text)
    spaced = encoded.translate(_BLANK_SEPARATORS).decode(errors="surrogatepass")
    words = spaced.replace("!", " ! ").replace("?", " ? ").split()
    if text.isascii():
        return words
    return [token for w in words for token in ((w,) if w.isascii() else _TOKEN.findall(w))]


def terms(text: str) -> list[str]:
    """The text's unigrams, then its bigrams.

    Args:
        text: A text in any script.
    """
    unigrams = tokens(text)
    return [*unigrams, *map(" ".join, itertools.pairwise(unigrams))]
