"""Numbers as people type them."""

import pytest

import limitlab as ll
from limitlab.plain_text import read_number

NUMBERS = {
    " 3.2 ": 3.2,
    "3,2": 3.2,
    "−0,125": -0.125,
    "1,5e3": 1500,
    "+1E−2": 0.01,
    ",5": 0.5,
    "3,": 3,
    "1.000": 1,
    "1,1250": 1.125,
    "1234,567": 1234.567,
}
CAUSES = {
    "1,000": "write 1000, 1.000 or 1,0000",
    "−12,345": "ambiguous comma",
    "1,234.5": "thousands",
    "1.234,5": "thousands",
    "1,2,3": "thousands",
    "1 000": "thousands",
    "1_000": "thousands",
    "1e999": "too large",
} | dict.fromkeys(["", ",", "abc", "nan", "inf", "3%", "1e", "--1"], "^must be a number$")


@pytest.mark.parametrize("text", NUMBERS)
def test_a_number_is_read(text):
    assert read_number(text) == NUMBERS[text]


@pytest.mark.parametrize("text", CAUSES)
def test_anything_else_is_refused_with_its_cause(text):
    with pytest.raises(ll.InputError, match=CAUSES[text]):
        read_number(text)
