"""The choice of significance overlay and of its style."""

from dataclasses import replace

from PySide6.QtWidgets import QWidget

from carotidmap.core.text import sentence
from carotidmap.figures.panels import Overlay
from carotidmap.figures.scales import STYLES
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.choices import Choice
from carotidmap.gui.widgets.controls import set_available
from carotidmap.gui.widgets.layouts import row

NAMES: dict[Overlay, str] = {
    "default": "Significant",
    "beyond tracing error": "Beyond tracing error",
    "published": "Published test",
    "none": "No overlay",
}


class OverlayChoice(QWidget):
    def __init__(self, session: Session, offered: dict[Overlay, str]) -> None:
        super().__init__()
        self.session = session
        about = "\n".join(["What is marked on the maps:", *filter(None, offered.values())])
        self.overlay = Choice({name: text for name, text in NAMES.items() if name in offered}, about)
        self.drawn_as = Choice({style: sentence(style) for style in STYLES}, "How it is marked")
        for choice in (self.overlay, self.drawn_as):
            choice.chosen.connect(self._chosen)
        self.setLayout(row(self.overlay, self.drawn_as))

    def _chosen(self) -> None:
        self.session.choose(
            look=replace(self.session.look, overlay=self.overlay.value, style=self.drawn_as.value)
        )

    def refresh(self, why_not: str = "") -> None:
        look = self.session.look
        self.overlay.value = look.overlay if look.overlay in self.overlay.options else "default"
        self.drawn_as.value = look.style
        set_available(self.overlay, why_not)
        set_available(self.drawn_as, why_not or "Choose an overlay first." if look.overlay == "none" else "")
