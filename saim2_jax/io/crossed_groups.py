"""Rows grouped by one column or two: the groups' names, their order, and which follows which."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

from saim2_jax.errors import InputError
from saim2_jax.io.groups import NO_VALUE, PERIODS, ByPeriod, grouping
from saim2_jax.io.labels import class_order

BETWEEN = " / "


class _Column(Protocol):
    def key(self, cell: Any) -> Hashable: ...

    def name(self, key: Any) -> Any: ...


class _AsGiven:
    def key(self, cell: Any) -> Hashable:
        return cell if str(cell) not in ("nan", "NaT", "<NA>") else None  # Those equal nothing.

    def name(self, key: Any) -> Any:
        return key


class Group(NamedTuple):
    name: Any
    period: str | None  # if a column holds dates, and this group's rows have one
    # The place of the last period with its other value, or its own if there is none.
    before: int | None


class Grouping(NamedTuple):
    """Keys are had row by row, and names only once all rows are known."""

    titles: tuple[str, ...]
    columns: tuple[_Column, ...]

    @classmethod
    def of(
        cls, first_cells: Mapping[str, Sequence[Any]], period: str | None, day_first: bool | None
    ) -> Self:
        """A `period` is for the column that looks like dates, or else for the first."""
        if len(first_cells) > 2:
            raise InputError(f"Group by one column or two, not by {len(first_cells)}.")
        if period not in (None, *PERIODS) or (period and not first_cells):
            raise InputError(f"--period is one of {', '.join(PERIODS)}, and needs --by=DATES.")
        cells, unasked = list(first_cells.values()), "none" if period == "none" else None
        columns = [grouping(each, unasked, day_first, name) for name, each in first_cells.items()]
        if period:
            dated = [place for place, column in enumerate(columns) if isinstance(column, ByPeriod)]
            for place in dated or [0]:
                columns[place] = grouping(cells[place], period, day_first)
        return cls(tuple(first_cells), tuple(columns))

    @classmethod
    def as_given(cls, titles: Sequence[str]) -> Self:
        """Each distinct value is a group."""
        return cls(tuple(titles), tuple(_AsGiven() for _ in titles))

    @property
    def time(self) -> int | None:
        """The place of the first column that holds dates."""
        return next((n for n, c in enumerate(self.columns) if isinstance(c, ByPeriod)), None)

    def apart(self) -> list["Grouping"]:
        return [Grouping((t,), (c,)) for t, c in zip(self.titles, self.columns, strict=True)]

    def key(self, cells: Sequence[Any]) -> Hashable:
        return tuple(column.key(cell) for column, cell in zip(self.columns, cells, strict=True))

    def arranged(self, keys: Sequence[Any]) -> tuple[list[Group], list[int]]:
        """The groups in order, and each key's place among them."""
        named = [tuple(c.name(k) for c, k in zip(self.columns, key, strict=True)) for key in keys]
        order = sorted(
            dict.fromkeys(named),
            key=lambda parts: [(part == NO_VALUE, class_order(str(part))) for part in parts],
        )
        time, groups, last = self.time, list[Group](), dict[Any, int]()
        for place, parts in enumerate(order):
            name = parts[0] if len(parts) == 1 else BETWEEN.join(map(str, parts))
            if time is None or parts[time] == NO_VALUE:
                groups.append(Group(name, None, None))
                continue
            series = parts[1 - time] if len(parts) > 1 else None
            groups.append(Group(name, parts[time], last.get(series, place)))
            last[series] = place
        places = {parts: place for place, parts in enumerate(order)}
        return groups, [places[parts] for parts in named]
