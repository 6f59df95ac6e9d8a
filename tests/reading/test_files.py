import tracemalloc
from datetime import date, datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from workbench import DataError
from workbench.reading import Date, Label, Number, header, read, sheets

COLUMNS = {"day": Date("day"), "place": Label("place"), "dose": Number("net_dose")}
CLEAN = "day,place,net_dose\n2020-03-12,Öland,1234.5\n2020-03-13,Åre,-0.25\n"
NAMES = ["day", "place", "net_dose"]
ROWS = [[datetime(2020, 3, 12), "Öland", 1234.5], [datetime(2020, 3, 13), "Åre", -0.25]]


def check(table):
    assert table["day"].tolist() == [date(2020, 3, 12), date(2020, 3, 13)]
    assert table["place"].tolist() == ["Öland", "Åre"]
    assert table["dose"].tolist() == [1234.5, -0.25]


def saved(folder, text, encoding="utf-8"):
    (folder / "doses.csv").write_bytes(text.encode(encoding))
    return folder / "doses.csv"


def workbook(folder, **pages):
    book = openpyxl.Workbook()
    for name, rows in pages.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "doses.xlsx")
    return folder / "doses.xlsx"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", "   ", ", ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",\n", "\n\n", "\n,,\n")),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace("1234.5", '"1.234,5"').replace("-0.25", '"-0,25"'),
        CLEAN.replace("1234.5", "1\u00a0234.5").replace("-0.25", "\u22122.5E-1"),
        CLEAN.replace("day,place,net_dose", " DAY ,Place,Net Dose"),
        CLEAN.replace("Å", "A\u030a"),
        "sep=,\nDoses, by day and place\n\n" + CLEAN,
        "note,net_dose,place,day\n,1234.5,Öland,12 March 2020\nlate,-.25,Åre,13/3/20\n",
    ],
)
def test_each_spelling_gives_the_clean_table(tmp_path, text):
    check(read(saved(tmp_path, text), COLUMNS))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_usual_encodings_need_no_option(tmp_path, encoding):
    check(read(str(saved(tmp_path, CLEAN, encoding)), COLUMNS))


def test_another_encoding_can_be_named(tmp_path):
    path = saved(tmp_path, CLEAN, "mac_roman")
    check(read(path, COLUMNS, encoding="mac_roman"))
    with pytest.raises(DataError, match="encoding='utf-8'"):
        read(path, COLUMNS, encoding="utf-8")


def test_a_workbook_is_searched_for_the_table(tmp_path):
    table = [["Doses"], [], [None, "Day", "Place", "Net dose"], *([None, *row] for row in ROWS)]
    check(read(workbook(tmp_path, notes=[["Read me"]], data=table), COLUMNS))


def test_two_sheets_that_would_serve_need_a_choice(tmp_path):
    path = workbook(tmp_path, old=[NAMES, ROWS[0]], new=[NAMES, *ROWS])
    with pytest.raises(DataError, match=r"'old', 'new' all have these columns. Choose with sheet="):
        read(path, COLUMNS)
    check(read(path, COLUMNS, sheet="new"))
    with pytest.raises(DataError, match="no sheet 'neu'"):
        read(path, COLUMNS, sheet="neu")


def test_a_frame_is_read_with_its_index_and_left_as_it_was():
    frame = pd.DataFrame(ROWS, columns=["day", "place", "net_dose"]).set_index("day")
    before = frame.copy()
    check(read(frame, COLUMNS))
    pd.testing.assert_frame_equal(frame, before)


def test_a_frame_is_faulted_by_its_own_row_labels():
    frame = pd.DataFrame({"x": [1.0, np.nan], "y": 1}, index=[7, 9])
    with pytest.raises(DataError, match="The DataFrame, row 9, column 'x': the value is missing"):
        read(frame, {"x": Number("x")})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("day,place,net_dose\n", "has 0 rows of data"),
        (CLEAN.replace("net_dose", "net doses"), "Name the right one with dose='net doses'"),
        (CLEAN.replace("net_dose", "Net dose,NetDose"), "could each be 'net_dose'"),
        (CLEAN.replace("1234.5", "1234,5"), "row 2: it has 4 cells, and the header 3"),
        (CLEAN.replace("Åre,", ""), "row 3: it has 2 cells"),
        (CLEAN + "2020-03-14,Total,1234.25\n", "row 4: 'Total' looks like a summary"),
        ("Title\n\n" + CLEAN.replace("-0.25", ""), "row 5, column 'net_dose': the value is miss"),
        (CLEAN.replace("Åre", "ÖLAND"), "row 3, column 'place': 'ÖLAND' and the earlier 'Öland'"),
        ("\x89PNG\0\0", "is not text"),
        ("PK\x03\x04torn", "is damaged"),
    ],
)
def test_a_faulty_file_is_named_with_the_cause(tmp_path, text, message):
    with pytest.raises(DataError, match=rf"doses\.csv.*{message}"):
        read(saved(tmp_path, text), COLUMNS)


def test_rows_are_left_out_only_on_request(tmp_path):
    path = saved(tmp_path, CLEAN.replace("dose\n", "dose\n,,mg\n") + "Total,,1234.25\n")
    check(read(path, COLUMNS, skip_rows=[2, 5]))


def test_exactly_the_documented_number_of_rows_is_read(tmp_path):
    text, wanted = "Title\nx\n" + "1\n" * 200_000, {"x": Number("x")}
    assert len(read(saved(tmp_path, text), wanted)) == 200_000
    with pytest.raises(DataError, match="more rows than the limit of 200,000"):
        read(saved(tmp_path, text + "1\n"), wanted)


def test_only_rows_of_data_count_towards_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(header, "MAX_ROWS", 2)
    path = workbook(tmp_path, log=[["entry"]] * 9, data=[["Doses"], NAMES, ["units"], *ROWS])
    check(read(path, COLUMNS, skip_rows=[3]))
    with pytest.raises(DataError, match="sheet 'data' has more rows than the limit of 2"):
        read(path, COLUMNS)


@pytest.mark.parametrize("sheet", ["data", "unused"])
def test_far_cells_cost_no_memory_and_are_not_data(tmp_path, sheet):
    path = workbook(tmp_path, data=[NAMES, *ROWS], unused=[])
    book = openpyxl.load_workbook(path)
    for row in (*range(2, 100), 20_000):
        book[sheet][f"XFD{row}"] = "stray"
    book.save(path)
    tracemalloc.start()
    try:
        check(read(path, COLUMNS))
        assert tracemalloc.get_traced_memory()[1] < 4e6  # dense rows would take 13 MB
    finally:
        tracemalloc.stop()


def test_a_row_that_slipped_past_the_header_is_not_dropped(tmp_path):
    path = workbook(tmp_path, data=[NAMES, ROWS[0], [None] * 3 + ROWS[1]])
    with pytest.raises(DataError, match="row 3, column 'day': the value is missing"):
        read(path, COLUMNS)


def test_the_limit_on_bytes_is_stated(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_BYTES", 10)
    with pytest.raises(DataError, match="The limit is"):
        read(saved(tmp_path, CLEAN), COLUMNS)


def test_a_wrong_call_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        read(tmp_path / "absent.csv", COLUMNS)
    with pytest.raises(TypeError, match="DataFrame or the path of a file, not list"):
        read(ROWS, COLUMNS)
    with pytest.raises(TypeError, match="Did you mean 'place'"):
        read(saved(tmp_path, CLEAN), COLUMNS, plase="town")
    with pytest.raises(DataError, match="a and b both name 'place'"):
        read(saved(tmp_path, CLEAN), {"a": Label("place"), "b": Label("place")})
