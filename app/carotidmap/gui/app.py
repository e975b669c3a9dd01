"""Starts the window."""

import signal
import sys
from functools import cache
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QStandardPaths, Qt, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from carotidmap.core.resources import resource
from carotidmap.gui.jobs import explain, share_interpreter
from carotidmap.gui.window import MainWindow


@cache
def application() -> QApplication:
    """The one application, set up for CarotidMap."""
    found = QApplication.instance()
    if not isinstance(found, QApplication):
        QApplication.setAttribute(Qt.ApplicationAttribute.AA_ShareOpenGLContexts)
        found = QApplication(sys.argv[:1])
    found.setApplicationName("CarotidMap")
    found.setDesktopFileName("carotidmap")
    found.setWindowIcon(QIcon(str(resource("icon.svg"))))
    share_interpreter(found)
    return found


def main(study: Path | None = None, demo: str | None = None) -> int:
    """Show the window, on a study or on the "carotid" or "layer" demo, until it is closed."""
    app = application()
    window = MainWindow(
        Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.AppLocalDataLocation))
    )

    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        window.show_error("That", explain(error))

    def begin() -> None:
        window.preload()
        if demo:
            window.session.open_demo("layer" if demo == "layer" else "carotid")
        elif study:
            window.files.open([study])

    sys.excepthook = report
    for interruption in (signal.SIGINT, signal.SIGTERM):
        signal.signal(interruption, lambda *_: app.exit(1))
    window.show()
    QTimer.singleShot(30, begin)  # after the first frame
    try:
        return app.exec()
    finally:
        window.shut_down()
