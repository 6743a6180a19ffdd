import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saim2_jax.data.groups import grouping
from saim2_jax.errors import InputError

SPELLINGS = (
    "%Y-%m-%d", "%Y/%m/%d", "%Y-%m-%dT23:59:00-08:00", "%Y-%m-%d 07:05:00", "%d.%m.%Y", "%d/%m/%y",
    "%m/%d/%Y 7:05 PM", "%m %d, %Y", "%d-%b-%y", "%B %d, %Y", "%a %b %d 11:35:52 +0000 %Y",
    "Reviewed in Canada on %B %d, %Y",
)  # fmt: skip


def names(cells, period=None, day_first=None):
    groups = grouping(cells, period, day_first)
    return list(map(groups.name, list(map(groups.key, cells))))


@given(st.dates(datetime.date(2000, 1, 1), datetime.date(2040, 1, 1)))
def test_every_spelling_of_a_date_gives_its_day(date):
    dates = [date, datetime.date(2024, 12, 30)]  # The second shows which part is the day.
    for spelling in SPELLINGS:
        assert names([d.strftime(spelling) for d in dates], "day") == list(map(str, dates)), (
            spelling
        )


def test_periods_and_typed_cells():
    cells = [datetime.date(2024, 12, 30), datetime.datetime(2024, 12, 29, 23), None]
    assert names(cells) == ["2024-12", "2024-12", "(none)"]
    assert names(cells, "week") == ["2025-W01", "2024-W52", "(none)"]
    assert names(cells, "year") == ["2024", "2024", "(none)"]
    ends = ["2024-01-01", "2024-03-31", "2024-04-01", "2024-12-31"]
    assert names(ends, "quarter") == ["2024-Q1", "2024-Q1", "2024-Q2", "2024-Q4"]
    assert names([1709337600, 1709337600000, "20240302"], "day") == ["2024-03-02"] * 3


def test_dates_that_may_be_either_way_round_are_not_guessed():
    cells = ["01/02/2024", "03/03/2024"]
    with pytest.raises(InputError, match=r"'01/02/2024'.*--day_first"):
        names(cells)
    assert [names(cells, day_first=first)[0] for first in (True, False)] == ["2024-02", "2024-01"]
    with pytest.raises(InputError, match="another order"):
        names(["13/02/2024", "02/13/2024"])
    with pytest.raises(InputError, match="'soon' is no date"):
        names(["2024-01-01", "soon"], "month")


def test_other_values_are_groups_whatever_their_case():
    assert names(["UK", "uk ", "", 5, "5.0", "May"]) == ["UK", "UK", "(none)", "5", "5", "May"]
    for cells in (
        ["May", "June"],
        ["2023", "2024"],
        ["1.2.3", "1.2.4"],
        ["4.12.10", "5.1.20"],
        ["2024-01", "2024-02"],
    ):
        assert names(cells) == cells
