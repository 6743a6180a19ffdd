"""How much of a text a method reads, if it reads words in order."""

from typing import NamedTuple


class TokenLimits(NamedTuple):
    words: int  # in the vocabulary
    length: int  # of a text
