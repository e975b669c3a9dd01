from hypothesis import given, settings
from hypothesis import strategies as st

from carotidmap.core.text import counted, first_few, inert, natural


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 10**9)))
def test_names_sort_by_their_numbers(numbers):
    assert sorted((f"S{n} left" for n in numbers), key=natural) == [f"S{n} left" for n in sorted(numbers)]


@settings(derandomize=True, deadline=None)
@given(st.text(" \t=+-@'a1"))
def test_no_text_reaches_a_spreadsheet_as_a_formula(text):
    assert not inert(text).lstrip().startswith(("=", "+", "-", "@")) and inert(text).endswith(text)


def test_counts_and_long_lists():
    assert [counted(n, "person", "people") for n in (1, 1200)] == ["1 person", "1,200 people"]
    assert [first_few("abcd"[:n], 2) for n in (2, 4)] == ["a, b", "a, b and 2 more"]
