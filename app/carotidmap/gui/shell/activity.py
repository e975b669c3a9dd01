"""What is running: its progress in the status bar, and the optimiser's curve beside its buttons."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QProgressBar, QWidget

from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.jobs import Job, Runner
from carotidmap.gui.model.session import Session
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.controls import ElidedLabel, button, tip
from carotidmap.gui.widgets.layouts import row

ABOUT_DL = "DL, the description length, falls as points are better matched between scans."
CURVE = QRectF(3, 5, 52, 20)
"""Pixels that the small curve takes, left of its value."""
CURVE_POINTS = 60


def show_progress(bar: QProgressBar, job: Job) -> str:
    """Set the bar, and return the job's state in words. An endless animation would only slow the work."""
    bar.setRange(0, max(job.total, 1))
    bar.setValue(job.done)
    return "Paused" if job.paused else f"{job.task}: {job.done} of {job.total}" if job.total > 2 else job.task


class Activity(QWidget):
    """The job in progress, with its Cancel."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._text = ElidedLabel(role="muted")
        self._bar = QProgressBar(textVisible=False)
        self._bar.setFixedWidth(120)
        self.cancel = button("", self._cancel, glyph="close", role="quiet", about="Cancel")
        self.cancel.setStyleSheet("padding: 0")
        self.setLayout(row(self._text, self._bar, self.cancel, 4))
        session.changed.connect(self._refresh)
        self.hide()

    def _first(self) -> tuple[Runner, object, Job] | None:
        runners = (self.session.pipeline, self.session.background)
        return next(((r, key, job) for r in runners for key, job in r.jobs.items() if job.title), None)

    def _refresh(self, changes: Change) -> None:
        if Change.STATUS in changes:
            first = self._first()
            self.setVisible(first is not None)
            if first:
                self._text.setText(show_progress(self._bar, first[2]))
                self._bar.setVisible(first[2].total > 0)

    def _cancel(self) -> None:
        if first := self._first():
            runner, key, job = first
            if job is self.session.job:
                self.session.analyser.cancel()
            else:
                runner.cancel(key)


class Convergence(QWidget):
    """Description length against iteration, small enough to be always in sight."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.setFixedSize(64 + self.fontMetrics().horizontalAdvance("DL 0000.0"), 30)
        session.changed.connect(self._refresh)

    def _refresh(self, changes: Change) -> None:
        if Change.STEPS in changes:
            history, mapped = self.session.trace.history, self.session.mapped
            self.setVisible(len(history) > 1)
            if mapped and history:
                first, last = history[0], history[-1]
                course = f"from {first.description_length:.1f} to {last.description_length:.1f}"
                reason = "" if self.session.optimising else mapped.correspondence.reason
                self.setToolTip(
                    tip(f"{ABOUT_DL} It went {course} in {last.iteration:.0f} iterations.\n{reason}".strip())
                )
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        history = self.session.trace.history
        if len(history) < 2:
            return
        lengths = [
            row.description_length for row in (*history[:: len(history) // CURVE_POINTS + 1], history[-1])
        ]
        low, span = min(lengths), max(lengths) - min(lengths) or 1
        points = [
            QPointF(
                CURVE.left() + CURVE.width() * i / (len(lengths) - 1),
                CURVE.bottom() - CURVE.height() * (y - low) / span,
            )
            for i, y in enumerate(lengths)
        ]
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(theme.colours.accent), 1.6))
            painter.drawPolyline(QPolygonF(points))
            painter.setBrush(QColor(theme.colours.accent))
            painter.drawEllipse(points[-1], 1.8, 1.8)
            painter.setPen(QColor(theme.colours.muted))
            text = f"DL {lengths[-1]:.1f}" if lengths[-1] < 1e4 else f"DL {lengths[-1]:.0f}"
            painter.drawText(self.rect().adjusted(63, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, text)
