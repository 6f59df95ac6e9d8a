"""Slips in a table that would otherwise give a plausible, wrong answer."""

import pandas as pd
import pytest

from workbench import DataError
from workbench.errors import WorkbenchWarning
from workbench.problems import dose_design, sensor_network, sir
from workbench.reading import Label, Number, read

COLUMNS = {"length": Number("length"), "period": Number("period")}
TIMINGS = "length,period,note\n0.2,0.9,a\n0.4,1.3,b\n"
BOX = {"bounds": [(0, 1), (0, 1)], "noise": 0.02}


def timings(folder, text):
    (folder / "timings.csv").write_text(text)
    return read(folder / "timings.csv", COLUMNS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TIMINGS + '0.6,1.6,"wobbly\n0.8,1.8,c\n', "row 4: a quote is left open"),
        (TIMINGS + '0.6,1.6,"\n0.8,1.8,"\n', "row 4: a quote is left open"),
        (TIMINGS + "0.3,1.1,Mean\n0.1,0.3,SD\n", "row 4: 'Mean' looks like a summary"),
        (TIMINGS + "0.6,2.2,Total (all)\n", "row 4: .* looks like a summary"),
        (TIMINGS + 2 * "0.6,2.2,Subtotal\n0.2,0.9,a\n0.4,1.3,b\n", r"skip_rows=\[4, 7\]"),
        (TIMINGS + "0.6,2.2,Ann Total\n" + 5 * "0.2,0.9,c\n", "row 4: 'Ann Total' looks like"),
        (TIMINGS + "\nlength,period,note,who\n0.6,1.6,c,me\n", "row 5"),
        ("Length (cm),Period (s)\n20,0.9\n", r"length='Length \(cm\)'"),
    ],
)
def test_no_row_is_lost_or_gained(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        timings(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        TIMINGS.replace(",a\n", ',"late, cold, wet\nand 2 swings short"\n'),
        TIMINGS.replace(",a\n", ",average\n").replace(",b\n", ",average\n"),
        "Title\n" * 100 + TIMINGS,
    ],
)
def test_notes_and_titles_are_not_slips(tmp_path, text):
    assert timings(tmp_path, text)["period"].tolist() == [0.9, 1.3]


def test_skipping_takes_exactly_the_rows_named():
    frame, wanted = pd.DataFrame({"x": [1, 2, 3]}, index=[0, 1, 0]), {"x": Number("x")}
    assert read(frame, wanted, skip_rows=[0])["x"].tolist() == [2, 3]
    with pytest.raises(TypeError, match="skip_rows must list"):
        read(frame, wanted, skip_rows=["0"])


def test_a_missing_label_is_not_a_group():
    with pytest.raises(DataError, match=r"row 1.*'NA' may mark a missing value"):
        read(pd.DataFrame({"x": ["Na", "NA"]}), {"x": Label("x")})


def test_running_totals_are_suspected():
    frame = pd.DataFrame({"date": pd.date_range("2020-03-01", periods=14), "cases": range(14)})
    with pytest.warns(WorkbenchWarning, match="running totals"):
        sir.read(frame, population=10_000)


def test_percentages_are_suspected():
    frame = pd.DataFrame({"line": "A", "dose": [1, 10, 100], "live": [98, 30, 0.3]})
    with pytest.warns(WorkbenchWarning, match="threshold=50"):
        dose_design.read(frame, viability="live")


def test_a_node_with_two_spellings_is_not_two_nodes():
    links = pd.DataFrame({"from": ["A", "B", "4"], "to": ["4.0", "5", "5"], "range": 0.5})
    with pytest.raises(DataError, match="may be one node or two"):
        sensor_network.read(links, anchors={"A": (0, 0), "B": (1, 0)}, **BOX)
    with pytest.warns(WorkbenchWarning, match=r"no link to the anchors \['B1'"):
        sensor_network.read(links[:2], anchors={"A": (0, 0), "B1": (1, 0)}, **BOX)
