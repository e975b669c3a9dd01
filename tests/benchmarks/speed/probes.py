"""Parts of a process to time in any release, so this uses only names that 0.1.0 has too.

It runs as a script, with the release on PYTHONPATH, and prints the wall and CPU seconds of the part.
"""

import gc
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import carotidmap as cm


@contextmanager
def timed():
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(time.perf_counter() - wall, time.process_time() - cpu)


def read(first, manifest):
    """`first` is a small study, which loads the libraries and the kernels."""
    cm.load_study(first)
    with timed():
        cm.load_study(manifest)


def register(first, manifest):
    settings = cm.Settings(cca_length=15, ica_length=10)
    cm.map_study(cm.load_study(first), settings)
    study = cm.load_study(manifest)
    with timed():
        cm.map_study(study, settings)


def export(project):
    """File > Export data, with every format ticked."""
    from PySide6.QtWidgets import QApplication, QFileDialog

    from carotidmap.gui import app
    from carotidmap.gui.widgets.dialogs import Message
    from carotidmap.gui.window import MainWindow

    def settle():
        quiet = 0
        while quiet < 3:
            QApplication.processEvents()
            time.sleep(0.01)
            quiet = quiet + 1 if window.session.idle else 0

    app.application()
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.object(QFileDialog, "getExistingDirectory", lambda *_: scratch),
    ):
        window = MainWindow(Path(scratch, "home"))
        window.show()
        window.preload()
        settle()
        gc.freeze()  # as the application does
        window.files.open([Path(project)])
        settle()
        with timed():
            window.commands.actions["data"].trigger()
            (question,) = (each for each in window.findChildren(Message) if each.isVisible())
            question.buttons["Export…"].click()
            settle()
        assert all(any(Path(scratch).rglob(name)) for name in ("group.vtp", "*.xlsx", "*.mat", "*.carotid"))
        window.leave()


if __name__ == "__main__":
    {"read": read, "register": register, "export": export}[sys.argv[1]](*sys.argv[2:])
