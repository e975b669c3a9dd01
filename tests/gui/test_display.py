import os
import shutil
import signal
import subprocess
import sys

import pytest

from carotidmap.gui import display

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux is probed")


def test_a_working_display_has_no_problem_and_qt_is_not_loaded():
    script = "import sys, carotidmap.gui.display as d; print(d.display_problem(), 'PySide6' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "None False\n"


def test_no_display(monkeypatch, tmp_path):
    monkeypatch.delenv("DISPLAY")
    monkeypatch.setenv("WAYLAND_DISPLAY", str(tmp_path / "gone"))
    assert "no display" in display.display_problem()


def test_a_dead_display(monkeypatch):
    monkeypatch.setenv("DISPLAY", "not a display")
    assert "does not answer" in display.display_problem()


@pytest.mark.parametrize(
    ("manager", "remedy"),
    [
        ("apt-get", "apt-get install -y --no-install-recommends libxcb-cursor0"),
        ("dnf", "dnf install -y 'libxcb-cursor.so.0()(64bit)'"),
        ("other", "Debian calls libxcb-cursor0"),
    ],
)
def test_a_missing_library_gives_the_command_that_installs_it(monkeypatch, manager, remedy):
    monkeypatch.setitem(display.LIBRARIES, "libabsent.so.0", "libxcb-cursor0")
    monkeypatch.setattr(shutil, "which", lambda name: name == manager)
    assert remedy in display.display_problem()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_driver_that_crashes_gives_a_message(monkeypatch):
    monkeypatch.setattr(display, "_make_context", lambda _: os.kill(os.getpid(), signal.SIGKILL))
    assert "no working OpenGL" in display.display_problem()
