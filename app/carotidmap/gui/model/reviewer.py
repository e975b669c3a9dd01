"""A reviewer's decisions: logged, written beside the manifest, and analysed."""

from __future__ import annotations

import getpass
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from carotidmap.gui.model.analyser import Analyser
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.state import StudyState

if TYPE_CHECKING:
    from carotidmap.study.decisions import Correction

WITHOUT_EFFECT = ("reviewed", "blind", "unblind")
"""The decisions on which no map or statistic depends."""
DOES_NOT_FIT = "The study cannot be analysed with these corrections"


def login_name() -> str:
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return ""


class Reviewer:
    """The log only grows: taking a decision back is one more entry."""

    def __init__(self, state: StudyState, analyser: Analyser) -> None:
        self.state, self.analyser = state, analyser
        self.name = login_name()
        self.undone: list[Correction] = []

    def _signed(self, correction: Correction) -> Correction:
        from carotidmap.study.decisions import now

        return replace(correction, reviewer=self.name, time=now())

    def correct(self, correction: Correction) -> None:
        from carotidmap.study.corrections import placed

        assert self.state.mapped is not None
        self.undone = []
        self._log([self._signed(placed(correction, self.state.mapped))], correction.action)

    def undo(self) -> None:
        if self.state.study and self.state.study.in_force:
            self.withdraw(self.state.study.in_force[-1])

    def withdraw(self, correction: Correction) -> None:
        """Take back one decision, and keep those made after it."""
        self.undone.append(correction)
        self._log([correction.withdrawal(self.name)], correction.action)

    def redo(self) -> None:
        if self.undone:
            correction = self.undone.pop()
            self._log([self._signed(correction.again())], correction.action)

    def withdrawals(self, error: BaseException | None) -> list[Correction]:
        """The entries that would take back the corrections which an error says cannot be applied."""
        from carotidmap.study.decisions import UnappliedError

        unapplied = error.corrections if isinstance(error, UnappliedError) else ()
        return [correction.withdrawal(self.name, "It could not be applied") for correction in unapplied]

    def log_withdrawals(self, entries: Iterable[Correction]) -> None:
        self._log(entries, "withdraw")

    def take_in(self, entries: Sequence[Correction]) -> None:
        """Apply decisions that are already in the log beside the manifest."""
        self._log(entries, next((c.action for c in entries if c.action not in WITHOUT_EFFECT), "reviewed"))

    def blinding(self) -> Correction:
        """The entry that makes a study blind."""
        from carotidmap.study.decisions import WHOLE_STUDY, Correction

        return self._signed(Correction(WHOLE_STUDY, "blind", ""))

    def blind(self) -> None:
        self._log([self.blinding()], "blind")

    def unblind(self, reason: str) -> None:
        self._log([replace(self.blinding(), action="unblind", reason=reason)], "unblind")

    def _log(self, entries: Iterable[Correction], action: str) -> None:
        state = self.state
        assert state.study is not None
        was_blind, state.study = state.blind, state.study.logged(*entries)
        state.document.dirty = True
        if action in WITHOUT_EFFECT:
            self.analyser.take_log()
        else:
            self.analyser.update(after_review=True)
        state.announce(Change.STUDY | Change.STATUS)
        if state.blind != was_blind:
            self.analyser.take_blinding()
        self.write_log()

    def write_log(self) -> None:
        """Beside the manifest, if there is one. Closing the study or the window waits for it."""
        from carotidmap.study.corrections import save_corrections

        state, study = self.state, self.state.study
        assert study is not None

        def failed(text: str) -> None:
            advice = "They apply in this window; save the project to keep them."
            state.failed.emit("Saving the corrections beside the manifest", f"{text}\n\n{advice}")

        state.log_writer.start(
            study.manifest.path, lambda job: save_corrections(study), failed=failed, lasting=True
        )
