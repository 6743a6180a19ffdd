import datetime

import pytest

from saim2_jax.errors import InputError
from saim2_jax.io.crossed_groups import Group, Grouping

DAYS = [datetime.date(2023, 12, 1) + datetime.timedelta(day) for day in range(400)]


def arranged(period=None, **columns):
    grouping = Grouping.of(columns, period, None)
    keys = [grouping.key(cells) for cells in zip(*columns.values(), strict=True)]
    return grouping.arranged(keys)[0], len(set(keys))


def test_a_period_follows_the_last_one_of_its_own_series():
    days = ["2024-03-09", "2024-01-05", "2024-02-01", "", "2024-01-20"]
    assert arranged(shop=["a", "a", "b", "b", "B"], day=days)[0] == [
        Group("a / 2024-01", "2024-01", 0, "a"),
        Group("a / 2024-03", "2024-03", 0, "a"),
        Group("b / 2024-01", "2024-01", 2, "b"),
        Group("b / 2024-02", "2024-02", 2, "b"),
        Group("b / (none)", None, None),
    ]


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y"])
@pytest.mark.parametrize(
    ("period", "first", "count"),
    [("week", "2023-W48", 58), ("month", "2023-12", 14), ("quarter", "2023-Q4", 6)],
)
def test_a_periods_days_share_few_keys(spelling, period, first, count):
    groups, keys = arranged(period, day=[day.strftime(spelling) for day in DAYS])
    assert (groups[0].name, len(groups)) == (first, count) and keys < 75


def test_three_columns_are_refused():
    with pytest.raises(InputError, match="one column or two"):
        arranged(a=[1], b=[2], c=[3])


def test_a_column_of_quarters_or_years_holds_periods():
    quarters = ["Q1 2024", "2023-Q4", "NA", "2024q1"]
    assert [g.period for g in arranged(when=quarters)[0]] == ["2023-Q4", "2024-Q1", None]
    assert [g.period for g in arranged("year", when=quarters)[0]] == ["2023", "2024", None]
    assert [g.period for g in arranged(year=[2024, 2023.0])[0]] == ["2023", "2024"]
    assert [g.period for g in arranged(model=[2024, 2000])[0]] == [None, None]
    with pytest.raises(InputError, match="is no date"):
        arranged("month", when=quarters)


@pytest.mark.parametrize(
    "ordered",
    [
        ["Jan", "February", "Apr", "Dec", "other", "(none)"],
        ["janvier", "février", "août"],
        ["Monday", "Tuesday", "Friday", "Sunday"],
        ["Ann", "Bob", "June", "May", "Zoe"],
    ],
)
def test_months_and_weekdays_stand_in_the_calendars_order(ordered):
    grouping = Grouping.of({"when": ordered}, None, None)
    groups, _ = grouping.arranged([grouping.key([cell]) for cell in sorted(ordered)])
    assert [group.name for group in groups] == ordered
