"""Real windows on small simulated studies. A test that leaves a thread or a window behind fails."""

import gc
import shutil
import threading

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication, QFileDialog

from carotidmap.findings.analysis import analyze
from carotidmap.gui.app import application
from carotidmap.gui.window import MainWindow
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.simulation.files import write_cohort
from carotidmap.storage.project import save_project
from carotidmap.storage.studies import load_study
from tests.gui.driving import settle


@pytest.fixture(scope="session")
def cohort_file(tmp_path_factory):
    """Writes a cohort of any `Design` once, and gives its manifest. Copy it before making corrections."""
    written = {}

    def write(**design):
        key = Design(**{"repeats": 2, **design})
        if key not in written:
            written[key] = write_cohort(simulate(key), tmp_path_factory.mktemp("cohort"))
        return written[key]

    return write


@pytest.fixture
def copied(cohort_file, tmp_path):
    """As `cohort_file`, in a folder that the test may change."""

    def copy(**design):
        source = cohort_file(**design)
        return shutil.copytree(source.parent, tmp_path / "study") / source.name

    return copy


@pytest.fixture
def new_window(qtbot, tmp_path):
    """Opens windows that share one folder of preferences."""
    application()
    windows = []

    def make():
        gc.collect()  # an earlier window's views must not be freed by the new one's workers
        window = MainWindow(tmp_path / "home")
        windows.append(window)
        window.destroyed.connect(lambda: windows.remove(window))
        window.resize(1366, 768)
        window.show()
        window.activateWindow()
        qtbot.waitExposed(window)
        return window

    yield make
    for window in list(windows):
        window.leave()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    QApplication.processEvents()
    gc.collect()
    assert not windows
    assert not [widget for widget in QApplication.topLevelWidgets() if widget.isVisible()]
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("carotidmap")]


@pytest.fixture
def window(new_window):
    """On its first screen."""
    return new_window()


@pytest.fixture
def opened(window, cohort_file):
    """Opens a manifest, or a cohort of some `Design`, in the window, and waits for its analysis."""

    def open_study(path=None, **design):
        window.files.open([path or cohort_file(**design)])
        settle(window)
        assert window.session.analysis is not None
        return window

    return open_study


@pytest.fixture
def destination(monkeypatch):
    """Answers every file dialog with a path."""

    def answer_with(path):
        for name in ("getSaveFileName", "getOpenFileName"):
            monkeypatch.setattr(QFileDialog, name, lambda *_: (str(path), ""))
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))
        return path

    return answer_with


@pytest.fixture(scope="session")
def trial_file(cohort_file, tmp_path_factory):
    """The project of a two-arm trial with a clear finding."""
    path = tmp_path_factory.mktemp("trial") / "trial.carotid"
    study = load_study(cohort_file(subjects=10, arms=2, change=1.5, seed=2, noise=0.1))
    save_project(analyze(study, spacing=0.6, rescan_sd=0.1), path)
    return path


@pytest.fixture
def trial(opened, trial_file):
    """The window on that project."""
    return opened(trial_file)
