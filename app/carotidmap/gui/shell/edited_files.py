"""The banner that says that a scan's files have been edited since they were read."""

from carotidmap.core.text import first_few
from carotidmap.gui.model.file_watch import FileWatch
from carotidmap.gui.model.session import Session
from carotidmap.gui.shell.banner import Banner


class EditedFiles(Banner):
    """It names arteries and never visits, since the study may be blind."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.watch = FileWatch(session)
        self.watch.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        if arteries := sorted({key.artery for key in self.watch.edited}):
            again = f"Analyse {'these arteries' if arteries[1:] else 'this artery'} again"
            text = f"The files of {first_few(arteries, 3)} have changed since they were analysed."
            self.say(text, {again: self.watch.analyse_again, "Not now": self.watch.ignore})
        else:
            self.say("", {})
