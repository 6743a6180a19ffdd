"""Reads JSON values one at a time from text of any length."""

import json
import re
from collections.abc import Iterator
from typing import Any

from saim2_jax.data.tables.text_stream import TextStream
from saim2_jax.errors import InputError

MAX_DEPTH = 100
MAX_VALUE_CHARACTERS = 1_000_000_000

_PIECE = 65_536
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_DECODER = json.JSONDecoder(strict=False)  # Lets a raw line break or tab stand in a string.


class JsonScanner:
    """Runs the standard decoder over a buffer that holds little more than the current value."""

    def __init__(self, stream: TextStream) -> None:
        self._name, self._pieces = stream.name, stream.pieces(_PIECE)
        self._buffer, self._at, self._lines_dropped = "", 0, 0

    def values(self) -> Iterator[Any]:
        while self.next_character():
            yield self._value()

    def array_items(self) -> Iterator[Any]:
        self._at += 1
        while self.next_character() != "]":
            yield self._value()
            if self.next_character() == ",":
                self._at += 1
            elif self.next_character() != "]":
                raise self._error("expecting ',' or ']'", self._at)
        self._at += 1
        if self.next_character():
            raise self._error("more follows the array's end", self._at)

    def next_character(self) -> str:
        """Moves to the next character that is not a space, and returns it; "" at the end."""
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def _value(self) -> Any:
        too_deep = f"nested deeper than the limit of {MAX_DEPTH} levels"
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                cut_off = "Unterminated" in error.msg or error.pos > len(self._buffer) - 16
                if cut_off and self._read_more():
                    continue
                raise self._error(error.msg.removesuffix(" at").lower(), error.pos) from None
            except RecursionError:
                raise self._error(too_deep, self._at) from None
            except ValueError:
                raise self._error("a number has thousands of digits", self._at) from None
            if end > len(self._buffer) - 16 and self._read_more():  # A number may go on.
                continue
            brackets = sum(self._buffer.count(bracket, self._at, end) for bracket in "[{")
            if brackets > MAX_DEPTH and _depth(value) > MAX_DEPTH:
                raise self._error(too_deep, self._at)
            self._at = end
            return value

    def _read_more(self) -> bool:
        """Doubles the unread part at least, so that a large value is not parsed over and over."""
        unread = len(self._buffer) - self._at
        if unread > MAX_VALUE_CHARACTERS:
            raise self._error(f"one value is over {MAX_VALUE_CHARACTERS:,} characters", self._at)
        more, size = [], 0
        while size < max(_PIECE, unread) and (piece := next(self._pieces, None)) is not None:
            more.append(piece)
            size += len(piece)
        if more:
            self._lines_dropped += self._buffer.count("\n", 0, self._at)
            self._buffer, self._at = "".join([self._buffer[self._at :], *more]), 0
        return bool(more)

    def _error(self, cause: str, position: int) -> InputError:
        line = self._lines_dropped + self._buffer.count("\n", 0, position) + 1
        return InputError(f"{self._name}, line {line} cannot be read as JSON: {cause}.")


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, list | dict)]:
        depth += 1
        level = [x for item in level for x in (item.values() if isinstance(item, dict) else item)]
    return depth
