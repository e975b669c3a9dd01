"""Each public call documents its parameters and has an example, which runs. Paths in those are strings."""

import doctest
import inspect
import re
from functools import cache

import pytest

import carotidmap

CALLS = [name for name in carotidmap.__all__ if inspect.isfunction(getattr(carotidmap, name))]
SHARED = {name: cache(getattr(carotidmap, name)) for name in ("demo_study", "analyze", "simulate")}
"""Most examples begin alike, which need be computed only once."""


def test_the_names_can_be_listed():
    assert {"analyze", "load_study", "Settings", "write_results"} <= set(dir(carotidmap))


@pytest.mark.parametrize("name", CALLS)
def test_a_call_documents_every_parameter_and_has_an_example(name):
    call = getattr(carotidmap, name)
    documented = re.findall(r"^    \**(\w+): ", inspect.getdoc(call), re.MULTILINE)
    assert documented == list(inspect.signature(call).parameters)
    assert f"cm.{name}(" in call.__doc__


@pytest.mark.parametrize(
    "name", [name for name in carotidmap.__all__ if ">>>" in getattr(carotidmap, name).__doc__]
)
def test_an_example_gives_what_it_shows(name, tmp_path, monkeypatch):
    text = inspect.getdoc(getattr(carotidmap, name))
    example = doctest.DocTestParser().get_doctest(text, {name: getattr(carotidmap, name)}, name, None, None)
    monkeypatch.chdir(tmp_path)
    for shared, call in SHARED.items():
        monkeypatch.setattr(carotidmap, shared, call)
    assert not doctest.DocTestRunner().run(example).failed
