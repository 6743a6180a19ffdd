"""Rows grouped by one column or two: the groups' names, their order, and which follows which."""

import datetime
import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

from saim2_jax.errors import InputError
from saim2_jax.io.dates import calendar_order
from saim2_jax.io.groups import NO_VALUE, PERIODS, ByPeriod, grouping
from saim2_jax.io.labels import class_order

BETWEEN = " / "


class _Column(Protocol):
    def key(self, cell: Any) -> Hashable: ...

    def name(self, key: Any) -> Any: ...


class _AsGiven:
    def key(self, cell: Any) -> Hashable:
        # NaN and its like are unequal to themselves, so each would be a group of its own.
        return None if str(cell) in ("nan", "NaT", "<NA>") else cell

    def name(self, key: Any) -> Any:
        return key


class Group(NamedTuple):
    """One group of rows."""

    name: Any
    period: str | None  # if a column holds dates, and this group's rows have one
    # The index of the period before it in the same series, or its own index if it is the first.
    # None if it is no period.
    before: int | None
    series: Any = None  # If it is a period and there are two columns, its value in the other.

    @property
    def day(self) -> int:
        """The ordinal of its period's first day, or 0 if it has none."""
        if self.period is None:
            return 0
        year, _, quarter = self.period.partition("-Q")
        date = f"{year}-{3 * int(quarter) - 2:02}" if quarter else self.period
        return datetime.date.fromisoformat(
            date if "W" in date else f"{date}-01-01"[:10]
        ).toordinal()


class Grouping(NamedTuple):
    """Puts rows into groups. Each row gets a key as it is read, and keys get names at the end."""

    titles: tuple[str, ...]
    columns: tuple[_Column, ...]

    @classmethod
    def of(
        cls,
        first_cells: Mapping[str, Sequence[Any]],
        period: str | None,
        day_first: bool | None,
        as_given: Collection[str] = (),
    ) -> Self:
        """Groups by a column's values, or by periods if it holds dates.

        Args:
            first_cells: The first cells of up to two columns, by the column's name.
            period: One of `PERIODS`, for the columns that look like dates, or else for the first.
                None decides by the cells.
            day_first: Whether 01/02/2024 is in February. None decides by the other dates.
            as_given: Columns whose values are names, even if they hold a date, as a file's may.
        """
        if len(first_cells) > 2:
            raise InputError(f"Group by one column or two, not by {len(first_cells)}.")
        if period not in (None, *PERIODS) or (period and not first_cells):
            raise InputError(f"--period is one of {', '.join(PERIODS)}, and needs --by=DATES.")
        # First find out which columns look like dates, unless none is to be taken for dates.
        trial_period = "none" if period == "none" else None
        columns: list[_Column] = [
            _AsGiven() if name in as_given else grouping(cells, trial_period, day_first, name)
            for name, cells in first_cells.items()
        ]
        if period and period != "none":
            dated = [place for place, column in enumerate(columns) if isinstance(column, ByPeriod)]
            for place in dated or [0]:
                name = list(first_cells)[place]
                columns[place] = grouping(first_cells[name], period, day_first, name)
        return cls(tuple(first_cells), tuple(columns))

    @classmethod
    def as_given(cls, titles: Sequence[str]) -> Self:
        """Makes each distinct value a group, with no detection of dates and no folding of case.

        Args:
            titles: The columns' names.
        """
        return cls(tuple(titles), tuple(_AsGiven() for _ in titles))

    @property
    def time(self) -> int | None:
        """The place of the first column that holds dates."""
        return next((n for n, c in enumerate(self.columns) if isinstance(c, ByPeriod)), None)

    def apart(self) -> list["Grouping"]:
        """A grouping by each column alone."""
        return [Grouping((t,), (c,)) for t, c in zip(self.titles, self.columns, strict=True)]

    def crossed_with(self, other: "Grouping") -> "Grouping":
        """By its column, and then by the `other`'s."""
        return Grouping(self.titles + other.titles, self.columns + other.columns)

    def key(self, cells: Sequence[Any]) -> Hashable:
        """The key of a row's group. Several keys may turn out to name one group.

        Args:
            cells: The row's cell in each of the columns.
        """
        return tuple(column.key(cell) for column, cell in zip(self.columns, cells, strict=True))

    def arranged(self, keys: Sequence[Any]) -> tuple[list[Group], list[int]]:
        """The groups in order, and each key's index among them.

        Args:
            keys: What `key` returned, once all rows have been read.
        """
        named = [tuple(c.name(k) for c, k in zip(self.columns, key, strict=True)) for key in keys]
        ranks = [_ranks(values) for values in zip(*named, strict=True)]
        order = sorted(
            dict.fromkeys(named),
            key=lambda parts: [of[part] for of, part in zip(ranks, parts, strict=True)],
        )
        time = self.time
        groups: list[Group] = []
        last: dict[Any, int] = {}  # The index of each series' latest period so far.
        for place, parts in enumerate(order):
            name = parts[0] if len(parts) == 1 else BETWEEN.join(map(str, parts))
            if time is None or parts[time] == NO_VALUE:
                groups.append(Group(name, None, None))
                continue
            series = parts[1 - time] if len(parts) > 1 else None  # The other column's value.
            groups.append(Group(name, parts[time], last.get(series, place), series))
            last[series] = place
        places = {parts: place for place, parts in enumerate(order)}
        return groups, [places[parts] for parts in named]


def _ranks(values: Sequence[Any]) -> dict[Any, tuple]:
    """A sort key for each of a column's groups. Months and weekdays go by the calendar."""
    places = calendar_order({str(value) for value in values} - {NO_VALUE})
    return {
        value: (value == NO_VALUE, places.get(str(value), math.inf), class_order(str(value)))
        for value in values
    }
