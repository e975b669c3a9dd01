"""The first screen."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QIcon
from PySide6.QtWidgets import QApplication, QProgressBar, QPushButton, QWidget

from carotidmap.gui.model.session import Session
from carotidmap.gui.shell.activity import show_progress
from carotidmap.gui.widgets.controls import ElidedLabel, button, label, styled
from carotidmap.gui.widgets.icons import icon
from carotidmap.gui.widgets.layouts import card, column, holding, row

WIDTH = 720
RECENT_SHOWN = 5


class _Picture(QPushButton):
    """An icon that takes no clicks."""

    def __init__(self, picture: QIcon, size: int) -> None:
        super().__init__(picture, "")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setStyleSheet("background: none; border: none; padding: 0")
        self.setFixedSize(size, size)
        self.setIconSize(self.size())
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)


def _link(name: str, role: str) -> QPushButton:
    """A button that its owner fills with labels."""
    link = styled(QPushButton(), role)
    link.setAccessibleName(name)
    link.setCursor(Qt.CursorShape.PointingHandCursor)
    return link


def _tile(glyph: str, title: str, text: str, action: QAction) -> QPushButton:
    tile = _link(title, "tile")
    words = column(None, label(title, "heading"), label(text, "muted", wrap=True), None, spacing=2)
    layout = row(6, _Picture(icon(glyph, "accent"), 30), 8, words, margin=10)
    layout.setStretch(3, 1)
    tile.setLayout(layout)
    tile.clicked.connect(action.trigger)
    return tile


class Welcome(QWidget):
    def __init__(self, session: Session, actions: dict[str, QAction], reopen: Callable[[Path], None]) -> None:
        super().__init__()
        self.session, self._reopen = session, reopen
        self.tiles = {
            name: _tile(glyph, title, text, actions[name])
            for name, glyph, title, text in (
                ("open", "open", "Open a study", "A manifest or a saved project"),
                ("add", "add", "Add files", "The segmentations of a cohort or trial"),
                ("patient", "target", "One patient", "A baseline and a follow-up"),
                ("open blind", "blind", "Review blind", "Open a study with arms and change hidden"),
                ("demo", "artery", "Try the demo", "A simulated two-arm carotid trial"),
                ("layer demo", "layers", "Try the layer demo", "Simulated skull vaults"),
            )
        }
        tiles = list(self.tiles.values())
        self._recent = column(spacing=0)
        self._recent_card = card(self._recent, title="Recent studies", margin=14)
        hint = label("You can also drop files or a folder anywhere in this window.", "muted")
        self._choices = holding(
            column(
                *(row(*tiles[at : at + 2], spacing=12) for at in range(0, len(tiles), 2)),
                self._recent_card,
                hint,
                spacing=12,
            )
        )
        self._title, self._task = ElidedLabel(role="title"), ElidedLabel(role="muted")
        self._bar = QProgressBar(textVisible=False)
        cancel = button("Cancel", partial(session.pipeline.cancel, "open"))
        self._loading = card(self._title, 6, self._bar, 4, row(self._task, None, cancel), margin=22)
        name = column(
            label("CarotidMap", "display"),
            label("Maps of vessel wall thickness, its change and the significance of that change", "muted"),
            spacing=0,
        )
        heading = row(_Picture(QApplication.windowIcon(), 64), 10, name, None)
        middle = holding(column(heading, 22, self._choices, self._loading))
        middle.setFixedWidth(WIDTH)
        foot = row(None, label("For research only. Not a medical device.", "muted"), None)
        self.setLayout(column(None, row(None, middle, None), None, foot, margin=16))
        session.pipeline.changed.connect(self._show_loading)
        self._show_loading()

    def show_recent(self, paths: list[Path]) -> None:
        while item := self._recent.takeAt(0):
            if widget := item.widget():
                widget.deleteLater()
        for path in paths[:RECENT_SHOWN]:
            entry = _link(path.name, "row")
            entry.setLayout(row(6, ElidedLabel(path.name), 8, ElidedLabel(str(path.parent), "muted"), None))
            entry.clicked.connect(partial(self._chosen, path))
            self._recent.addWidget(entry)
        self._recent_card.setVisible(bool(paths))

    def _chosen(self, path: Path, checked: bool = False) -> None:
        self._reopen(path)

    def _show_loading(self) -> None:
        job = self.session.pipeline.jobs.get("open")
        self._choices.setVisible(job is None)
        self._loading.setVisible(job is not None)
        if job:
            self._title.setText(job.title)
            self._task.setText(show_progress(self._bar, job) if job.task != job.title else "Getting ready")
