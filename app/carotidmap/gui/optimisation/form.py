"""The settings, as a form made from their own descriptions."""

from dataclasses import Field, fields, replace
from typing import Any

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QFormLayout, QLineEdit, QScrollArea, QWidget

from carotidmap.core.errors import InputError
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.choices import Choice
from carotidmap.gui.widgets.controls import button, label, set_available, tip
from carotidmap.gui.widgets.layouts import column, holding, row
from carotidmap.gui.widgets.workspace import Workspace
from carotidmap.readers.tables import as_number
from carotidmap.study.model import MappedStudy
from carotidmap.study.settings import Settings

SETTINGS = {setting.name: setting for setting in fields(Settings)}
SCROLL_BAR = 12
FROM_STUDY = ("master", "measure")
"""Settings whose options are the study's own scans and maps."""


def _options(setting: Field[Any], mapped: MappedStudy) -> list[str]:
    own = {"master": list(map(str, mapped.keys)), "measure": list(mapped.maps.values)}
    own["thickness"] = list(mapped.kind.thickness_definitions)
    return own.get(setting.name, list(setting.metadata.get("choices", ())))


def _number(setting: Field[Any], text: str) -> float | None:
    """An empty box means the default."""
    about = setting.metadata
    if not text.strip():
        return setting.default  # type: ignore[return-value]
    value, (low, high) = as_number(text.strip()), about["limits"]
    if value is None or not low <= value <= high or about["type"](value) != value:
        kind = "whole number" if about["type"] is int else "number"
        raise InputError(f"{about['label']} must be a {kind} from {low:.7g} to {high:.7g}.")
    return about["type"](value)


class SettingsForm(Workspace):
    """Nothing is analysed until the edits are applied. The setting under the pointer is explained."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.controls: dict[str, Choice | QLineEdit] = {}
        self._form = QFormLayout(verticalSpacing=4, horizontalSpacing=8)
        self._form.setContentsMargins(0, 0, 2, 0)
        for name, setting in SETTINGS.items():
            about = setting.metadata
            control: Choice | QLineEdit
            if "choices" in about or name in FROM_STUDY:
                control = Choice(width=6)
                control.chosen.connect(self._check)
            else:
                control = QLineEdit()
                control.textEdited.connect(self._check)
                control.returnPressed.connect(self._apply)
            caption = label(about["label"] + (f" ({about['unit']})" if "unit" in about else ""))
            control.setAccessibleName(caption.text())
            for part in (caption, control):
                part.setProperty("setting", name)
                part.setToolTip(tip(about["help"]))
                part.installEventFilter(self)
            self._form.addRow(caption, control)
            self.controls[name] = control
        self.explanation, self.trouble = label(role="muted", wrap=True), label(role="warning", wrap=True)
        self.explanation.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.apply = button("Apply", self._apply, role="primary", about="Analyse again with these settings")
        self.defaults = button("Defaults", lambda: self._fill(Settings()), role="quiet")
        self._scrolled = scrolled = QScrollArea(widgetResizable=True)
        scrolled.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scrolled.setWidget(holding(column(self._form, 4, self.explanation, None)))
        heading = row(label("Settings", "heading"), None, self.defaults, self.apply)
        self.setLayout(column(heading, self.trouble, scrolled))
        self._explain("method")
        self._filled: Settings | None = None

    def refresh(self, changes: Change) -> None:
        session, mapped = self.session, self.session.mapped
        assert mapped is not None
        if not changes & (Change.SETTINGS | Change.RESULTS):
            return
        for name, control in self.controls.items():
            setting, asked = SETTINGS[name], getattr(session.settings, name)
            chosen = getattr(mapped.settings, name) if asked is None and not session.stale else None
            automatic = "Automatic" if chosen is None else f"Auto: {chosen}".removesuffix(".0")
            if isinstance(control, Choice):
                options = {one: one for one in (*_options(setting, mapped), asked) if one is not None}
                control.offer({None: automatic, **options} if setting.default is None else options)
            else:
                control.setPlaceholderText(automatic if setting.default is None else f"{setting.default:g}")
            self._form.setRowVisible(control, setting.metadata.get("kind") in (None, mapped.kind.name))
        self._scrolled.setMinimumWidth(self._form.minimumSize().width() + SCROLL_BAR)
        if session.settings is not self._filled or Change.OPENED in changes:
            self._filled = session.settings
            self._fill(session.settings)

    def _fill(self, settings: Settings) -> None:
        for name, control in self.controls.items():
            value = getattr(settings, name)
            if isinstance(control, Choice):
                control.value = value
            else:
                control.setText("" if value is None else f"{value:.12g}")
        self._check()

    def _edited(self) -> Settings:
        values: dict[str, Any] = {
            name: control.value if isinstance(control, Choice) else _number(SETTINGS[name], control.text())
            for name, control in self.controls.items()
        }
        return replace(self.session.settings, **values)

    def _check(self) -> None:
        try:
            edited, trouble = self._edited(), ""
        except InputError as error:
            edited, trouble = None, str(error)
        self.trouble.setText(trouble)
        self.trouble.setVisible(bool(trouble))
        set_available(
            self.apply, trouble or ("No setting has been changed." if edited == self.session.settings else "")
        )
        set_available(self.defaults, "These are the defaults." if edited == Settings() else "")

    def _apply(self) -> None:
        if self.apply.isEnabled():
            self.session.analyser.set_settings(self._edited())

    def _explain(self, name: str) -> None:
        about = SETTINGS[name].metadata
        self.explanation.setText(f"{about['label']}: {about['help']}")

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Enter, QEvent.Type.FocusIn) and isinstance(watched, QWidget):
            self._explain(watched.property("setting"))
        return False
