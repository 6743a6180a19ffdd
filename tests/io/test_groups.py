import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saim2_jax.errors import InputError
from saim2_jax.io.groups import grouping

SPELLINGS = (
    "%Y-%m-%d", "%Y/%m/%d", "%Y-%m-%dT23:59:00-08:00", "%Y-%m-%d 07:05:00", "%d.%m.%Y", "%d.%m.%Y.",
    "%m/%d/%Y 7:05 PM", "%m %d, %Y", "%d-%b-%y", "%B %d, %Y", "%a %b %d 11:35:52 +0000 %Y",
    "Reviewed in Canada on %B %d, %Y", "Reviewed %d %B %Y", "%Y年%m月%d日", "%Y. %m. %d.", "%Y%m%d",
    "%Y-%m-%d 10.11.12", "%d %b %Y 10.30.15", "%d.%m.%Y 10.11.12", "%d%b%Y:10:11:12",
    "%a %b %d %Y 23:30:00 GMT+0100 (Central European Standard Time)", "%a %b %d 22:19:45 PDT %Y",
    "10:11 PM · %b %d, %Y", "%a, %d %b %Y 10:11:12 -0800", "%Y-%m-%dT10:11:12.123456Z",
)  # fmt: skip


def names(cells, period=None, day_first=None, column=""):
    groups = grouping(cells, period, day_first, column)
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
        names(["2024-01-01", "soon", "later"], "month")


def test_a_year_of_two_digits_comes_last_unless_the_first_part_looks_more_like_it():
    assert names(["25/03/24", "02/04/24"]) == ["2024-03", "2024-04"]
    assert names(["25.03.24", "02.04.24"]) == ["2024-03", "2024-04"]
    cells = ["24/03/04", "24/03/25", "24/04/28"]
    with pytest.raises(InputError, match=r"day or the year.*--noday_first"):
        names(cells)
    assert names(cells, day_first=False) == ["2024-03", "2024-03", "2024-04"]


@pytest.mark.parametrize(
    "cell",
    [
        *("5 mars 2024", "5. März 2024", "5 de marzo de 2024", "5 марта 2024 г.", "5 Mart 2024"),
        *("2024. március 5.", "2024년 3월 5일", "٥ مارس ٢٠٢٤", "5 maart 2024", "March 5th, 2024"),
        *("Commenté en France le 5 mars 2024", "2024年3月5日に日本でレビュー済み", "1er mars 2024"),
        *(
            "March 2024",
            "marzo de 2024",
            "Date of stay: March 2024",
            "Mar '24",
            "2024年3月",
            "03/2024",
        ),
        *("2024-03", "202403", "20240305", 1709640000, "1709640000000", 45356, "45356,5"),
    ],
)
def test_a_date_in_any_language_or_as_a_number(cell):
    assert names([cell]) == ["2024-03"]


def test_the_language_is_that_of_the_whole_column():
    assert names(["5 listopada 2023", "5 marca 2024"]) == ["2023-11", "2024-03"]
    assert names(["5. listopada 2023.", "5. ožujka 2024."]) == ["2023-10", "2024-03"]
    assert names(["5 set 2024", "5 ott 2024"]) == ["2024-09", "2024-10"]


def test_missing_values_are_one_group():
    markers = ["NA", "NaT", "NULL", "", None, float("nan"), "#N/A", "-"]
    assert names([*markers, "0000-00-00", "2024-03-05"]) == ["(none)"] * 9 + ["2024-03"]
    assert names([*markers, "UK"]) == ["(none)"] * 8 + ["UK"]
    assert names(["EU", "NA", ""]) == ["EU", "NA", "(none)"]


@pytest.mark.parametrize(
    ("cells", "period", "cause"),
    [
        ([datetime.datetime(2024, 4, 3), "25/03/2024"], None, "converted by a spreadsheet"),
        (["2024-04-03", "3/25/2024"], None, "converted by a spreadsheet"),
        (["March 2024"], "week", "has no day"),
        (["2024-03-05", "soon", "soon"], "month", "2 of 3 .*'soon' is no date.*--period=none"),
        (["7 listopada 2023", "9 listopada 2023"], None, "ambiguous.*October or November"),
        (["7. srp 2023"], None, "ambiguous.*July or August"),
        (["Apr-12", "Apr-19", "May-12", "May-20"], None, "'Apr-12' is ambiguous.*day or the year"),
        (["Apr-01", "May-01", "Jun-01"], None, "day or the year"),
        (["Apr 7", "May 19"], None, "'Apr 7' has no year"),
        (["7-Apr", "19-May"], None, "has no year"),
        (["4月7日", "5月19日"], None, "has no year"),
        (["7 เมษายน 2566", "9 พฤษภาคม 2566"], None, "another calendar"),
        (["7 เม.ย. 69", "9 พ.ค. 69"], None, "another calendar"),
        (["۱۴۰۲/۰۴/۰۷", "۱۴۰۲/۰۵/۱۹"], None, "another calendar"),
        (["112/04/07", "112/05/19"], None, "another calendar"),
        (["令和5年4月7日", "令和5年5月19日"], None, "another calendar"),
    ],
)
def test_what_cannot_be_told_is_refused(cells, period, cause):
    with pytest.raises(InputError, match=cause):
        names(cells, period)


def test_values_differ_in_more_than_case_and_spaces():
    assert names(["Co\u0302te", "Côte"]) == ["Côte"] * 2
    assert names(["UK", "uk ", "", 5, 5.0, "May"]) == ["UK", "UK", "(none)", "5", "5", "May"]


@pytest.mark.parametrize(
    "cells",
    [
        ["May", "June"],
        ["2023", "2024"],
        ["1.2.3", "1.2.4"],
        ["4.12.10", "5.1.20"],
        ["17.1.10", "17.2.11", "16.10.20"],
        ["1.1", "1.10", "007", "7", "2.0", "2"],
        ["iPad Pro 2020", "MacBook Pro 13 2021"],
        ["Sale March 2024", "Newsletter March 2024"],
        ["45202", "10001", "94103"],
        ["A-2024-03-05-001", "A-2024-03-05-002"],
        ["a week ago", "2 months ago"],
        ["Gen 2", "Gen 3"],
        ["4/5", "3/5"],
    ],
)
def test_what_is_no_date_stays_as_it_was_written(cells):
    assert names(cells) == cells


def test_the_columns_name_settles_what_its_cells_leave_open():
    assert names(["45202", "45203"], column="zip_code") == ["45202", "45203"]
    assert names(["1234567890"], column="appId") == ["1234567890"]
    assert names(["25.3.24", "2.4.24"], column="Datum") == ["2024-03", "2024-04"]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["a week ago", "vor 2 Monaten"], "counts from an unknown day"),
        (["Reviewed 2 days ago", "Reviewed yesterday", "3 May 2019"], "from an unknown day"),
        (["04/07", "05/19"], "has no year"),
        (["19/05/2566", "20/05/2566"], "another calendar"),
        (["7 فروردین 1402", "9 فروردین 1402"], "another calendar"),
    ],
)
def test_a_column_that_is_named_for_dates_is_refused_with_the_cause(cells, cause):
    with pytest.raises(InputError, match=cause):
        names(cells, column="review_date")
    assert names(cells, "none", column="review_date") == cells


def test_durations_and_times_of_day_are_values():
    for cells in (
        ["2 days", "3 weeks"],
        ["1-2 days", "3-5 days"],
        ["morning", "evening"],
        ["Monday", "Friday"],
    ):
        assert names(cells, column="delivery_time") == cells


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("3 days ago", "counts from an unknown day"),
        ("Posted: 9 May", "has no year"),
        ("31/02/2024", "is no date"),
        ("04/19/2024", "has day and month in another order"),
    ],
)
def test_a_few_bad_cells_go_to_no_period_with_a_warning(cell, cause, caplog):
    assert names(["19/04/2024"] * 59 + [cell]) == ["2024-04"] * 59 + ["(none)"]
    [warning] = caplog.messages
    assert f"1 of 60 dates cannot be read: {cell!r} {cause}" in warning


def test_a_month_with_two_digits_has_a_year_where_the_column_shows_it():
    assert names(["Nov-23", "Dec-23", "Jan-24"]) == ["2023-11", "2023-12", "2024-01"]
    assert names(["Mar-24"], column="Month") == ["2024-03"]
    assert names(["Mar-98"]) == ["1998-03"]


def test_a_region_has_its_own_names_of_months():
    assert names(["9. Jän. 2023", "9. Feber 2023"]) == ["2023-01", "2023-02"]
    assert names(["9 جانفي 2023"]) == ["2023-01"]
