"""Reviews within a parent record, such as a shop's: each is a row, with its parent's fields."""

import collections
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from saim2_jax.io.tables.columns import EVERY, mean_words, path_steps
from saim2_jax.io.tables.names import is_reviews_name, is_text_name, may_be_reply_name, name_key

Path = tuple[str, ...]
_PARTS_OF_A_TEXT = re.compile("sentences|paragraphs|tokens|spans|entities|annotations|opinions")


def path_to_reviews(records: Sequence[Any], wanted: Sequence[str]) -> Path:
    """The keys down to the list that holds the texts; none if each record has its own.

    The texts are the first of the `wanted` columns that there is, or else the likeliest ones.
    """
    leaves: dict[Path, list[str]] = collections.defaultdict(list)
    for path, text in itertools.chain.from_iterable(_strings(r, ()) for r in records):
        leaves[path].append(text)
    rows = {path: _way_to_rows(path) for path in leaves}
    if not any(rows.values()):
        return ()
    words = {path: mean_words(texts[:300]) for path, texts in leaves.items()}

    def merit(path: Path) -> tuple:
        keys = _keys(path)
        is_own = not any(map(may_be_reply_name, keys[:-1] if rows[path] else ()))
        is_named, is_prose = is_text_name(keys[-1]), is_own and words[path] >= 2
        is_review = any("review" in key and is_reviews_name(key) for key in _keys(rows[path]))
        depth = -len(rows[path]) * is_named  # A post's comments are no rival to the post.
        return is_prose, is_review, is_named, depth, words[path] * len(leaves[path])

    for keys in filter(None, (_keys(path_steps(name)) for name in wanted)):
        if found := [path for path in leaves if _keys(path)[-len(keys) :] == keys]:
            whole = [path for path in found if _keys(path) == keys and len(keys) > 1]
            return rows[max(whole or found, key=merit)]
    return rows[best] if words[best := max(leaves, key=merit)] >= 1 else ()


class Unnesting:
    """A parent's field that its reviews have too is named as in `parent.rating`."""

    def __init__(self, path: Path, first_records: Iterable[Any]) -> None:
        self._path = path
        self._keys_below: list[set[str]] = [set() for _ in path]
        self.inherited: set[str] = set()  # The columns that are a parent's.
        collections.deque(self.rows(first_records), maxlen=0)  # Shows which names clash.
        self.inherited.clear()

    def rows(self, value: Any, depth: int = 0) -> Iterator[Any]:
        """A parent with no reviews stays, as a row with no text."""
        if isinstance(value, list | Iterator):
            for item in value or [None]:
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
                fields = {_free(name, taken): cell for name, cell in own.items()}
                self.inherited.update(fields)
                yield fields | row


def holds_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def lists_of_records(value: Any, path: Path = ()) -> Iterator[tuple[Path, list[Any]]]:
    if holds_records(value):
        yield path, value
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield from lists_of_records(inner, (*path, key))


def _free(name: str, taken: set[str]) -> str:
    return _free(f"parent.{name}", taken) if name in taken else name


def _strings(value: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _strings(inner, (*path, key))
    elif isinstance(value, list) and path:
        is_rows = holds_records(value) or is_reviews_name(path[-1])
        is_rows &= not _PARTS_OF_A_TEXT.fullmatch(name_key(path[-1]))
        for item in value[:20]:
            yield from _strings(item, (*path, EVERY) if is_rows else path)
    elif isinstance(value, str) and path:
        yield path, value


def _way_to_rows(path: Path) -> Path:
    last = max((place for place, step in enumerate(path) if step == EVERY), default=0)
    return tuple(step for step in path[:last] if step != EVERY)


def _keys(path: Iterable[str]) -> list[str]:
    return [name_key(step) for step in path if step != EVERY]
