"""A reviewer's decisions: logged, written beside the manifest, and analysed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from carotidmap.gui.model.analyser import Analyser
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.state import StudyState

if TYPE_CHECKING:
    from carotidmap.study.decisions import Correction


class Reviewer:
    def __init__(self, state: StudyState, analyser: Analyser) -> None:
        self.state, self.analyser = state, analyser
        self.undone: list[Correction] = []

    @property
    def _log(self) -> tuple[Correction, ...]:
        return self.state.study.corrections if self.state.study else ()

    def correct(self, correction: Correction) -> None:
        from carotidmap.study.corrections import placed

        assert self.state.mapped is not None
        self.undone = []
        self._set_log((*self._log, placed(correction, self.state.mapped)))

    def undo(self) -> None:
        if self.state.study and self.state.study.in_force:
            self.withdraw(self._log.index(self.state.study.in_force[-1]))

    def withdraw(self, place: int) -> None:
        """Take back one correction, and keep those made after it."""
        if self.state.study and self._log[place] in self.state.study.in_force:
            self.undone.append(self._log[place])
            self._set_log((*self._log, self._log[place].withdrawal()))

    def redo(self) -> None:
        if self.undone:
            self._set_log((*self._log, self.undone.pop().again()))

    def _set_log(self, corrections: tuple[Correction, ...]) -> None:
        from carotidmap.study.corrections import save_corrections

        state = self.state
        assert state.study is not None
        state.study = state.study.with_corrections(corrections)
        self.analyser.update()
        state.announce(Change.STUDY)
        try:
            save_corrections(state.study)
        except OSError as error:
            advice = "They apply in this window; save the project to keep them."
            state.failed.emit("Saving the corrections beside the manifest", f"{error.strerror}. {advice}")
