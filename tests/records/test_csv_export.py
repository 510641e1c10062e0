import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from agent_lib.records.csv_export import to_csv


def read(data, separator=","):
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""), delimiter=separator))


def test_ordinary_values_survive_and_excel_sees_utf8():
    data = to_csv(["名称", "b", "c", "d"], [['a,"b"\nc', -1.5, None, "a-b=c"]])
    assert data.startswith(b"\xef\xbb\xbf")
    assert read(data) == [["名称", "b", "c", "d"], ['a,"b"\nc', "-1.5", "", "a-b=c"]]


def test_formulas_are_marked_as_text():
    assert read(to_csv(["=1"], [[" +1"], ["＝1"]])) == [["'=1"], ["' +1"], ["'＝1"]]


@given(st.lists(st.text('=+-@a;,"\t\r\n ', max_size=8), max_size=3), st.sampled_from(",;\t"))
def test_no_cell_is_a_formula_whatever_the_separator(row, separator):
    cells = [cell for line in read(to_csv(row, [row]), separator) for cell in line]
    assert not [cell for cell in cells if cell.lstrip(" ").startswith(tuple("=+-@"))]
