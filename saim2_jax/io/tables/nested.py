"""Reviews within a parent record, such as a shop's: each is a row, with its parent's fields."""

import collections
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from saim2_jax.io.tables.columns import EVERY, mean_words, path_steps
from saim2_jax.io.tables.names import is_reviews_name, is_text_name, may_be_reply_name, name_key

Path = tuple[str, ...]
# Lists under these keys are parts of one text, and not reviews of their own.
_PARTS_OF_A_TEXT = re.compile("sentences|paragraphs|tokens|spans|entities|annotations|opinions")


def path_to_reviews(records: Sequence[Any], wanted: Sequence[str]) -> Path:
    """The keys down to the list that holds the texts; empty if each record has its own text.

    Args:
        records: The file's first records.
        wanted: Names of text columns. The first that the records have says where the texts are.
            Without one, the strings that look most like reviews do.
    """
    strings: dict[Path, list[str]] = collections.defaultdict(list)
    for record in records:
        for path, text in _strings(record, ()):
            strings[path].append(text)
    to_rows = {path: _path_to_rows(path) for path in strings}
    if not any(to_rows.values()):
        return ()
    words = {path: mean_words(texts[:300]) for path, texts in strings.items()}

    def likeness_to_reviews(path: Path) -> tuple[bool, bool, bool, int, float]:
        """A sort key, with the strongest sign first."""
        keys = _keys(path)
        is_in_reply = bool(to_rows[path]) and any(map(may_be_reply_name, keys[:-1]))
        is_prose = words[path] >= 2 and not is_in_reply
        is_in_reviews = any(
            "review" in key and is_reviews_name(key) for key in _keys(to_rows[path])
        )
        is_named = is_text_name(keys[-1])
        # Of two named texts the outer one wins, as a post does over its comments.
        depth = len(to_rows[path]) if is_named else 0
        return is_prose, is_in_reviews, is_named, -depth, words[path] * len(strings[path])

    for name in wanted:
        if matches := _paths_named(name, strings):
            return to_rows[max(matches, key=likeness_to_reviews)]
    best = max(strings, key=likeness_to_reviews)
    return to_rows[best] if words[best] >= 1 else ()


def _paths_named(name: str, paths: Iterable[Path]) -> list[Path]:
    """Those that end in the name's keys. A name of several keys prefers an exact match."""
    keys = _keys(path_steps(name))
    if not keys:
        return []
    matches = [path for path in paths if _keys(path)[-len(keys) :] == keys]
    whole = [path for path in matches if _keys(path) == keys and len(keys) > 1]
    return whole or matches


class Unnesting:
    """Turns nested reviews into flat records, each with its parents' fields.

    A parent's field that its reviews have too is renamed, as in `parent.rating`.

    Args:
        path: The keys that lead from a record to its reviews.
        first_records: The file's first records, which show the names that clash.
    """

    def __init__(self, path: Path, first_records: Iterable[Any]) -> None:
        self._path = path
        self._keys_below: list[set[str]] = [set() for _ in path]
        self.inherited: set[str] = set()  # The columns that are a parent's.
        for _ in self.rows(first_records):  # A trial pass fills `_keys_below`.
            pass
        self.inherited.clear()

    def rows(self, value: Any, depth: int = 0) -> Iterator[Any]:
        """The flat records within `value`. A parent with no reviews stays, as a row with no text.

        Args:
            value: A record, or a list or an iterator of them.
            depth: How many keys of the path have been followed to reach it.
        """
        if isinstance(value, list):
            yield from self.rows(iter(list(unpaged(value)) or [None]), depth)
        elif isinstance(value, Iterator):
            for item in value:
                yield from self.rows(item, depth)
        elif not isinstance(value, dict):
            yield {} if value is None else {"text": value}
        elif depth == len(self._path):
            yield value
        else:
            key, taken = self._path[depth], self._keys_below[depth]
            own = {k: v for k, v in value.items() if k != key and not any(lists_of_records(v))}
            for row in self.rows(value.get(key), depth + 1):
                taken.update(row)
                fields = {_unused_name(name, taken): cell for name, cell in own.items()}
                self.inherited.update(fields)
                yield fields | row


def holds_records(value: Any) -> bool:
    """Whether `value` is a list that starts with an object, or with a page of them.

    Args:
        value: Any JSON value.
    """
    return isinstance(value, list) and isinstance(next(unpaged(value), None), dict)


def unpaged(items: Iterable[Any]) -> Iterator[Any]:
    """The items, with each page replaced by its records. A page is a list of objects, or of pages.

    Args:
        items: Those of a JSON list.
    """
    for item in items:
        if _is_page(item):
            yield from unpaged(item)
        else:
            yield item


def _is_page(value: Any) -> bool:
    if not isinstance(value, list):
        return False
    filled = [item for item in value if item is not None]
    # A list of nothing but nulls is a row of empty cells.
    return not value or (bool(filled) and all(isinstance(i, dict) or _is_page(i) for i in filled))


def lists_of_records(value: Any, path: Path = ()) -> Iterator[tuple[Path, list[Any]]]:
    """Each outermost list of objects within `value`, with the keys that lead to it.

    Args:
        value: Any JSON value.
        path: The keys that led to `value`.
    """
    if holds_records(value):
        yield path, list(unpaged(value))
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from lists_of_records(inner, (*path, key))


def _unused_name(name: str, taken: set[str]) -> str:
    return _unused_name(f"parent.{name}", taken) if name in taken else name


def _strings(value: Any, path: Path) -> Iterator[tuple[Path, str]]:
    """Each string within `value`, with its path. `EVERY` marks a list whose items may be rows."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _strings(inner, (*path, key))
    elif isinstance(value, list) and path:
        is_rows = holds_records(value) or is_reviews_name(path[-1])
        is_rows &= not _PARTS_OF_A_TEXT.fullmatch(name_key(path[-1]))
        for item in itertools.islice(unpaged(value), 20):
            yield from _strings(item, (*path, EVERY) if is_rows else path)
    elif isinstance(value, str) and path:
        yield path, value


def _path_to_rows(path: Path) -> Path:
    """The keys down to the innermost list of rows on a string's `path`."""
    last = max((place for place, step in enumerate(path) if step == EVERY), default=0)
    return tuple(step for step in path[:last] if step != EVERY)


def _keys(path: Iterable[str]) -> list[str]:
    return [name_key(step) for step in path if step != EVERY]
