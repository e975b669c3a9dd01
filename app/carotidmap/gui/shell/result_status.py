"""How far the results on show can be relied on: a line in the status bar, and a banner where it matters."""

import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from carotidmap.core.text import counted
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.recovery import Recovery
from carotidmap.gui.model.results import Phase
from carotidmap.gui.shell.banner import Banner
from carotidmap.gui.shell.commands import Commands
from carotidmap.gui.widgets.controls import ElidedLabel, label

if TYPE_CHECKING:
    from carotidmap.study.model import MappedStudy

UPDATING = "The results shown are out of date, and are being updated."


class ResultStatus(QObject):
    """The window places the parts. A passing update gets the `note`: a banner would move every view."""

    def __init__(self, commands: Commands, recovery: Recovery) -> None:
        super().__init__(commands)
        self.session, self.files, self.recovery = commands.session, commands.files, recovery
        self._show_notices = commands.actions["notices"].trigger
        self.line, self.banner, self.note = ElidedLabel(role="muted"), Banner(), label(UPDATING, "urgent")
        self.line.setContentsMargins(12, 0, 0, 0)
        self._abandoned = recovery.abandoned()
        self._dismissed: object = None
        self._kept_outdated: object = None

    def refresh(self) -> None:
        session = self.session
        self.line.setText(self._state())
        self.banner.say(*self._urgent())
        self.note.setVisible(session.phase is Phase.OUT_OF_DATE and session.job is not None)

    def _state(self) -> str:
        session, mapped = self.session, self.session.mapped
        if mapped is None:
            return ""
        if session.phase is Phase.FIRST_LOOK:
            return "A first look at one subject; the others " + (
                "are being mapped." if session.job else "are not mapped yet."
            )
        if session.stale:
            return "Out of date."
        if session.blind:
            return "Blind: arms and change are hidden until the study is unblinded."
        if session.analyser.deferred:
            return "The corrections are mapped. The statistics follow when you leave Review."
        if session.view.before:
            return (
                "Showing the initial maps, before optimisation."
                if session.before
                else "Preparing the initial maps."
            )
        if session.analysis is None:
            return "Provisional maps: the analysis " + ("is running." if session.job else "has not finished.")
        if mapped.outdated:
            return f"Computed by CarotidMap {mapped.layout.computed_by}. Method: {mapped.settings.method}."
        if len(mapped.study.arteries) == 1:  # nothing was optimised
            return ""
        return f"Method: {mapped.settings.method}. {mapped.correspondence.reason}"

    def _urgent(self) -> tuple[str, dict[str, Callable[[], object]]]:
        session, mapped = self.session, self.session.mapped
        if session.phase is Phase.FIRST_LOOK:
            return (
                ("", {})
                if session.job
                else ("Only one subject has been mapped.", {"Map the rest": session.analyser.update})
            )
        if session.stale and not session.job:
            return "The results shown are out of date.", {"Update": session.analyser.update}
        self._abandoned = [copy for copy in self._abandoned if copy.exists()]  # another window may take one
        if self._abandoned:
            when = time.strftime("%d %B at %H:%M", time.localtime(self._abandoned[0].stat().st_mtime))
            recover = partial(self.files.guarded, self._recover)
            return f"CarotidMap ended with unsaved work on {when}.", {
                "Recover it": recover,
                "Discard it": self._discard,
            }
        if mapped and mapped.outdated and not session.job and mapped.layout is not self._kept_outdated:
            text = f"These results were computed by CarotidMap {mapped.layout.computed_by}."
            return text, {"Analyse again": session.analyser.restart, "Keep them": self._keep_outdated}
        return self._left_out(mapped) if mapped else ("", {})

    def _left_out(self, mapped: "MappedStudy") -> tuple[str, dict[str, Callable[[], object]]]:
        from carotidmap.findings.identity import withheld

        unread, held, unconfirmed = doubts = (
            set(mapped.study.unread),
            set(withheld(mapped)),
            mapped.layout.unconfirmed,
        )
        if doubts == self._dismissed:
            return "", {}
        hide = {"Hide": partial(self._dismiss, doubts)}
        review: dict[str, Callable[[], object]] = {
            "Review": partial(self.session.revealed.emit, "Review"),
            **hide,
        }
        if unread:
            text = f"The results leave out {counted(len(unread), 'scan')} that could not be read."
            return text, {"Show why": self._show_notices, **hide}
        if held:
            arteries = counted(len(held), "artery", "arteries")
            return f"The results are withheld for {arteries} whose scans may not belong together.", review
        if unconfirmed:
            arteries = counted(len(unconfirmed), "artery", "arteries")
            if self.session.one_person:
                return f"The anatomy of {arteries} is in doubt, and should be confirmed.", review
            return f"The group results leave out {arteries} until the anatomy is confirmed.", review
        return "", {}

    def _dismiss(self, doubts: object) -> None:
        self._dismissed = doubts
        self.session.announce(Change.STATUS)

    def _keep_outdated(self) -> None:
        assert self.session.mapped is not None
        self._kept_outdated = self.session.mapped.layout
        self.session.announce(Change.STATUS)

    def _recover(self) -> None:
        self.recovery.recover(self._abandoned.pop(0))

    def _discard(self) -> None:
        self._abandoned.pop(0).unlink(missing_ok=True)
        self.session.announce(Change.STATUS)
