"""Through a window that is already open, until all is done and drawn."""

import gc
import sys
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

from PySide6.QtWidgets import QFileDialog

from carotidmap.findings.plan import Plan
from carotidmap.gui import app
from tests.benchmarks.interaction import new_window, stalls
from tests.benchmarks.speed.inputs import FORMATS
from tests.benchmarks.speed.timing import METHODS
from tests.gui.driving import answer, messages, settle


@contextmanager
def _window(scratch):
    app.application()
    window = new_window(scratch)
    settle(window)
    gc.freeze()  # as the application does
    with (
        patch.object(QFileDialog, "getSaveFileName", lambda *asked: (asked[2], "")),
        patch.object(QFileDialog, "getExistingDirectory", lambda *_: str(scratch)),
    ):
        window.preferences.set("folder", str(scratch))
        yield window
    window.leave()


def study(folder, scratch, times):
    with _window(scratch) as window:
        session, longest = window.session, {}

        @contextmanager
        def timed(feature):
            with times.of(feature), stalls(window) as gaps:
                yield
            assert not messages(window), messages(window)[0].text
            longest[feature] = max(gaps)

        def command(name):
            window.commands.actions[name].trigger()

        with timed("Files to results"):
            window.files.open([folder])
        with timed("A group test"):
            session.set_plan(Plan(outcome="value", visits=("baseline",)))
        with timed("Again with a new rescan SD"):
            session.analyser.set_settings(replace(session.settings, rescan_sd=0.2))
        for feature, name in {
            "One figure": "copy",
            "The report": "report",
            "Every subject's page": "pages",
        }.items():
            with timed(feature):
                command(name)
        with timed("Exporting the data"):
            command("data")
            answer(window, "Export…")
        with timed("Saving the project"):
            command("save")
        with timed("Opening the project"):
            window.files.open([session.document.path])
        for feature, choices in METHODS.items():
            with timed(feature):
                session.analyser.set_settings(replace(session.settings, **choices))
        print({feature: round(gap, 3) for feature, gap in longest.items()}, file=sys.stderr)
        times["The longest stall in any of these"] = max(longest.values())


def formats(folder, scratch, times):
    with _window(scratch) as window:
        for name in FORMATS:
            with times.of(name):
                window.session.open(folder / f"{name}.csv")
                settle(window)
            assert window.session.document.name == name and window.session.analysis
