from datetime import date

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench import DataError
from workbench.reading import Date, Label, Number, read


def column(kind, *cells, **options):
    return read(pd.DataFrame({"x": cells}), {"x": kind}, **options)["x"].tolist()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=4), st.sampled_from(".,"))
def test_grouped_numbers_are_read_back_with_either_mark(cents, mark):
    swap = str.maketrans(".,", ",.") if mark == "," else {}
    texts = [f"{each / 100:,.2f}".translate(swap) for each in cents]
    assert column(Number("x"), *texts) == [each / 100 for each in cents]


def test_a_doubtful_mark_is_settled_by_the_table_or_by_the_user():
    with pytest.raises(DataError, match=r"row 1, column 'x': '1.234' could be 1.234 or 1234"):
        column(Number("x"), "7", "1.234")
    assert column(Number("x"), "7", "1.234", decimal=",") == [7, 1234]
    assert column(Number("x"), "0.700", "1.234") == [0.7, 1.234]
    assert column(Number("x"), "0,7", "1.234") == [0.7, 1234]
    assert column(Number("x", whole=True), "7", "1.234") == [7, 1234]


def test_one_column_with_decimal_commas_is_not_cut_at_them(tmp_path):
    (tmp_path / "x.csv").write_text("x\n1,5\n2,25\n")
    assert read(tmp_path / "x.csv", {"x": Number("x")})["x"].tolist() == [1.5, 2.25]


@pytest.mark.parametrize(
    ("kind", "cell", "cause"),
    [
        (Number("x"), "n/a", "marks a missing value"),
        (Number("x"), "<0.1", "is not a finite number"),
        (Number("x"), "1e999", "is not a finite number"),
        (Number("x"), "1_000", "is not a finite number"),
        (Number("x"), "2,5", "does not use the table's decimal mark"),
        (Number("x", at_least=0), "-3", "is negative"),
        (Number("x", above=0), "0", "needs values above 0"),
        (Number("x", at_most=1), "1.5", "at most 1"),
        (Number("x", whole=True), "1.5", "not a whole number"),
        (Label("x", choices=["1.0"]), "2", "is not one of '1.0'"),
    ],
)
def test_a_value_that_the_model_cannot_take_is_located(kind, cell, cause):
    with pytest.raises(DataError, match=f"row 1, column 'x': .*{cause}"):
        column(kind, "1.0", cell)


@pytest.mark.parametrize(
    "text",
    [
        *("2020-03-21", "2020/3/21", "20200321", "2020-03-21T09:30:00Z", "21.03.2020", "21/03/20"),
        *("3/21/2020 0:00", "21-Mar-20", "March 21st, 2020", "Saturday, 21 March 2020"),
        *("Sat Mar 21 09:30:00 CET 2020", "Sat, 21 Mar 2020 09:30:00 +0100", "21MAR2020:09:30:00"),
        *("21st of March 2020 at 5 p.m.", "2020 Mar 21", "Sat 21/03/2020", "Mar. 21, '20"),
    ],
)
def test_dates_are_read_as_spelt(text):
    assert column(Date("x"), text) == [date(2020, 3, 21)]


def test_a_doubtful_order_is_settled_by_the_column_or_by_the_user():
    with pytest.raises(DataError, match="could be 01 February 2020 or 02 January 2020"):
        column(Date("x"), "01/02/2020")
    assert column(Date("x"), "01/02/2020", date_order="mdy") == [date(2020, 1, 2)]
    assert column(Date("x"), "01/02/2020", "13/02/2020")[0] == date(2020, 2, 1)
    with pytest.raises(DataError, match="row 1, column 'x': '02/13/2020' is no date in the column"):
        column(Date("x"), "13/02/2020", "02/13/2020")


@pytest.mark.parametrize(
    ("digits", "year"), [("00", 2000), ("68", 2068), ("69", 1969), ("70", 1970)]
)
def test_two_digit_years_follow_one_rule(digits, year):
    for form in ("25/03/{}", "25 Mar {}", "25-Mar-{}", "March 25th, {}", "25Mar{} 10:30"):
        assert column(Date("x"), form.format(digits)) == [date(year, 3, 25)]
    for form in ("{}/03/25", "{} Mar 25"):
        assert column(Date("x"), form.format(digits), date_order="ymd") == [date(year, 3, 25)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("March 2020", "has no day of the month"),
        ("Monday March 2020", "has no day of the month"),
        ("Fri March 2020 10:30", "has no day of the month"),
        ("2020-03", "has no day of the month"),
        ("Monday 2020", "has no day or month"),
        ("21 March", "has no year"),
        ("Saturday 21 March 5pm", "has no year"),
        ("Monday 21 March 2020", "names the wrong weekday: 21 March 2020 is a Saturday"),
        ("43911", "is a count of days"),
        *((text, "is not a date") for text in ("2020-02-30", "5 Mar 7", "5 Mar 202", "Monday")),
        *((text, "is not a date") for text in ("5-6 March 2020", "before 5 March 2020", "soon")),
    ],
)
def test_part_of_a_date_is_not_completed(text, cause):
    with pytest.raises(DataError, match=f"row 0, column 'x': '{text}' {cause}"):
        column(Date("x"), text)


def test_words_beside_digits_do_not_hide_a_doubtful_order():
    assert column(Date("x"), "Sat 01/02/2020") == [date(2020, 2, 1)]
    with pytest.raises(DataError, match="could be 01 February 2020 or 02 January 2020"):
        column(Date("x"), "01/02/2020 5pm UTC")


def test_a_repeated_key_names_both_rows():
    table = read(pd.DataFrame({"x": [3, 1, 2]}), {"x": Number("x")})
    assert table.order_by("x").tolist() == [1, 2, 0]
    with pytest.raises(DataError, match="row 2, column 'x': 3 is also in row 0"):
        read(pd.DataFrame({"x": [3, 1, 3]}), {"x": Number("x")}).order_by("x")


def test_an_optional_column_may_be_absent():
    table = read(pd.DataFrame({"x": [1]}), {"x": Number("x"), "y": Number("y", optional=True)})
    assert "x" in table
    assert "y" not in table
