"""Keeps the tests, and the programs that they start, off the user's own settings, caches and desktop."""

import os
import sys
import tempfile
from pathlib import Path


def pytest_configure(config):
    home = tempfile.TemporaryDirectory(prefix="carotidmap-tests-", ignore_cleanup_errors=True)
    config.add_cleanup(home.cleanup)
    for kind in ("CONFIG", "DATA", "STATE", "CACHE"):
        os.environ[f"XDG_{kind}_HOME"] = str(Path(home.name, kind.lower()))
    os.environ["MPLCONFIGDIR"] = str(config.rootpath / ".pytest_cache" / "matplotlib")  # slow to rebuild
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.platform == "linux":
        os.environ.pop("WAYLAND_DISPLAY", None)
        os.environ["QT_QPA_PLATFORM"] = "xcb"  # on pytest-xvfb's screen; `offscreen` has no OpenGL
    else:
        from PySide6.QtCore import QStandardPaths

        QStandardPaths.setTestModeEnabled(True)
