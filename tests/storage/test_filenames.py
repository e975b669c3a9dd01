from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Manifest, ScanKey, ScanRecord, Source
from carotidmap.storage.filenames import check_not_input, safe_name, unique_names


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("007", "007"),
        ("Zoë 3", "Zoë_3"),
        ("../x", "x"),
        ("..", "unnamed"),
        ("-rf", "rf"),
        ("CON", "_CON"),
        ("nul.txt", "_nul.txt"),
        ("control", "control"),
        (ScanKey("a", "left", "month 6"), "a_left_month_6"),
    ],
)
def test_safe_names(text, name):
    assert safe_name(text) == name


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=300) | st.text("aA_2/. ", max_size=4)))
def test_names_are_single_short_and_distinct(texts):
    names = unique_names(texts)
    assert len({name.casefold() for name in names.values()}) == len(set(texts))
    for name in names.values():
        assert PurePosixPath(name).parts == PureWindowsPath(name).parts == (name,)
        assert name[0] not in ".-" and len(name.encode()) < 128


def test_inputs_are_guarded_under_any_name(tmp_path):
    (tmp_path / "series").mkdir()
    inputs = ["subjects.csv", "wall.vtp", "series/1.dcm"]
    for name in [*inputs, "old.pdf"]:
        (tmp_path / name).touch()
    (tmp_path / "soft.vtp").symlink_to("wall.vtp")
    (tmp_path / "hard.vtp").hardlink_to(tmp_path / "wall.vtp")
    source = Source(outer=str(tmp_path / "wall.vtp"))
    record = ScanRecord(ScanKey("a", "", ""), (source,), image=str(tmp_path / "series"))
    manifest = Manifest("carotid", (record,), ("",), str(tmp_path / "subjects.csv"))
    for name in [*inputs, "soft.vtp", "hard.vtp", "series/../wall.vtp", "subjects.corrections.json"]:
        with pytest.raises(InputError, match="one of the study's inputs"):
            check_not_input(manifest, tmp_path / name)
    check_not_input(manifest, tmp_path / "old.pdf", tmp_path / "new.vtp")
