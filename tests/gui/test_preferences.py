import pytest
from PySide6.QtCore import QObject

from carotidmap.gui.model.preferences import Preferences


@pytest.mark.parametrize("stored", ["", "[1]", '{"recent": 3}'])
def test_two_windows_keep_each_others_changes_whatever_was_there(qapp, tmp_path, stored):
    owner, path = QObject(), tmp_path / "window.json"
    path.write_text(stored)
    first, second = Preferences(owner, path), Preferences(owner, path)
    assert first.get("recent", []) == []
    first.set("recent", ["é.csv"])
    first.close()
    second.set("theme", "dark")
    second.close()
    later = Preferences(owner, path)
    assert (later.get("recent", []), later.get("theme", "system")) == (["é.csv"], "dark")
