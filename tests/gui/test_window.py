"""Opening, saving and recovering, and what the window says when something is wrong."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QLabel

from carotidmap.findings.analysis import analyze
from carotidmap.gui.importing.study_rows import manifest_rows
from carotidmap.gui.model import opening
from carotidmap.gui.model.changes import Change
from carotidmap.gui.review.notices import NOT_READ, Notices
from carotidmap.gui.shell.workspaces import WORKSPACES
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.controls import set_available
from carotidmap.readers.manifests.files import read_manifest, write_manifest
from carotidmap.storage.project import open_project
from carotidmap.storage.studies import load_study
from carotidmap.study import carotid_layout
from carotidmap.study.decisions import Correction
from carotidmap.study.initial import arc_length
from tests.gui.driving import answer, applied, click, messages, settle, study_table, wait_until
from tests.storage.test_format_1 import unpacked


@pytest.fixture
def manifest(copied):
    return copied(subjects=2)


def test_the_first_screen_needs_no_heavy_library():
    modules = "sys, carotidmap.cli.demo, carotidmap.cli.window, carotidmap.gui.app"
    code = f"import {modules}; print({{'numpy', 'pandas', 'pyvista'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


QUIT_MID_RUN = """
import sys
from PySide6.QtCore import QTimer
from carotidmap.gui import app

def quit_once_mapped():
    (window,) = [w for w in app.application().topLevelWidgets() if isinstance(w, app.MainWindow)]
    if window.session.optimising:
        timer.stop()
        window.close()

timer = QTimer(app.application(), interval=1, timeout=quit_once_mapped)
timer.start()
sys.exit(app.main(app.Path(sys.argv[1])))
"""


def test_the_process_ends_quietly_when_the_window_is_closed_mid_run(manifest):
    command = [sys.executable, "-c", QUIT_MID_RUN, manifest]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=170)
    assert ended.returncode == 0 and "Traceback" not in ended.stderr


def test_every_disabled_command_gives_its_reason(window, opened, trial_file):
    for _ in range(2):
        disabled = [action for action in window.commands.actions.values() if not action.isEnabled()]
        assert disabled and all(action.statusTip().endswith(".") for action in disabled)
        opened(trial_file)


def test_a_damaged_project_leaves_the_open_study_as_it_was(trial, tmp_path):
    analysis = trial.session.analysis
    (tmp_path / "bad.carotid").write_text("not a project")
    trial.files.open([tmp_path / "bad.carotid"])
    settle(trial)
    assert "bad.carotid" in messages(trial)[0].text
    answer(trial, "Close")
    assert trial.session.analysis is analysis and trial.header.buttons["figure"].isEnabled()


def test_a_dropped_folder_opens_and_its_bad_scan_is_listed_with_names_as_text(window, manifest):
    rows = manifest_rows(read_manifest(manifest))
    rows = [row | {"subject": "<b>x</b>" if row["subject"] == rows[0]["subject"] else "=1+1"} for row in rows]
    write_manifest(rows, manifest)
    broken = manifest.parent / rows[-1]["file"]
    broken.write_text("")
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(str(manifest.parent))])
    buttons, keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, dropped, buttons, keys))
    settle(window)
    assert len(window.session.analysis.keys) == 3 and "1 scan" in window.result_status.banner.text.text()
    click(window.result_status.banner.buttons[0])
    notices = window.findChild(Notices)
    assert broken.name in notices.groups[NOT_READ][0].text
    named = [label for label in window.findChildren(QLabel) if "<b>x</b>" in label.text()]
    assert named and all(label.textFormat() == Qt.TextFormat.PlainText for label in named)
    assert "\n'=1+1" in window.workspace.subjects.table.as_text()


def test_a_large_study_shows_one_subject_first_and_ends_with_the_same_maps(window, cohort_file, monkeypatch):
    monkeypatch.setattr(opening, "FIRST_LOOK_ABOVE", 2)
    manifest, session, seen = cohort_file(subjects=3, change=1.5), window.session, []
    session.changed.connect(
        lambda changes: Change.RESULTS in changes and seen.append(len(session.mapped.keys))
    )
    session.open(manifest)
    settle(window)
    assert seen[:2] == [2, 6] and not session.stale and not session.trace.runs
    np.testing.assert_array_equal(
        session.analysis.maps.thickness, analyze(load_study(manifest)).maps.thickness
    )


def test_a_correction_is_stale_until_analysed_and_can_be_undone(opened, manifest):
    window = opened(manifest)
    session, key = window.session, window.session.mapped.keys[-1]
    session.reviewer.correct(Correction(key, "exclude", "shadow"))
    assert window.result_status.note.isVisible() and not window.commands.actions["report"].isEnabled()
    click(window.activity.cancel)
    settle(window)
    assert session.stale and window.result_status.banner.isVisible()
    click(window.result_status.banner.buttons[0])
    settle(window)
    assert key not in session.analysis.keys and not window.result_status.banner.isVisible()
    assert key in load_study(manifest).excluded
    window.commands.actions["undo"].trigger()
    settle(window)
    assert key in session.analysis.keys and window.commands.actions["redo"].isEnabled()


def test_refused_settings_give_way_to_the_old_ones(trial):
    session, settings = trial.session, trial.session.settings
    session.analyser.set_settings(replace(settings, master="nobody"))
    settle(trial)
    assert "nobody" in messages(trial)[0].text
    assert session.settings == settings and not session.stale


def test_a_save_holds_a_change_that_was_still_being_analysed(trial, destination, tmp_path):
    path = destination(tmp_path / "copy.carotid")
    trial.session.analyser.set_settings(replace(trial.session.settings, rescan_sd=0.42))
    trial.commands.actions["save as"].trigger()
    settle(trial)
    assert open_project(path).settings.rescan_sd == 0.42
    assert trial.files.recent[0] == path


def test_adding_a_patient_to_a_frozen_template_keeps_the_maps(opened, cohort_file, tmp_path):
    source = cohort_file(subjects=3, change=1.5)
    whole = shutil.copytree(source.parent, tmp_path / "study") / source.name
    rows = manifest_rows(read_manifest(whole))
    write_manifest([row for row in rows if row["subject"] != rows[-1]["subject"]], tmp_path / "two.csv")
    window = opened(tmp_path / "two.csv")
    before = window.session.mapped.maps.thickness
    Path(rows[0]["file"]).unlink()
    late = {Path(row["file"]) for row in rows if row["subject"] == rows[-1]["subject"]}
    applied(study_table(window, late, adding=True), "Freeze the template")
    np.testing.assert_array_equal(window.session.analysis.maps.thickness[:4], before)
    assert window.workspace.subjects.table.model().rowCount() == 3
    assert "frozen" in window.header.buttons["optimise"].toolTip()


def test_unsaved_work_is_asked_about_and_survives_a_crash(trial, new_window):
    trial.recovery.timer.setInterval(0)
    trial.session.analyser.set_settings(replace(trial.session.settings, rescan_sd=0.42))
    settle(trial)
    wait_until(lambda: trial.recovery.copy.exists() and not trial.recovery.runner.jobs)
    assert not trial.close()
    answer(trial, "Cancel")
    assert not new_window().result_status.banner.isVisible()  # a living window's copy is its own

    trial.shut_down()
    later = new_window()
    click(later.result_status.banner.buttons[0])
    settle(later)
    assert later.session.analysis.settings.rescan_sd == 0.42 and later.session.document.dirty
    folder = later.recovery.folder
    later.close()
    answer(later, "Don't save")
    assert not list(folder.glob("*.carotid"))


def test_data_go_to_a_new_folder_every_time(trial, destination, tmp_path):
    destination(tmp_path)
    for _ in range(2):
        trial.commands.actions["data"].trigger()
        answer(trial, "Export…")
        settle(trial)
    assert len(pd.read_csv(tmp_path / "trial_data_2" / "subjects.csv")) == 10
    assert (tmp_path / "trial_data" / "maps.mat").exists()


def test_the_theme_and_layout_are_remembered(trial, new_window, trial_file):
    trial.commands.actions["dark"].trigger()
    splitter = trial.workspace.layout().itemAt(0).widget()
    splitter.moveSplitter(470, 1)
    sizes = splitter.sizes()
    trial.close()
    theme.apply("light")
    later = new_window()
    assert theme.colours.dark and later.files.recent == [trial_file]
    later.files.open([trial_file])
    settle(later)
    assert later.workspace.layout().itemAt(0).widget().sizes() == pytest.approx(sizes, abs=3)


def test_a_project_reopens_on_what_was_on_screen(trial, new_window, destination, tmp_path):
    session = trial.session
    look = replace(session.look, overlay="published", ranges={"change": (-0.5, 0.5)})
    artery = list(session.study.arteries)[3]
    session.choose(artery=artery, landmark=17, lumen=True, look=look, columns=("se", "value", "value"))
    trial.reveal("Group")
    path = destination(tmp_path / "copy.carotid")
    trial.commands.actions["save as"].trigger()
    settle(trial)
    later = new_window()
    later.files.open([path])
    settle(later)
    view = later.session.view
    assert (view.artery, view.landmark, view.lumen, view.look) == (artery, 17, True, look)
    assert view.columns[0] == "se" and later.workspace is later.workspaces["Group"]


def test_before_is_on_the_same_template_so_a_pinned_point_stays(opened, monkeypatch):
    window = opened(subjects=2)
    session, fit = window.session, carotid_layout.fit_template

    def wider(*arguments):  # as happens when registration changes the mean girth by half a landmark
        template = fit(*arguments)
        return replace(template, eca_steps=template.eca_steps + 1)

    monkeypatch.setattr(carotid_layout, "fit_template", wider)
    session.choose(landmark=3000)
    settle(window)
    click(window.header.before.buttons[True])
    settle(window)
    assert session.shown is session.before and session.before.template == session.mapped.template
    assert window.workspace.maps.pinned == 3000
    np.testing.assert_array_equal(session.shown.maps.thickness, arc_length(session.mapped).maps.thickness)


def test_a_project_of_an_earlier_version_is_marked_and_can_be_analysed_again(opened, tmp_path):
    window = opened(unpacked("carotid", tmp_path))
    banner, session = window.result_status.banner, window.session
    assert "0.1.0" in banner.text.text() and "0.1.0" in window.result_status.line.text()
    for name in WORKSPACES:
        window.reveal(name)
        settle(window)
    assert not session.document.dirty
    click(banner.buttons[0])
    settle(window)
    assert not session.analysis.outdated and not banner.isVisible() and not messages(window)


def test_the_reason_for_a_disabled_button_goes_when_it_is_enabled_under_the_pointer(trial):
    export = trial.header.buttons["figure"]
    export.setAttribute(Qt.WidgetAttribute.WA_UnderMouse)
    set_available(export, "Wait.")
    assert trial.statusBar().currentMessage() == "Wait."
    set_available(export)
    assert not trial.statusBar().currentMessage()
