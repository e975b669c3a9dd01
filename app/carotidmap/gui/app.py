"""Starts the window."""

import gc
import signal
import sys
from functools import cache
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QStandardPaths, QTimer
from PySide6.QtGui import QIcon, QSurfaceFormat
from PySide6.QtWidgets import QApplication

from carotidmap.core.resources import resource
from carotidmap.gui.model.jobs import explain
from carotidmap.gui.window import MainWindow

SIGNAL_CHECK, FIRST_FRAME = 200, 30
"""Milliseconds."""


@cache
def application() -> QApplication:
    """The one application, set up for CarotidMap."""
    # What VTK needs. Set any later than the window, it leaves the 3D views black on some platforms.
    surface = QSurfaceFormat()
    surface.setRenderableType(QSurfaceFormat.RenderableType.OpenGL)
    surface.setProfile(QSurfaceFormat.OpenGLContextProfile.CoreProfile)
    surface.setVersion(3, 2)
    QSurfaceFormat.setDefaultFormat(surface)
    found = QApplication.instance()
    if not isinstance(found, QApplication):
        found = QApplication(sys.argv[:1])
    found.setApplicationName("CarotidMap")
    found.setDesktopFileName("carotidmap")
    found.setWindowIcon(QIcon(str(resource("icon.svg"))))
    return found


def main(study: Path | None = None, demo: str | None = None) -> int:
    """Show the window, on a study or on the "carotid" or "layer" demo, until it is closed."""
    app = application()
    window = MainWindow(
        Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.AppLocalDataLocation))
    )

    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        window.show_error("The last action", explain(error))

    def begin() -> None:
        window.preload()
        # Or each full garbage collection would walk through the libraries, and stall the window for 0.15 s.
        window.session.pipeline.start("preload done", lambda job: gc.freeze())
        window.preloaded.connect(gc.freeze)  # a study holds no cycles, so one that is open is still freed
        if demo:
            window.session.open_demo("layer" if demo == "layer" else "carotid")
        elif study:
            window.files.open([study])

    sys.excepthook = report
    # The window hides while its workers end, so Qt does not see the last window close.
    window.session.closing.connect(app.exit)
    for interruption in (signal.SIGINT, signal.SIGTERM):
        signal.signal(interruption, lambda *_: app.exit(1))
    heartbeat = QTimer(window, interval=SIGNAL_CHECK)  # Python hears a signal only while it is running
    heartbeat.timeout.connect(lambda: None)
    heartbeat.start()
    window.show()
    QTimer.singleShot(FIRST_FRAME, begin)
    try:
        return app.exec()
    finally:
        sys.excepthook = sys.__excepthook__
        window.shut_down()
