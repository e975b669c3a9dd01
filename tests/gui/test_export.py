from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from carotidmap.figures.choices import choices_from_data, read_figure_choices
from carotidmap.figures.layouts import LAYOUTS
from carotidmap.storage.project import read_choices
from tests.gui.driving import click, export_dialog, settle, wait_until


def choose_layout(dialog, name):
    dialog.layouts.setCurrentRow(list(LAYOUTS).index(name))
    drawn(dialog)


def drawn(dialog):
    wait_until(lambda: dialog.preview.message != "Drawing…")
    assert not dialog.preview.message


def test_figure_choices_reach_the_file_the_project_and_a_file_of_their_own(trial, destination, tmp_path):
    dialog = export_dialog(trial)
    assert not trial.session.document.dirty
    form, whose = dialog.choices, str(dialog.request.subject_view.artery)
    QTest.keyClicks(form.title, f"Scans of {whose}")
    assert form.choices.titles == {"subject": "Scans of {subject}"}

    choose_layout(dialog, "endpoints")
    wait_until(lambda: form.endpoints.count())
    assert not form.title.text()
    QTest.keyClicks(form.title, "Main result")
    form.endpoints.item(0).setCheckState(Qt.CheckState.Checked)
    for control in (dialog.columns["single"], form.show_footnote, form.letters.buttons["upper"]):
        click(control)
    drawn(dialog)
    click(dialog.copy_caption)
    assert QApplication.clipboard().text().startswith("Main result. Simulated data.")
    assert "Coloured intervals" in QApplication.clipboard().text()

    choose_layout(dialog, "subject-page")
    assert dialog.mm_wide.value() == 210 and not form.title.isEnabled()
    choose_layout(dialog, "endpoints")
    assert dialog.mm_wide.value() == 85
    saved = destination(tmp_path / "journal.toml")
    click(dialog.save_choices)
    click(dialog.kind.buttons["svg"])
    figure = destination(tmp_path / "forest.svg")
    click(dialog.export)
    settle(trial)
    text = figure.read_text("utf-8")
    assert "Main result" in text and "Wall volume" in text
    assert "Lumen volume" not in text and "Coloured intervals" not in text

    choices = read_figure_choices(saved)
    assert (choices.width_mm, choices.letters, choices.endpoints) == (85, "upper", ("wall_volume",))
    assert trial.session.document.dirty
    trial.session.save(tmp_path / "kept.carotid", lambda: None)
    settle(trial)
    assert choices_from_data(read_choices(tmp_path / "kept.carotid")[1]["figures"]) == choices

    saved.write_text('width = "double"\n[look]\nstyle = "fade"')
    dialog = export_dialog(trial)
    assert dialog.mm_wide.value() == 85
    destination(saved)
    click(dialog.load_choices)
    wait_until(lambda: dialog.mm_wide.value() == 180)
    assert dialog.order.request.view.look.style == trial.session.look.style == "fade"
    dialog.reject()
