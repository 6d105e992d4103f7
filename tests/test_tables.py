import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinfast._utils.tables import Share, csv_cell, printable, readable


@pytest.mark.parametrize("text", ["=1+1", "+1", "-x", "@SUM(A1)", "  =1", "\uff1d1"])
def test_formulas_stay_text(text):
    assert csv_cell(text) == csv_cell([text]) == f"'{text}"


def test_numbers_stay_numbers():
    assert list(map(csv_cell, [-0.5, 1234567, float("nan"), None])) == ["-0.5", "1234567", "", ""]


def test_readable():
    values = [Share(0.5), 0.5, 1200, [], ["a", "b"], Share("nan")]
    assert list(map(readable, values)) == ["50.0%", "0.500", "1,200", "none of these", "a, b", "-"]


def test_only_what_steers_a_terminal_is_spelled_out():
    assert printable("\x1b[0m\u202e\udce9") == r"\x1b[0m\u202e\udce9"
    assert printable("bébé 海狸 9\u202fPM") == "bébé 海狸 9\u202fPM"


@given(st.text(st.characters(), min_size=1))
def test_any_text_is_one_line_of_utf8(text):
    assert len(printable(text).encode().decode().splitlines()) == 1
