"""Through a window that is already open, until all is done and drawn."""

import gc
import os
import shutil
import sys
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

from PySide6.QtWidgets import QFileDialog

from carotidmap.findings.plan import Plan
from carotidmap.gui import app
from carotidmap.gui.shell.workspaces import WORKSPACES
from carotidmap.study.decisions import Correction
from tests.benchmarks.interaction import new_window, stalls
from tests.benchmarks.speed.inputs import FORMATS
from tests.benchmarks.speed.timing import METHODS, PRIMARY, SECONDARY
from tests.gui.driving import answer, click, messages, settle, study_table


@contextmanager
def _window(scratch):
    app.application()
    window = new_window(scratch)
    settle(window)
    gc.freeze()  # as the application does
    window.preloaded.connect(gc.freeze)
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

        own = shutil.copytree(folder, scratch / "study", copy_function=os.symlink)  # corrections go beside it
        with timed("Files to results"):
            window.files.open([own])
        with timed("A group test"):
            session.set_plan(Plan(outcome="value", visits=("baseline",)))
        with timed("Applying an analysis plan"):
            session.set_plan(Plan(primary=PRIMARY, secondary=[SECONDARY]))
        for name in reversed(WORKSPACES):
            with timed(f"Turning to {name}"):
                window.reveal(name)
        with timed("The study table"):
            study_table(window).reject()
        with timed("Moving a bifurcation, to new results"):
            session.reviewer.correct(Correction(session.mapped.keys[-1], "move", "timing", shift=1.0))
        with timed("Blinding and unblinding"):
            session.reviewer.blind()
            settle(window, 3600)
            session.reviewer.unblind("timing")
        window.reveal(WORKSPACES[0])
        settle(window, 3600)
        with timed("Again with a new rescan SD"):
            session.analyser.set_settings(replace(session.settings, rescan_sd=0.2))
        for feature, name in {
            "One figure": "copy",
            "The report": "report",
            "Every subject's page": "pages",
        }.items():
            with timed(feature):
                command(name)
        with timed("A film of a shape mode"):
            command("film")
            answer(window, "Export…")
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


def images(folder, scratch, times):
    with _window(scratch) as window:
        session = window.session
        with times.of("Segmentations with components and images, to results"):
            window.files.open([folder])
            settle(window, 3600)
        with times.of("Both visits' images at a point"):
            click(window.workspace.page.buttons[True])
            settle(window)
        assert len(window.workspace.images.grid.images.read) == 2
        with times.of("Again for calcification"):
            session.analyser.set_settings(replace(session.settings, measure="calcification"))
            settle(window, 3600)


def layers(folder, scratch, times):
    with _window(scratch) as window:
        with times.of("Skull vaults, files to results"):
            window.files.open([folder])
            settle(window, 3600)
        assert window.session.analysis


def formats(folder, scratch, times):
    with _window(scratch) as window:
        for name in FORMATS:
            with times.of(name):
                window.session.open(folder / f"{name}.csv")
                settle(window)
            assert window.session.document.name == name and window.session.analysis
