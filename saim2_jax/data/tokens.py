"""Cuts text of any script into the terms that tf-idf counts.

A saved model's vocabulary only means something under these rules: a change to what they produce
needs a new `VERSION`.
"""

import html
import itertools
import re
import unicodedata

import regex

VERSION = 1

# No spaces to split on (or, in Korean, endings that make nearly every word unique). Each character
# is a token, so the bigrams are character pairs, which do about as well as a word segmenter.
_UNSPACED = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]"
)
_PUNCTUATION = r"[!?]|[:;]-?[()]"  # The marks that carry sentiment, and emoticons.
_TOKEN = regex.compile(
    # Python's \w leaves out combining marks, which would cut Hindi or Tamil words into pieces.
    rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}][[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}]*"
    rf"|{_UNSPACED}\p{{M}}*"
    rf"|[\p{{Extended_Pictographic}}★☆]|{_PUNCTUATION}",
    regex.VERSION1,
)
_ASCII_TOKEN = re.compile(rf"[a-z0-9]+|{_PUNCTUATION}")  # The same tokens, three times as fast.
_HTML_TAG = re.compile(r"</?(?:br|p|div|span|b|i|em|strong|ul|li)\s*/?>")
_ENGLISH_NEGATIONS = (("can't", "can not"), ("won't", "will not"), ("n't", " not"))


def tokens(text: str) -> list[str]:
    """Lower-case words, emoji, `!` and `?`, in order."""
    if "&" in text:
        text = html.unescape(text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("’", "'").replace("İ", "i")
    text = _HTML_TAG.sub(" ", text.casefold())
    for contraction, words in _ENGLISH_NEGATIONS:
        text = text.replace(contraction, words)
    return (_ASCII_TOKEN if text.isascii() else _TOKEN).findall(text)


def terms(text: str) -> list[str]:
    """The unigrams, then the bigrams."""
    unigrams = tokens(text)
    return [*unigrams, *map(" ".join, itertools.pairwise(unigrams))]
